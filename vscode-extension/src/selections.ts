import * as vscode from "vscode";
import type { SelectionArgument } from "./protocol";

/** The selection that a position is in, which may be empty. */
export function selectionAt(document: vscode.TextDocument, position: vscode.Position): vscode.Selection | undefined {
  return [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors]
    .flatMap((editor) => (editor?.document === document ? editor.selections : []))
    .find((each) => each.contains(position));
}

export function toArgument(document: vscode.TextDocument, { start, end }: vscode.Range): SelectionArgument {
  const plain = ({ line, character }: vscode.Position) => ({ line, character });
  return { uri: document.uri.toString(), range: { start: plain(start), end: plain(end) } };
}
