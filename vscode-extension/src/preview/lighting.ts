/** Lights the lines of source and PTX that belong together, and fades PTX that is stale. */

import * as vscode from "vscode";
import type { Listing } from "./listing";

function editorsOf(uri: vscode.Uri): vscode.TextEditor[] {
  return vscode.window.visibleTextEditors.filter((editor) => editor.document.uri.toString() === uri.toString());
}

function wholeLines(numbers: number[]): vscode.Range[] {
  return numbers.map((number) => new vscode.Range(number, 0, number, 0));
}

/** The lines of source that belong to the selection, if that is in the source or in its preview. */
function chosenLines(listing: Listing, previews: vscode.TextEditor[], sources: vscode.TextEditor[]): Set<number> {
  const leader = [...previews, ...sources].find((editor) => editor === vscode.window.activeTextEditor);
  const chosen = new Set<number>();
  // Stale PTX's line numbers are those of an older text.
  if (leader && previews.length > 0 && listing.trouble === undefined && !listing.isBehind) {
    const { start, end } = leader.selection;
    listing.sourceLines.forEach((from, line) => {
      const own = previews.includes(leader) ? line : from;
      if (from !== null && own !== null && start.line <= own && own <= end.line) {
        chosen.add(from);
      }
    });
  }
  return chosen;
}

export class Lighting implements vscode.Disposable {
  private readonly lit = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("warpforth.linkedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.rangeHighlightForeground"),
    overviewRulerLane: vscode.OverviewRulerLane.Full,
  });
  private readonly faded = vscode.window.createTextEditorDecorationType({ opacity: "0.5" });

  /** Paints each listing, by the URI of its preview. With `follow`, the other pane scrolls to what is lit. */
  paint(listings: [vscode.Uri, Listing][], follow: boolean): void {
    const lit = new Map(vscode.window.visibleTextEditors.map((editor) => [editor, [] as vscode.Range[]]));
    for (const [uri, listing] of listings) {
      const [previews, sources] = [editorsOf(uri), editorsOf(listing.kernel.source)];
      const chosen = chosenLines(listing, previews, sources);
      const ptxLines = listing.sourceLines.flatMap((from, line) => (from !== null && chosen.has(from) ? [line] : []));
      for (const editor of [...previews, ...sources]) {
        const ranges = wholeLines(previews.includes(editor) ? ptxLines : [...chosen]);
        lit.set(editor, ranges.concat(lit.get(editor) ?? []));
      }
      for (const editor of previews) {
        const whole = new vscode.Range(0, 0, editor.document.lineCount, 0);
        editor.setDecorations(this.faded, listing.trouble === undefined ? [] : [whole]);
      }
    }
    for (const [editor, ranges] of lit) {
      editor.setDecorations(this.lit, ranges);
      const isInSight = ranges.some((range) => editor.visibleRanges.some((visible) => visible.contains(range)));
      if (follow && editor !== vscode.window.activeTextEditor && ranges[0] && !isInSight) {
        editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenter);
      }
    }
  }

  dispose(): void {
    this.lit.dispose();
    this.faded.dispose();
  }
}
