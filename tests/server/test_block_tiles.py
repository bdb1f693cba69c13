"""Block tiles through the protocol. tests/ide/test_block_tiles.py has each feature's cases."""

import pytest
from lsprotocol import types

from tests.support import BLOCK_TILED, directives

pytestmark = pytest.mark.asyncio(loop_scope="module")
COPIES = directives("kernel k", "precision f32", "param X f32[16,16]", "param Y f32[256]", "role L 1", "role W 2")
COPIES += directives("pipe P 2 L W", "panel A f32[16,16]")
COPIES += """
L IF  P RESERVE { stage }  0 0 stage A X[]LOAD  stage SEND
ELSE  P RECEIVE { stage }  TID-X 128 - { n }  n 16 / n 16 MOD stage A PANEL@  n Y[]!  stage RELEASE
THEN
"""


async def test_the_manuals_kernel_is_clean_and_its_pipe_is_in_the_outline(editor):
    buffer = await editor.open(BLOCK_TILED)
    assert (buffer.diagnostics, buffer.dimmed) == ([], [])
    details = {each.name: each.detail for each in await buffer.ask("documentSymbol")}
    assert (details["SLICES"], details["product"]) == ("pipe 2 stages", "( -- sum:f32[128,256] )")
    (found,) = await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("a-slice"))
    assert (found.name, found.kind, found.container_name) == ("A-SLICE", types.SymbolKind.Field, "product")


async def test_the_preview_offers_sm_90a_with_its_resources(editor):
    assert "sm_90a" in (await editor.command("warpforth.device", {}))["architectures"]
    buffer = await editor.open(COPIES)
    result = await editor.command("warpforth.ptx", {"uri": buffer.uri, "arch": "sm_90a", "assemble": True})
    pairs = list(zip(result["ptx"].split("\n"), result["lines"], strict=True))
    assert result["arch"] == "sm_90a" and ".target sm_90a" in result["ptx"]
    assert {line for text, line in pairs if "cp.async.bulk.tensor" in text} == {9}
    assert result["registers"] > 0 and result["occupancy"]["block"] == [384, 1, 1]
