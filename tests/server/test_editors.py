"""The setups that the manual gives."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import ROOT

NEOVIM = shutil.which("nvim", path=os.pathsep.join([str(ROOT / "build/editors/bin"), os.environ["PATH"]]))
PROBE = """
vim.cmd.edit("k.forth")
assert(vim.wait(30000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic came")
local diagnostic = vim.diagnostic.get(0)[1]
local client = vim.lsp.get_clients()[1]
vim.api.nvim_win_set_cursor(0, { 3, diagnostic.col })
local place = vim.lsp.util.make_position_params(0, client.offset_encoding)
local hover = client:request_sync("textDocument/hover", place, 30000, 0)
local marked = vim.fn.getline(3):sub(diagnostic.col + 1, diagnostic.end_col)
io.stdout:write(vim.json.encode({ diagnostic.code, marked, hover.result.contents.value }))
"""


def setup(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/editors.md").read_text(), re.DOTALL)[1]


@pytest.mark.skipif(NEOVIM is None, reason="Neovim is not installed: see docs/testing.md")
def test_neovim_gets_a_diagnostic_and_a_hover(tmp_path):
    (tmp_path / "k.forth").write_text("\\! kernel k\n: square DUP * ;\n( é😀 ) square\n", encoding="utf-8")
    (tmp_path / "init.lua").write_text(setup("lua"))
    (tmp_path / "probe.lua").write_text(PROBE)
    private = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("CONFIG", "DATA", "STATE", "CACHE")}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        [NEOVIM, "--headless", "-u", "init.lua", "-l", "probe.lua"],
        cwd=tmp_path,
        env=os.environ | private | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    code, marked, hover = json.loads(done.stdout)
    assert (code, marked) == ("stack-underflow", "square")
    assert ": square ( n -- n )" in hover


def test_the_helix_setup_names_a_server_that_it_defines():
    config = tomllib.loads(setup("toml"))
    (name,) = config["language"][0]["language-servers"]
    assert config["language-server"][name] == {"command": "warpforth", "args": ["lsp"]}
