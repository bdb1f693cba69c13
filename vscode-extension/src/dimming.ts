/** Dims what the server marks as unused. A theme can colour a semantic token, but cannot fade it. */

import * as vscode from "vscode";

const NUMBERS_IN_A_TOKEN = 5;

export class Dimming implements vscode.Disposable {
  private readonly style = vscode.window.createTextEditorDecorationType({ opacity: "0.55" });
  private readonly ranges = new WeakMap<vscode.TextDocument, vscode.Range[]>();
  private readonly watching = vscode.window.onDidChangeVisibleTextEditors(() => this.paint());

  update(document: vscode.TextDocument, { data }: vscode.SemanticTokens, modifiers: string[]): void {
    const unused = 1 << modifiers.indexOf("unused");
    const ranges = [];
    let line = 0;
    let character = 0;
    for (let at = 0; at < data.length; at += NUMBERS_IN_A_TOKEN) {
      const [lines = 0, step = 0, length = 0, , marks = 0] = data.subarray(at, at + NUMBERS_IN_A_TOKEN);
      line += lines;
      character = lines ? step : character + step;
      if (marks & unused) {
        ranges.push(new vscode.Range(line, character, line, character + length));
      }
    }
    this.ranges.set(document, ranges);
    this.paint();
  }

  private paint(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      editor.setDecorations(this.style, this.ranges.get(editor.document) ?? []);
    }
  }

  dispose(): void {
    this.style.dispose();
    this.watching.dispose();
  }
}
