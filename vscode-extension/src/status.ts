/** The status-bar item: the device, a running kernel, or trouble with the server. */

import * as vscode from "vscode";
import { LANGUAGE, type Machine } from "./protocol";
import type { Connection } from "./server/connection";

export class Status implements vscode.Disposable {
  machine: Machine = {};
  private running: string | undefined;
  private readonly item = vscode.window.createStatusBarItem("device", vscode.StatusBarAlignment.Right, 100);
  private readonly watching: vscode.Disposable;

  constructor(private readonly connection: Connection) {
    this.item.name = "WarpForth device";
    this.watching = vscode.Disposable.from(
      vscode.window.onDidChangeActiveTextEditor(() => this.draw()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.draw()),
      vscode.workspace.onDidOpenTextDocument(() => this.draw()),
      connection.onDidChangeHealth(() => void this.askForTheDevice()),
    );
    this.draw();
  }

  setRunning(activity: string | undefined): void {
    this.running = activity;
    this.draw();
  }

  private async askForTheDevice(): Promise<void> {
    this.machine = {};
    this.draw();
    if (this.connection.health === "running") {
      this.machine = await this.connection
        .call("warpforth.device", {})
        .catch(() => ({ error: "the server did not answer" }));
      this.draw();
    }
  }

  private draw(): void {
    [this.item.text, this.item.tooltip, this.item.command] = this.look();
    const isBroken = this.connection.health === "stopped";
    this.item.backgroundColor = isBroken ? new vscode.ThemeColor("statusBarItem.errorBackground") : undefined;
    if (this.running ?? vscode.window.visibleTextEditors.some((editor) => editor.document.languageId === LANGUAGE)) {
      this.item.show();
    } else {
      this.item.hide();
    }
  }

  private look(): [text: string, tooltip: string, command: string] {
    const { gpu, cpu, whyNoGpu, error } = this.machine;
    if (this.connection.health === "stopped") {
      return [
        "$(error) WarpForth",
        "The language server is not running. Click to start it.",
        "warpforth.restartServer",
      ];
    }
    if (this.running) {
      return [`$(loading~spin) ${this.running}`, "Click to cancel.", "warpforth.cancelRun"];
    }
    if (gpu) {
      return [
        `$(circuit-board) ${gpu.name}`,
        `${gpu.device}, ${gpu.arch}. Click to run the kernel.`,
        "warpforth.runOnGpu",
      ];
    }
    if (cpu) {
      return [
        "$(chip) CPU (no GPU)",
        `${cpu}. Click to run the kernel.\nNo GPU: ${whyNoGpu ?? ""}`,
        "warpforth.runOnCpu",
      ];
    }
    return [error ? "$(warning) WarpForth" : "$(loading~spin) WarpForth", error ?? "Starting", "warpforth.showLog"];
  }

  dispose(): void {
    this.item.dispose();
    this.watching.dispose();
  }
}
