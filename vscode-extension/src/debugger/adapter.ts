/** What the extension and the debug adapter agree on. docs/debugger.md describes it. */

import * as path from "node:path";
import * as vscode from "vscode";
import type { Start } from "../results/report";

export const DEBUG_TYPE = "warpforth";

/** The launch arguments that the extension reads or sets. */
export interface Launch extends Start {
  program?: string;
  kernel?: string;
  cwd?: string;
  includePath?: string[];
  sanitize?: boolean;
  stopOnEntry?: boolean;
  internalConsoleOptions?: "neverOpen";
  texts?: Record<string, string>;
}

/** The body of the event `warpforth/state`, which comes before each stop. */
export interface State {
  thread: number;
  threads: number;
  grid: number[];
  block: number[];
  step: number | null;
  hasOtherAccess: boolean;
}

/** The answer to `warpforth/lineValues`. Its lines count from 1. */
export interface FrameValues {
  source: { path?: string };
  lines: { line: number; text: string }[];
}

/** The adapter names a file by its path, and any other buffer by its URI. */
export function nameOf(uri: vscode.Uri): string {
  return uri.scheme === "file" ? uri.fsPath : uri.toString();
}

export function uriOf(name: string, folder = ""): vscode.Uri {
  // A single letter before the colon is a drive.
  return /^[a-z][a-z\d+.-]+:/i.test(name) ? vscode.Uri.parse(name) : vscode.Uri.file(path.resolve(folder, name));
}

export function activeSession(): vscode.DebugSession | undefined {
  const session = vscode.debug.activeDebugSession;
  return session?.type === DEBUG_TYPE ? session : undefined;
}

/** Gives the arguments of each launch and restart just before they are sent, when they can still be changed. */
export function onWillLaunch(listener: (launch: Launch) => void): vscode.Disposable {
  const onWillReceiveMessage = (request: { command?: string; arguments?: Launch & { arguments?: Launch } }) => {
    const launch = request.command === "restart" ? request.arguments?.arguments : request.arguments;
    if (launch && (request.command === "launch" || request.command === "restart")) {
      listener(launch);
    }
  };
  return vscode.debug.registerDebugAdapterTrackerFactory(DEBUG_TYPE, {
    createDebugAdapterTracker: () => ({ onWillReceiveMessage }),
  });
}
