/** One kernel's PTX, kept up to date with the revision of its source. */

import * as vscode from "vscode";
import type { KernelRef } from "../kernels";
import type { PtxResult } from "../protocol";
import { Revision } from "../revision";
import type { Connection } from "../server/connection";
import { firstLine, messageOf } from "../text";

const LOCATION = /^\s*\.loc\s|^\$L__(tmp|func_begin|func_end)\d+:|^\s*\.file\s/;

/** The user's choices. Without them, the server takes the GPU's architecture and the variant that a run launches. */
export interface Choices {
  arch?: string;
  general?: boolean;
}

export class Listing implements vscode.Disposable {
  /** The last that compiled. */
  result: PtxResult | undefined;
  /** Why that is out of date, if it is. */
  trouble: string | undefined;
  text = "";
  /** For each line of `text`, its line in the source. */
  sourceLines: (number | null)[] = [];
  private readonly revision: Revision;
  /** The revision of the last answer, whether that compiled or not. Null if there was none. */
  private answered: string | null = null;
  private asking: Promise<void> | undefined;
  private isWanted = false;
  private isDisposed = false;

  constructor(
    readonly kernel: KernelRef,
    public choices: Choices,
    private readonly connection: Connection,
    private readonly onChange: (isRenewed: boolean) => void,
  ) {
    this.revision = new Revision(kernel.source, connection, () => {
      if (this.answered !== (this.revision.current ?? null)) {
        void this.refresh();
      } else {
        onChange(false);
      }
    });
  }

  /** Whether the source may have changed since the last answer. */
  get isBehind(): boolean {
    return !this.revision.isSettled || this.revision.current !== this.answered;
  }

  /** One request at a time, and none is cancelled: that would cost the server its warm worker. */
  refresh(): Promise<void> {
    this.isWanted = true;
    return (this.asking ??= this.askWhileWanted());
  }

  private async askWhileWanted(): Promise<void> {
    while (this.isWanted && !this.isDisposed) {
      this.isWanted = false;
      await this.ask();
      this.onChange(true);
    }
    this.asking = undefined;
    if (this.answered !== null && this.isBehind && !this.isDisposed) {
      void this.revision.check();
    }
  }

  private async ask(): Promise<void> {
    try {
      const uri = this.kernel.source.toString();
      const argument = { uri, kernel: this.kernel.kernel ?? (await this.nameIfNeeded()), assemble: true };
      const result = await this.connection.call("warpforth.ptx", { ...argument, ...this.choices });
      this.answered = result.revision;
      this.trouble = result.ptx === null ? firstLine(result.error ?? "") : undefined;
      this.result = result.ptx === null ? this.result : result;
    } catch (error) {
      this.answered = null;
      this.trouble = messageOf(error);
    }
    const showsLocations = vscode.workspace.getConfiguration("warpforth").get<boolean>("ptx.showLocations", false);
    const lines = (this.result?.ptx ?? "// There is no PTX until the source compiles.")
      .split("\n")
      .map((text, number) => ({ text, from: this.result?.lines[number] ?? null }))
      .filter(({ text }) => showsLocations || !LOCATION.test(text));
    this.text = lines.map(({ text }) => text).join("\n");
    this.sourceLines = lines.map(({ from }) => from);
  }

  /** The preview of a file's only kernel stays with that kernel when the file gains others. */
  private async nameIfNeeded(): Promise<string | undefined> {
    const { kernels } = await this.connection.call("warpforth.kernels", { uri: this.kernel.source.toString() });
    return kernels.length > 1 ? (this.result?.kernel ?? kernels[0]?.name) : undefined;
  }

  dispose(): void {
    this.isDisposed = true;
    this.revision.dispose();
  }
}
