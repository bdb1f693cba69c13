/** The language server's life, and the calls to its commands. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  ExecuteCommandRequest,
  InlayHintRequest,
  type Middleware,
  State,
  WorkDoneProgress,
} from "vscode-languageclient/node";
import { INCLUDES_CHANGED, type Commands } from "../protocol";
import { inert, messageOf } from "../text";
import { Client } from "./client";
import { findServer, type Launcher, NotFoundError } from "./discovery";

export type Health = "starting" | "running" | "stopped";

export interface CallOptions {
  token?: vscode.CancellationToken;
  onProgress?: (message: string) => void;
}

export class Connection {
  readonly log = vscode.window.createOutputChannel("WarpForth", { log: true });
  readonly middleware: Middleware = {};
  health: Health = "starting";
  private readonly healthChanged = new vscode.EventEmitter<Health>();
  readonly onDidChangeHealth = this.healthChanged.event;
  private readonly willStop = new vscode.EventEmitter<void>();
  readonly onWillStop = this.willStop.event;
  private readonly includesChanged = new vscode.EventEmitter<vscode.Uri>();
  /** Gives the document that includes the changed file. */
  readonly onDidChangeIncludes = this.includesChanged.event;
  private abandonStart: (() => void) | undefined;
  private client: Client | undefined;
  /** Restarts go one after another, and calls wait for the last. */
  private settled = Promise.resolve();

  restart(): Promise<void> {
    // A server that never answers would otherwise hold up its own replacement.
    this.abandonStart?.();
    this.settled = this.settled.then(async () => {
      await this.stop();
      await this.start();
    });
    return this.settled;
  }

  /** For a change that may have made a missing server findable. */
  async retry(): Promise<void> {
    if (this.health === "stopped") {
      await this.restart();
    }
  }

  async stop(): Promise<void> {
    this.willStop.fire();
    const { client } = this;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => this.log.warn("The server did not stop cleanly:", error));
    client?.kill();
  }

  async sendSettings(): Promise<void> {
    await this.settled;
    if (this.client?.state === State.Running) {
      const settings = { warpforth: vscode.workspace.getConfiguration("warpforth") };
      await this.client.sendNotification(DidChangeConfigurationNotification.type, { settings });
    }
  }

  get semanticModifiers(): string[] {
    return this.client?.initializeResult?.capabilities.semanticTokensProvider?.legend.tokenModifiers ?? [];
  }

  /** The program that runs the server. */
  async launcher(): Promise<Launcher> {
    return (await this.running()).launcher;
  }

  /** Has the editor ask for its inlay hints again. */
  refreshHints(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      this.client?.getFeature(InlayHintRequest.method).getProvider(document)?.onDidChangeInlayHints.fire();
    }
  }

  async call<Name extends keyof Commands>(
    command: Name,
    argument: Commands[Name]["argument"],
    options: CallOptions = {},
  ): Promise<Commands[Name]["result"]> {
    const client = await this.running();
    const workDoneToken = randomUUID();
    const listening = client.onProgress(WorkDoneProgress.type, workDoneToken, (value) => {
      if (value.kind === "report" && value.message) {
        options.onProgress?.(value.message);
      }
    });
    try {
      const params = { command, arguments: [argument], workDoneToken };
      return (await client.sendRequest(ExecuteCommandRequest.type, params, options.token)) as Commands[Name]["result"];
    } finally {
      listening.dispose();
    }
  }

  private async running(): Promise<Client> {
    await this.settled;
    if (this.client?.state !== State.Running) {
      throw new Error('the language server is not running: see "WarpForth: Show the log"');
    }
    return this.client;
  }

  private async start(): Promise<void> {
    this.setHealth("starting");
    try {
      const launcher = await findServer(this.log, () => void this.retry());
      const client = (this.client = new Client(launcher, this.log, this.middleware));
      client.onNotification(INCLUDES_CHANGED, ({ uri }: { uri: string }) =>
        this.includesChanged.fire(vscode.Uri.parse(uri)),
      );
      client.onDidChangeState(({ newState }) => {
        if (client === this.client) {
          this.setHealth(newState === State.Running ? "running" : newState === State.Starting ? "starting" : "stopped");
        }
      });
      await Promise.race([client.launch(), new Promise<void>((resolve) => (this.abandonStart = resolve))]);
    } catch (error) {
      this.setHealth("stopped");
      this.log.error(messageOf(error));
      void this.explain(error);
    }
  }

  private setHealth(health: Health): void {
    this.health = health;
    this.healthChanged.fire(health);
  }

  private async explain(error: unknown): Promise<void> {
    const message =
      error instanceof NotFoundError ? error.message : `WarpForth's language server did not start: ${messageOf(error)}`;
    const choice = await vscode.window.showErrorMessage(inert(message), "Try Again", "Open Settings", "Show Log");
    if (choice === "Try Again") {
      await this.restart();
    } else if (choice === "Open Settings") {
      await vscode.commands.executeCommand("workbench.action.openSettings", "warpforth.server.path");
    } else if (choice === "Show Log") {
      this.log.show();
    }
  }
}
