/** Makes the files of an installed standard library read-only, since an edit would change every project's kernels. */

import { realpath } from "node:fs/promises";
import * as vscode from "vscode";
import { isWithin } from "./layout";
import type { Connection } from "./server/connection";

export class StandardLibrary implements vscode.Disposable {
  private installedFolder: vscode.Uri | undefined;
  /** Each file is locked once, so that the user can still unlock it. */
  private readonly locked = new Set<string>();
  private readonly watching: vscode.Disposable;

  constructor(private readonly connection: Connection) {
    this.watching = vscode.Disposable.from(
      connection.onDidChangeHealth((health) => health === "running" && this.find()),
      vscode.window.onDidChangeActiveTextEditor(() => this.lock()),
      vscode.window.tabGroups.onDidChangeTabs(() => this.lock()),
    );
  }

  private async find(): Promise<void> {
    const library = await this.connection.call("warpforth.standardLibrary", {}).catch(() => undefined);
    this.installedFolder = library?.isInstalled ? await withoutLinks(vscode.Uri.parse(library.uri)) : undefined;
    await this.lock();
  }

  /** VS Code can lock only the active tab. */
  private async lock(): Promise<void> {
    const [file, folder] = [activeFile(), this.installedFolder];
    if (!file || !folder || this.locked.has(file.toString()) || !isWithin(await withoutLinks(file), folder)) {
      return;
    }
    if (activeFile()?.toString() === file.toString()) {
      this.locked.add(file.toString());
      await vscode.commands.executeCommand("workbench.action.files.setActiveEditorReadonlyInSession");
    }
  }

  dispose(): void {
    this.watching.dispose();
  }
}

function activeFile(): vscode.Uri | undefined {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputText && input.uri.scheme === "file" ? input.uri : undefined;
}

async function withoutLinks(uri: vscode.Uri): Promise<vscode.Uri> {
  return vscode.Uri.file(await realpath(uri.fsPath).catch(() => uri.fsPath));
}
