"""A client gets only what it has declared."""

import pytest
import pytest_asyncio
from lsprotocol import types

import warpforth as wf
from tests.server.editor import TYPED, Editor
from tests.server.test_commands import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bare():
    async with Editor.start(capabilities=types.ClientCapabilities()) as started:
        yield started


async def test_it_gets_strings_and_the_first_versions_kinds(bare):
    buffer = await bare.open(TYPED)
    assert "a \\*tile\\*" in (await buffer.ask("hover", "const TI|LE")).contents
    assert isinstance((await buffer.ask("signatureHelp", "MANY SHFL |")).signatures[0].documentation, str)
    items = (await buffer.ask("completion", "MANY SHFL |")).items
    assert max(item.kind for item in items) <= types.CompletionItemKind.Reference
    assert {type(item.documentation) for item in items} <= {str, type(None)}
    assert not [item for item in items if item.insert_text_format]
    everywhere = await bare.client.workspace_symbol_async(types.WorkspaceSymbolParams(""))
    for symbols in (await buffer.ask("documentSymbol"), everywhere):
        assert "T" in [each.name for each in symbols if each.location.uri == buffer.uri]
        assert max(each.kind for each in symbols) <= types.SymbolKind.Array


async def test_it_gets_no_action_literals_and_no_versioned_edits(bare):
    buffer = await bare.open(": f ; : g f ;")
    edit = await buffer.ask("rename", ": |f", new_name="h")
    assert (buffer.with_edits(edit.changes[buffer.uri]), edit.document_changes) == (": h ; : g h ;", None)
    assert not bare.capabilities.code_action_provider


async def test_the_help_is_in_the_message(bare):
    buffer = await bare.open(": f DUPP ;")
    (shown,), (found,) = buffer.diagnostics, wf.check(buffer.text)
    assert (shown.message, shown.related_information) == (f"{found.message}\nhelp: {found.help}", None)


async def test_it_is_asked_nothing_and_sees_no_progress(bare):
    buffer = await bare.open('\\! kernel k\n\\! include "missing.forth"\n')
    assert (await buffer.run(device="cpu"))["failure"] == "compile-error"
    assert (bare.client.registrations, bare.client.progress_reports) == ([], {})
    assert not bare.capabilities.execute_command_provider.work_done_progress


async def test_the_first_format_is_the_one_preferred():
    hover = types.HoverClientCapabilities(content_format=[types.MarkupKind.PlainText, types.MarkupKind.Markdown])
    capabilities = types.ClientCapabilities(text_document=types.TextDocumentClientCapabilities(hover=hover))
    async with Editor.start(capabilities=capabilities) as editor:
        found = await (await editor.open(TYPED)).ask("hover", "const TI|LE")
        assert found.contents.value.startswith("TILE ( -- n )\n\na *tile*")


async def test_settings_are_pulled_when_a_change_brings_none(editor, monkeypatch):
    buffer, asked = await editor.open(": f DUP\n;"), []
    settings = {"inlayHints": {"stacks": False, "effects": False}}
    monkeypatch.setattr(editor.client, "get_configuration", lambda section, **_: asked.append(section) or settings)
    assert await buffer.ask("inlayHint", range=buffer.whole)
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(None))
    assert await eventually(lambda: asked) == ["warpforth"]
    await editor.settle()
    assert not await buffer.ask("inlayHint", range=buffer.whole)
