"""Files that include each other, saved or not."""

import pytest
from lsprotocol import types

from tests.server.editor import Buffer, Editor
from tests.server.test_features import semantic_tokens
from warpforth.frontend.program.includes import STANDARD_FOLDER

pytestmark = pytest.mark.asyncio(loop_scope="module")

LIBRARY = "\\ Adds a *step*.\n: bump ( n -- n )  1111 + ;\n\\ How many.\n3 CONSTANT COUNT\n"
KERNEL = '\\! kernel k\n\\! include "lib/my words.forth"\n\\! param OUT i64[1]\nOUT @ COUNT + bump OUT !\n'


@pytest.fixture
def library(tmp_path):
    path = tmp_path / "lib" / "my words.forth"
    path.parent.mkdir()
    path.write_text(LIBRARY)
    return path


def beside(library, name="k.forth"):
    return (library.parents[1] / name).as_uri()


def codes(buffer):
    return [each.code for each in buffer.diagnostics]


async def test_an_includer_follows_a_buffer_until_it_closes(editor, library):
    kernel, words = await editor.open(KERNEL, beside(library)), await editor.open(LIBRARY, library.as_uri())
    assert (codes(kernel), codes(words)) == ([], [])
    editor.client.includes_changed.clear()
    await words.replace("bump", "other")
    await editor.settle()
    assert (codes(kernel), editor.client.includes_changed) == (["unknown-word"], [kernel.uri])
    await words.close()
    assert codes(kernel) == []


async def test_a_file_that_was_never_saved_can_be_included_through_another(editor, library):
    library.write_text('\\! include "new.forth"\n')
    kernel = await editor.open(KERNEL, beside(library))
    assert codes(kernel) == ["bad-header"]
    assert "new.forth" in (await kernel.run())["error"]
    await editor.open(LIBRARY, library.with_name("new.forth").as_uri())
    assert codes(kernel) == []
    assert (await kernel.run())["outputs"] == {"OUT": [1114]}


async def test_a_buffer_stands_in_for_its_file_under_any_name(editor, library):
    link = library.with_name("link.forth")
    link.symlink_to(library)
    kernel = await editor.open(KERNEL, beside(library))
    words = await editor.open(LIBRARY.replace("1111", "oops"), link.as_uri())
    assert codes(kernel) == ["unknown-word"]
    assert (await kernel.ask("definition", "|bump")).uri == words.uri


async def test_a_change_on_disk_is_watched_for(library):
    async with Editor.start() as editor:
        kernel = await editor.open(KERNEL, beside(library))
        assert types.WORKSPACE_DID_CHANGE_WATCHED_FILES in {each.method for each in editor.client.registrations}
        library.unlink()
        event = types.FileEvent(library.as_uri(), types.FileChangeType.Deleted)
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
        await editor.settle()
        assert codes(kernel) == ["bad-header"]


async def test_the_commands_see_unsaved_text_and_unreported_changes(editor, library):
    kernel = await editor.open(KERNEL, beside(library))
    library.write_text(LIBRARY.replace("1111", "2222"))
    assert (await kernel.run())["outputs"] == {"OUT": [2225]}
    await editor.open(LIBRARY.replace("1111", "4444"), library.as_uri())
    assert (await kernel.run())["outputs"] == {"OUT": [4447]}
    result = await editor.command("warpforth.ptx", {"uri": kernel.uri})
    assert [line for text, line in zip(result["ptx"].split("\n"), result["lines"], strict=True) if "4447" in text] == [
        3
    ]


async def test_a_fault_inside_a_library_marks_the_call(editor, library):
    library.write_text("\n" * 20 + LIBRARY.replace("1111 +", "GDIM-X 1- /"))
    kernel = await editor.open(KERNEL, beside(library))
    result, words = await kernel.run(device="cpu"), Buffer(editor, library.as_uri(), library.read_text())
    assert (result["failure"], [each["uri"] for each in result["places"]]) == (
        "division-by-zero",
        [words.uri, kernel.uri],
    )
    (diagnostic,) = kernel.diagnostics
    inner = diagnostic.related_information[0].location
    assert (kernel.marked(diagnostic.range), inner.uri, words.marked(inner.range)) == ("bump", words.uri, "/")


async def test_a_problem_marks_the_include_and_points_into_the_file(editor, library):
    library.write_text(LIBRARY + ": broken ( \U0001f600 -- ) oops ;")
    kernel, words = await editor.open(KERNEL, beside(library)), Buffer(editor, library.as_uri(), library.read_text())
    (diagnostic,) = kernel.diagnostics
    inner = diagnostic.related_information[-1].location
    assert kernel.marked(diagnostic.range).startswith("\\! include")
    assert (inner.uri, words.marked(inner.range)) == (words.uri, "oops")


async def test_a_buffer_with_no_file_has_nothing_beside_it(editor):
    (diagnostic,) = (await editor.open(KERNEL, "untitled:new")).diagnostics
    assert "this buffer has no file" in diagnostic.message


async def test_a_library_by_itself_is_neither_dimmed_nor_run(editor, library):
    words = await editor.open(LIBRARY, library.as_uri())
    assert not await words.ask("codeLens")
    assert not [text for text, _, modifiers in await semantic_tokens(words) if "unused" in modifiers]


async def test_hover_and_definition_lead_into_the_file(editor, library):
    kernel, words = await editor.open(KERNEL, beside(library)), Buffer(editor, library.as_uri(), LIBRARY)
    assert "Adds a \\*step\\*\\.\n\nFrom `my words.forth`" in (await kernel.ask("hover", "|bump")).contents.value
    assert "How many\\.\n\nThe constant `3`" in (await kernel.ask("hover", "|COUNT")).contents.value
    for use, declaration in (("|bump", "|bump"), ("|COUNT", "|COUNT"), ("wor|ds.forth", "|\\ Adds")):
        found = await kernel.ask("definition", use)
        assert (found.uri, found.range.start) == (words.uri, words.at(declaration))


async def test_a_constant_is_the_librarys_until_the_files_own(editor, library):
    kernel = await editor.open(KERNEL + ": above COUNT ;\nCOUNT 2* CONSTANT COUNT\n: below COUNT ;", beside(library))
    found = [(await kernel.ask("definition", use)).uri for use in ("above |C", "|COUNT 2*", "below |C", "@ |COUNT")]
    assert found == [library.as_uri()] * 2 + [kernel.uri] * 2


@pytest.mark.parametrize(
    ("line", "labels", "after"),
    [
        ('"|"', ['"lib/'], '"lib/'),
        ('"lib/my w|', ['"lib/my words.forth"'], '"lib/my words.forth"'),
        ('"lib/|old.forth" -- mine', ['"lib/my words.forth"'], '"lib/my words.forth" -- mine'),
    ],
)
async def test_completion_of_paths(editor, library, line, labels, after):
    buffer = await editor.open("\\! include " + line.replace("|", ""), beside(library))
    items = (await buffer.ask("completion", "include " + line)).items
    assert [item.label for item in items if not item.detail] == labels  # the others are installed packages
    assert buffer.with_edits([items[0].text_edit]) == "\\! include " + after


async def test_references_and_rename_cover_open_and_closed_includers(library, tmp_path):
    texts = {library.as_uri(): LIBRARY, beside(library): KERNEL, beside(library, "closed.forth"): KERNEL}
    (tmp_path / "closed.forth").write_text(KERNEL)
    (tmp_path / "its own.forth").write_text(KERNEL + ": bump ; : raise ;")
    async with Editor.start(root_uri=tmp_path.as_uri()) as editor:
        kernel = await editor.open(KERNEL, beside(library))
        await editor.open(": bump ;", beside(library, "unrelated.forth"))
        found = await kernel.ask("references", "|bump", context=types.ReferenceContext(True))
        assert sorted(each.uri for each in found) == sorted(texts)
        for asker in (kernel, await editor.open(LIBRARY, library.as_uri())):
            edit = await asker.ask("rename", "|bump", new_name="raise")
            changes = {each.text_document.uri: each.edits for each in edit.document_changes}
            renamed = {uri: Buffer(editor, uri, texts[uri]).with_edits(edits) for uri, edits in changes.items()}
            assert renamed == {uri: text.replace("bump", "raise") for uri, text in texts.items()}


@pytest.mark.parametrize(
    ("more", "name", "reason"),
    [
        ("", "out", "on line 3 of `k.forth`"),
        ("", "count", "on line 4 of `my words.forth`"),
        ('\\! include "rival.forth"\n', "rival", "in `rival.forth`, which `k.forth` includes"),
    ],
)
async def test_a_rename_that_would_change_an_includer_is_refused(editor, library, tmp_path, more, name, reason):
    (tmp_path / "rival.forth").write_text(": rival ;")
    await editor.open(KERNEL.replace("OUT @", f"{more}OUT @"), beside(library))
    words = await editor.open(LIBRARY, library.as_uri())
    assert (await words.refused("rename", "|bump", new_name=name)).endswith(reason)


async def test_the_standard_library_is_never_edited(editor, tmp_path):
    (tmp_path / "link").symlink_to(STANDARD_FOLDER)
    path = tmp_path / "link" / "block.forth"
    buffer = await editor.open(path.read_text(), path.as_uri())
    assert "belongs to the standard library" in await buffer.refused("prepareRename", ": |BLOCK-SUM")
    assert "belongs to the standard library" in await buffer.refused("rename", ": |BLOCK-SUM", new_name="total")
