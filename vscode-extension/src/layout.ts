import * as vscode from "vscode";

export const PREVIEW_SCHEME = "warpforth-ptx";

export function isPreview(tab: vscode.Tab | undefined): boolean {
  return tab?.input instanceof vscode.TabInputText && tab.input.uri.scheme === PREVIEW_SCHEME;
}

export function isResults(tab: vscode.Tab | undefined): boolean {
  return tab?.input instanceof vscode.TabInputWebview && tab.input.viewType.endsWith("warpforth.results");
}

/** The nearest column to the right whose tab is not worth keeping in sight. */
export function columnBeside(
  isWorthKeeping: (tab: vscode.Tab | undefined) => boolean,
  from = vscode.window.tabGroups.activeTabGroup,
): vscode.ViewColumn {
  const { all } = vscode.window.tabGroups;
  const free = all.find((group) => group.viewColumn > from.viewColumn && !isWorthKeeping(group.activeTab));
  const { Two, Three, Four, Beside } = vscode.ViewColumn;
  return free?.viewColumn ?? [Two, Three, Four][all.length - 1] ?? Beside;
}

/** The column in which a file is in sight. */
export function columnOf(uri: vscode.Uri | undefined): vscode.ViewColumn | undefined {
  const editors = vscode.window.visibleTextEditors;
  return editors.find(({ document }) => document.uri.toString() === uri?.toString())?.viewColumn;
}

export function tabOf(uri: vscode.Uri): vscode.Tab | undefined {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  return tabs.find(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());
}

/** Whether `uri` is `other`, or lies below it. */
export function isWithin(uri: vscode.Uri, other: vscode.Uri): boolean {
  return `${uri.toString()}/`.startsWith(`${other.toString()}/`);
}

/** Where `uri` has gone, if it or a folder above it was renamed. */
export function renamed(uri: vscode.Uri, { files }: vscode.FileRenameEvent): vscode.Uri | undefined {
  const move = files.find(({ oldUri }) => isWithin(uri, oldUri));
  return move?.newUri.with({ path: move.newUri.path + uri.path.slice(move.oldUri.path.length) });
}
