"""Every result says what it was made from."""

import pytest

from tests.server.test_includes import KERNEL, LIBRARY
from tests.server.test_sanitizer import RACY, codes, marked
from tests.support import ROOT
from warpforth.frontend.program.includes import STANDARD_FOLDER

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.fixture
def files(tmp_path):
    kernel, library = tmp_path / "k.forth", tmp_path / "lib/my words.forth"
    library.parent.mkdir()
    kernel.write_text(KERNEL)
    library.write_text(LIBRARY)
    return kernel, library


async def revision(editor, path):
    return (await editor.command("warpforth.revision", {"uri": path.as_uri()}))["revision"]


async def test_a_closed_file_runs_and_has_the_revision_of_its_open_buffer(editor, files):
    kernel, library = files
    argument = {"uri": kernel.as_uri()}
    current, run, ptx = [await editor.command(f"warpforth.{name}", argument) for name in ("revision", "run", "ptx")]
    assert current["uris"] == [kernel.as_uri(), library.as_uri()]
    assert (run["outputs"], "1114" in ptx["ptx"]) == ({"OUT": [1114]}, True)
    await editor.open(KERNEL, kernel.as_uri())
    assert current["revision"] == run["revision"] == ptx["revision"] == await revision(editor, kernel)


async def test_the_revision_follows_an_include_wherever_that_changes(editor, files):
    kernel, library = files
    first = await revision(editor, kernel)
    words = await editor.open(LIBRARY, library.as_uri())
    assert await revision(editor, kernel) == first
    await words.replace("1111", "2222")
    edited = await revision(editor, kernel)
    await words.close()
    assert await revision(editor, kernel) == first != edited
    library.write_text(words.text)
    assert await revision(editor, kernel) == edited
    moved = library.parent.rename(library.parent.with_name("other"))
    missing = await editor.command("warpforth.revision", {"uri": kernel.as_uri()})
    assert missing["revision"] not in (first, edited) and library.as_uri() in missing["uris"]
    moved.rename(library.parent)
    assert await revision(editor, kernel) == edited


async def test_a_barrier_deleted_from_the_standard_library_is_a_race(editor):
    path, block = ROOT / "examples/reduction.forth", STANDARD_FOLDER / "block.forth"
    kernel = await editor.open(path.read_text(), path.as_uri())
    clean = await kernel.run(sanitize=True)
    definition = await kernel.ask("definition", "|BLOCK-SUM")
    words = await editor.open(block.read_text(), definition.uri)
    await words.replace("  BARRIER\n", "")
    racy = await kernel.run(sanitize=True)
    await words.close()
    assert (clean["findings"], {each["code"] for each in racy["findings"]}) == ([], {"data-race"})
    race = racy["findings"][0]
    assert [(each["uri"], marked(words, each)) for each in (race, race["other"])] == [
        (words.uri, "S@"),
        (words.uri, "S!"),
    ]
    assert racy["revision"] != clean["revision"] == await revision(editor, path)


async def test_an_error_in_an_include_has_its_own_place(editor, files):
    kernel, library = files
    library.write_text(LIBRARY.replace("1111", "oops"))
    result = await editor.command("warpforth.run", {"uri": kernel.as_uri()})
    places = [(each["uri"], each["range"]["start"]["line"]) for each in result["places"]]
    assert (places, len(result["ranges"])) == ([(kernel.as_uri(), 1), (library.as_uri(), 1)], 1)


async def test_a_file_that_is_gone_has_no_revision(editor, tmp_path):
    assert await revision(editor, tmp_path / "gone.forth") is None
    assert await revision(editor, tmp_path) is None


async def test_an_undo_brings_back_what_a_run_found(editor):
    buffer = await editor.open(RACY)
    await buffer.run(sanitize=True)
    await buffer.replace("mirror", "other")
    assert codes(buffer) == []
    await buffer.replace("other", "mirror")
    assert codes(buffer) == ["data-race"]


async def test_the_standard_library_of_a_checkout_is_not_an_installed_one(editor):
    assert await editor.command("warpforth.standardLibrary") == {"uri": STANDARD_FOLDER.as_uri(), "isInstalled": False}
