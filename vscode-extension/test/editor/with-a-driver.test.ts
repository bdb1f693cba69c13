/** A workspace with its own virtual environment, and the stand-in driver as its GPU. */

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { describe } from "node:test";
import { type Editor, eventually, inEditor, ROOT, standIn, VENV } from "./editor";
import { BUSY, DOUBLE, ENDLESS, INCLUDER, LIBRARY, MARKUP, MILLION, NEARLY_EQUAL, RACY } from "./kernels";

function cells(editor: Editor): Promise<string[]> {
  return editor.results.locator(".output[open] .cells td").allTextContents();
}

function showsCells(editor: Editor, ...values: string[]): Promise<void> {
  return eventually(
    `the table shows ${values.join(" ")}`,
    async () => (await cells(editor).catch(() => [])).join() === values.join(),
  );
}

/** Waits for the server, and for the lenses, which move the lines below them. */
async function open(editor: Editor, name: string): Promise<void> {
  await editor.open(name);
  await editor.status("WarpForth stand-in").waitFor();
  await editor.lens(0, "Show PTX").waitFor();
}

async function openWithPreview(editor: Editor): Promise<void> {
  await open(editor, "double.forth");
  await editor.clickLens(0, "Show PTX", editor.line(1, ".target"));
  await editor.lens(1, /\d+ registers/).waitFor();
}

async function chooseArchitecture(editor: Editor, arch: string): Promise<void> {
  await editor.clickLens(1, "sm_", editor.page.locator(".quick-input-list").getByText(arch, { exact: true }));
  await editor.pick(arch);
  await editor.line(1, new RegExp(`\\.target\\s${arch}`)).waitFor();
}

describe("with a driver", () => {
  const it = inEditor(() => ({
    files: {
      ".venv/bin/warpforth": `#!/bin/sh\nexec "${VENV}/bin/warpforth" "$@"\n`,
      "double.forth": DOUBLE,
      "endless.wf": ENDLESS,
      "million.forth": MILLION,
      "near.forth": NEARLY_EQUAL,
      "library.forth": LIBRARY,
      "includer.forth": INCLUDER,
      "busy.forth": BUSY,
      "racy.forth": RACY,
      "markup.forth": MARKUP,
      "reduction.forth": readFileSync(path.join(ROOT, "examples/reduction.forth"), "utf8"),
      "attention.forth": readFileSync(path.join(ROOT, "examples/attention.forth"), "utf8"),
    },
    environment: standIn(1),
  }));

  it("shows the device, the stack, and what is unused", async (editor) => {
    await open(editor, "double.forth");
    await editor.line(0, /twice\s+\(\sn\s--\sn\s\)/).waitFor();
    const opacity = (name: string) =>
      editor
        .line(0, `: ${name}`)
        .getByText(name)
        .evaluate((span) => getComputedStyle(span).opacity);
    await eventually("the unused word is dimmed", async () => (await opacity("spare")) === "0.55");
    await eventually("the used word is not", async () => (await opacity("twice")) === "1");
  });

  it("opens a code's section of the manual", async (editor) => {
    await open(editor, "double.forth");
    await editor.typeAtTheEndOf("IN + @", " 2.0 + nonsense");
    await editor.command("View: Focus Problems (Errors, Warnings, Infos)");
    for (const code of ["type-mismatch", "unknown-word"]) {
      await editor.page.locator(".markers-panel a.monaco-link", { hasText: code }).click();
      const heading = editor.results.getByRole("heading", { name: code });
      await eventually(`the heading ${code} is in view`, () =>
        heading.evaluate((node) => Math.abs(node.getBoundingClientRect().top) < innerHeight / 2).catch(() => false),
      );
    }
    assert.equal(await editor.tab("diagnostics.md").count(), 1);
    await editor.screenshot("explanation");
    await editor.command("View: Toggle Panel Visibility");
  });

  it("underlines an underflow until it is mended", async (editor) => {
    await open(editor, "double.forth");
    const squiggle = editor.page.locator(".squiggly-error");
    assert.equal(await squiggle.count(), 0);
    await editor.typeAtTheEndOf("IN + @", " +");
    await squiggle.waitFor();
    await editor.screenshot("squiggle", async () => {
      await editor.page.keyboard.press("Control+K");
      await editor.page.keyboard.press("Control+I");
    });
    await editor.page.keyboard.press("Backspace");
    await squiggle.waitFor({ state: "detached" });
  });

  it("shows an effect in a hover", async (editor) => {
    await open(editor, "double.forth");
    await editor.line(0, /^twice\s+\(/).waitFor();
    await editor
      .line(0, /^twice/)
      .getByText("twice")
      .hover();
    const hover = editor.page.locator(".monaco-hover", { hasText: "Adds a number to itself." });
    assert.match(await hover.innerText(), /twice\s\(\sn\s--\sn\s\)[^]*before\s\(\sn\s\)/);
  });

  it("indents as the user types", async (editor) => {
    await open(editor, "double.forth");
    await editor.typeAtTheEndOf("OUT + !", "\n1 IF\n2 DROP\nTHE");
    await editor.line(0, /^\s\s2\sDROP\s+\(\s\)/).waitFor();
    await editor.page.keyboard.type("N");
    await editor.line(0, /^THEN/).waitFor();
  });

  it("types brackets as they are typed, and comments a directive out", async (editor) => {
    await open(editor, "double.forth");
    await editor.typeAtTheEndOf("OUT + !", " ( a ) 1 { b }");
    await editor.line(0, /\(\sa\s\)\s1\s\{\sb\s\}\s*\(\s\)\s*$/).waitFor();
    await editor.line(0, "block 4").click();
    await editor.page.keyboard.press("Control+/");
    await editor.line(0, /^\\\s\\!\sblock\s4/).waitFor();
  });

  it("previews PTX that follows edits, and keeps it while the source is broken", async (editor) => {
    await openWithPreview(editor);
    await editor.line(1, /\.target\ssm_90/).waitFor();
    await editor.typeAtTheEndOf("IN + @", " DROP 4321");
    await editor.line(1, "8642").waitFor();
    await editor.page.keyboard.type(" oops");
    await editor.lens(1, /Stale.*oops/).waitFor();
    assert.equal(await editor.line(1, "8642").count(), 1);
    await editor.page.keyboard.press("Escape");
    await editor.screenshot("stale");
    await editor.page.keyboard.press("Control+Backspace");
    await editor.lens(1, /\d+ registers/).waitFor();
  });

  it("lights the matching lines in the other pane", async (editor) => {
    await openWithPreview(editor);
    await editor.line(0, "OUT + !").click();
    await eventually("the store is lit", () => editor.isLit(1, "st.global"));
    assert.equal(await editor.isLit(1, "ld.global"), false);
    await editor.screenshot("preview");
    await editor.line(1, "ld.global").click();
    await eventually("the load's source is lit", () => editor.isLit(0, "IN + @"));
    assert.equal(await editor.isLit(0, "OUT + !"), false);
  });

  it("shows what a kernel prints as text, and a matrix of floats by their shortest digits", async (editor) => {
    await open(editor, "includer.forth");
    await editor.page.keyboard.press("Control+F5");
    await showsCells(editor, "0", "0", "0.1", "0");
    assert.match(await editor.results.locator(".printed pre").innerText(), /: 2222\n.*: <b>OUT<\/b>\+0/);
  });

  it("previews PTX that follows an included file, on disk and unsaved", async (editor) => {
    await open(editor, "includer.forth");
    await editor.clickLens(0, "Show PTX", editor.line(1, ".target"));
    await editor.lens(1, /\d+ registers/).waitFor();
    const library = path.join(editor.workspace, "library.forth");
    writeFileSync(library, LIBRARY.replace("1111", "mistake"));
    await editor.lens(1, /Stale.*mistake/).waitFor();
    writeFileSync(library, LIBRARY);
    await editor.lens(1, /\d+ registers/).waitFor();
    await editor.line(0, "library.forth").getByText("library.forth").click();
    await editor.page.keyboard.press("F12");
    await editor.typeAtTheEndOf("1111", " : other oops ;");
    await editor.lens(1, /Stale.*oops/).waitFor();
  });

  it("previews the variant that a run launches, or the general code", async (editor) => {
    // Only the general code asks for the block's size.
    const blockSize = editor.line(1, "%ntid");
    await openWithPreview(editor);
    assert.equal(await blockSize.count(), 0);
    await editor.clickLens(1, "As launched", editor.page.locator(".quick-input-list").getByText("General code"));
    await editor.pick("General code");
    await blockSize.waitFor();
    await editor.clickLens(1, "General code", editor.page.locator(".quick-input-list").getByText("As launched"));
    await editor.pick("As launched");
    await blockSize.waitFor({ state: "detached" });
    await editor.typeAtTheEndOf("block 4", "\n\\! grid 0");
    await editor.lens(1, /The samples give no launch: the grid is empty/).waitFor();
    await editor.lens(1, "General code").waitFor();
  });

  it("leaves the standard library of a checkout editable", async (editor) => {
    await open(editor, "reduction.forth");
    await editor.line(0, "BLOCK-SUM").getByText("BLOCK-SUM").click();
    await editor.page.keyboard.press("F12");
    await editor.typeAtTheEndOf(": BLOCK-SUM", " 1 DROP");
    await editor.page.locator(".tabs-container .tab.dirty", { hasText: "block.forth" }).waitFor();
  });

  it("compiles for another architecture", async (editor) => {
    await openWithPreview(editor);
    await chooseArchitecture(editor, "sm_86");
  });

  it("keeps the preview beside the results, and through a reload and a rename", async (editor) => {
    const target = editor.line(1, /\.target\ssm_75/);
    await openWithPreview(editor);
    await chooseArchitecture(editor, "sm_75");
    await editor.line(0, "block 4").click();
    await editor.page.keyboard.press("Control+F5");
    await editor.results.locator("h1").waitFor();
    await target.waitFor();
    // The hard case: the window comes back with the preview's group empty and active.
    await editor.tab("double.ptx").click();
    await editor.group(1).locator(".monaco-editor.focused").waitFor();
    await editor.reload();
    await target.waitFor();
    for (const [from, to] of [
      ["double", "doubled"],
      ["doubled", "double"],
    ] as const) {
      await editor.rename(`${from}.forth`, `${to}.forth`);
      await editor.tab(`${to}.ptx`).waitFor();
      await editor.tab(`${from}.ptx`).waitFor({ state: "detached" });
      await target.waitFor();
    }
  });

  it("runs the unsaved buffer on the GPU, from the palette and from the title bar", async (editor) => {
    await open(editor, "double.forth");
    await editor.command("WarpForth: Run kernel on GPU");
    await showsCells(editor, "20", "40", "60", "80");
    assert.match(
      await editor.results.locator("main").innerText(),
      /cuda:0 · WarpForth stand-in[^]*block 4 × 1 × 1[^]*expect passed/,
    );
    await editor.typeAtTheEndOf("IN + @", " 30 MOD");
    await editor.group(0).locator(".editor-actions").getByLabel("Run kernel on GPU").click();
    await showsCells(editor, "20", "40", "0", "20");
    const differences = await editor.results.locator(".differences td:not(:last-child)").allTextContents();
    assert.deepEqual(differences, ["OUT[2]", "60", "0", "OUT[3]", "80", "20"]);
    await editor.screenshot("expect-failed");
  });

  it("links a fault to its token", async (editor) => {
    await open(editor, "double.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    await showsCells(editor, "20", "40", "60", "80");
    await editor.typeAtTheEndOf("block 4", "0");
    await editor.results.getByText("The source has changed since this run.").waitFor();
    await editor.clickLens(0, "Run on CPU", editor.results.getByText("error[out-of-bounds]"));
    await editor.results.getByRole("button", { name: "double.forth:12:22" }).click();
    await editor.status("Ln 12, Col 23 (1 selected)").waitFor();
    await editor.screenshot("fault");
  });

  it("cancels an endless kernel, and then runs another", async (editor) => {
    await open(editor, "endless.wf");
    await editor.page.keyboard.press("Control+F5");
    await editor.notification("running on the CPU").waitFor();
    await editor.screenshot("running");
    await editor.notification("running on the CPU").getByRole("button", { name: "Cancel" }).click();
    await editor.status("WarpForth stand-in").waitFor();
    assert.equal(await editor.page.locator("iframe.webview").count(), 0);
    await open(editor, "double.forth");
    await editor.page.keyboard.press("Control+Shift+F5");
    await showsCells(editor, "20", "40", "60", "80");
  });

  it("links a race to its tokens, as text, until it is mended", async (editor) => {
    await open(editor, "racy.forth");
    const finding = editor.results.locator(".finding");
    const squiggle = editor.page.locator(".squiggly-error");
    await editor.clickLens(0, "Check for races", finding);
    await squiggle.waitFor();
    assert.match(await finding.innerText(), /data-race[^]*reads <b>S<\/b>\[\d+\][^]*writes it here[^]*called here/);
    assert.equal(await editor.results.locator("b").count(), 0);
    await editor.screenshot("race");
    for (const [place, selection] of [
      ["10:17", "Ln 10, Col 20 (3 selected)"],
      ["8:13", "Ln 8, Col 16 (3 selected)"],
    ] as const) {
      await finding.getByRole("button", { name: place }).click();
      await editor.status(selection).waitFor();
    }
    await editor.typeAtTheEndOf("TID-X put", " BARRIER");
    await squiggle.waitFor({ state: "detached" });
    await editor.group(0).locator(".editor-actions").getByLabel("Check kernel for races").click();
    await editor.results.getByText("no races found").waitFor();
    await editor.results.getByText("expect passed").waitFor();
  });

  it("counts a kernel's accesses, and links each to its token", async (editor) => {
    await open(editor, "racy.forth");
    await editor.typeAtTheEndOf("TID-X put", " BARRIER");
    await editor.command("WarpForth: Check kernel for races");
    await editor.results.getByText("no races found").waitFor();
    const array = await editor.results.locator(".arrays tr", { hasText: "OUT" }).locator("td").allTextContents();
    assert.deepEqual(array, ["OUT", "global", "0", "64", "0", "64 never, 64 once"]);
    const accesses = editor.results.locator(".accesses");
    assert.match(await accesses.innerText(), /2-way bank conflicts[^]*50% coalesced/);
    await editor.screenshot("no-races");
    await accesses.getByRole("button", { name: "10:30" }).click();
    await editor.status("Ln 10, Col 36 (6 selected)").waitFor();
  });

  it("starts a long table of accesses short", async (editor) => {
    await open(editor, "busy.forth");
    await editor.command("WarpForth: Check kernel for races");
    const more = editor.results.getByRole("button", { name: "Show 2 more" });
    const places = editor.results.locator(".accesses .place");
    await more.waitFor();
    assert.equal(await places.count(), 12);
    await more.click();
    await places.nth(13).waitFor();
  });

  it("cancels a check for races", async (editor) => {
    await open(editor, "endless.wf");
    await editor.command("WarpForth: Check kernel for races");
    await editor.notification("checking for races").getByRole("button", { name: "Cancel" }).click();
    await editor.status("WarpForth stand-in").waitFor();
    assert.equal(await editor.page.locator("iframe.webview").count(), 0);
  });

  it("shows a million values as a heat map, or as a plot, with few cells", async (editor) => {
    await open(editor, "million.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    await editor.results.locator(".heat canvas").waitFor();
    await editor.results.locator(".scroller").evaluate((node) => node.scrollTo(node.scrollWidth, node.scrollHeight));
    const last = String(Math.trunc(Math.hypot(511, 511)) % 96);
    await editor.results.locator(`td[title="[1048575] = ${last}"]`).waitFor();
    assert.ok((await cells(editor)).length < 500);
    await editor.screenshot("heat-map");
    await editor.results.getByLabel("Columns").fill("0");
    await editor.results.getByLabel("Columns").press("Enter");
    await editor.results.locator(".plot canvas").waitFor();
  });

  it("tells nearly equal values apart", async (editor) => {
    const errors: Error[] = [];
    editor.page.on("pageerror", (error) => errors.push(error));
    await open(editor, "near.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    await showsCells(editor, "1", "1.000000001", "1.000000002", "1.000000003");
    await editor.screenshot("plot");
    assert.deepEqual(
      errors.filter(({ name }) => name === "RangeError"),
      [],
    );
  });

  it("shows the user's text as text, under a content security policy", async (editor) => {
    await open(editor, "markup.forth");
    await editor.command("WarpForth: Run kernel on CPU");
    await showsCells(editor, "9007199254740993", "0");
    assert.equal(await editor.results.locator(".name").textContent(), "<img/src=x><b>bold</b>");
    assert.equal(await editor.results.locator("img, b").count(), 0);
    const policy = await editor.results.locator("meta[http-equiv=Content-Security-Policy]").getAttribute("content");
    assert.match(policy ?? "", /^default-src 'none'/);
  });

  it("works again after a restart", async (editor) => {
    await open(editor, "attention.forth");
    await editor.command("WarpForth: Restart the language server");
    await editor.command("WarpForth: Run kernel on CPU");
    await editor.results.getByText("expect passed").waitFor();
    await editor.command("View: Toggle Primary Side Bar Visibility");
    await editor.line(0, "similarity").click();
    await editor.screenshot("results");
    await editor.command("WarpForth: Show the log");
    await editor.page
      .locator(".panel .view-line", { hasText: /\.venv\/bin\/warpforth:\sfound/ })
      .first()
      .waitFor();
  });
});
