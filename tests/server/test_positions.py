import random

import pytest
from lsprotocol import types

import warpforth as wf
from tests.server.editor import Editor
from tests.server.test_features import semantic_tokens

pytestmark = pytest.mark.asyncio(loop_scope="module")

AWKWARD = "\ufeff\\! kernel k -- 😀\r\n( é😀\f\u2028 ) : 倍😀 DUP + ;\r( \x85 ) 1 倍😀 öops\n\n😀😀"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_positions_in_each_encoding(encoding):
    async with Editor.start(encoding) as editor:
        assert editor.encoding == encoding
        buffer = await editor.open(AWKWARD)
        assert [buffer.marked(each.range) for each in buffer.diagnostics] == ["öops", "😀😀"]
        assert buffer.marked((await buffer.ask("hover", "1 倍|😀")).range) == "倍😀"
        assert (await buffer.ask("definition", "1 |倍😀")).range.start == buffer.at(": |倍😀")
        renamed = await buffer.ask("rename", "1 |倍😀", new_name="two")
        assert buffer.with_edits(renamed.changes[buffer.uri]) == AWKWARD.replace("倍😀", "two")
        assert [text for text, *_ in await semantic_tokens(buffer)][:6] == [
            "\\!",
            "kernel",
            "k",
            "-- 😀",
            "( é😀\f\u2028 )",
            ":",
        ]

        rng, pieces = random.Random(encoding), ["😀", "é", " ", "\n", "\r\n", "\f", "\u2028", "x", ""]
        for _ in range(100):
            text = buffer.text
            places = [n for n in range(1, len(text) + 1) if text[n - 1 : n + 1] != "\r\n"]
            first = rng.randrange(len(places))
            start, end, new = places[first], places[min(first + rng.randrange(3), len(places) - 1)], rng.choice(pieces)
            change = types.TextDocumentContentChangePartial(types.Range(*map(buffer.position, (start, end))), new)
            await buffer.send(text[:start] + new + text[end:], change)
            assert [each.message for each in buffer.diagnostics] == [each.message for each in wf.check(buffer.text)]


async def test_positions_past_the_end_stand_for_the_end(editor):
    def insert(line, character, text):
        position = types.Position(line, character)
        return types.TextDocumentContentChangePartial(types.Range(position, position), text)

    buffer = await editor.open("\\! kernel k\n1")
    await buffer.send("\\! kernel k2\n1 one two", insert(0, 99, "2"), insert(1, 99, " one"), insert(9, 0, " two"))
    assert [buffer.marked(each.range) for each in buffer.diagnostics] == ["one", "two"]


@pytest.mark.parametrize(
    "uri",
    ["file:///c%3A/My%20Kernels/a.forth", "file:///C:/My Kernels/b.forth", "untitled:Untitled-1", "git://[x/%zz?é#"],
)
async def test_replies_echo_the_uri(editor, uri):
    buffer = await editor.open("\\! kernel k\n: f ; f 1 2.0 F+", uri)
    assert buffer.diagnostics[0].related_information[0].location.uri == uri
    assert (await buffer.ask("definition", "; |f")).uri == uri
    assert list((await buffer.ask("rename", "; |f", new_name="g")).changes) == [uri]
    assert (await buffer.ask("codeLens"))[0].command.arguments[0]["uri"] == uri
    assert await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("f"))
