/** "Run kernel on GPU", "Run kernel on CPU" and "Check kernel for races". */

import * as vscode from "vscode";
import { ErrorCodes, LSPErrorCodes, ResponseError } from "vscode-languageclient/node";
import type { KernelRef } from "./kernels";
import type { RunResult } from "./protocol";
import type { ResultsPanel } from "./results/panel";
import { askForRevision } from "./revision";
import type { Connection } from "./server/connection";
import type { Status } from "./status";
import { inert, messageOf } from "./text";
import { mayRunKernels } from "./trust";

const MODES = {
  cuda: { activity: "Running on the GPU", argument: { device: "cuda" } },
  cpu: { activity: "Running on the CPU", argument: { device: "cpu" } },
  sanitizer: { activity: "Checking for races", argument: { sanitize: true } },
};

export type Mode = keyof typeof MODES;

export class Runner {
  private current: vscode.CancellationTokenSource | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly status: Status,
    private readonly panel: ResultsPanel,
  ) {}

  cancel(): void {
    this.current?.cancel();
  }

  /** A new run replaces one that is still going. Closing the source does not stop it. */
  async run(chosen: KernelRef, mode: Mode): Promise<void> {
    if (!mayRunKernels()) {
      return;
    }
    this.cancel();
    const source = new vscode.CancellationTokenSource();
    this.setCurrent(source, mode);
    this.panel.mark("running");
    let isShown = false;
    try {
      const inputs = this.connection.call("warpforth.inputs", { uri: chosen.source.toString() }).catch(() => undefined);
      const result = await this.ask(chosen, mode, source);
      // The source may have changed during the run, and its results must not look current for a moment.
      const now = await askForRevision(chosen.source, this.connection);
      const samples = (await inputs)?.samples;
      if (result.failure === "no-gpu") {
        void this.offerTheCpu(chosen, result);
      } else if (!source.token.isCancellationRequested) {
        this.panel.show(chosen, result, now?.revision, samples);
        isShown = true;
      }
    } catch (error) {
      const code = error instanceof ResponseError ? error.code : undefined;
      if (!source.token.isCancellationRequested && code !== LSPErrorCodes.RequestCancelled) {
        void this.explain(
          code === ErrorCodes.PendingResponseRejected ? "the language server stopped" : messageOf(error),
        );
      }
    } finally {
      if (this.current === source) {
        this.setCurrent(undefined);
        if (!isShown) {
          this.panel.mark("cancelled");
        }
      }
      source.dispose();
    }
  }

  private ask(chosen: KernelRef, mode: Mode, source: vscode.CancellationTokenSource): Thenable<RunResult> {
    const limit = vscode.workspace.getConfiguration("warpforth").get<number>("results.maxValues");
    const options = { location: vscode.ProgressLocation.Notification, title: "WarpForth", cancellable: true };
    return vscode.window.withProgress(options, (progress, button) => {
      button.onCancellationRequested(() => source.cancel());
      const onProgress = (message: string) => progress.report({ message: inert(message) });
      const argument = { uri: chosen.source.toString(), kernel: chosen.kernel, ...MODES[mode].argument, limit };
      return this.connection.call("warpforth.run", argument, { token: source.token, onProgress });
    });
  }

  private setCurrent(source: vscode.CancellationTokenSource | undefined, mode?: Mode): void {
    this.current = source;
    this.status.setRunning(mode && MODES[mode].activity);
    void vscode.commands.executeCommand("setContext", "warpforth.isRunning", source !== undefined);
  }

  private async explain(reason: string): Promise<void> {
    if (await vscode.window.showErrorMessage(inert(`The run did not finish: ${reason}.`), "Show Log")) {
      this.connection.log.show();
    }
  }

  private async offerTheCpu(chosen: KernelRef, result: RunResult): Promise<void> {
    const reason = this.status.machine.whyNoGpu ?? result.error ?? "";
    if (await vscode.window.showWarningMessage(inert(`There is no GPU to run on: ${reason}.`), "Run on CPU")) {
      await this.run(chosen, "cpu");
    }
  }
}
