/** Shows the stack effect of the selected phrase: in a hover inside the selection, and for a command. */

import * as vscode from "vscode";
import type { PhraseEffect } from "./commandTypes";
import { LANGUAGE } from "./protocol";
import { selectionAt, toArgument } from "./selections";
import type { Connection } from "./server/connection";
import { inert, messageOf } from "./text";

function effectOf(
  connection: Connection,
  document: vscode.TextDocument,
  range: vscode.Range,
  token?: vscode.CancellationToken,
): Promise<PhraseEffect> {
  return connection
    .call("warpforth.effect", toArgument(document, range), { token })
    .catch((error: unknown) => ({ effect: null, reason: messageOf(error) }));
}

export function effectHover(connection: Connection): vscode.HoverProvider {
  return {
    async provideHover(document, position, token) {
      const selection = selectionAt(document, position);
      // One word has its own hover.
      if (!selection || !/\S\s+\S/.test(document.getText(selection))) {
        return undefined;
      }
      const { effect } = await effectOf(connection, document, selection, token);
      const text = effect && new vscode.MarkdownString("The selection:").appendCodeblock(effect, LANGUAGE);
      return text ? new vscode.Hover(text) : undefined;
    },
  };
}

export async function showEffect(connection: Connection): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.languageId === LANGUAGE) {
    const { effect, reason = "" } = await effectOf(connection, editor.document, editor.selection);
    void vscode.window.showInformationMessage(inert(effect ?? `No stack effect: ${reason}.`));
  }
}
