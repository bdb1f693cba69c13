"""Refactorings and a selection's effect, at the protocol."""

import pytest
import pytest_lsp
from lsprotocol import converters, types
from pygls.exceptions import JsonRpcException

from tests.server.editor import HEADER, Editor

pytestmark = pytest.mark.asyncio(loop_scope="module")

TEXT = HEADER + ": twice ( n -- n )  2* ;\n\n( 😀 ) N 1+ twice IF 1 DATA ! THEN\n"
EXTRACTED = TEXT.replace("( 😀 ) N 1+", ": extracted ( -- n )  N 1+ ;\n\n( 😀 ) extracted")
AUTOMATIC, INVOKED = types.CodeActionTriggerKind.Automatic, types.CodeActionTriggerKind.Invoked


def between(buffer, start, end):
    return types.Range(buffer.at(start), buffer.at(end))


async def actions(buffer, start, end=None, **context):
    selection = between(buffer, start, end or start)
    return await buffer.ask("codeAction", range=selection, context=types.CodeActionContext([], **context))


async def test_only_the_kinds_that_are_asked_for(editor):
    buffer = await editor.open(TEXT)
    (extract,) = await actions(buffer, "|N 1+", "1+|", only=["refactor"])
    assert (extract.kind, buffer.after(extract.edit)) == ("refactor.extract", EXTRACTED)
    here, everywhere = await actions(buffer, "1+ tw|ice")
    assert (here.kind, buffer.after(here.edit)) == ("refactor.inline", TEXT.replace("1+ twice", "1+ 2*"))
    assert "twice" not in buffer.after(everywhere.edit)
    assert not await actions(buffer, "1+ tw|ice", only=["quickfix", "refactor.rewrite", "source"])


async def test_a_refusal_is_shown_only_to_a_user_who_asked(editor):
    buffer = await editor.open(TEXT)
    (refused,) = await actions(buffer, "|IF", "DATA !|", trigger_kind=INVOKED)
    assert (refused.edit, refused.disabled.reason) == (None, "the selection has `IF` on line 8 without its `THEN`")
    assert not await actions(buffer, "|IF", "DATA !|", trigger_kind=AUTOMATIC)
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    capabilities.text_document.code_action.disabled_support = False
    async with Editor.start(capabilities=capabilities) as other:
        assert not await actions(await other.open(TEXT), "|IF", "DATA !|", trigger_kind=INVOKED)


async def test_while_the_cursor_moves_the_edit_waits_to_be_chosen(editor):
    buffer = await editor.open(TEXT)
    (offered,) = await actions(buffer, "|N 1+", "1+|", trigger_kind=AUTOMATIC)
    assert offered.edit is None
    assert buffer.after((await editor.client.code_action_resolve_async(offered)).edit) == EXTRACTED
    await buffer.replace("2*", "3 *")
    with pytest.raises(JsonRpcException) as caught:
        await editor.client.code_action_resolve_async(offered)
    assert caught.value.code == types.LSPErrorCodes.ContentModified


async def test_a_word_with_many_calls_is_inlined_only_when_that_is_chosen(editor):
    buffer = await editor.open(f"{HEADER}: twice 2* ;\n1 {'twice ' * 200}DATA !\n")
    (offered,) = await actions(buffer, ": tw|ice", trigger_kind=AUTOMATIC, only=["refactor.inline"])
    resolved = await editor.client.code_action_resolve_async(offered)
    assert buffer.after(resolved.edit) == f"{HEADER}1 {'2* ' * 200}DATA !\n"


async def test_the_effect_of_a_selection(editor):
    buffer = await editor.open(TEXT)

    async def effect(selection):
        return await editor.command("warpforth.effect", {"uri": buffer.uri, "range": selection})

    plain = converters.get_converter().unstructure
    assert await effect(plain(between(buffer, "|1+ twice", "twice| IF"))) == {"effect": "( n -- n )"}
    assert "without its `THEN`" in (await effect(plain(between(buffer, "|IF", "DATA !|"))))["reason"]
    for wrong in (None, {"start": 1}, {"start": {"line": "a", "character": 0}, "end": {"line": -1, "character": 0}}):
        with pytest.raises(JsonRpcException, match="must be a range"):
            await effect(wrong)


async def test_an_unknown_word_offers_the_include_of_a_closed_library(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/words.forth").write_text(": twice 2* ;\n")
    async with Editor.start(root_uri=tmp_path.as_uri()) as editor:
        buffer = await editor.open(f"{HEADER}1 twice DATA !\n", (tmp_path / "k.forth").as_uri())
        (fix,) = await actions(buffer, "tw|ice")
        assert (fix.title, fix.is_preferred) == ('Add `\\! include "lib/words.forth"`', True)
        await buffer.send(buffer.after(fix.edit))
        assert buffer.diagnostics == []
