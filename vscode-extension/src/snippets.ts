/**
 * Offers each snippet only where it fits, in place of all that has been typed of it. The snippets have no `prefix`,
 * by which VS Code would offer them anywhere, and replace only the last word.
 */

import * as vscode from "vscode";
import snippets from "../snippets.json";

/** A directive may have been begun, with or without its mark. */
const START_OF_A_DIRECTIVE = /^(\s*)(\\!\s*)?[a-z]*$/i;
/** A comment, a directive, a list of locals or a new name. */
const NOT_CODE = /(^|\s)(\\(!|\s|$)|\(\s[^)]*$|\{:?\s[^}]*$|(:|constant)\s+\S*$)/i;

export const snippetProvider: vscode.CompletionItemProvider = {
  provideCompletionItems(document, position) {
    const { text } = document.lineAt(position);
    const [before, after] = [text.slice(0, position.character), text.slice(position.character)];
    const directive = after.trim() ? null : START_OF_A_DIRECTIVE.exec(before);
    const word = NOT_CODE.test(before) ? undefined : before.split(/\s/).at(-1);
    return Object.entries(snippets).flatMap(([name, { word: label, description, body }]) => {
      const isDirective = body[0]?.startsWith("\\");
      const start = isDirective ? directive?.[1]?.length : word === undefined ? undefined : before.length - word.length;
      if (start === undefined) {
        return [];
      }
      const item = new vscode.CompletionItem({ label, description: name }, vscode.CompletionItemKind.Snippet);
      item.range = new vscode.Range(position.with({ character: start }), position);
      item.filterText = (isDirective ? (directive?.[2] ?? "") : "") + label;
      item.insertText = new vscode.SnippetString(body.join("\n"));
      item.detail = description;
      return [item];
    });
  },
};
