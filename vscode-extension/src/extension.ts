/** Joins the parts. All knowledge of the language is the server's. */

import * as vscode from "vscode";
import { Dimming } from "./dimming";
import { Explanations } from "./explanations";
import { Previews, sourceOf } from "./preview/previews";
import { LANGUAGE, type LensArgument } from "./protocol";
import { ResultsPanel } from "./results/panel";
import { Runner } from "./runner";
import { Connection } from "./server/connection";
import { Status } from "./status";

let connection: Connection | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (connection = new Connection());
  const status = new Status(server);
  const panel = new ResultsPanel(vscode.Uri.joinPath(context.extensionUri, "out", "webview"));
  const runner = new Runner(server, status, panel);
  const previews = new Previews(server, context.workspaceState);
  const dimming = new Dimming();
  const explanations = new Explanations();

  /** A title bar or a lens names the document. Otherwise it is the one that the user is looking at. */
  const onKernel = (action: (document: vscode.TextDocument) => Promise<void>) => async (given?: unknown) => {
    const uri =
      given instanceof vscode.Uri
        ? given
        : panel.isActive
          ? panel.source
          : vscode.window.activeTextEditor?.document.uri;
    const document = uri && (await vscode.workspace.openTextDocument(sourceOf(uri)).then(undefined, () => undefined));
    if (document?.languageId === LANGUAGE) {
      await action(document);
    } else {
      void vscode.window.showInformationMessage("Open a WarpForth file first.");
    }
  };
  const commands = {
    runOnGpu: onKernel((document) => runner.run(document, "cuda")),
    runOnCpu: onKernel((document) => runner.run(document, "cpu")),
    checkForRaces: onKernel((document) => runner.run(document, "sanitizer")),
    cancelRun: () => runner.cancel(),
    showPtx: onKernel((document) => previews.show(document.uri)),
    chooseArchitecture: onKernel((document) => previews.chooseArchitecture(document.uri)),
    restartServer: () => server.restart(),
    showLog: () => server.log.show(),
  };

  // The server's own commands, as its lenses call them. Every run goes through the runner, which checks trust.
  server.middleware.executeCommand = (command, args, next): unknown => {
    const { uri, device, sanitize, show } = (args[0] ?? {}) as Partial<LensArgument>;
    const target = uri === undefined ? undefined : vscode.Uri.parse(uri);
    if (command === "warpforth.run") {
      return (sanitize ? commands.checkForRaces : device === "cuda" ? commands.runOnGpu : commands.runOnCpu)(target);
    }
    return command === "warpforth.ptx" && show ? commands.showPtx(target) : next(command, args);
  };
  server.middleware.handleDiagnostics = (uri, diagnostics, next) => {
    diagnostics.forEach((diagnostic) => explanations.redirect(diagnostic));
    next(uri, diagnostics);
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
    ...Object.entries(commands).map(([name, action]) => vscode.commands.registerCommand(`warpforth.${name}`, action)),
    server.onDidChangeIncludes((uri) => panel.noteEdit(uri)),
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
