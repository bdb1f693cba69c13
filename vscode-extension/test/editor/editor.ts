/** A real VS Code with the packaged extension, in a browser that the tests drive. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type FrameLocator, type Locator, type Page } from "playwright-core";

export const ROOT = path.resolve(__dirname, "../../..");
export const VENV = path.resolve(ROOT, process.env.VENV ?? ".venv");
const EDITORS = path.join(ROOT, "build/editors");
const CODE_SERVER = [
  path.join(EDITORS, "bin/node"),
  path.join(EDITORS, "share/code-server/out/node/entry.js"),
] as const;
const PATIENCE = Number(process.env.PATIENCE ?? 60_000);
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
  const folder = execFileSync(path.join(VENV, "bin/python"), ["-m", "tests.standin"], { cwd: ROOT, encoding: "utf8" });
  return { LD_LIBRARY_PATH: folder.trim(), STANDIN_DEVICES: String(devices) };
}

export async function eventually<Result>(what: string, probe: () => Promise<Result> | Result): Promise<Result> {
  const deadline = Date.now() + PATIENCE;
  while (Date.now() < deadline) {
    const result = await probe();
    if (result) {
      return result;
    }
    await sleep(100);
  }
  throw new Error(`gave up waiting until ${what}`);
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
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
    const env = { PATH, VSCODE_CLI: "1", HOME: this.home, EXTENSIONS_GALLERY: "{}", ...environment };
    const [node, entry] = CODE_SERVER;
    const common = [
      entry,
      "--user-data-dir",
      path.join(this.home, "data"),
      "--extensions-dir",
      path.join(this.home, "extensions"),
    ];
    execFileSync(node, [...common, "--install-extension", path.join(ROOT, "vscode-extension/warpforth.vsix")], { env });
    const address = `127.0.0.1:${await freePort()}`;
    const flags = ["telemetry", "update-check", "proxy", ...(isUntrusted ? [] : ["workspace-trust"])].map(
      (name) => `--disable-${name}`,
    );
    this.server = spawn(node, [...common, "--bind-addr", address, "--auth", "none", ...flags], {
      env,
      detached: true,
      stdio: "ignore",
    });
    await eventually("the editor answers", () =>
      fetch(`http://${address}/healthz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    const executablePath =
      process.env.CHROMIUM ?? entries.map((entry) => path.join(entry, "chromium")).find(existsSync);
    this.browser = await chromium.launch({ executablePath });
    this.page = await this.browser.newPage({ viewport: { width: 1440, height: 820 } });
    this.page.setDefaultTimeout(PATIENCE);
    await this.page.goto(`http://${address}/?folder=${encodeURIComponent(this.workspace)}`);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    if (this.server?.pid) {
      const ended = once(this.server, "exit");
      process.kill(-this.server.pid, "SIGKILL");
      await ended;
    }
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 });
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
    await eventually(`the lens "${text}" works`, async () => {
      await this.lens(group, text).click();
      return outcome.waitFor({ timeout: 5000 }).then(
        () => true,
        () => false,
      );
    });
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
    while ((await this.page.locator(".tabs-container .tab").count()) > 0) {
      await this.command("View: Revert and Close Editor");
    }
    await item.dblclick();
    await this.group(0).locator(".view-line").first().waitFor();
  }

  async rename(name: string, to: string): Promise<void> {
    const explorer = this.page.locator(".explorer-folders-view");
    await explorer.getByRole("treeitem", { name }).click();
    await this.page.keyboard.press("F2");
    await explorer.locator("input").fill(to);
    await this.page.keyboard.press("Enter");
  }

  async command(title: string): Promise<void> {
    await this.page.keyboard.press("F1");
    await this.pick(`>${title}`, title);
  }

  async pick(typed: string, label = typed): Promise<void> {
    await this.page.locator(".quick-input-box input").fill(typed);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: label }).first().click();
  }

  async typeAtTheEndOf(line: string, text: string): Promise<void> {
    await this.line(0, line).click({ position: { x: 2, y: 8 } });
    await this.page.keyboard.press("End");
    await this.page.keyboard.type(text, { delay: 30 });
    await this.page.keyboard.press("Escape");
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
