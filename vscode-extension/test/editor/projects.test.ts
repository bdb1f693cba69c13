/** Kernels that include other files, with WarpForth installed as a package and not in a checkout. */

import assert from "node:assert/strict";
import { cpSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { rename as move } from "node:fs/promises";
import * as path from "node:path";
import { describe } from "node:test";
import { type Editor, inEditor, ROOT, standIn, VENV } from "./editor";
import { ENDLESS, PAIR, PUTTER, STEP, STEPPER } from "./kernels";

const notice = (editor: Editor) => editor.results.getByText("The source has changed since this run.");

/** Leaves the kernel in a tab that the next file replaces, beside its PTX and the results of a check for races. */
async function showBoth(editor: Editor): Promise<void> {
  writeFileSync(path.join(editor.workspace, "lib/step.forth"), STEP);
  await editor.closeAll();
  await editor.glanceAt("stepper.forth");
  await editor.clickLens(0, "Show PTX", editor.line(1, "1111"));
  await editor.clickLens(0, "Check for races", editor.results.getByText("no races found"));
  assert.equal(await notice(editor).count(), 0);
}

describe("in a project", () => {
  const it = inEditor((editor) => {
    const installed = path.join(editor.home, "site-packages");
    cpSync(path.join(ROOT, "warpforth"), path.join(installed, "warpforth"), { recursive: true });
    return {
      files: {
        ".vscode/settings.json": JSON.stringify({
          "warpforth.server.path": path.join(VENV, "bin/python"),
          "warpforth.run.timeout": 4,
        }),
        "lib/step.forth": STEP,
        "stepper.forth": STEPPER,
        "putter.forth": PUTTER,
        "endless.wf": ENDLESS,
        "pair.forth": PAIR,
        "new.forth": "\n",
        "reduction.forth": readFileSync(path.join(ROOT, "examples/reduction.forth"), "utf8"),
      },
      environment: { ...standIn(0), PYTHONPATH: [installed, path.join(ROOT, "lsp")].join(":") },
    };
  });

  it("follows an included file whose tab has replaced the kernel's, and an undo", async (editor) => {
    await showBoth(editor);
    await editor.page.locator(".explorer-folders-view").getByRole("treeitem", { name: "lib", exact: true }).click();
    await editor.glanceAt("step.forth");
    await editor.group(0).locator(".tab", { hasText: "stepper.forth" }).waitFor({ state: "detached" });
    await editor.line(0, "1111").getByText("1111").dblclick();
    await editor.page.keyboard.insertText("2222");
    await editor.page.keyboard.press("Control+S");
    await editor.page.locator(".tabs-container .tab.dirty").waitFor({ state: "detached" });
    await editor.glanceAt("stepper.forth");
    await editor.line(1, "2222").waitFor();
    await notice(editor).waitFor();
    await editor.glanceAt("step.forth");
    await editor.line(0, "2222").click();
    await editor.page.keyboard.press("Control+Z");
    await editor.line(1, "1111").waitFor();
    await notice(editor).waitFor({ state: "detached" });
  });

  it("follows a change on disk while the kernel has no tab", async (editor) => {
    await showBoth(editor);
    await editor.glanceAt("new.forth");
    const library = path.join(editor.workspace, "lib/step.forth");
    writeFileSync(library, STEP.replace("1111", "3333"));
    await editor.line(1, "3333").waitFor();
    await notice(editor).waitFor();
    writeFileSync(library, STEP);
    await notice(editor).waitFor({ state: "detached" });
    writeFileSync(path.join(editor.workspace, "stepper.forth"), STEPPER.replace("@ step", "@ step step"));
    await editor.line(1, "2222").waitFor();
    await notice(editor).waitFor();
    writeFileSync(path.join(editor.workspace, "stepper.forth"), STEPPER);
    await editor.line(1, "1111").waitFor();
  });

  it("follows a renamed folder of an include", async (editor) => {
    await showBoth(editor);
    const [folder, moved] = [path.join(editor.workspace, "lib"), path.join(editor.workspace, "moved")];
    for (const rename of [() => editor.rename("lib", "moved"), () => move(folder, moved)]) {
      await rename();
      await editor.lens(1, /Stale.*cannot read/).waitFor();
      await notice(editor).waitFor();
      renameSync(moved, folder);
      await editor.lens(1, "As launched").waitFor();
      await notice(editor).waitFor({ state: "detached" });
    }
  });

  it("links a race in an included file to its access, and to the call", async (editor) => {
    await editor.open("putter.forth");
    const finding = editor.results.locator(".finding");
    await editor.clickLens(0, "Check for races", finding);
    assert.match(await editor.results.locator(".accesses").innerText(), /step.forth:2:19\s+! in put 5:5/);
    await editor.screenshot("race-in-a-library");
    for (const [place, file, selection] of [
      ["step.forth:2:19", "step.forth", "Ln 2, Col 20 (1 selected)"],
      ["5:5", "putter.forth", "Ln 5, Col 8 (3 selected)"],
    ] as const) {
      await finding.getByRole("button", { name: place }).first().click();
      await editor.group(0).locator(".tab.active", { hasText: file }).waitFor();
      await editor.status(selection).waitFor();
    }
  });

  it("shows the result of a run whose tab has been replaced", async (editor) => {
    await editor.closeAll();
    await editor.glanceAt("endless.wf");
    await editor.clickLens(0, "Run on CPU", editor.notification("running on the CPU"));
    await editor.glanceAt("new.forth");
    await editor.results.getByText("error[timeout]").waitFor();
    assert.equal(await notice(editor).count(), 0);
  });

  it("runs the kernel of a lens, or the one at the cursor, or asks", async (editor) => {
    const ran = (name: string) => editor.results.getByRole("heading", { name }).waitFor();
    await editor.open("pair.forth");
    await editor.lens(0, "Run on CPU").nth(1).waitFor();
    await editor.command("WarpForth: Run kernel on CPU");
    await editor.pick("second");
    await ran("second");
    await editor.line(0, "1111").click();
    await editor.group(0).locator(".editor-actions").getByLabel("Run kernel on CPU").click();
    await ran("first");
    await editor.lens(0, "Check for races").nth(1).click();
    await ran("second");
    await editor.tab("Results").click();
    await editor.group(1).locator(".editor-actions").getByLabel("Run kernel on CPU").click();
    await editor.results.locator(".facts", { hasText: "Time" }).waitFor();
    await ran("second");
  });

  it("previews each kernel of a file by itself", async (editor) => {
    await editor.open("pair.forth");
    await editor.lens(0, "Show PTX").nth(1).waitFor();
    for (const [value, name] of Object.entries({ 1111: "first", 2222: "second" })) {
      await editor.line(0, value).click();
      await editor.command("WarpForth: Show PTX");
      await editor.tab(`pair.${name}.ptx`).waitFor();
      await editor.line(1, value).waitFor();
    }
    await editor.typeAtTheEndOf("2222", " 3333 B !");
    await editor.line(1, "3333").waitFor();
    await editor.tab("pair.first.ptx").click();
    await editor.line(1, "1111").waitFor();
  });

  it("keeps a preview with its kernel when the file gains another", async (editor) => {
    await editor.open("stepper.forth");
    await editor.clickLens(0, "Show PTX", editor.line(1, ".entry stepper"));
    await editor.typeAtTheEndOf("OUT !", "\n\\! kernel other ");
    await editor.lens(0, "Show PTX").nth(1).waitFor();
    await editor.typeAtTheEndOf("OUT !", " 4444 OUT !");
    await editor.line(1, "4444").waitFor();
  });

  it("opens the installed standard library read-only", async (editor) => {
    await editor.open("reduction.forth");
    await editor.lens(0, "Show PTX").waitFor();
    await editor.line(0, "BLOCK-SUM").getByText("BLOCK-SUM").click();
    await editor.page.keyboard.press("F12");
    await editor.page
      .getByLabel(/block.forth.*Read-?only/i)
      .first()
      .waitFor();
    await editor.page.keyboard.type("x");
    await editor.page.locator(".monaco-editor-overlaymessage", { hasText: "read-only" }).waitFor();
    assert.equal(await editor.page.locator(".tabs-container .tab.dirty").count(), 0);
  });

  it("finds the race when a barrier goes from the standard library on disk", async (editor) => {
    const library = path.join(editor.home, "site-packages/warpforth/stdlib/block.forth");
    const text = readFileSync(library, "utf8");
    await editor.open("reduction.forth");
    await editor.clickLens(0, "Check for races", editor.results.getByText("no races found"));
    writeFileSync(library, text.replace("  BARRIER\n", ""));
    await notice(editor).waitFor();
    await editor.clickLens(0, "Check for races", editor.results.getByRole("button", { name: "block.forth" }).first());
    assert.match(await editor.results.locator(".finding").first().innerText(), /data-race[^]*PARTIALS/);
    writeFileSync(library, text);
    await notice(editor).waitFor();
  });

  it("writes a directive's mark once, however much of it came before the snippet", async (editor) => {
    const snippet = editor.page.locator(".suggest-widget .monaco-list-row", {
      has: editor.page.locator(".codicon-symbol-snippet"),
    });
    for (const typed of ["\\! ker", "\\!k", "ker"]) {
      await editor.open("new.forth");
      await editor.page.keyboard.type(typed, { delay: 30 });
      await editor.page.keyboard.press("Control+Space");
      await snippet.filter({ hasText: "Kernel" }).click();
      await editor.line(0, /^\\!\skernel\sname$/).waitFor();
    }
    await editor.open("stepper.forth");
    await editor.typeAtTheEndOf("OUT i64", "\n\\! g");
    await editor.page.keyboard.press("Control+Space");
    await editor.page.locator(".suggest-widget .monaco-list-row", { hasText: "grid" }).first().waitFor();
    assert.equal(await snippet.count(), 0);
    await editor.typeAtTheEndOf("OUT !", " gua");
    await editor.page.keyboard.press("Control+Space");
    await snippet.filter({ hasText: "Guard" }).click();
    await editor.line(0, /OUT\s!\sGLOBAL-ID\sN\s>=/).waitFor();
  });
});
