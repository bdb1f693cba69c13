/** The PTX previews: a read-only document beside each source that asks for one. */

import * as path from "node:path";
import * as vscode from "vscode";
import { columnBeside, isPreview, isResults, PREVIEW_SCHEME as SCHEME, renamed, tabOf } from "../layout";
import type { Connection } from "../server/connection";
import { counted } from "../text";
import { Lighting } from "./lighting";
import { Listing } from "./listing";

const LANGUAGE = "warpforth-ptx";

/** The architecture chosen for each source, and whether its preview is open. */
type Memory = Record<string, { arch?: string; isOpen: boolean } | undefined>;

function previewOf(source: vscode.Uri): vscode.Uri {
  return vscode.Uri.from({
    scheme: SCHEME,
    path: `${path.posix.parse(source.path).name}.ptx`,
    query: source.toString(),
  });
}

export function sourceOf(uri: vscode.Uri): vscode.Uri {
  return uri.scheme === SCHEME ? vscode.Uri.parse(uri.query) : uri;
}

export class Previews implements vscode.Disposable {
  private readonly listings = new Map<string, Listing>();
  private readonly lighting = new Lighting();
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  private readonly lensesChanged = new vscode.EventEmitter<void>();
  private readonly watching: vscode.Disposable;

  constructor(
    private readonly connection: Connection,
    private readonly state: vscode.Memento,
  ) {
    const { languages, window, workspace } = vscode;
    this.watching = vscode.Disposable.from(
      this.lighting,
      workspace.registerTextDocumentContentProvider(SCHEME, {
        onDidChange: this.changed.event,
        provideTextDocumentContent: async (uri) => (this.find(uri) ?? (await this.start(sourceOf(uri)))).text,
      }),
      languages.registerCodeLensProvider(
        { scheme: SCHEME },
        { onDidChangeCodeLenses: this.lensesChanged.event, provideCodeLenses: ({ uri }) => this.heading(uri) },
      ),
      window.registerFileDecorationProvider({
        onDidChangeFileDecorations: this.changed.event,
        provideFileDecoration: (uri) =>
          uri.scheme === SCHEME && this.find(uri)?.trouble !== undefined
            ? new vscode.FileDecoration("!", "Stale", new vscode.ThemeColor("list.warningForeground"))
            : undefined,
      }),
      workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (document.uri.scheme === SCHEME) {
          this.paint(false);
        } else if (contentChanges.length > 0) {
          this.find(document.uri)?.refreshSoon();
        }
      }),
      workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("warpforth.ptx") && this.refreshAll()),
      connection.onDidChangeIncludes((uri) => this.find(uri)?.refreshSoon()),
      connection.onDidChangeHealth((health) => health === "running" && this.refreshAll()),
      window.onDidChangeTextEditorSelection(({ textEditor }) => this.paint(textEditor === window.activeTextEditor)),
      window.onDidChangeActiveTextEditor((editor) => this.follow(editor)),
      workspace.onDidRenameFiles((event) => this.move(event)),
      workspace.onDidDeleteFiles(() => this.refreshAll()),
      workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === "untitled" && this.find(uri)?.refreshSoon()),
      window.onDidChangeVisibleTextEditors(() => this.paint(false)),
      window.tabGroups.onDidChangeTabs(({ closed }) => this.dropClosed(closed)),
    );
  }

  /** VS Code does not bring such documents back when the window is reloaded. */
  async restore(): Promise<void> {
    for (const [key, remembered] of Object.entries(this.state.get<Memory>("previews", {}))) {
      const source = vscode.Uri.parse(key);
      const tab = tabOf(source);
      if (remembered?.isOpen && tab) {
        // The active group may be the preview's own, now empty, so count from the source's.
        await this.show(source, tabOf(previewOf(source))?.group.viewColumn ?? columnBeside(isResults, tab.group));
      }
    }
  }

  async show(source: vscode.Uri, column?: vscode.ViewColumn): Promise<void> {
    const uri = previewOf(source);
    await (this.find(source)?.refresh() ?? this.start(source));
    const document = await vscode.languages.setTextDocumentLanguage(
      await vscode.workspace.openTextDocument(uri),
      LANGUAGE,
    );
    const viewColumn = column ?? tabOf(uri)?.group.viewColumn ?? columnBeside(isResults);
    await vscode.window.showTextDocument(document, { viewColumn, preserveFocus: true, preview: false });
    this.remember(source, true);
  }

  private remember(source: vscode.Uri, isOpen: boolean): void {
    const arch = this.find(source)?.arch;
    const entry = isOpen || arch ? { arch, isOpen } : undefined;
    void this.state.update("previews", { ...this.state.get<Memory>("previews"), [source.toString()]: entry });
  }

  /** Brings a kernel's preview out from behind another's. */
  private async follow(editor: vscode.TextEditor | undefined): Promise<void> {
    const tab = editor && tabOf(previewOf(editor.document.uri));
    if (editor && tab && !tab.isActive && isPreview(tab.group.activeTab)) {
      await this.show(editor.document.uri);
    }
    this.paint(false);
  }

  private async move(event: vscode.FileRenameEvent): Promise<void> {
    for (const { source, arch } of [...this.listings.values()]) {
      const [destination, tab] = [renamed(source, event), tabOf(previewOf(source))];
      if (destination && tab) {
        await this.start(destination, arch);
        await this.show(destination, tab.group.viewColumn);
        await vscode.window.tabGroups.close([tabOf(previewOf(source)) ?? []].flat(), true);
      }
    }
  }

  async chooseArchitecture(source: vscode.Uri): Promise<void> {
    const { architectures = [], gpu } = await this.connection.call("warpforth.device", {});
    const current = this.find(source)?.result?.arch;
    const items = architectures.map((label) => ({
      label,
      description: [label === current && "shown", label === gpu?.arch && gpu.name].filter(Boolean).join(", "),
    }));
    const choice = await vscode.window.showQuickPick(items, { placeHolder: "The architecture to compile for" });
    if (choice) {
      (this.find(source) ?? (await this.start(source))).arch = choice.label;
      await this.show(source);
    }
  }

  private find(uri: vscode.Uri): Listing | undefined {
    return this.listings.get(sourceOf(uri).toString());
  }

  private async start(source: vscode.Uri, arch?: string): Promise<Listing> {
    const listing = new Listing(source, this.connection, () => {
      this.changed.fire(previewOf(source));
      this.lensesChanged.fire();
      this.paint(false);
    });
    listing.arch = arch ?? this.state.get<Memory>("previews")?.[source.toString()]?.arch;
    this.listings.set(source.toString(), listing);
    await listing.refresh();
    return listing;
  }

  private refreshAll(): void {
    this.listings.forEach((listing) => listing.refreshSoon());
  }

  private paint(follow: boolean): void {
    this.listings.forEach((listing) => this.lighting.paint(previewOf(listing.source), listing, follow));
  }

  /** VS Code keeps a closed tab's document for minutes, and nobody wants that compiled on every edit. */
  private dropClosed(closed: readonly vscode.Tab[]): void {
    for (const { input } of closed.filter(isPreview)) {
      const { uri } = input as vscode.TabInputText;
      const listing = this.find(uri);
      if (listing && !tabOf(uri)) {
        this.remember(listing.source, false);
        listing.stop();
        this.lighting.clear(listing);
        this.listings.delete(listing.source.toString());
      }
    }
  }

  private heading(uri: vscode.Uri): vscode.CodeLens[] {
    const { result, trouble } = this.find(uri) ?? {};
    const notes = [
      result?.registers !== undefined && counted(result.registers, "register"),
      result?.sharedBytes !== undefined && `${counted(result.sharedBytes, "byte")} shared`,
      Boolean(result?.localBytes) && `${counted(result?.localBytes ?? 0, "byte")} spilled`,
    ];
    const commands: vscode.Command[] = [
      {
        title: `${result?.arch ?? "Choose the architecture"}$(chevron-down)`,
        command: "warpforth.chooseArchitecture",
        arguments: [uri],
      },
      ...(trouble === undefined
        ? notes.filter((note) => note !== false).map((title) => ({ title, command: "" }))
        : [
            {
              title: `$(warning) ${result ? "Stale" : "No PTX yet"}: ${trouble.replaceAll("$(", "\\$(")}`,
              command: "workbench.actions.view.problems",
            },
          ]),
    ];
    return commands.map((command) => new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), command));
  }

  dispose(): void {
    this.listings.forEach((listing) => listing.stop());
    this.watching.dispose();
  }
}
