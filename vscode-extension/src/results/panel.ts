/** The results panel's side in the extension. The page itself is in webview/. */

import * as path from "node:path";
import * as vscode from "vscode";
import { type KernelRef, keyOf } from "../kernels";
import { columnBeside, columnOf, isPreview, renamed } from "../layout";
import type { Location, RunResult } from "../protocol";
import { Revision } from "../revision";
import type { Connection } from "../server/connection";
import { type Report, type Request, type Staleness, type Start, toReport, type Update } from "./report";

/** A request to debug the run on show, with what that run started from. */
export interface DebugRequest {
  kernel: KernelRef;
  start: Start;
  report: Report;
  samples: string | undefined;
}

export class ResultsPanel implements vscode.Disposable {
  /** The kernel whose run is shown. */
  kernel: KernelRef | undefined;
  private panel: vscode.WebviewPanel | undefined;
  private report: Report | undefined;
  private samples: string | undefined;
  private revision: Revision | undefined;
  private readonly debugRequested = new vscode.EventEmitter<DebugRequest>();
  readonly onDidRequestDebugging = this.debugRequested.event;
  /** What has become of a run that began after the one on show. */
  private laterRun: "running" | "cancelled" | undefined;
  /** The renames since the run, which its links must follow. */
  private renames: vscode.FileRenameEvent[] = [];
  private readonly watching = vscode.workspace.onDidRenameFiles((event) => this.move(event));

  constructor(
    private readonly connection: Connection,
    private readonly assets: vscode.Uri,
  ) {}

  mark(laterRun: "running" | "cancelled"): void {
    this.laterRun = laterRun;
    this.post({ staleness: this.staleness });
  }

  private get staleness(): Staleness | undefined {
    const current = this.revision?.current;
    return (
      this.laterRun ?? (current === this.report?.revision ? undefined : current === undefined ? "unknown" : "edited")
    );
  }

  private follow(kernel: KernelRef, revision: string | null | undefined): void {
    this.kernel = kernel;
    this.revision?.dispose();
    this.revision = new Revision(kernel.source, this.connection, () => this.post({ staleness: this.staleness }));
    this.revision.current = revision;
    void this.revision.check();
  }

  private move(event: vscode.FileRenameEvent): void {
    const source = this.kernel && renamed(this.kernel.source, event);
    if (this.kernel) {
      this.renames.push(event);
    }
    if (source) {
      this.follow({ ...this.kernel, source }, this.revision?.current);
    }
  }

  private post(update: Update): void {
    void this.panel?.webview.postMessage(update);
  }

  get isActive(): boolean {
    return this.panel?.active ?? false;
  }

  /** `revision` is the source's at the end of the run, and `samples` the state of its sample files at the start. */
  show(kernel: KernelRef, result: RunResult, revision: string | null | undefined, samples: string | undefined): void {
    const file = path.posix.basename(kernel.source.path);
    this.report = toReport({ file, uri: kernel.source.toString(), key: keyOf(kernel) }, result);
    this.samples = samples;
    this.laterRun = undefined;
    this.renames = [];
    this.follow(kernel, revision);
    if (this.panel) {
      this.panel.reveal(undefined, true);
      this.post({ report: this.report, staleness: this.staleness });
    } else {
      this.panel = this.create();
    }
    this.panel.title = `Results: ${file}${kernel.kernel === undefined ? "" : ` (${kernel.kernel})`}`;
  }

  private create(): vscode.WebviewPanel {
    const place = { viewColumn: columnBeside(isPreview), preserveFocus: true };
    const options = { enableScripts: true, localResourceRoots: [this.assets] };
    const panel = vscode.window.createWebviewPanel("warpforth.results", "Results", place, options);
    panel.webview.html = this.page(panel.webview);
    panel.webview.onDidReceiveMessage((request: Request) => this.answer(request));
    panel.onDidDispose(() => {
      this.revision?.dispose();
      this.panel = this.report = this.revision = this.kernel = undefined;
    });
    return panel;
  }

  private async answer(request: Request): Promise<void> {
    const { kernel, report, samples } = this;
    if (request.type === "ready") {
      // A hidden page is thrown away, and asks again when it is shown.
      this.post({ report, staleness: this.staleness });
    } else if (request.type === "reveal") {
      await this.reveal(request.location);
    } else if (kernel && report) {
      this.debugRequested.fire({ kernel, start: request.start, report, samples });
    }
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

  private async reveal({ uri, range: { start, end } }: Location): Promise<void> {
    const file = this.renames.reduce((at, event) => renamed(at, event) ?? at, vscode.Uri.parse(uri));
    await vscode.window.showTextDocument(file, {
      selection: new vscode.Range(start.line, start.character, end.line, end.character),
      viewColumn: columnOf(file) ?? columnOf(this.kernel?.source) ?? vscode.ViewColumn.One,
    });
  }

  dispose(): void {
    this.panel?.dispose();
    this.watching.dispose();
  }
}
