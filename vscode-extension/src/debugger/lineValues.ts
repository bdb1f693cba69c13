/** While the debugger is stopped, puts values in place of kinds in the hints of the lines that have run. */

import * as vscode from "vscode";
import type { Connection } from "../server/connection";
import { DEBUG_TYPE, type FrameValues, onWillLaunch, uriOf } from "./adapter";

const MOST_FRAMES = 16;

/** By URI, and then by line from 0. */
type Texts = Map<string, Map<number, string>>;

export class LineValues implements vscode.Disposable {
  private texts: Texts = new Map();
  /** The files that are no longer as they were at the launch, so that their lines may have moved. */
  private readonly edited = new Set<string>();
  private updates = 0;
  private readonly watching = vscode.Disposable.from(
    vscode.debug.onDidChangeActiveStackItem((item) => this.update(item)),
    vscode.debug.onDidTerminateDebugSession(() => this.update(vscode.debug.activeStackItem)),
    onWillLaunch(() => this.edited.clear()),
    vscode.workspace.onDidChangeTextDocument(
      ({ document, contentChanges }) => contentChanges.length > 0 && this.edited.add(document.uri.toString()),
    ),
  );

  constructor(private readonly connection: Connection) {}

  putInto(hints: vscode.InlayHint[] | null | undefined, { uri }: vscode.TextDocument): vscode.InlayHint[] | undefined {
    const texts = this.edited.has(uri.toString()) ? undefined : this.texts.get(uri.toString());
    // A line's stack is its last hint. A hint with an edit is a definition's effect.
    for (const [line, hint] of new Map(hints?.map((each) => [each.position.line, each]))) {
      if (!hint.textEdits?.length) {
        hint.label = texts?.get(line) ?? hint.label;
      }
    }
    return hints ?? undefined;
  }

  private async update(item: vscode.DebugThread | vscode.DebugStackFrame | undefined): Promise<void> {
    const update = ++this.updates;
    const isStopped = item instanceof vscode.DebugStackFrame && item.session.type === DEBUG_TYPE;
    // The requests fail if a step overtakes them, or if the session has ended.
    const texts = (isStopped && (await ask(item).catch(() => undefined))) || (new Map() as Texts);
    if (update === this.updates && (texts.size > 0 || this.texts.size > 0)) {
      this.texts = texts;
      this.connection.refreshHints();
    }
  }

  dispose(): void {
    this.watching.dispose();
  }
}

async function ask({ session, threadId }: vscode.DebugStackFrame): Promise<Texts> {
  const texts: Texts = new Map();
  const { stackFrames } = (await session.customRequest("stackTrace", { threadId, levels: MOST_FRAMES })) as {
    stackFrames: { id: number }[];
  };
  for (const { id } of stackFrames) {
    const { source, lines } = (await session.customRequest("warpforth/lineValues", { frameId: id })) as FrameValues;
    const file = uriOf(source.path ?? "").toString();
    const known = texts.get(file) ?? new Map<number, string>();
    lines.forEach(({ line, text }) => known.set(line - 1, text));
    texts.set(file, known);
  }
  return texts;
}
