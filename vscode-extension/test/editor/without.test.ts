/** Machines that lack something: a GPU, the server, or the user's trust. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import * as path from "node:path";
import { describe } from "node:test";
import { type Editor, inEditor, standIn, VENV } from "./editor";
import { DOUBLE } from "./kernels";

describe("with no server and no GPU", () => {
  const usePython = { "warpforth.server.path": path.join(VENV, "bin/python") };
  const it = inEditor(() => ({
    files: {
      "double.forth": DOUBLE,
      ".vscode/settings.json": "{}",
      "plain/python": "not a program",
      "bare/python": `#!/bin/sh\nexec "${VENV}/bin/python" -I -S "$@"\n`,
      "broken/python": `#!/bin/sh\necho "Fatal Python error: no encodings" >&2\nexit 3\n`,
      "crashing/warpforth": `#!/bin/sh\nexec "${VENV}/bin/python" -c "import a_missing_dependency"\n`,
      "moved/warpforth": "#!/no/such/python\n",
    },
    environment: standIn(0),
  }));

  async function openWithAServer(editor: Editor): Promise<void> {
    await editor.open("double.forth");
    editor.configure(usePython);
    await editor.status("CPU (no GPU)").waitFor();
  }

  it("says how to install the server, and starts it once a setting names a Python", async (editor) => {
    await editor.open("double.forth");
    await editor.notification("pip install").waitFor();
    await editor.screenshot("no-server");
    editor.configure(usePython);
    await editor.status("CPU (no GPU)").waitFor();
  });

  it("says why a setting's program cannot run the server", async (editor) => {
    await editor.open("double.forth");
    for (const [program, reason] of Object.entries({
      "gone/python": "It does not exist",
      "./plain": "plain is a folder",
      "plain/python": "python is not executable",
      "bare/python": "python has no WarpForth installed",
      "broken/python": "python exited with status 3: Fatal Python error: no encodings",
      "crashing/warpforth": "status 1: ModuleNotFoundError: No module named 'a_missing_dependency'",
      "moved/warpforth": "warpforth names an interpreter that does not exist",
    })) {
      await editor.command("Notifications: Clear All Notifications");
      editor.configure({ "warpforth.server.path": program });
      await editor.notification(reason).waitFor();
      const others = editor.page.locator(".notification-toast", { hasNotText: /warpforth.server.path|did not start/ });
      assert.deepEqual(await others.allTextContents(), []);
    }
  });

  it("offers the CPU in place of a GPU", async (editor) => {
    await openWithAServer(editor);
    await editor.command("WarpForth: Run kernel on GPU");
    const offer = editor.notification("There is no GPU to run on");
    await offer.waitFor();
    await editor.screenshot("no-gpu");
    await offer.getByRole("button", { name: "Run on CPU" }).click();
    await editor.results.getByText("expect passed").waitFor();
    assert.match(await editor.results.locator(".facts").innerText(), /Device\s+cpu/);
  });

  it("passes settings on to the server", async (editor) => {
    await openWithAServer(editor);
    const hint = editor.line(0, /twice\s+\(\sn\s--/);
    await hint.waitFor();
    editor.configure({ ...usePython, "warpforth.inlayHints.effects": false });
    await hint.waitFor({ state: "detached" });
  });
});

describe("in an untrusted workspace", () => {
  const evidence = (editor: Editor) => path.join(editor.home, "started");
  const planted = (editor: Editor) => `#!/bin/sh\ntouch "${evidence(editor)}"\n`;
  const it = inEditor((editor) => ({
    files: {
      "double.forth": DOUBLE,
      ".venv/bin/warpforth": planted(editor),
      "bin/warpforth": planted(editor),
      ".vscode/settings.json": JSON.stringify({ "warpforth.server.path": "bin/warpforth" }),
    },
    environment: { PATH: [path.join(editor.workspace, "bin"), path.join(VENV, "bin"), "/usr/bin", "/bin"].join(":") },
    isUntrusted: true,
  }));

  it("checks with a server from elsewhere, and runs nothing", async (editor) => {
    await editor.open("double.forth");
    await editor.status("Restricted Mode").waitFor();
    await editor.clickLens(0, "Run on CPU", editor.notification("Kernels do not run in an untrusted workspace"));
    assert.equal(await editor.page.locator("iframe.webview").count(), 0);
    assert.equal(existsSync(evidence(editor)), false);
  });

  it("neither checks for races nor debugs", async (editor) => {
    const refusal = editor.notification("Kernels do not run in an untrusted workspace");
    await editor.open("double.forth");
    for (const lens of ["Check for races", "Debug kernel"]) {
      await editor.command("Notifications: Clear All Notifications");
      await refusal.waitFor({ state: "detached" });
      await editor.clickLens(0, lens, refusal);
    }
    assert.equal(await editor.page.locator("iframe.webview").count(), 0);
  });
});
