/** The results panel's side in the extension. The page itself is in webview/. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { RunResult } from "../protocol";
import { type Report, type Request, toReport } from "./report";

export class ResultsPanel implements vscode.Disposable {
  /** The document whose run is shown. */
  source: vscode.Uri | undefined;
  private panel: vscode.WebviewPanel | undefined;
  private report: Report | undefined;

  constructor(private readonly assets: vscode.Uri) {}

  get isActive(): boolean {
    return this.panel?.active ?? false;
  }

  show(document: vscode.TextDocument, result: RunResult): void {
    this.source = document.uri;
    this.report = toReport(path.basename(document.fileName), result);
    if (this.panel) {
      this.panel.reveal(undefined, true);
      void this.panel.webview.postMessage(this.report);
    } else {
      this.panel = this.create();
    }
    this.panel.title = `Results: ${this.report.file}`;
  }

  private create(): vscode.WebviewPanel {
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const options = { enableScripts: true, localResourceRoots: [this.assets] };
    const panel = vscode.window.createWebviewPanel("warpforth.results", "Results", place, options);
    panel.webview.html = this.page(panel.webview);
    panel.webview.onDidReceiveMessage((request: Request) =>
      // A hidden page is thrown away, and asks again when it is shown.
      request.type === "ready" ? panel.webview.postMessage(this.report) : this.reveal(request.index),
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

  private async reveal(index: number): Promise<void> {
    const range = this.report?.ranges?.[index];
    if (range && this.source) {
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
  }
}
