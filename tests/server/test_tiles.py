"""Tiles, on the stack and in the header."""

import re

import pytest
import pytest_asyncio
from lsprotocol import types

import warpforth as wf
from tests.server.editor import TILED
from tests.server.test_features import semantic_tokens

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def tiled(editor):
    return await editor.open(TILED)


@pytest.mark.parametrize(
    ("context", "texts"),
    [
        ("f32.a|cc", ["f32.acc", "accumulator of `f32`", "32 bytes"]),
        ("T.|a[", ["f16.a", "left operand of `f16`"]),
        ("|T.a[", ["type T f16"]),
        ("private LE|FT", ["`T.a[2]`, which is `f16.a[2]`"]),
        ("0 SUMS[]|@", ["SUMS[]@ ( i -- acc )", "after  ( acc )"]),
        ("0 LEFT[]|!", ["LEFT[]! ( a i -- )", "before ( a 0 )"]),
        ("TILE-M|MA", ["before ( acc a b )", "after  ( acc )"]),
        ("pro|duct {", [": product ( acc a b -- acc )"]),
        ("\nsu|m", ["sum ( -- acc )", "after  ( sum:acc )"]),
    ],
)
async def test_hover(tiled, context, texts):
    found = (await tiled.ask("hover", context)).contents.value
    assert [text for text in texts if text not in found] == [], found


async def test_inlay_hints(tiled):
    assert tiled.diagnostics == []
    hints = await tiled.ask("inlayHint", range=tiled.whole)
    assert {"( acc a b -- acc )", "( acc a b )"} <= {hint.label for hint in hints}
    assert wf.check(tiled.with_edits([edit for hint in hints for edit in hint.text_edits or ()])) == []


async def test_colours(tiled):
    found = [text for text, type, _ in await semantic_tokens(tiled) if type == "type"]
    assert found == ["T", "f16", "f32", "T", "f32.acc", "T", ".a"]


@pytest.mark.parametrize(
    ("line", "offered", "withheld"),
    [
        ("\\! private Z |", {"f32.acc", "f32.acc[N]", "bf16.b", "T.a", "T.b[N]"}, {"T.acc", "f32.a"}),
        ("\\! private Z T.|", {"T.a", "T.b"}, set()),
        ("\\! shared Z |", {"T"}, {"f32.acc", "T.a"}),
    ],
)
async def test_completion(editor, line, offered, withheld):
    source = f"\\! type T f16\n{line}"
    buffer = await editor.open(source.replace("|", ""))
    items = {item.label: item for item in (await buffer.ask("completion", source)).items}
    assert (offered - items.keys(), withheld & items.keys()) == (set(), set())
    assert buffer.with_edits([items["f16"].text_edit]).endswith(" Z f16")


@pytest.mark.parametrize("place", ["type |T", "|T.a[", "T|.a["])
async def test_a_type_is_found_and_renamed_inside_a_tile(tiled, place):
    assert (await tiled.ask("definition", place)).range.start == tiled.at("type |T")
    uses = await tiled.ask("references", place, context=types.ReferenceContext(True))
    assert [tiled.marked(each.range) for each in uses] == ["T"] * 3
    renamed = tiled.after(await tiled.ask("rename", place, new_name="HALF"))
    assert renamed == re.sub(r"\bT\b", "HALF", TILED)
    assert wf.check(renamed) == []


@pytest.mark.parametrize("name", ["my.half", "f32.acc"])
async def test_a_name_that_would_change_a_tile_is_refused(tiled, name):
    assert re.search("cannot be a name|already means", await tiled.refused("rename", "type |T", new_name=name))
