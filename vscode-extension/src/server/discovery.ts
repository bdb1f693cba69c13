/** Finds the program that runs the language server. */

import { execFile } from "node:child_process";
import { constants } from "node:fs";
import { access, lstat, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { type Ending, howItEnded } from "./failures";

export interface Launcher {
  command: string;
  /** Those before the name of the subcommand. */
  args: string[];
}

export class NotFoundError extends Error {}

const IS_WINDOWS = process.platform === "win32";
const PROGRAM = IS_WINDOWS ? "warpforth.exe" : "warpforth";
const ENVIRONMENTS = [".venv", "venv", "env"];
const MISSING = "does not exist";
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
  const reasons: string[] = [];
  for await (const candidate of setting ? configured(setting) : usualPlaces(log, onNewPython)) {
    const objection = await objectionTo(candidate, log);
    log.info(`${candidate}: ${objection ?? "found"}`);
    if (objection === undefined) {
      // -P keeps the current folder off Python's path.
      return { command: candidate, args: isPython(candidate) ? ["-P", "-m", "warpforth"] : [] };
    }
    if (objection !== MISSING) {
      reasons.push(`${candidate} ${objection}.`);
    }
  }
  if (setting) {
    const reason = reasons[0] ?? (path.basename(setting) === setting ? "It is not on PATH." : `It ${MISSING}.`);
    throw new NotFoundError(`The setting warpforth.server.path is "${setting}". ${reason}`);
  }
  const install = "Run `pip install .` in a clone of WarpForth, or set warpforth.server.path.";
  const caveat = vscode.workspace.isTrusted
    ? ""
    : " This workspace is not trusted, so its own environment is not used.";
  throw new NotFoundError(["WarpForth's language server was not found.", ...reasons, install + caveat].join(" "));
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
  return /^python[\d.]*t?(\.exe)?$/i.test(path.basename(program));
}

/** Why a program cannot run the server, as the end of a sentence that starts with its name. */
async function objectionTo(program: string, log: vscode.LogOutputChannel): Promise<string | undefined> {
  const found = await stat(program).catch(() => undefined);
  if (!found) {
    return (await lstat(program).catch(() => undefined)) ? "is a link to a file that does not exist" : MISSING;
  }
  if (!found.isFile()) {
    return found.isDirectory() ? "is a folder, and not a program" : "is not a program";
  }
  try {
    await access(program, constants.X_OK);
  } catch {
    return "is not executable";
  }
  if (!vscode.workspace.isTrusted && (await isInWorkspace(program))) {
    return "is in an untrusted workspace";
  }
  return isPython(program) ? objectionToPython(program, log) : undefined;
}

async function objectionToPython(python: string, log: vscode.LogOutputChannel): Promise<string | undefined> {
  try {
    const options = { timeout: MILLISECONDS_TO_PROBE, cwd: homedir() };
    await promisify(execFile)(python, ["-P", "-c", "import warpforth_lsp"], options);
    return undefined;
  } catch (error) {
    const ending = error as Ending & { killed?: boolean };
    const { stderr = "", killed } = ending;
    if (stderr.includes("No module named 'warpforth_lsp'")) {
      return "has no WarpForth installed";
    }
    if (stderr.includes("Unknown option: -P")) {
      return "is older than Python 3.11, which WarpForth needs";
    }
    log.error(stderr);
    return killed ? `did not answer within ${MILLISECONDS_TO_PROBE / 1000} seconds` : howItEnded(ending);
  }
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
