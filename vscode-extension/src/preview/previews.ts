/** The PTX previews: a read-only document beside each kernel that asks for one. */

import * as path from "node:path";
import * as vscode from "vscode";
import { fromKey, type KernelRef, keyOf } from "../kernels";
import { columnBeside, isPreview, isResults, PREVIEW_SCHEME as SCHEME, renamed, tabOf } from "../layout";
import type { Connection } from "../server/connection";
import { heading, VARIANTS } from "./heading";
import { Lighting } from "./lighting";
import { type Choices, Listing } from "./listing";

const LANGUAGE = "warpforth-ptx";

/** The choices for each kernel, and whether its preview is open. */
type Memory = Record<string, (Choices & { isOpen: boolean }) | undefined>;

function previewOf(kernel: KernelRef): vscode.Uri {
  const name = [path.posix.parse(kernel.source.path).name, kernel.kernel?.replace(/[/\\]/g, "_"), "ptx"];
  return vscode.Uri.from({ scheme: SCHEME, path: name.filter(Boolean).join("."), query: keyOf(kernel) });
}

export function kernelOf(preview: vscode.Uri): KernelRef {
  return fromKey(preview.query);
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
        provideTextDocumentContent: async (uri) => (await this.listingOf(kernelOf(uri))).text,
      }),
      languages.registerCodeLensProvider(
        { scheme: SCHEME },
        {
          onDidChangeCodeLenses: this.lensesChanged.event,
          provideCodeLenses: ({ uri }) => heading(uri, this.find(kernelOf(uri))),
        },
      ),
      window.registerFileDecorationProvider({
        onDidChangeFileDecorations: this.changed.event,
        provideFileDecoration: (uri) =>
          uri.scheme === SCHEME && this.find(kernelOf(uri))?.trouble !== undefined
            ? new vscode.FileDecoration("!", "Stale", new vscode.ThemeColor("list.warningForeground"))
            : undefined,
      }),
      workspace.onDidChangeTextDocument(({ document }) => document.uri.scheme === SCHEME && this.paint(false)),
      workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("warpforth.ptx") && this.refreshAll()),
      connection.onDidChangeHealth((health) => health === "running" && this.refreshAll()),
      window.onDidChangeTextEditorSelection(({ textEditor }) => this.paint(textEditor === window.activeTextEditor)),
      window.onDidChangeActiveTextEditor((editor) => this.follow(editor)),
      workspace.onDidRenameFiles((event) => this.move(event)),
      window.onDidChangeVisibleTextEditors(() => this.paint(false)),
      window.tabGroups.onDidChangeTabs(({ closed }) => this.dropClosed(closed)),
    );
  }

  /** VS Code does not bring such documents back when the window is reloaded. */
  async restore(): Promise<void> {
    for (const [key, remembered] of Object.entries(this.state.get<Memory>("previews", {}))) {
      const kernel = fromKey(key);
      const tab = tabOf(kernel.source);
      if (remembered?.isOpen && tab) {
        // The active group may be the preview's own, now empty, so count from the source's.
        await this.show(kernel, tabOf(previewOf(kernel))?.group.viewColumn ?? columnBeside(isResults, tab.group));
      }
    }
  }

  async show(kernel: KernelRef, column?: vscode.ViewColumn): Promise<void> {
    const uri = previewOf(kernel);
    await (this.find(kernel)?.refresh() ?? this.start(kernel));
    const document = await vscode.languages.setTextDocumentLanguage(
      await vscode.workspace.openTextDocument(uri),
      LANGUAGE,
    );
    const viewColumn = column ?? tabOf(uri)?.group.viewColumn ?? columnBeside(isResults);
    await vscode.window.showTextDocument(document, { viewColumn, preserveFocus: true, preview: false });
    this.remember(kernel, true);
  }

  private remember(kernel: KernelRef, isOpen: boolean): void {
    const { arch, general } = this.find(kernel)?.choices ?? {};
    const entry = isOpen || arch || general ? { arch, general, isOpen } : undefined;
    void this.state.update("previews", { ...this.state.get<Memory>("previews"), [keyOf(kernel)]: entry });
  }

  /** Brings a file's preview out from behind another file's. */
  private async follow(editor: vscode.TextEditor | undefined): Promise<void> {
    const own = [...this.listings.values()]
      .filter(({ kernel }) => kernel.source.toString() === editor?.document.uri.toString())
      .map(({ kernel }) => ({ kernel, tab: tabOf(previewOf(kernel)) }));
    const hidden = own.find(({ tab }) => isPreview(tab?.group.activeTab));
    if (hidden && !own.some(({ tab }) => tab?.isActive)) {
      await this.show(hidden.kernel);
    }
    this.paint(false);
  }

  private async move(event: vscode.FileRenameEvent): Promise<void> {
    for (const { kernel, choices } of [...this.listings.values()]) {
      const [source, tab] = [renamed(kernel.source, event), tabOf(previewOf(kernel))];
      if (source && tab) {
        await this.start({ ...kernel, source }, choices);
        await this.show({ ...kernel, source }, tab.group.viewColumn);
        await vscode.window.tabGroups.close([tabOf(previewOf(kernel)) ?? []].flat(), true);
      }
    }
  }

  async chooseArchitecture(kernel: KernelRef): Promise<void> {
    const { architectures = [], gpu } = await this.connection.call("warpforth.device", {});
    const current = this.find(kernel)?.result?.arch;
    const items = architectures.map((label) => ({
      label,
      description: [label === current && "shown", label === gpu?.arch && gpu.name].filter(Boolean).join(", "),
      choices: { arch: label },
    }));
    await this.choose(kernel, items, "The architecture to compile for");
  }

  async chooseVariant(kernel: KernelRef): Promise<void> {
    const current = this.find(kernel)?.result?.variant;
    const items = Object.entries(VARIANTS).map(([variant, texts]) => ({
      ...texts,
      description: variant === current ? "shown" : "",
      choices: { general: variant === "general" },
    }));
    await this.choose(kernel, items, "The variant to show");
  }

  private async choose(
    kernel: KernelRef,
    items: (vscode.QuickPickItem & { choices: Choices })[],
    placeHolder: string,
  ): Promise<void> {
    const item = await vscode.window.showQuickPick(items, { placeHolder });
    if (item) {
      const listing = await this.listingOf(kernel);
      listing.choices = { ...listing.choices, ...item.choices };
      await this.show(kernel);
    }
  }

  private find(kernel: KernelRef): Listing | undefined {
    return this.listings.get(keyOf(kernel));
  }

  private async listingOf(kernel: KernelRef): Promise<Listing> {
    return this.find(kernel) ?? this.start(kernel);
  }

  private async start(kernel: KernelRef, choices?: Choices): Promise<Listing> {
    const { arch, general } = choices ?? this.state.get<Memory>("previews")?.[keyOf(kernel)] ?? {};
    const listing = new Listing(kernel, { arch, general }, this.connection, (isRenewed) => {
      if (isRenewed) {
        this.changed.fire(previewOf(kernel));
        this.lensesChanged.fire();
      }
      this.paint(false);
    });
    this.find(kernel)?.dispose();
    this.listings.set(keyOf(kernel), listing);
    await listing.refresh();
    return listing;
  }

  private refreshAll(): void {
    this.listings.forEach((listing) => void listing.refresh());
  }

  private paint(follow: boolean): void {
    const listings = [...this.listings.values()];
    this.lighting.paint(
      listings.map((listing) => [previewOf(listing.kernel), listing]),
      follow,
    );
  }

  /** VS Code keeps a closed tab's document for minutes, and nobody wants that compiled on every edit. */
  private dropClosed(closed: readonly vscode.Tab[]): void {
    for (const { input } of closed.filter(isPreview)) {
      const { uri } = input as vscode.TabInputText;
      const listing = this.find(kernelOf(uri));
      if (listing && !tabOf(uri)) {
        this.remember(listing.kernel, false);
        listing.dispose();
        this.listings.delete(keyOf(listing.kernel));
        this.paint(false);
      }
    }
  }

  dispose(): void {
    this.listings.forEach((listing) => listing.dispose());
    this.watching.dispose();
  }
}
