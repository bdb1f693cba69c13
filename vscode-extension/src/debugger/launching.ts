/** Starts the debugger: from a command, a lens, the results panel, or F5 with or without a launch file. */

import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { chooseKernel, type KernelRef } from "../kernels";
import { columnOf } from "../layout";
import { LANGUAGE, type RunArgument } from "../protocol";
import type { DebugRequest } from "../results/panel";
import type { Runner } from "../runner";
import type { Connection } from "../server/connection";
import { inert, messageOf } from "../text";
import { mayRunKernels } from "../trust";
import { activeSession, DEBUG_TYPE, type Launch, nameOf, onWillLaunch, uriOf } from "./adapter";

const TITLE = "Debug kernel";
const BASE = { type: DEBUG_TYPE, request: "launch", name: TITLE };

type Configuration = vscode.DebugConfiguration & Launch & { ticket?: string };

export class Debugger implements vscode.Disposable {
  /** The launches that `start` has asked for, by ticket. VS Code would expand a `${..}` in any name that it was given. */
  private readonly requested = new Map<string | undefined, Launch>();
  private readonly registered = vscode.Disposable.from(
    vscode.debug.registerDebugConfigurationProvider(DEBUG_TYPE, {
      // With no launch file, the configuration is empty.
      resolveDebugConfiguration: (_, given) => ({ ...BASE, ...given }),
      resolveDebugConfigurationWithSubstitutedVariables: (folder, given) => this.complete(given, folder).catch(explain),
    }),
    vscode.debug.registerDebugAdapterDescriptorFactory(DEBUG_TYPE, {
      createDebugAdapterDescriptor: async () => {
        const { command, args } = await this.connection.launcher();
        return new vscode.DebugAdapterExecutable(command, [...args, "dap"], { cwd: homedir() });
      },
    }),
    // A restart keeps its configuration, and must still see the edits made since.
    onWillLaunch((launch) => (launch.texts = unsavedTexts())),
  );

  constructor(
    private readonly connection: Connection,
    private readonly runner: Runner,
    private readonly activeKernel: () => Promise<KernelRef | undefined>,
  ) {}

  /** The new session replaces the active one, as a run does. */
  async start({ source, kernel }: KernelRef, launch: Launch = {}): Promise<void> {
    if (!mayRunKernels()) {
      return;
    }
    const [ticket, earlier] = [randomUUID(), activeSession()];
    this.requested.set(ticket, { ...launch, program: nameOf(source), kernel });
    try {
      if (earlier) {
        await vscode.debug.stopDebugging(earlier);
      }
      // After its first session, VS Code opens the view only at a breakpoint.
      if (vscode.workspace.getConfiguration("debug").get("openDebug") !== "neverOpen") {
        await vscode.commands.executeCommand("workbench.view.debug");
      }
      // A stop opens its file in the active column, where it must not cover the results.
      await vscode.window.showTextDocument(source, { viewColumn: columnOf(source) ?? vscode.ViewColumn.One });
      const folder = vscode.workspace.getWorkspaceFolder(source);
      await vscode.debug.startDebugging(folder, { ...BASE, ticket }, { suppressSaveBeforeStart: true });
    } catch (error) {
      explain(error);
    } finally {
      this.requested.delete(ticket);
    }
  }

  /** The debugger runs the kernel again, so it explains a result only if the source and the data are still the same. */
  async startFromResults({ kernel, start, report, samples }: DebugRequest): Promise<void> {
    const now = await this.connection.call("warpforth.inputs", { uri: kernel.source.toString() }).catch(explain);
    const sanitize = report.findings !== undefined;
    if (now?.revision === report.revision && now.samples === samples) {
      // The console would cover the results.
      await this.start(kernel, { ...start, sanitize, internalConsoleOptions: "neverOpen" });
    } else if (now) {
      const changed = now.revision === report.revision ? "A sample file" : "The source";
      const message = `${changed} has changed since this run. Run the kernel again to debug its results.`;
      if (await vscode.window.showWarningMessage(message, "Run Again")) {
        await this.runner.run(kernel, sanitize ? "sanitizer" : report.device?.startsWith("cuda") ? "cuda" : "cpu");
      }
    }
  }

  /** Adds what a run of the same file would use. Undefined ends the launch. */
  private async complete(
    { ticket, ...given }: Configuration,
    folder: vscode.WorkspaceFolder | undefined,
  ): Promise<Configuration | undefined> {
    const launch: Configuration = { ...given, ...this.requested.get(ticket) };
    const cwd = path.resolve(folder?.uri.fsPath ?? homedir(), launch.cwd ?? "");
    const chosen = mayRunKernels() && (await this.kernelOf(launch, cwd));
    if (!chosen) {
      return undefined;
    }
    const file = { uri: chosen.source.toString() };
    const { includePath } = await this.connection.call("warpforth.inputs", file);
    const { uris } = await this.connection.call("warpforth.revision", file);
    return {
      stopOnEntry: launch.writer === undefined && launch.problem === undefined && !hasBreakpoints(uris),
      stopAtEnd: true,
      ...launch,
      program: nameOf(chosen.source),
      kernel: launch.kernel ?? chosen.kernel,
      cwd,
      includePath: [launch.includePath ?? [], includePath].flat(),
      stateEvents: true,
    };
  }

  private async kernelOf({ program, kernel }: Launch, cwd: string): Promise<KernelRef | undefined> {
    if (program === undefined) {
      return this.activeKernel();
    }
    // For an untitled buffer, `${file}` gives only its name.
    const untitled = vscode.workspace.textDocuments.find((each) => each.isUntitled && each.fileName === program);
    const source = untitled?.uri ?? uriOf(program, cwd);
    return kernel === undefined ? chooseKernel(source, this.connection) : { source, kernel };
  }

  dispose(): void {
    this.registered.dispose();
  }
}

/** Puts a lens after each of the server's lenses that runs on a GPU. Other editors start their debuggers themselves. */
export function withDebugLenses(lenses: vscode.CodeLens[] | null | undefined): vscode.CodeLens[] | undefined {
  return lenses?.flatMap((lens) => {
    const argument = lens.command?.arguments?.[0] as RunArgument | undefined;
    const command = { title: TITLE, command: "warpforth.debugFromLens", arguments: [argument] };
    return argument?.device === "cuda" ? [lens, new vscode.CodeLens(lens.range, command)] : [lens];
  });
}

function unsavedTexts(): Record<string, string> {
  const unsaved = vscode.workspace.textDocuments.filter(
    ({ languageId, isDirty, uri }) => languageId === LANGUAGE && (isDirty || uri.scheme !== "file"),
  );
  return Object.fromEntries(unsaved.map((document) => [nameOf(document.uri), document.getText()]));
}

/** A breakpoint on a word's name has no file, and may be for any. */
function hasBreakpoints(uris: string[]): boolean {
  const files = new Set(uris.map((uri) => vscode.Uri.parse(uri).toString()));
  return vscode.debug.breakpoints.some(
    (each) => each.enabled && (!(each instanceof vscode.SourceBreakpoint) || files.has(each.location.uri.toString())),
  );
}

function explain(error: unknown): undefined {
  void vscode.window.showErrorMessage(inert(`The debugger did not start: ${messageOf(error)}.`));
  return undefined;
}
