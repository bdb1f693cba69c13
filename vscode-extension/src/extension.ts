/** Joins the parts. All knowledge of the language is the server's. */

import * as vscode from "vscode";
import { activeSession } from "./debugger/adapter";
import { evaluableExpressions } from "./debugger/hovers";
import { Debugger, withDebugLenses } from "./debugger/launching";
import { LineValues } from "./debugger/lineValues";
import { goToOtherAccess, stepByWord, Threads } from "./debugger/threads";
import { Dimming } from "./dimming";
import { Explanations } from "./explanations";
import { chooseKernel, type KernelRef } from "./kernels";
import { PREVIEW_SCHEME } from "./layout";
import { Previews, kernelOf } from "./preview/previews";
import { type KernelArgument, LANGUAGE, type RunArgument } from "./protocol";
import { ResultsPanel } from "./results/panel";
import { Runner } from "./runner";
import { effectHover, showEffect } from "./selectionEffect";
import { Connection } from "./server/connection";
import { snippetProvider } from "./snippets";
import { StandardLibrary } from "./standardLibrary";
import { Status } from "./status";

let connection: Connection | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (connection = new Connection());
  const status = new Status(server);
  const panel = new ResultsPanel(server, vscode.Uri.joinPath(context.extensionUri, "out", "webview"));
  const runner = new Runner(server, status, panel);
  const previews = new Previews(server, context.workspaceState);
  const dimming = new Dimming();
  const explanations = new Explanations();
  const threads = new Threads();
  const lineValues = new LineValues(server);
  const kernelDebugger = new Debugger(server, runner, () => findKernel(undefined));

  /** A lens names the kernel, and a title bar its file. Otherwise it is the one that the user is looking at. */
  async function findKernel(given: unknown): Promise<KernelRef | undefined> {
    const named = given instanceof vscode.Uri && given.scheme !== "webview-panel" ? given : undefined;
    const uri = named ?? (panel.isActive ? undefined : vscode.window.activeTextEditor?.document.uri);
    if (uri?.scheme === PREVIEW_SCHEME) {
      return kernelOf(uri);
    }
    const document = uri && (await vscode.workspace.openTextDocument(uri).then(undefined, () => undefined));
    if (document?.languageId === LANGUAGE) {
      return chooseKernel(document.uri, server);
    }
    if (!uri && panel.isActive) {
      // The file may have gained kernels since the run.
      const ran = panel.kernel;
      return ran && ran.kernel === undefined ? chooseKernel(ran.source, server) : ran;
    }
    void vscode.window.showInformationMessage("Open a WarpForth file first.");
    return undefined;
  }
  const onKernel = (action: (kernel: KernelRef) => Promise<void>) => async (given?: unknown) => {
    const kernel = await findKernel(given);
    if (kernel) {
      await action(kernel);
    }
  };
  const commands = {
    runOnGpu: onKernel((kernel) => runner.run(kernel, "cuda")),
    runOnCpu: onKernel((kernel) => runner.run(kernel, "cpu")),
    debug: onKernel((kernel) => kernelDebugger.start(kernel)),
    debugFromLens: ({ uri, kernel }: KernelArgument) => kernelDebugger.start({ source: vscode.Uri.parse(uri), kernel }),
    chooseThread: () => threads.choose(),
    goToOtherAccess,
    stepWord: () => stepByWord("stepIn"),
    stepWordBack: () => stepByWord("stepBack"),
    checkForRaces: onKernel((kernel) => runner.run(kernel, "sanitizer")),
    cancelRun: () => runner.cancel(),
    showPtx: onKernel((kernel) => previews.show(kernel)),
    chooseArchitecture: onKernel((kernel) => previews.chooseArchitecture(kernel)),
    chooseVariant: onKernel((kernel) => previews.chooseVariant(kernel)),
    showEffect: () => showEffect(server),
    restartServer: () => server.restart(),
    showLog: () => server.log.show(),
  };

  // The server's own commands, as its lenses call them. Every run goes through the runner, which checks trust.
  server.middleware.executeCommand = (command, args, next): unknown => {
    const { uri, kernel, device, sanitize, show } = (args[0] ?? {}) as Partial<RunArgument>;
    const act = (action: (kernel: KernelRef) => Promise<void>) =>
      uri === undefined ? onKernel(action)() : action({ source: vscode.Uri.parse(uri), kernel });
    if (command === "warpforth.run") {
      return act((chosen) => runner.run(chosen, sanitize ? "sanitizer" : device === "cuda" ? "cuda" : "cpu"));
    }
    return command === "warpforth.ptx" && show ? act((chosen) => previews.show(chosen)) : next(command, args);
  };
  server.middleware.provideCodeLenses = async (document, token, next) => withDebugLenses(await next(document, token));
  server.middleware.provideInlayHints = async (document, range, token, next) =>
    lineValues.putInto(await next(document, range, token), document);
  // Each stop selects its word, which the light bulb would then cover.
  server.middleware.provideCodeActions = (document, range, context, token, next) =>
    activeSession() && context.triggerKind === vscode.CodeActionTriggerKind.Automatic
      ? []
      : next(document, range, context, token);
  server.middleware.handleDiagnostics = (uri, diagnostics, next) => {
    diagnostics.forEach((diagnostic) => explanations.redirect(diagnostic));
    next(uri, diagnostics);
  };
  server.middleware.provideDiagnostics = async (document, previousResultId, token, next) => {
    const report = await next(document, previousResultId, token);
    if (report && "items" in report) {
      report.items.forEach((diagnostic) => explanations.redirect(diagnostic));
    }
    return report;
  };
  server.middleware.provideDocumentSemanticTokens = async (document, token, next) => {
    const tokens = await next(document, token);
    if (tokens && !token.isCancellationRequested) {
      dimming.update(document, tokens, server.semanticModifiers);
    }
    return tokens;
  };

  context.subscriptions.push(
    server.log,
    status,
    panel,
    previews,
    dimming,
    explanations,
    kernelDebugger,
    threads,
    lineValues,
    panel.onDidRequestDebugging((request) => kernelDebugger.startFromResults(request)),
    vscode.languages.registerEvaluatableExpressionProvider(LANGUAGE, evaluableExpressions(server)),
    new StandardLibrary(server),
    vscode.languages.registerCompletionItemProvider(LANGUAGE, snippetProvider),
    vscode.languages.registerHoverProvider(LANGUAGE, effectHover(server)),
    ...Object.entries(commands).map(([name, action]) => vscode.commands.registerCommand(`warpforth.${name}`, action)),
    server.onWillStop(() => runner.cancel()),
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.retry()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      if (event.affectsConfiguration("warpforth")) {
        await (event.affectsConfiguration("warpforth.server") ? server.restart() : server.sendSettings());
      }
    }),
  );
  void server.restart().then(() => previews.restore());
}

export async function deactivate(): Promise<void> {
  await connection?.stop();
}
