/** The debugger, from the results panel and from F5. */

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { describe } from "node:test";
import type { Locator } from "playwright-core";
import { type Editor, eventually, inEditor, ROOT, standIn, succeeds, VENV } from "./editor";
import { PAIR } from "./kernels";

/** The tutorial's tiled matmul, which reads a tile with its indices exchanged. */
const PRODUCT = /\\! kernel product[^`]*/.exec(readFileSync(path.join(ROOT, "docs/tutorial.md"), "utf8"))?.[0] ?? "";

const SCALED = String.raw`\! kernel scaled
\! include "factor.forth"
\! record POINT x i64 y i64
\! param OUT POINT[4]
\! block 4
TID-X 10 + { a-b }
a-b factor *
TID-X OUT[] POINT.y []!
`;

const RACE = String.raw`\! kernel race
\! param OUT i64[2]
\! block 2
TID-X TID-X OUT[]!
1 TID-X - OUT[]@ DROP
`;

const SAMPLED = String.raw`\! kernel sampled
\! const STEP 1
\! param X i64[2]
\! block 2
\! input X @x.txt
TID-X X[]@ STEP +
TID-X X[]!
`;

const explorer = (editor: Editor) => editor.page.locator(".explorer-folders-view");
const toolbar = (editor: Editor) => editor.page.locator(".debug-toolbar");

async function open(editor: Editor, name: string): Promise<void> {
  if (!(await explorer(editor).isVisible())) {
    await editor.command("View: Show Explorer");
  }
  await editor.open(name);
  await editor.lens(0, "Debug kernel").first().waitFor();
}

function stoppedAt(editor: Editor, line: number): Promise<void> {
  return editor.page.locator(".debug-call-stack .line-number", { hasText: new RegExp(`^${line}:`) }).waitFor();
}

function variable(editor: Editor, value: RegExp): Locator {
  return editor.page.locator(".debug-variables .value", { hasText: value }).first();
}

/** Takes a step, and waits until the status bar shows another. */
async function step(editor: Editor, action: () => Promise<void>): Promise<void> {
  const before = await editor.status(", step").innerText();
  await action();
  await eventually("the step is taken", async () => (await editor.status(", step").innerText()) !== before);
}

async function hoverShows(editor: Editor, word: Locator, value: RegExp): Promise<void> {
  const hover = editor.page.locator(".debug-hover-widget .value", { hasText: value });
  await eventually(`a hover shows ${value.source}`, async () => {
    // VS Code evaluates only when the pointer has come to another character.
    await word.hover({ position: { x: 1, y: 8 } });
    await word.hover();
    return succeeds(hover.waitFor({ timeout: 4000 }));
  });
  await editor.page.keyboard.press("Escape");
}

async function stop(editor: Editor): Promise<void> {
  await toolbar(editor).getByLabel(/^Stop/).click();
  await toolbar(editor).waitFor({ state: "hidden" });
}

describe("the debugger", () => {
  const it = inEditor(() => ({
    files: {
      ".vscode/settings.json": JSON.stringify({
        "warpforth.server.path": path.join(VENV, "bin/python"),
        "warpforth.includePath": ["lib"],
      }),
      "product.forth": PRODUCT,
      "scaled.forth": SCALED,
      "lib/factor.forth": ": factor  3 ;\n",
      "race.forth": RACE,
      "pair.forth": PAIR,
      "sampled.forth": SAMPLED,
      "x.txt": "10 20",
    },
    environment: standIn(0),
  }));

  it("goes from a wrong cell of a tiled matmul to its store, and back to the load that caused it", async (editor) => {
    await open(editor, "product.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    // Thread 1 sums B[1,0..3] and B[5,0..3], where it should sum column 1.
    await editor.results.locator('td.wrong[title="[1] = 204"]').click();
    await editor.results.locator(".caption", { hasText: "C[0,1] = 204" }).getByText("Who wrote this?").click();
    await stoppedAt(editor, 28);
    await editor.status("Thread 1,").waitFor();
    await variable(editor, /^204/).waitFor();
    for (const line of [28, 27, 26, 25, 24]) {
      await step(editor, () => toolbar(editor).getByLabel("Step Back").click());
      await stoppedAt(editor, line);
    }
    const load = editor.line(0, /TID-X\sI\sB-TILE/);
    await load.filter({ hasText: /43\.0\s\)/ }).waitFor();
    await editor.screenshot("debugger");

    await step(editor, () => editor.page.keyboard.press("Alt+["));
    await stoppedAt(editor, 23);
    await variable(editor, /^43/).waitFor({ state: "detached" });
    await step(editor, () => editor.page.keyboard.press("Alt+]"));
    await variable(editor, /^43/).waitFor();
    await stop(editor);
    await load.filter({ hasText: /\(\sf\sf\sf\s\)/ }).waitFor();

    await editor.results.locator(".differences tr", { hasText: "C[0,2]" }).getByText("Who wrote this?").click();
    await editor.status("Thread 2,").waitFor();
    await stop(editor);
  });

  it("starts with F5 and no launch file, on the unsaved buffer and the include path", async (editor) => {
    await open(editor, "scaled.forth");
    await editor.typeAtTheEndOf("a-b factor", " 1+");
    await editor.page.keyboard.press("ArrowDown");
    await editor.page.keyboard.press("F9");
    await editor.page.keyboard.press("F5");
    await stoppedAt(editor, 8);
    await variable(editor, /^31$/).waitFor();
    assert.equal(await editor.page.locator(".tab.dirty").count(), 1);

    await editor.status("Thread 0,").click();
    await editor.page.locator(".quick-input-box input").fill("block (0, 0, 0), thread (3)");
    await editor.page.keyboard.press("Enter");
    await editor.line(0, /factor.*40\s\)/).waitFor();
    await hoverShows(editor, editor.line(0, "a-b factor").getByText("a-b", { exact: true }), /^13$/);
    await editor.line(0, "a-b factor").click({ position: { x: 2, y: 8 } });
    await editor.page.keyboard.press("Shift+End");
    await hoverShows(editor, editor.line(0, "a-b factor").getByText("a-b", { exact: true }), /^40$/);

    await editor.typeAtTheEndOf("a-b factor", " 2*");
    await toolbar(editor).getByLabel("Restart").click();
    await variable(editor, /^62$/).waitFor();
    await stop(editor);
    await editor.command("Remove All Breakpoints");
  });

  it("finds a field's store by keyboard, and says if there is none or the result is stale", async (editor) => {
    await open(editor, "scaled.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    const table = editor.results.locator(".scroller");
    await table.press("End");
    await editor.results.getByText("OUT[3].y = 39").waitFor();
    await table.press("Enter");
    await editor.status("Thread 3,").waitFor();
    await stoppedAt(editor, 8);
    await table.press("ArrowLeft");
    await table.press("Enter");
    await editor.notification("OUT[3].x").waitFor();
    await stoppedAt(editor, 6);
    await stop(editor);

    await editor.typeAtTheEndOf("block 4", "0");
    await table.press("Enter");
    await editor.notification("The source has changed").getByRole("button", { name: "Run Again" }).click();
    await editor.results.getByRole("button", { name: "Debug this" }).click();
    await editor.status("Thread 4,").waitFor();
    await stoppedAt(editor, 8);
    await editor.screenshot("debugger-fault");
    await stop(editor);
  });

  it("goes to both accesses of a race", async (editor) => {
    await open(editor, "race.forth");
    await editor.command("WarpForth: Check kernel for races");
    await editor.results.getByRole("button", { name: "Debug this" }).first().click();
    await stoppedAt(editor, 5);
    await editor.screenshot("debugger-race");
    await toolbar(editor).getByLabel("Go to the race's other access").click();
    await stoppedAt(editor, 4);
    await stop(editor);
  });

  it("debugs the kernel of a lens, and an untitled buffer", async (editor) => {
    await open(editor, "pair.forth");
    await editor.lens(0, "Debug kernel").nth(1).click();
    await stoppedAt(editor, 9);
    await stop(editor);

    await editor.command("File: New Untitled Text File");
    await editor.command("Change Language Mode");
    await editor.pick("WarpForth", "(warpforth)");
    await editor.page.keyboard.insertText("\\! kernel new\n6 7 *\n.");
    await editor.page.keyboard.press("F9");
    await editor.page.keyboard.press("F5");
    await stoppedAt(editor, 3);
    await editor.line(0, /\*.*42\s\)/).waitFor();
    await stop(editor);
    await editor.command("View: Revert and Close Editor");
  });

  it("notices a changed sample file, and takes a thread and defines from a launch file", async (editor) => {
    const write = (name: string, text: string) => writeFileSync(path.join(editor.workspace, name), text);
    const launch = { type: "warpforth", request: "launch", name: "Mine", program: "sampled.forth" };
    write(".vscode/launch.json", JSON.stringify({ configurations: [{ ...launch, thread: 1, defines: { STEP: 5 } }] }));
    await open(editor, "sampled.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    await editor.results.locator('td[title="[1] = 21"]').click();
    write("x.txt", "100 200");
    await editor.results.getByText("Who wrote this?").click();
    await editor.notification("A sample file has changed").waitFor();

    await editor.line(0, "STEP +").click();
    await editor.page.keyboard.press("F5");
    await editor.status("Thread 1,").waitFor();
    await editor.page.keyboard.press("F10");
    await editor.line(0, /STEP.*205\s\)/).waitFor();
    await stop(editor);
  });
});
