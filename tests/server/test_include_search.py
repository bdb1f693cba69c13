"""Libraries on the include path and in installed packages, in the editor."""

import os
import sys
import sysconfig
from pathlib import Path

import pytest
import pytest_asyncio
import pytest_lsp
from lsprotocol import types

from tests.ide.editing import write
from tests.server.editor import Editor

pytestmark = pytest.mark.asyncio(loop_scope="module")

LIBRARY = "\\ Adds a step.\n: bump ( n -- n )  1111 + ;\n"


def kernel(target):
    return f'\\! kernel k\n\\! include "{target}"\n\\! param OUT i64[1]\nOUT @ bump OUT !\n'


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """It holds two folders of the workspace, and Python's path has one folder inside those and two outside."""
    top = tmp_path_factory.mktemp("top")
    for name in ("one", "two", "site", "source"):
        (top / name).mkdir()
    return top


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def editor(top):
    with pytest.MonkeyPatch.context() as patch:
        folders = [top / "site", top / "source", top / "one/target", top / "one/src", *sys.path]
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
        workspace = [types.WorkspaceFolder((top / name).as_uri(), name) for name in ("one", "two")]
        capabilities = pytest_lsp.client_capabilities("visual-studio-code")
        capabilities.workspace.did_change_watched_files.relative_pattern_support = True
        async with Editor.start(capabilities=capabilities, workspace_folders=workspace) as started:
            yield started


def install(site, files):
    name = next(iter(files)).partition("/")[0]
    write(site / f"{name}-1.0.dist-info/RECORD", "".join(f"{path},,\n" for path in files))
    return [write(site / path, text) for path, text in files.items()]


async def set_include_path(editor, *folders):
    settings = {"warpforth": {"includePath": list(folders)}}
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
    await editor.settle()


async def labels(buffer, place):
    return [each.label for each in (await buffer.ask("completion", place)).items]


async def test_the_setting_is_relative_to_each_files_own_folder_of_the_workspace(editor, top):
    write(top / "one/lib/step.forth", LIBRARY)
    write(top / "two/lib/step.forth", LIBRARY.replace("1111", "2222"))
    uris = (top / "one/k.forth").as_uri(), (top / "two/deep/k.forth").as_uri(), "untitled:k"
    buffers = [await editor.open(kernel("step.forth"), uri) for uri in uris]
    assert [len(each.diagnostics) for each in buffers] == [1, 1, 1]
    await set_include_path(editor, "${workspaceFolder}/lib")
    assert [each.diagnostics for each in buffers] == [[], [], []]
    assert [(await each.run())["outputs"]["OUT"] for each in buffers] == [[1111], [2222], [1111]]
    for_the_debugger = [(await editor.command("warpforth.inputs", {"uri": uri}))["includePath"] for uri in uris]
    one, two = str(top / "one/lib"), str(top / "two/lib")
    assert for_the_debugger == [[one], [two], [one, two]]
    assert '"step.forth"' in await labels(buffers[0], '"|step')

    nearer = await editor.open(LIBRARY.replace("bump", "other"), (top / "one/step.forth").as_uri())
    assert [each.code for each in buffers[0].diagnostics] == ["unknown-word"]
    await nearer.close()
    await set_include_path(editor, "absent")
    assert f"there is no folder {top}/one/absent or {top}/two/absent" in editor.client.messages[-1].message
    assert [len(each.diagnostics) for each in buffers] == [1, 1, 1]
    await set_include_path(editor)


async def test_a_package_is_followed_as_soon_as_it_is_installed(editor, top):
    buffer = await editor.open(kernel("kit/sub/step.forth"), (top / "one/a.forth").as_uri())
    assert "no package `kit`" in buffer.diagnostics[0].message
    assert not await buffer.ask("documentLink")
    assert Path(sysconfig.get_path("purelib")).as_uri() in {each.id for each in editor.client.registrations}
    files = {"kit/sub/step.forth": LIBRARY, "kit/__init__.py": "raise SystemExit", "kit/python/x.py": ""}
    path, *_ = install(top / "site", files)
    install(top / "site", {"plain/__init__.py": ""})
    assert (await buffer.ask("definition", "|bump")).uri == path.as_uri()
    assert buffer.diagnostics == []
    assert "Adds a step" in (await buffer.ask("hover", "|bump")).contents.value
    (link,) = await buffer.ask("documentLink")
    assert (buffer.marked(link.range), link.target) == ("kit/sub/step.forth", path.as_uri())
    uses = await buffer.ask("references", "|bump", context=types.ReferenceContext(include_declaration=True))
    assert {each.uri for each in uses} == {path.as_uri(), buffer.uri}
    assert {'"kit/', '"plain/'}.intersection(await labels(buffer, '"|kit')) == {'"kit/'}
    assert await labels(buffer, '"kit/|') == ['"kit/sub/']
    assert await labels(buffer, '"kit/sub/|') == ['"kit/sub/step.forth"']


async def test_an_unknown_word_offers_a_package_and_the_include_path(editor, top):
    install(top / "site", {"maths/cube.forth": ": cubed DUP DUP * * ;"})
    write(top / "elsewhere/powers.forth", ": cubed DUP DUP * * ;")
    await set_include_path(editor, str(top / "elsewhere"))
    buffer = await editor.open("\\! kernel k\n2 cubed DROP\n", (top / "one/b.forth").as_uri())
    context = types.CodeActionContext([], only=[types.CodeActionKind.QuickFix])
    fixes = await buffer.ask("codeAction", range=buffer.whole, context=context)
    lines = [buffer.after(each.edit).splitlines()[1] for each in fixes if "include" in each.title]
    assert lines == ['\\! include "powers.forth"', '\\! include "maths/cube.forth"']
    await set_include_path(editor)


@pytest.mark.parametrize(
    ("name", "folder", "is_recorded"),
    [("outer", "site", True), ("inner", "one/target", True), ("far", "source", False)],
)
async def test_rename_never_edits_an_installed_package(editor, top, name, folder, is_recorded):
    path = write(top / folder / name / "step.forth", LIBRARY)
    buffers = [await editor.open(kernel(f"{name}/step.forth"), (top / f"one/{name}.forth").as_uri())]
    if is_recorded:
        install(top / folder, {f"{name}/step.forth": LIBRARY})
        buffers.append(await editor.open(LIBRARY, path.as_uri()))
    for buffer in buffers:
        assert "installed package" in await buffer.refused("prepareRename", "|bump")
        assert "installed package" in await buffer.refused("rename", "|bump", new_name="step")


async def test_rename_edits_a_package_whose_source_is_in_the_workspace(editor, top):
    path = write(top / "one/src/mine/step.forth", LIBRARY)
    buffer = await editor.open(kernel("mine/step.forth"), (top / "one/c.forth").as_uri())
    edit = await buffer.ask("rename", "|bump", new_name="step")
    assert {each.text_document.uri for each in edit.document_changes} == {path.as_uri(), buffer.uri}
    install(top / "one/target", {"user/uses.forth": '\\! include "mine/step.forth"\n: twice bump bump ;\n'})
    assert "`uses.forth` belongs to an installed" in await buffer.refused("rename", "|bump", new_name="step")
