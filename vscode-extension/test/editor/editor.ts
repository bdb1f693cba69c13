/** A real VS Code with the packaged extension, in a browser that the tests drive. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { after, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type FrameLocator, type Locator, type Page } from "playwright-core";

export const ROOT = path.resolve(__dirname, "../../..");
export const VENV = path.resolve(ROOT, process.env.VENV ?? ".venv");
const EDITORS = path.join(ROOT, "build/editors");
const CODE_SERVER = [
  path.join(EDITORS, "bin/node"),
  path.join(EDITORS, "share/code-server/out/node/entry.js"),
] as const;
/** The longest that any one wait may take, in milliseconds. */
const PATIENCE = Number(process.env.PATIENCE ?? 60_000);
const BOUNDED = { timeout: 2 * PATIENCE, killSignal: "SIGKILL" } as const;
/** Kills its process group when the command ends or its input closes, as it does however the tests die. */
const GUARD = '("$@"; kill -9 0) & read _; kill -9 0';
const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "files.autoSave": "off",
  "security.workspace.trust.startupPrompt": "never",
  "workbench.colorTheme": "Dark Modern",
  "workbench.preferredDarkColorTheme": "Dark Modern",
  "workbench.preferredLightColorTheme": "Light Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

export interface Setup {
  /** By path within the workspace. One that starts with `#!` is a program. */
  files: Record<string, string>;
  environment?: Record<string, string>;
  isUntrusted?: boolean;
}

/** The stand-in CUDA driver, with this many devices, so that a real GPU never decides a test. */
export function standIn(devices: number): Record<string, string> {
  const folder = execFileSync(path.join(VENV, "bin/python"), ["-m", "tests.standin"], {
    ...BOUNDED,
    cwd: ROOT,
    encoding: "utf8",
  });
  return { LD_LIBRARY_PATH: folder.trim(), STANDIN_DEVICES: String(devices) };
}

async function within<Result>(milliseconds: number, what: string, work: Promise<Result>): Promise<Result> {
  // Made here, so that its stack names the caller.
  const error = new Error(`gave up waiting until ${what}`);
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => (timer = setTimeout(() => reject(error), milliseconds)));
  try {
    return await Promise.race([work, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

export async function eventually(what: string, probe: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE;
  while (!(await within(Math.max(deadline - Date.now(), 1), what, probe()))) {
    if (Date.now() > deadline) {
      throw new Error(`gave up waiting until ${what}`);
    }
    await sleep(100);
  }
}

export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

/**
 * Returns an `it` whose tests share an editor until one fails, when the next gets a new one.
 * So each test must open what it needs.
 */
export function inEditor(setup: (editor: Editor) => Setup) {
  let shared: Editor | undefined;
  async function discard(): Promise<void> {
    const editor = shared;
    shared = undefined;
    await editor?.stop();
  }
  after(discard, { timeout: 2 * PATIENCE });
  return (name: string, body: (editor: Editor) => Promise<void>): void => {
    // This timeout is a last resort: it would leave the body running, where `within` leads to `discard`.
    it(name, { timeout: 10 * PATIENCE }, async () => {
      try {
        if (!shared) {
          shared = new Editor();
          await shared.start(setup(shared));
        }
        await within(4 * PATIENCE, "the test ends", body(shared));
      } catch (error) {
        await succeeds(shared?.screenshotOfFailure(name) ?? Promise.resolve());
        await discard();
        throw error;
      }
    });
  };
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening", { signal: AbortSignal.timeout(PATIENCE) });
  const { port } = server.address() as AddressInfo;
  server.close();
  return port;
}

function write(file: string, text: string): void {
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
}

export class Editor {
  page!: Page;
  readonly home = mkdtempSync(path.join(tmpdir(), "warpforth-editor-"));
  readonly workspace = path.join(this.home, "kernels");
  private server: ChildProcess | undefined;
  private browser: Browser | undefined;

  async start({ files, environment, isUntrusted }: Setup): Promise<void> {
    for (const [name, text] of Object.entries(files)) {
      write(path.join(this.workspace, name), text);
    }
    write(path.join(this.home, "data/User/settings.json"), JSON.stringify(SETTINGS));
    const entries = (process.env.PATH ?? "").split(path.delimiter);
    const PATH = entries.filter((entry) => !existsSync(path.join(entry, "warpforth"))).join(path.delimiter);
    // VSCODE_CLI keeps the editor from asking a login shell for another PATH.
    const env = {
      PATH,
      PYTHONPATH: process.env.PYTHONPATH,
      VSCODE_CLI: "1",
      HOME: this.home,
      EXTENSIONS_GALLERY: "{}",
      ...environment,
    };
    const [node, entry] = CODE_SERVER;
    const common = [
      entry,
      "--user-data-dir",
      path.join(this.home, "data"),
      "--extensions-dir",
      path.join(this.home, "extensions"),
    ];
    execFileSync(node, [...common, "--install-extension", path.join(ROOT, "vscode-extension/warpforth.vsix")], {
      ...BOUNDED,
      env,
    });
    const address = `127.0.0.1:${await freePort()}`;
    const flags = ["telemetry", "update-check", "proxy", ...(isUntrusted ? [] : ["workspace-trust"])].map(
      (name) => `--disable-${name}`,
    );
    const command = [node, ...common, "--bind-addr", address, "--auth", "none", ...flags];
    this.server = spawn("/bin/sh", ["-c", GUARD, "sh", ...command], {
      env,
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    await eventually("the editor answers", () => {
      if (!this.isServing) {
        throw new Error("code-server ended before it answered");
      }
      return fetch(`http://${address}/healthz`, { signal: AbortSignal.timeout(PATIENCE) }).then(
        ({ ok }) => ok,
        () => false,
      );
    });
    const executablePath =
      process.env.CHROMIUM ?? entries.map((entry) => path.join(entry, "chromium")).find(existsSync);
    // Playwright's own handlers would keep this process alive after those signals.
    this.browser = await chromium.launch({
      executablePath,
      timeout: PATIENCE,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
    this.page = await within(
      PATIENCE,
      "a page opens",
      this.browser.newPage({ viewport: { width: 1440, height: 820 } }),
    );
    this.page.setDefaultTimeout(PATIENCE);
    await this.page.goto(`http://${address}/?folder=${encodeURIComponent(this.workspace)}`);
  }

  private get isServing(): boolean {
    return this.server?.exitCode === null && this.server.signalCode === null;
  }

  async stop(): Promise<void> {
    const ended = this.server && this.isServing ? once(this.server, "exit") : undefined;
    this.server?.stdin?.destroy();
    try {
      await within(PATIENCE, "the editor stops", Promise.all([ended, this.browser?.close()]));
      rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
    } catch (error) {
      // Throwing would hide a test's own failure, and whatever is left dies with this process.
      console.warn(error);
    }
  }

  /** Replaces the workspace's settings. */
  configure(settings: object): void {
    write(path.join(this.workspace, ".vscode/settings.json"), JSON.stringify(settings));
  }

  group(number: number): Locator {
    return this.page.locator(".editor-group-container").nth(number);
  }

  line(group: number, text: string | RegExp): Locator {
    return this.group(group).locator(".view-line", { hasText: text }).first();
  }

  lens(group: number, text: string | RegExp): Locator {
    return this.group(group).locator(".codelens-decoration").getByText(text);
  }

  /** VS Code shows remembered lenses, which do nothing, until it has fetched new ones. */
  async clickLens(group: number, text: string, outcome: Locator): Promise<void> {
    let timeout = 2500;
    await eventually(`the lens "${text}" works`, async () => {
      // Another click starts the work again, so each gets longer than the last.
      timeout *= 2;
      // A late outcome may cover the lens.
      await succeeds(this.lens(group, text).click({ timeout }));
      return succeeds(outcome.waitFor({ timeout }));
    });
  }

  /** Reads the line and its marks in one step, since VS Code replaces both as it draws. */
  isLit(group: number, text: string): Promise<boolean> {
    return this.group(group).evaluate((node, wanted) => {
      const lines = Array.from(node.querySelectorAll(".view-line"));
      const line = lines.find(({ textContent }) => textContent.replace(/\s/g, " ").includes(wanted));
      const marks = Array.from(node.querySelectorAll(".view-overlays [class*=TextEditorDecorationType]"));
      return marks.some((mark) => mark.getBoundingClientRect().y === line?.getBoundingClientRect().y);
    }, text);
  }

  tab(name: string): Locator {
    return this.page.locator(".tabs-container .tab", { hasText: name });
  }

  get results(): FrameLocator {
    return this.page.frameLocator("iframe.webview").frameLocator("#active-frame");
  }

  notification(text: string): Locator {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  status(text: string): Locator {
    return this.page.locator(".statusbar-item", { hasText: text });
  }

  /** Opens a file by itself, in place of all that was open. */
  async open(name: string): Promise<void> {
    const item = this.page.locator(".explorer-folders-view").getByRole("treeitem", { name, exact: false });
    await item.waitFor();
    await this.closeAll();
    await item.dblclick();
    await this.group(0).locator(".monaco-editor.focused .view-line").first().waitFor();
  }

  /** A single click, which opens a file in a tab that the next such click replaces. */
  async glanceAt(name: string): Promise<void> {
    await this.group(0).click({ position: { x: 300, y: 400 } });
    await this.page.locator(".explorer-folders-view").getByRole("treeitem", { name, exact: true }).click();
    await this.group(0).locator(".tab.active", { hasText: name }).waitFor();
  }

  async closeAll(): Promise<void> {
    await this.page.locator(".explorer-folders-view").getByRole("treeitem").first().waitFor();
    await this.revert();
    const groups = this.page.locator(".editor-group-container");
    const isBare = async () => (await groups.count()) === 1 && (await groups.locator(".tab").count()) === 0;
    if (!(await isBare())) {
      await this.command("View: Close All Editor Groups");
      await eventually("all editors are closed", isBare);
    }
  }

  /** Drops the unsaved changes, which only one file may have. */
  async revert(): Promise<void> {
    const dirty = this.page.locator(".tabs-container .tab.dirty");
    if ((await dirty.count()) > 0) {
      await dirty.click();
      await this.command("File: Revert File");
      await dirty.waitFor({ state: "detached" });
    }
  }

  /** The command saves the layout first. The browser's own reload would bring back one up to 5 seconds old. */
  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
  }

  async rename(name: string, to: string): Promise<void> {
    const explorer = this.page.locator(".explorer-folders-view");
    const [item, box] = [explorer.getByRole("treeitem", { name }), explorer.locator("input")];
    const brief = { timeout: 5000 };
    async function attempt(): Promise<void> {
      await item.click(brief);
      await item.page().keyboard.press("F2");
      await box.fill(to, brief);
      await box.press("Enter", brief);
    }
    // The box closes if anything takes the focus, and nothing shows when VS Code has finished moving that.
    await eventually(`${name} is renamed`, async () => {
      await succeeds(attempt());
      return succeeds(explorer.getByRole("treeitem", { name: to }).waitFor(brief));
    });
  }

  /** The palette closes if anything takes the focus, as an editor does some time after its tab is clicked. */
  async command(title: string): Promise<void> {
    await eventually(`the command "${title}" is chosen`, async () => {
      await this.page.keyboard.press("F1");
      return succeeds(this.pick(`>${title}`, title, 5000));
    });
  }

  async pick(typed: string, label = typed, timeout = PATIENCE): Promise<void> {
    await this.page.locator(".quick-input-box input").fill(typed, { timeout });
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: label }).first().click({ timeout });
  }

  async typeAtTheEndOf(line: string, text: string): Promise<void> {
    await this.line(0, line).click({ position: { x: 2, y: 8 } });
    await this.page.keyboard.press("End");
    await this.page.keyboard.type(text, { delay: 30 });
    await this.page.keyboard.press("Escape");
  }

  async screenshotOfFailure(test: string): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (folder !== undefined) {
      await this.page.screenshot({ path: path.join(folder, `failed-${test.replace(/\W+/g, "-")}.png`) });
    }
  }

  /** With SCREENSHOTS set to a folder, saves the window in both themes. */
  async screenshot(name: string, before?: () => Promise<unknown>): Promise<void> {
    const folder = process.env.SCREENSHOTS;
    if (folder === undefined) {
      return;
    }
    for (const [theme, marker] of Object.entries({ light: ".vs", dark: ".vs-dark" })) {
      await this.command("Preferences: Toggle between Light/Dark Themes");
      await this.page.locator(`.monaco-workbench${marker}`).waitFor();
      await this.page.mouse.move(0, 400);
      await before?.();
      await sleep(700);
      await this.page.screenshot({ path: path.join(folder, `${name}-${theme}.png`) });
    }
  }
}
