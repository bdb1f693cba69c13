/**
 * Opens a diagnostic's section of the manual. The server links to it by a file URI with an anchor, which VS Code
 * would show as Markdown source, from the top.
 */

import * as vscode from "vscode";
import { LANGUAGE } from "./protocol";

const COMMAND = "warpforth.explain";

export class Explanations implements vscode.Disposable {
  private readonly sections = new Map<string, vscode.Uri>();
  private readonly command = vscode.commands.registerCommand(COMMAND, (code: string) => this.show(code));

  /** Points the diagnostic's link at the command. */
  redirect(diagnostic: vscode.Diagnostic): void {
    if (typeof diagnostic.code === "object" && diagnostic.code.target.scheme === "file") {
      const { value, target } = diagnostic.code;
      this.sections.set(String(value), target);
      const query = JSON.stringify([String(value)]);
      diagnostic.code = { value, target: vscode.Uri.from({ scheme: "command", path: COMMAND, query }) };
    }
  }

  private async show(code: string): Promise<void> {
    const section = this.sections.get(code);
    if (!section) {
      return;
    }
    // A preview opens beside the active editor. Were that the last preview, each link would add a column.
    const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
    const source = editors.find((editor) => editor?.document.languageId === LANGUAGE);
    if (source) {
      await vscode.window.showTextDocument(source.document, source.viewColumn);
    }
    await vscode.commands.executeCommand("markdown.showPreviewToSide", section);
  }

  dispose(): void {
    this.command.dispose();
  }
}
