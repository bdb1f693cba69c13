"""The files of `\\! input NAME @file`, in the editor."""

import numpy as np
import pytest
from lsprotocol import types

from tests.support import directives

pytestmark = pytest.mark.asyncio(loop_scope="module")
SOURCE = directives("kernel k", "param X i64[N]", "param N i32", "block N", "input X @data/x.npy", "expect X 8 9")
SOURCE += "TID-X X[]@ 1+ TID-X X[]!\n"


async def test_a_file_is_missing_until_it_is_made_and_then_runs(editor, tmp_path):
    buffer = await editor.open(SOURCE, (tmp_path / "k.forth").as_uri())
    assert "cannot read data/x.npy" in str(await buffer.run())
    assert [buffer.marked(each.range) for each in buffer.diagnostics] == ["@data/x.npy"]
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/x.npy", np.int64([7, 8]))
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([]))
    await editor.settle()
    assert not buffer.diagnostics
    result = await buffer.run()
    assert (result["ok"], result["outputs"]) == (True, {"X": [8, 9]})
    assert (await editor.command("warpforth.ptx", {"uri": buffer.uri}))["variant"] == "launched"


async def test_a_name_is_a_link_and_is_completed(editor, tmp_path):
    (tmp_path / "data").mkdir()
    for name in ("x.npy", "my x.png", "k.forth"):
        (tmp_path / "data" / name).touch()
    buffer = await editor.open(SOURCE, (tmp_path / "k.forth").as_uri())
    (link,) = await buffer.ask("documentLink")
    assert (buffer.marked(link.range), link.target) == ("@data/x.npy", (tmp_path / "data/x.npy").as_uri())
    found = await buffer.ask("completion", "@data/|x")
    assert {each.label for each in found.items} == {"@data/x.npy", '@"data/my x.png"'}
