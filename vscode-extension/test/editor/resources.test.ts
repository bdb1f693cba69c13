/** The resources above a PTX preview. */

import * as path from "node:path";
import { describe } from "node:test";
import { inEditor, standIn, VENV } from "./editor";

const KERNEL = `\\! kernel k
\\! param X f64[4096]
\\! shared S f64[4096]
\\! block 128

TID-X X[]@ TID-X S[]! BARRIER
127 TID-X - S[]@ TID-X X[]!
`;

describe("resources", () => {
  const it = inEditor(() => ({
    files: {
      ".vscode/settings.json": JSON.stringify({ "warpforth.server.path": path.join(VENV, "bin/python") }),
      "k.forth": KERNEL,
    },
    environment: standIn(0),
  }));

  it("shows the occupancy with what limits it, and follows an edit", async (editor) => {
    await editor.open("k.forth");
    await editor.clickLens(0, "Show PTX", editor.line(1, ".target"));
    await editor.lens(1, /\d+\sregisters/).waitFor();
    await editor.lens(1, /32,768\sbytes\sshared/).waitFor();
    // An sm_80 has 164 KiB, and each block takes 33.
    await editor.lens(1, /25%\soccupancy,\slimited\sby\sshared\smemory/).waitFor();
    await editor.typeAtTheEndOf("block", " 2*");
    await editor.lens(1, /50%\soccupancy/).waitFor();
  });
});
