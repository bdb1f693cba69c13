/** Says which kernel a run or a preview is of. */

import * as vscode from "vscode";
import type { Connection } from "./server/connection";
import { withoutIcons } from "./text";

/** The only kernel of a file goes without its name, so that it can be renamed. */
export interface KernelRef {
  source: vscode.Uri;
  kernel?: string;
}

export function keyOf({ source, kernel = "" }: KernelRef): string {
  return source.with({ fragment: kernel }).toString();
}

export function fromKey(key: string): KernelRef {
  const uri = vscode.Uri.parse(key);
  return { source: uri.with({ fragment: "" }), kernel: uri.fragment || undefined };
}

/** A file's only kernel, or the one at the cursor, or the user's choice. Undefined if the user makes none. */
export async function chooseKernel(source: vscode.Uri, connection: Connection): Promise<KernelRef | undefined> {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  const line = editors.find((editor) => editor?.document.uri.toString() === source.toString())?.selection.active.line;
  // If this fails, so will the command itself, which says why.
  const { kernels } = await connection
    .call("warpforth.kernels", { uri: source.toString() })
    .catch(() => ({ kernels: [] }));
  if (kernels.length < 2) {
    return { source };
  }
  const items = kernels.map(({ name, range }) => ({
    name,
    label: withoutIcons(name),
    description: `line ${range.start.line + 1}`,
  }));
  const chosen =
    kernels.findLast(({ range }) => line !== undefined && range.start.line <= line) ??
    (await vscode.window.showQuickPick(items, { placeHolder: "Which kernel?" }));
  return chosen && { source, kernel: chosen.name };
}
