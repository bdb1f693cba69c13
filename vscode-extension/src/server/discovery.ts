/** Finds the program that runs the language server. */

import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { access, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

export interface Launcher {
  command: string;
  args: string[];
}

export class NotFoundError extends Error {}

const IS_WINDOWS = process.platform === "win32";
const PROGRAM = IS_WINDOWS ? "warpforth.exe" : "warpforth";
const ENVIRONMENTS = [".venv", "venv", "env"];
const MILLISECONDS_TO_PROBE = 20_000;

interface PythonApi {
  environments: {
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
    getActiveEnvironmentPath(): { path: string };
    resolveEnvironment(path: string): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  };
}

let watchingPython: vscode.Disposable | undefined;

/** A setting that names nothing usable is an error: falling back would hide the slip. */
export async function findServer(log: vscode.LogOutputChannel, onNewPython: () => void): Promise<Launcher> {
  const setting = vscode.workspace.getConfiguration("warpforth").get("server.path", "").trim();
  for await (const candidate of setting ? configured(setting) : usualPlaces(log, onNewPython)) {
    const objection = await objectionTo(candidate);
    log.info(`${candidate}: ${objection ?? "found"}`);
    if (objection === undefined) {
      // -P keeps the current folder off Python's path.
      return { command: candidate, args: isPython(candidate) ? ["-P", "-m", "warpforth", "lsp"] : ["lsp"] };
    }
  }
  if (setting) {
    throw new NotFoundError(`The setting warpforth.server.path is "${setting}", which cannot run the language server.`);
  }
  const install = "Run `pip install .` in a clone of WarpForth, or set warpforth.server.path.";
  const caveat = vscode.workspace.isTrusted
    ? ""
    : " This workspace is not trusted, so its own environment is not used.";
  throw new NotFoundError(`WarpForth's language server was not found. ${install}${caveat}`);
}

function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
}

function configured(setting: string): string[] {
  const expanded = setting.replace(/^~(?=[\\/])/, homedir);
  if (path.isAbsolute(expanded)) {
    return [expanded];
  }
  if (path.basename(expanded) === expanded) {
    return onPath(IS_WINDOWS && !path.extname(expanded) ? `${expanded}.exe` : expanded);
  }
  return folders().map((folder) =>
    path.resolve(
      folder,
      expanded.replaceAll("${workspaceFolder}", () => folder),
    ),
  );
}

async function* usualPlaces(log: vscode.LogOutputChannel, onNewPython: () => void): AsyncGenerator<string> {
  if (vscode.workspace.isTrusted) {
    for (const folder of folders()) {
      yield* ENVIRONMENTS.map((name) => path.join(folder, name, IS_WINDOWS ? "Scripts" : "bin", PROGRAM));
    }
    try {
      yield* await pythonExtensionsInterpreter(onNewPython);
    } catch (error) {
      log.warn("The Python extension gave no interpreter:", error);
    }
  }
  yield* onPath(PROGRAM);
}

async function pythonExtensionsInterpreter(onChange: () => void): Promise<string[]> {
  const api = await vscode.extensions.getExtension<PythonApi>("ms-python.python")?.activate();
  watchingPython ??= api?.environments.onDidChangeActiveEnvironmentPath(onChange);
  const environment = await api?.environments.resolveEnvironment(api.environments.getActiveEnvironmentPath().path);
  return environment?.executable.uri ? [environment.executable.uri.fsPath] : [];
}

function onPath(name: string): string[] {
  const entries = (process.env.PATH ?? "").split(path.delimiter).filter((entry) => path.isAbsolute(entry));
  return entries.map((entry) => path.join(entry, name));
}

function isPython(program: string): boolean {
  return /^python[\d.]*(\.exe)?$/i.test(path.basename(program));
}

async function objectionTo(program: string): Promise<string | undefined> {
  try {
    await access(program, constants.X_OK);
    if (!(await stat(program)).isFile()) {
      return "not a file";
    }
  } catch {
    return "no such program";
  }
  if (!vscode.workspace.isTrusted && (await isInWorkspace(program))) {
    return "in an untrusted workspace";
  }
  try {
    if (isPython(program)) {
      const options = { timeout: MILLISECONDS_TO_PROBE, cwd: homedir() };
      await promisify(execFile)(program, ["-P", "-c", "import warpforth_lsp"], options);
    }
  } catch {
    return "a Python without WarpForth";
  }
  return undefined;
}

/** A link counts as inside if either of its ends is. */
async function isInWorkspace(program: string): Promise<boolean> {
  const places = [program, await realpath(program), await realpath(path.dirname(program))];
  const roots = await Promise.all(folders().map((folder) => realpath(folder).catch(() => folder)));
  return [...folders(), ...roots].some((root) =>
    places.some((place) => {
      const relative = path.relative(root, place);
      return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
    }),
  );
}
