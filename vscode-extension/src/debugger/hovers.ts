/** Says what a hover evaluates while the debugger is stopped. Any other hover is the language server's. */

import * as vscode from "vscode";
import { selectionAt, toArgument } from "../selections";
import type { Connection } from "../server/connection";
import { activeSession } from "./adapter";

export function evaluableExpressions(connection: Connection): vscode.EvaluatableExpressionProvider {
  return {
    async provideEvaluatableExpression(document, position, token) {
      if (!activeSession()) {
        return undefined;
      }
      const selection = selectionAt(document, position);
      if (selection && document.getText(selection).trim()) {
        return new vscode.EvaluatableExpression(selection, document.getText(selection));
      }
      const { range } = await connection
        .call("warpforth.evaluable", toArgument(document, new vscode.Range(position, position)), { token })
        .catch(() => ({ range: null }));
      const word =
        range && new vscode.Range(range.start.line, range.start.character, range.end.line, range.end.character);
      return word && new vscode.EvaluatableExpression(word, document.getText(word));
    },
  };
}
