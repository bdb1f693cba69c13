/** The client of one server, which says why if the server's process ends before it has answered. */

import { type ChildProcess, spawn } from "node:child_process";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  type ErrorHandler,
  LanguageClient,
  type Middleware,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import { LANGUAGE } from "../protocol";
import type { Launcher } from "./discovery";
import { howItEnded } from "./failures";

const MILLISECONDS_TO_END = 1000;
const MOST_CHARACTERS_KEPT = 4000;

export class Client extends LanguageClient {
  private child: ChildProcess | undefined;
  private ending: Promise<string> | undefined;
  private hasAnswered = false;

  constructor(
    readonly launcher: Launcher,
    log: vscode.LogOutputChannel,
    middleware: Middleware,
  ) {
    super("warpforth", "WarpForth", () => Promise.resolve(this.spawn()), {
      documentSelector: [{ language: LANGUAGE }],
      outputChannel: log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      middleware,
      initializationOptions: () => vscode.workspace.getConfiguration("warpforth"),
      initializationFailedHandler: () => false,
    });
  }

  /** Starts the server, or throws the reason that it did not start. */
  async launch(): Promise<void> {
    try {
      await this.start();
      this.hasAnswered = true;
    } catch (error) {
      const patience = new Promise<undefined>((resolve) => setTimeout(resolve, MILLISECONDS_TO_END));
      const reason = await Promise.race([this.ending, patience]);
      throw reason === undefined ? error : new Error(`${this.launcher.command} ${reason}`);
    }
  }

  kill(): void {
    this.child?.kill();
  }

  private spawn(): ChildProcess {
    // The server needs no folder, and an untrusted one must not be its current folder.
    const child = (this.child = spawn(this.launcher.command, [...this.launcher.args, "lsp"], { cwd: homedir() }));
    let stderr = "";
    child.stderr.on("data", (data) => (stderr = (stderr + String(data)).slice(-MOST_CHARACTERS_KEPT)));
    this.ending = new Promise((resolve) => {
      child.on("error", ({ code }: NodeJS.ErrnoException) => resolve(howItEnded({ code })));
      child.on("close", (code, signal) => resolve(howItEnded({ code, signal, stderr })));
    });
    return child;
  }

  /** A server that has never answered is not restarted, since it would only fail again. */
  override createDefaultErrorHandler(maxRestartCount?: number): ErrorHandler {
    const usual = super.createDefaultErrorHandler(maxRestartCount);
    return {
      error: (...args) => usual.error(...args),
      closed: () => (this.hasAnswered ? usual.closed() : { action: CloseAction.DoNotRestart, handled: true }),
    };
  }

  /** Until the server has answered, `launch` gives the one reason, and the library's notices would only hide it. */
  override error(message: string, data?: unknown, showNotification?: boolean | "force"): void {
    super.error(message, data, this.hasAnswered && showNotification);
  }
}
