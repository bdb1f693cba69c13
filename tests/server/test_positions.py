import random
import sys
from types import SimpleNamespace

import pytest
from lsprotocol import types

import warpforth as wf
from tests.server.editor import CODECS, Buffer, Editor
from tests.server.test_features import semantic_tokens
from warpforth_lsp.text import Text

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
        assert buffer.after(renamed) == AWKWARD.replace("倍😀", "two")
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
    assert ": g ; g" in buffer.after(await buffer.ask("rename", "; |f", new_name="g"))
    assert (await buffer.ask("codeLens"))[0].command.arguments[0]["uri"] == uri
    assert await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("f"))


@pytest.mark.parametrize("encoding", CODECS)
async def test_many_changes_in_one_message_and_long_lines(encoding):
    rng, pieces = random.Random(encoding), ["😀", "é", "\n", "\r", "\r\n", "x", "", "é😀y" * 300]
    for _ in range(100):
        buffer = Buffer(SimpleNamespace(encoding=encoding), "", "".join(rng.choices(pieces, k=12)))
        text, changes, start = Text(buffer.text, encoding), [], 0
        for _ in range(6):
            limit = rng.choice([start, start, len(buffer.text)])  # most often last place first
            start, end = sorted(rng.randint(0, limit) for _ in range(2))
            start, end = (n - (buffer.text[n - 1 : n + 1] == "\r\n") for n in (start, end))
            place, new = types.Range(buffer.position(start), buffer.position(end)), rng.choice(pieces)
            changes.append(types.TextDocumentContentChangePartial(place, new))
            buffer.text = buffer.text[:start] + new + buffer.text[end:]
        text = text.edited(changes)
        assert text.content == buffer.text
        assert text.position(len(buffer.text)) == buffer.position(len(buffer.text))


@pytest.mark.skipif(sys.platform != "linux", reason="the folder's name is not UTF-8")
@pytest.mark.parametrize("start", ["file://", "file://localhost", "FILE:"])
async def test_a_library_is_found_in_a_folder_with_an_odd_name(editor, tmp_path, start):
    folder = tmp_path / "a #?%20;é\udce9"
    folder.mkdir()
    (folder / "words.forth").write_text(": word ;")
    uri = (folder / "k.forth").as_uri().replace("file://", start)
    buffer = await editor.open('\\! include "words.forth"\n: f word ;', uri)
    assert (await buffer.ask("definition", "f |word")).uri == (folder / "words.forth").as_uri()
