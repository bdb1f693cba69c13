/** A selection's stack effect, and extracting and inlining a word. */

import * as path from "node:path";
import { describe } from "node:test";
import { type Editor, eventually, inEditor, standIn, succeeds, VENV } from "./editor";

const KERNEL = "\\! kernel k\n\\! param O f64[1]\n\n2.0 { scale }\n3\nS>F scale F*\n0 O[]!\n1 IF\nEXIT THEN\n";

async function select(editor: Editor, line: string): Promise<void> {
  await editor.open("k.forth");
  await editor.lens(0, "Show PTX").waitFor();
  await editor.line(0, line).click({ position: { x: 2, y: 8 } });
  await editor.page.keyboard.press("Home");
  await editor.page.keyboard.press("Shift+End");
}

/** VS Code asks for actions by itself after an edit or a move, and then drops the answer to the key. */
async function refactor(editor: Editor, title: string): Promise<void> {
  const row = editor.page.locator(".action-widget .monaco-list-row", { hasText: title });
  await eventually(`the menu offers "${title}"`, async () => {
    await editor.page.keyboard.press("Control+Shift+R");
    return succeeds(row.waitFor({ timeout: 5000 }));
  });
  await editor.page.keyboard.press("Enter");
}

describe("factoring", () => {
  const it = inEditor(() => ({
    files: {
      ".vscode/settings.json": JSON.stringify({ "warpforth.server.path": path.join(VENV, "bin/python") }),
      "k.forth": KERNEL,
    },
    environment: standIn(0),
  }));

  it("gives a selection's effect in a hover and for a command, or the reason", async (editor) => {
    await select(editor, "S>F");
    const hover = editor.page.locator(".monaco-hover", { hasText: /The selection:\s*\(\sn\s--\sf\s\)/ });
    await eventually("the hover shows the effect", async () => {
      await editor.line(0, "S>F").getByText("scale").first().hover();
      return hover.isVisible();
    });
    await editor.command("WarpForth: Show the stack effect of the selection");
    await editor.notification("( n -- f )").waitFor();
    await select(editor, "EXIT");
    await editor.command("WarpForth: Show the stack effect of the selection");
    await editor.notification("without its").waitFor();
  });

  it("extracts a word, and inlines it again", async (editor) => {
    await select(editor, "S>F");
    await refactor(editor, "Extract a word");
    await editor.line(0, /^:\sextracted\s\(\sn\sscale:f\s--\sf\s\)/).waitFor();
    await editor.line(0, /^scale\sextracted/).click({ position: { x: 80, y: 8 } });
    await refactor(editor, "` here");
    await editor.line(0, /^S>F\sscale\sF\*/).waitFor();
  });
});
