/**
 * Follows the revision of a source and all that it includes. A result is current if it has that revision.
 * Events only say when to ask the server again: none of them makes a result stale.
 */

import * as vscode from "vscode";
import { isWithin } from "./layout";
import { LANGUAGE } from "./protocol";
import type { Connection } from "./server/connection";

const MILLISECONDS_OF_QUIET = 150;
const SOURCE = /\.(forth|wf)$/i;

/** Undefined if the server does not answer. */
export function askForRevision(source: vscode.Uri, connection: Connection) {
  return connection.call("warpforth.revision", { uri: source.toString() }).catch(() => undefined);
}

export class Revision implements vscode.Disposable {
  /** Null if the source is gone, and undefined while the server has not said. */
  current: string | null | undefined;
  /** False from an event that may have changed the revision, until the server has answered. */
  isSettled = false;
  private files: vscode.Uri[];
  private timer: NodeJS.Timeout | undefined;
  private questions = 0;
  private readonly watching: vscode.Disposable;
  private readonly folderWatchers = new Map<string, vscode.Disposable>();

  /** `onAnswer` is called after each answer, even one that is like the last. */
  constructor(
    private readonly source: vscode.Uri,
    private readonly connection: Connection,
    private readonly onAnswer: () => void,
  ) {
    const { window, workspace } = vscode;
    const soon = () => this.checkSoon();
    const onDocument = ({ uri, languageId }: vscode.TextDocument) => {
      if (languageId === LANGUAGE || this.concerns(uri)) {
        soon();
      }
    };
    this.files = [source];
    this.watching = vscode.Disposable.from(
      workspace.onDidChangeTextDocument((event) => event.contentChanges.length > 0 && onDocument(event.document)),
      workspace.onDidOpenTextDocument(onDocument),
      workspace.onDidCloseTextDocument(onDocument),
      workspace.onDidSaveTextDocument(onDocument),
      workspace.onDidRenameFiles(soon),
      workspace.onDidDeleteFiles(soon),
      this.watch("**/*"),
      connection.onDidChangeIncludes((uri) => this.concerns(uri) && soon()),
      connection.onDidChangeHealth(soon),
      // Not every change on disk is reported, so it also looks whenever the user comes back.
      window.onDidChangeWindowState(({ focused }) => focused && soon()),
      window.onDidChangeActiveTextEditor(() => void this.check()),
    );
  }

  async check(): Promise<void> {
    clearTimeout(this.timer);
    const question = ++this.questions;
    const answer = await askForRevision(this.source, this.connection);
    if (question === this.questions) {
      this.current = answer?.revision;
      this.isSettled = true;
      this.files = answer?.uris.map((uri) => vscode.Uri.parse(uri)) ?? this.files;
      this.watchFoldersOutside(this.files);
      this.onAnswer();
    }
  }

  private checkSoon(): void {
    this.isSettled = false;
    this.questions++;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.check(), MILLISECONDS_OF_QUIET);
  }

  /** Any source may be one of the files under another name, and a folder's event stands for all that is in it. */
  private concerns(uri: vscode.Uri): boolean {
    return SOURCE.test(uri.path) || this.files.some((file) => isWithin(file, uri));
  }

  private watch(pattern: vscode.GlobPattern): vscode.Disposable {
    const watcher = vscode.workspace.createFileSystemWatcher(pattern);
    for (const event of [watcher.onDidChange, watcher.onDidCreate, watcher.onDidDelete]) {
      event((uri) => this.concerns(uri) && this.checkSoon());
    }
    return watcher;
  }

  /** Watches the folders of those files that are outside the workspace, and no others. */
  private watchFoldersOutside(files: vscode.Uri[]): void {
    const outside = files.filter((file) => file.scheme === "file" && !vscode.workspace.getWorkspaceFolder(file));
    const folders = new Set(outside.map((file) => vscode.Uri.joinPath(file, "..").toString()));
    for (const [folder, watcher] of this.folderWatchers) {
      if (!folders.delete(folder)) {
        watcher.dispose();
        this.folderWatchers.delete(folder);
      }
    }
    for (const folder of folders) {
      this.folderWatchers.set(folder, this.watch(new vscode.RelativePattern(vscode.Uri.parse(folder), "*")));
    }
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.questions++;
    this.watching.dispose();
    this.watchFoldersOutside([]);
  }
}
