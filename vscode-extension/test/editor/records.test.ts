/** Arrays of records in the results panel. */

import assert from "node:assert/strict";
import * as path from "node:path";
import { describe } from "node:test";
import { inEditor, standIn, VENV } from "./editor";

const BODIES = `\\! kernel orbit
\\! record BODY id i64 pos f64[2] <b>m</b> f32
\\! param BODIES BODY[400]
\\! param PLAIN i32[20,20]
\\! block 400
\\! expect BODIES.pos 1 0 7

TID-X BODIES[] { body }
TID-X 1 60 LSHIFT +  body BODY.id []!
TID-X S>F 30.0 F/ { angle }
angle FCOS  angle FSIN  body BODY.pos []2!
TID-X 10 *  PLAIN TID-X []+ []!
`;

describe("records", () => {
  const it = inEditor(() => ({
    files: {
      ".vscode/settings.json": JSON.stringify({
        "warpforth.server.path": path.join(VENV, "bin/python"),
        "warpforth.results.maxValues": 1200,
      }),
      "bodies.forth": BODIES,
    },
    environment: standIn(0),
  }));

  it("has a column for each field, and draws the chosen one", async (editor) => {
    await editor.open("bodies.forth");
    await editor.lens(0, "Show PTX").waitFor();
    await editor.command("WarpForth: Run kernel on CPU");
    const bodies = editor.results.locator(".output", { hasText: "BODY[400] · first 300 records" });
    const row = (number: number) => bodies.locator(".cells tr").nth(number).locator("th, td").allTextContents();
    await bodies.locator('td.wrong[title^="[1].pos[0] = 0.999"]').waitFor();
    await editor.results.locator(".differences").getByText("BODIES[1].pos[0]").waitFor();
    await editor.results.locator('td[title="[3] = 30"]').waitFor();
    assert.equal(await bodies.getByLabel("Field").inputValue(), "pos[0]");
    assert.deepEqual((await row(2)).slice(0, 2), ["[1]", String(2n ** 60n + 1n)]);
    assert.deepEqual((await row(0)).slice(1, 4), ["id", "pos[0]", "pos[1]"]);
    await editor.screenshot("records");

    await bodies.getByLabel("Field").selectOption("<b>m</b>");
    await bodies.getByText("<b>m</b>: all 0").waitFor();
    await bodies.getByLabel("Field").selectOption("pos[1]");
    await bodies.getByLabel("Columns").fill("20");
    await bodies.getByLabel("Columns").press("Enter");
    await bodies.locator(".heat canvas").click({ position: { x: 1, y: 1 } });
    await bodies.locator('td.chosen[title="[0].pos[1] = 0"]').waitFor();
    await bodies.locator(".scroller").evaluate((node) => node.scrollTo(node.scrollWidth, node.scrollHeight));
    await bodies.locator('td[title="[299].<b>m</b> = 0"]').waitFor();
    assert.equal((await row(0)).at(-1), "<b>m</b>");
    await editor.screenshot("records-heat-map");

    const plain = editor.results.locator(".output", { hasText: "i32[20, 20]" });
    await plain.locator(".heat canvas").click({ position: { x: 238, y: 238 } });
    await plain.locator('td.chosen[title="[399] = 3990"]').waitFor();

    await editor.command("WarpForth: Check kernel for races");
    await editor.results.locator(".arrays tr", { hasText: ".<b>m</b>" }).getByText("400 never").waitFor();
    assert.equal(await editor.results.locator("main b").count(), 0);
    await editor.screenshot("records-counts");
  });
});
