"""However large the text, the server answers, and what it says about one place is short."""

import asyncio

import pytest
from lsprotocol import types

from warpforth import limits

pytestmark = pytest.mark.asyncio(loop_scope="module")

KERNEL = "\\! kernel k\n"


async def test_diagnostics_are_counted_past_a_thousand_and_errors_come_first(editor):
    buffer = await editor.open(KERNEL + "\\! shared S i64\n" + "1 S !\n" * 1200 + "oops")
    *shown, note = buffer.diagnostics
    assert (len(shown), shown[0].code) == (1000, "unknown-word")
    assert note.message == "only 1,000 of this file's 1,201 problems are shown"
    assert len(await buffer.ask("codeAction", range=buffer.whole, context=types.CodeActionContext([]))) == 100


async def test_long_names_and_comments_are_cut(editor):
    name = "a" * 100_000
    buffer = await editor.open(f"{KERNEL}\\ {name}\n: {name} {{ {name}b }} {name}b\n;\n1 {name} DROP")
    answers = [await buffer.ask(each, "a| DROP") for each in ("hover", "signatureHelp")]
    answers += [await buffer.ask("documentSymbol"), await buffer.ask("inlayHint", range=buffer.whole)]
    answers += (await buffer.ask("completion", " |DROP")).items
    assert "aaa..." in answers[0].contents.value
    assert max(len(str(each)) for each in answers) < 20_000


async def test_among_very_many_names_completion_narrows_as_the_word_grows(editor):
    buffer = await editor.open("".join(f": w{n} ;\n" for n in range(2100)) + ": last w209 ;")
    found = await buffer.ask("completion", "last w209|")
    assert found.is_incomplete
    assert {each.label for each in found.items if each.label[0] == "w"} == {"w209", *(f"w209{n}" for n in range(10))}


async def test_a_text_past_the_limit_is_refused_and_never_edited(editor):
    buffer = await editor.open(KERNEL + " " * limits.SOURCE_CHARACTERS)
    assert [each.code for each in buffer.diagnostics] == ["limit-exceeded"]
    assert await buffer.ask("formatting", options=types.FormattingOptions(2, True)) is None
    await buffer.close()


async def test_an_edit_of_a_large_file_ends_the_requests_about_all_of_it(editor):
    buffer = await editor.open(": old ;" + " " * 60_000)
    asked = editor.client.text_document_document_symbol_async(types.DocumentSymbolParams(buffer.identifier))
    refusal, _ = await asyncio.gather(asked, buffer.replace("old", "new"), return_exceptions=True)
    assert refusal.code == types.LSPErrorCodes.ContentModified
    assert [each.name for each in await buffer.ask("documentSymbol")] == ["new"]
