"""Many files over shared libraries: what is reused, and that reuse never changes a result."""

import contextvars
import random
import threading

import pytest

from tests.frontend.support import TOKENS
from tests.support import directives
from warpforth import cancellation
from warpforth.frontend.program import dictionary
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.program.includes import STANDARD_FOLDER
from warpforth.frontend.project.project import Project
from warpforth.frontend.project.workspace import FileChangedError, Workspace
from warpforth.ide.navigation import occurrences, symbol_at
from warpforth.ide.parts import Parts
from warpforth.ide.references import references
from warpforth.runtime.kernel import kernel_of

FILES = {
    "base": directives("include warp") + "3 CONSTANT three\n: twice 2 * ;\n: total twice WARP-SUM ;\n: MAX + ;\n",
    "mid": directives('include "base.forth"', "const OWN 2")
    + ": early twice ;\n: twice OWN * ;\n: late { three } three twice three + ;\n: chain late 1 early MAX ;\n",
    "other": ": twice DUP + ;\n: three 3 ;\n",
    "one": directives("kernel one", 'include "mid.forth"', "param O i64[1]", "hook H twice three +")
    + "\\ twice\n: own ( three ) three H ;\nown chain 1 IF 1 { twice } twice DROP THEN twice O !\n",
    "two": directives('include "base.forth"', "const SIZE 2")
    + ": both TWICE three MAX ;\n"
    + directives("kernel a", "param O i64[SIZE]", "param three i64")
    + "three both twice O !\n"
    + directives("kernel b", "precision f32", 'include "other.forth"', "param O i64[1]")
    + ": mine twice total ;\nthree mine both O !\n",
}
NAMES = ["twice", "three", "total", "MAX", "late", "both", "H", "SIZE", ": twice ;", "{ twice }", "5 CONSTANT three"]
LINES = [line for text in FILES.values() for line in text.splitlines()]


@pytest.fixture
def paths(tmp_path):
    found = {name: tmp_path / f"{name}.forth" for name in FILES}
    for name, path in found.items():
        path.write_text(FILES[name])
    return found


def edited(text, rng):
    separator = rng.choice([" ", " ", "\n"])
    parts = text.split(separator)
    start = rng.randrange(len(parts) + 1)
    choices = LINES if separator == "\n" else rng.choice([NAMES, NAMES, TOKENS])
    parts[start : start + rng.choice([0, 1])] = rng.choices(choices, k=rng.choice([0, 1, 1]))
    return separator.join(parts)


def test_the_files_start_with_no_errors(paths):
    assert not any(check_file(FILES[name], str(path)).has_errors for name, path in paths.items())


def test_a_library_is_checked_once_for_all_its_includers(paths):
    project = Project()
    texts = [directives("kernel k", f"const C {n} 1 +", 'include "mid.forth"') + "C late DROP" for n in range(3)]
    first, *others = (project.check(text, str(paths["one"])).kernel() for text in texts)
    assert (first.diagnostics, len(first.libraries)) == ([], 3)
    assert all(other.libraries == first.libraries for other in others)


def test_a_cancelled_check_stops_and_spoils_nothing(paths):
    project, path, stop = Project(), str(paths["one"]), threading.Event()

    def read(*request):
        if "mid" in request[0]:
            stop.set()
        return project.read(*request)

    context = contextvars.copy_context()
    context.run(cancellation.signal.set, stop)
    with pytest.raises(cancellation.CancelledError):
        context.run(check_file, FILES["one"], path, read=read, libraries=project.libraries)
    assert project.check(FILES["one"], path).diagnostics == check_file(FILES["one"], path).diagnostics


def test_only_the_libraries_in_use_are_kept(paths):
    project = Project()
    _, two = (project.check(FILES[name], str(paths[name])) for name in ("one", "two"))
    project.forget_libraries_except([two])
    assert {name for name, *_ in project.libraries} == {str(paths["base"]), str(paths["other"])}


def test_trying_an_edit_leaves_the_project_alone(paths):
    project, path = Project(), str(paths["one"])
    before = project.check(FILES["one"], path)
    tried = project.with_edits({str(paths["mid"]): ""}).check(FILES["one"], path, previous=before)
    assert tried.has_errors
    assert tried.revision != before.revision
    assert project.check(FILES["one"], path, previous=before).kernel() is before.kernel()


def test_an_edit_of_the_standard_library_counts(paths):
    text, warp = FILES["one"], STANDARD_FOLDER / "warp.forth"
    before = Project().check(text, str(paths["one"]))
    project = Project({str(warp): warp.read_text().replace(": WARP-SUM", ": RENAMED")})
    assert project.has_new_includes(before)
    assert [each.code for each in project.check(text, str(paths["one"])).diagnostics] == ["unknown-word"]
    assert Project().check(text, str(paths["one"])).diagnostics == []


@pytest.mark.parametrize("beside", ["link", "target"])
def test_a_linked_kernel_finds_an_include_beside_either_name(tmp_path, beside):
    for folder in ("link", "target"):
        (tmp_path / folder).mkdir()
    (tmp_path / "link/k.forth").symlink_to("../target/k.forth")
    (tmp_path / beside / "lib.forth").write_text(": f ;")
    text = directives("kernel k", 'include "lib.forth"') + "f"
    assert Project().check(text, str(tmp_path / "link/k.forth")).diagnostics == []


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("seed", range(16))
def test_random_edits_across_files_give_the_diagnostics_of_a_fresh_check(paths, seed, monkeypatch):
    monkeypatch.setattr(dictionary, "_CHUNKS_IN_A_BATCH", 2 + seed % 3)
    rng, buffers, libraries, checked = random.Random(seed), {}, {}, {}
    for _ in range(40):
        name = rng.choice(list(FILES))
        path = str(paths[name])
        text = FILES[name] if rng.random() < 0.5 else edited(buffers.get(path) or paths[name].read_text(), rng)
        if rng.random() < 0.3:
            buffers.pop(path, None)
            paths[name].write_text(text)
        else:
            buffers[path] = text
        project = Project(dict(buffers), libraries)
        for each in map(str, rng.sample(list(paths.values()), 3)):
            text = project.read(each, each).text
            found = checked[each] = project.check(text, each, previous=checked.get(each))
            fresh = check_file(text, each, read=project.read)
            assert (found.diagnostics, found.revision) == (fresh.diagnostics, fresh.revision)
            assert [each.nesting for each in found.programs] == [each.nesting for each in fresh.programs]
            if found.kernels and not found.has_errors and rng.random() < 0.2:
                assert kernel_of(found.kernels[-1]).ir() == kernel_of(fresh.kernels[-1]).ir()


def test_the_size_after_inlining_follows_an_edit_far_down_a_chain():
    text = directives("kernel k") + ": w0 ;\n" + "".join(f": w{n + 1} w{n} w{n} ;\n" for n in range(14)) + "w14"
    small = check_file(text)
    large = check_file(text.replace(": w0", ": w0" + " 1 DROP" * 20), previous=small)
    assert (small.diagnostics, [each.code for each in large.diagnostics]) == ([], ["limit-exceeded"])
    assert check_file(text, previous=large).diagnostics == []


def uses_by_index(paths, library, offset):
    path = str(paths[library])
    parts = Parts(check_file(paths[library].read_text(), path))
    symbol, workspace = symbol_at(parts[0], offset), Workspace(Project(), [str(paths[library].parent)], {})
    return symbol, {
        source.name: regions for source, regions in references(symbol, parts, path, workspace, with_declaration=True)
    }


def test_references_in_closed_files_respect_what_hides_a_name(paths):
    _, found = uses_by_index(paths, "base", FILES["base"].index("twice"))
    assert {name: [start for start, _ in regions] for name, regions in found.items()} == {
        str(paths["base"]): [FILES["base"].index("twice"), FILES["base"].index("twice WARP")],
        str(paths["mid"]): [FILES["mid"].index("twice")],
        str(paths["two"]): [FILES["two"].index("TWICE"), FILES["two"].index("twice O")],
    }


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(6))
def test_the_index_finds_the_references_that_a_full_check_does(paths, seed):
    rng, compared = random.Random(seed), 0
    for _ in range(25):
        name = rng.choice(["mid", "one", "two"])
        paths[name].write_text(edited(FILES[name], rng))
        checked = {str(path): check_file(path.read_text(), str(path)) for path in paths.values()}
        for word in ("twice", "three", "MAX") if not any(each.has_errors for each in checked.values()) else ():
            symbol, found = uses_by_index(paths, "base", FILES["base"].index(word))
            full = {
                path: [use.region for part in Parts(file) for use in occurrences(part, symbol)]
                for path, file in checked.items()
            }
            assert found == {path: regions for path, regions in full.items() if regions}
            compared += 1
        paths[name].write_text(FILES[name])
    assert compared


def test_a_chain_that_is_too_deep_for_one_file_hides_no_use_in_another(tmp_path):
    paths = {n: tmp_path / f"l{n:02}.forth" for n in range(41)}
    for n, path in paths.items():
        path.write_text(directives(f'include "l{n + 1:02}.forth"') if n < 40 else ": deep ;")
    (user := tmp_path / "z.forth").write_text(directives("kernel z", 'include "l33.forth"') + "deep")
    assert set(uses_by_index(paths, 40, 2)[1]) == {str(paths[40]), str(user)}


def test_a_search_sees_a_change_that_keeps_the_size_and_notices_one_under_way(paths):
    cache, folders = {}, [str(paths["other"].parent)]
    assert not Workspace(Project(), folders, cache).libraries_that_define("thrice")
    paths["other"].write_text(FILES["other"].replace("twice ", "thrice ").replace("DUP +", "DUP+"))
    workspace = Workspace(Project(), folders, cache)
    (found,) = workspace.libraries_that_define("thrice")
    paths["other"].write_text("")
    with pytest.raises(FileChangedError):
        workspace.source_of(found)
