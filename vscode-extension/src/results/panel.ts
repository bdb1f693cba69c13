/** The results panel's side in the extension. The page itself is in webview/. */

import * as path from "node:path";
import * as vscode from "vscode";
import { columnBeside, isPreview, renamed } from "../layout";
import type { Range, RunResult } from "../protocol";
import { type Report, type Request, type Staleness, toReport, type Update } from "./report";

export class ResultsPanel implements vscode.Disposable {
  /** The document whose run is shown. */
  source: vscode.Uri | undefined;
  private panel: vscode.WebviewPanel | undefined;
  private report: Report | undefined;

  private staleness: Staleness | undefined;
  private readonly watching: vscode.Disposable;

  constructor(private readonly assets: vscode.Uri) {
    this.watching = vscode.Disposable.from(
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (contentChanges.length > 0) {
          this.noteEdit(document.uri);
        }
      }),
      vscode.workspace.onDidRenameFiles((event) => {
        this.source &&= renamed(this.source, event) ?? this.source;
      }),
    );
  }

  /** Of a source, or of a file that it includes. */
  noteEdit(source: vscode.Uri): void {
    if (source.toString() === this.source?.toString() && this.staleness !== "running") {
      this.mark("edited");
    }
  }

  mark(staleness: Staleness): void {
    if (staleness !== this.staleness) {
      this.staleness = staleness;
      this.post({ staleness });
    }
  }

  private post(update: Update): void {
    void this.panel?.webview.postMessage(update);
  }

  get isActive(): boolean {
    return this.panel?.active ?? false;
  }

  show(document: vscode.TextDocument, result: RunResult, wasEdited: boolean): void {
    this.source = document.uri;
    this.report = toReport(path.basename(document.fileName), document.uri.toString(), result);
    this.staleness = wasEdited ? "edited" : undefined;
    if (this.panel) {
      this.panel.reveal(undefined, true);
      this.post({ report: this.report, staleness: this.staleness });
    } else {
      this.panel = this.create();
    }
    this.panel.title = `Results: ${this.report.file}`;
  }

  private create(): vscode.WebviewPanel {
    const place = { viewColumn: columnBeside(isPreview), preserveFocus: true };
    const options = { enableScripts: true, localResourceRoots: [this.assets] };
    const panel = vscode.window.createWebviewPanel("warpforth.results", "Results", place, options);
    panel.webview.html = this.page(panel.webview);
    panel.webview.onDidReceiveMessage((request: Request) =>
      // A hidden page is thrown away, and asks again when it is shown.
      request.type === "ready"
        ? this.post({ report: this.report, staleness: this.staleness })
        : this.reveal(request.range),
    );
    panel.onDidDispose(() => {
      this.panel = this.report = undefined;
    });
    return panel;
  }

  /** Holds nothing of the user's: the page gets that as data. */
  private page(webview: vscode.Webview): string {
    const asset = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(this.assets, name)).toString();
    return `<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${webview.cspSource}; style-src ${webview.cspSource}">
<link rel="stylesheet" href="${asset("main.css")}">
</head>
<body><script src="${asset("main.js")}"></script></body>
</html>`;
  }

  private async reveal(range: Range): Promise<void> {
    if (this.source) {
      const uri = this.source.toString();
      const editor = vscode.window.visibleTextEditors.find((each) => each.document.uri.toString() === uri);
      const selection = new vscode.Range(range.start.line, range.start.character, range.end.line, range.end.character);
      await vscode.window.showTextDocument(this.source, {
        selection,
        viewColumn: editor?.viewColumn ?? vscode.ViewColumn.One,
      });
    }
  }

  dispose(): void {
    this.panel?.dispose();
    this.watching.dispose();
  }
}
