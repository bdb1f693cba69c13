/** One source's PTX, kept up to date as the source changes. */

import * as vscode from "vscode";
import type { PtxResult } from "../protocol";
import type { Connection } from "../server/connection";
import { firstLine, messageOf } from "../text";

const MILLISECONDS_OF_QUIET = 150;
const LOCATION = /^\s*\.loc\s|^\$L__(tmp|func_begin|func_end)\d+:|^\s*\.file\s/;

export class Listing {
  /** The user's choice. Without one, the server takes the GPU's. */
  arch: string | undefined;
  /** The last that compiled. */
  result: PtxResult | undefined;
  /** Why that is out of date, if it is. */
  trouble: string | undefined;
  /** Whether the source has changed since the last answer was asked for. */
  isBehind = false;
  text = "";
  /** For each line of `text`, its line in the source. */
  sourceLines: (number | null)[] = [];
  private timer: NodeJS.Timeout | undefined;
  private isAsking = false;
  private isWanted = false;

  constructor(
    readonly source: vscode.Uri,
    private readonly connection: Connection,
    private readonly onChange: () => void,
  ) {}

  refreshSoon(): void {
    this.isBehind = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.refresh(), MILLISECONDS_OF_QUIET);
  }

  /** One request at a time, and none is cancelled: that would cost the server its warm worker. */
  async refresh(): Promise<void> {
    this.isWanted = true;
    if (this.isAsking) {
      return;
    }
    this.isAsking = true;
    while (this.isWanted) {
      this.isWanted = false;
      const version = await this.ask();
      this.isBehind = version !== this.document?.version;
      this.onChange();
    }
    this.isAsking = false;
  }

  stop(): void {
    clearTimeout(this.timer);
    this.isWanted = false;
  }

  private get document(): vscode.TextDocument | undefined {
    return vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === this.source.toString());
  }

  /** Returns the version of the source that it asked about. */
  private async ask(): Promise<number | undefined> {
    let version;
    try {
      // Opening an untitled document that has been closed would make a new, empty one.
      if (this.source.scheme === "untitled" && !this.document) {
        throw new Error("the source has been closed");
      }
      ({ version } = await vscode.workspace.openTextDocument(this.source));
      const result = await this.connection.call("warpforth.ptx", {
        uri: this.source.toString(),
        arch: this.arch,
        assemble: true,
      });
      this.trouble = result.ptx === null ? firstLine(result.error ?? "") : undefined;
      this.result = result.ptx === null ? this.result : result;
    } catch (error) {
      this.trouble = messageOf(error);
    }
    const showsLocations = vscode.workspace.getConfiguration("warpforth").get<boolean>("ptx.showLocations", false);
    const lines = (this.result?.ptx ?? "// There is no PTX until the source compiles.")
      .split("\n")
      .map((text, number) => ({ text, from: this.result?.lines[number] ?? null }))
      .filter(({ text }) => showsLocations || !LOCATION.test(text));
    this.text = lines.map(({ text }) => text).join("\n");
    this.sourceLines = lines.map(({ from }) => from);
    return version;
  }
}
