/** The thread that the debugger follows: its status-bar item, and the commands that move it. */

import * as vscode from "vscode";
import { inert, messageOf } from "../text";
import { activeSession, type State } from "./adapter";

export class Threads implements vscode.Disposable {
  private readonly states = new WeakMap<vscode.DebugSession, State>();
  private readonly item = vscode.window.createStatusBarItem("thread", vscode.StatusBarAlignment.Left);
  private readonly watching = vscode.Disposable.from(
    vscode.debug.onDidChangeActiveDebugSession(() => this.draw()),
    vscode.debug.onDidReceiveDebugSessionCustomEvent(({ session, event, body }) => {
      if (event === "warpforth/state") {
        this.states.set(session, body as State);
        this.draw();
      }
    }),
  );

  constructor() {
    this.item.name = "WarpForth thread";
    this.item.command = "warpforth.chooseThread";
  }

  private get state(): State | undefined {
    const session = activeSession();
    return session && this.states.get(session);
  }

  async choose(): Promise<void> {
    const { state } = this;
    if (!state) {
      return;
    }
    const answer = await vscode.window.showInputBox({
      title: "Which thread?",
      value: String(state.thread),
      prompt: `A number from 0 to ${state.threads - 1}, or a position such as "${positionOf(state)}".`,
      validateInput(text) {
        const choice = parse(text);
        if (choice === undefined) {
          return `Give a number, or a position such as "${positionOf(state)}".`;
        }
        const isPastTheLast = typeof choice.thread === "number" && choice.thread >= state.threads;
        return isPastTheLast ? `The threads are numbered from 0 to ${state.threads - 1}.` : undefined;
      },
    });
    if (answer !== undefined) {
      await request("warpforth/selectThread", parse(answer));
    }
  }

  private draw(): void {
    const { state, item } = this;
    void vscode.commands.executeCommand("setContext", "warpforth.hasOtherAccess", state?.hasOtherAccess);
    if (state) {
      const step = state.step === null ? "" : `, step ${state.step.toLocaleString("en")}`;
      item.text = `$(list-selection) Thread ${state.thread}${step}`;
      item.tooltip = `In ${positionOf(state)}. Click to choose another.`;
      item.show();
    } else {
      item.hide();
    }
  }

  dispose(): void {
    this.item.dispose();
    this.watching.dispose();
  }
}

export function goToOtherAccess(): Promise<void> {
  return request("warpforth/otherAccess");
}

/** VS Code's own commands ask for this granularity only in a disassembly. */
export function stepByWord(command: "stepIn" | "stepBack"): Promise<void> {
  return request(command, { threadId: vscode.debug.activeStackItem?.threadId, granularity: "instruction" });
}

async function request(command: string, body: object = {}): Promise<void> {
  try {
    await activeSession()?.customRequest(command, body);
  } catch (error) {
    void vscode.window.showWarningMessage(inert(messageOf(error)));
  }
}

/** As faults and findings write it. */
function positionOf({ thread, grid, block }: State): string {
  const product = (extents: number[]) => extents.reduce((total, extent) => total * extent, 1);
  const within = (extents: number[], number: number) =>
    extents.map((extent, axis) => Math.floor(number / product(extents.slice(0, axis))) % extent).join(", ");
  return `block (${within(grid, Math.floor(thread / product(block)))}), thread (${within(block, thread)})`;
}

/** Reads `37`, or `block (1, 0, 0), thread (5, 2, 0)`, whose words and last zeros may be left out. */
function parse(text: string): { thread: number | number[]; block?: number[] } | undefined {
  const packed = text.replace(/\s*([(),])\s*/g, "$1").trim();
  if (/^\d+$/.test(packed)) {
    return { thread: Number(packed) };
  }
  const [, block, thread] = /^(?:block)?\((\d+(?:,\d+){0,2})\),?(?:thread)?\((\d+(?:,\d+){0,2})\)$/i.exec(packed) ?? [];
  const axes = (numbers: string) => [...numbers.split(",").map(Number), 0, 0].slice(0, 3);
  return block && thread ? { block: axes(block), thread: axes(thread) } : undefined;
}
