"""The search for an included file: beside its includer, on the include path, and in installed packages."""

import importlib.util
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import warpforth as wf
from tests.ide.editing import write
from tests.packages import site
from tests.support import ROOT, directives
from warpforth.frontend.program import checker
from warpforth.runtime import cache

__all__ = ["site"]

HEAD = "\\! kernel k\n\\! param X i64[1]\n"


def library(path, number):
    return write(path, f": number {number} ;\n")


@pytest.fixture
def main(tmp_path):
    return write(tmp_path / "work/main.forth", f'{HEAD}\\! include "kit/a.forth"\nnumber X !\n')


def result(kernel):
    kernel(x := np.zeros(1, np.int64), device="cpu")
    return x[0]


def error_for(main, target="kit/a.forth", **options):
    """The error for a library that is not found."""
    (error,) = wf.check(f'{HEAD}\\! include "{target}"\n', filename=main, **options)
    return error


def place_of(main, target="kit/a.forth"):
    checked = checker.check_file(f'{HEAD}\\! include "{target}"\n', str(main))
    assert checked.diagnostics == []
    return next(iter(checked.included.values())).name


def test_each_place_hides_the_later_ones_whatever_the_cache_holds(main, site, tmp_path):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
    for number, folder in enumerate([site, site, *reversed(folders), main.parent]):  # the second is an upgrade
        library(folder / "kit/a.forth", number)
        cache.forget_recent()
        assert result(wf.load(main, include_path=folders)) == number
    shutil.rmtree(main.parent / "kit")
    assert result(wf.load(main, include_path=reversed(folders))) == 2
    assert result(wf.load_all(main, include_path=str(folders[0]))["k"]) == 3
    assert result(wf.load(main)) == 1


def test_a_hit_in_the_cache_checks_nothing(main, site, tmp_path, monkeypatch):
    library(site / "kit/a.forth", 1)
    library(tmp_path / "other/kit/a.forth", 2)
    paths = [None, tmp_path / "other"]
    assert [result(wf.load(main, include_path=each)) for each in paths] == [1, 2]
    monkeypatch.setattr(checker, "_Check", None)
    assert [result(wf.load(main, include_path=each)) for each in paths] == [1, 2]


def test_a_kernel_keeps_its_libraries(main, tmp_path):
    library(tmp_path / "path/kit/a.forth", 7)
    text = directives("kernel k", "const BY 1", "type T i64", "param X T[1]", 'include "kit/a.forth"')
    main.write_text(text + "BY DROP number 0 X[]!")
    pickled = pickle.dumps(wf.load(main, include_path=tmp_path / "path"))
    tuned = wf.autotune(main, {"BY": [1, 2]}, include_path=tmp_path / "path", progress=False)
    shutil.rmtree(tmp_path / "path")
    pickle.loads(pickled)(x := np.zeros(1, np.int32), device="cpu")  # for which it is checked again
    assert (x[0], result(tuned)) == (7, 7)


def test_no_code_of_a_package_runs(main, site):
    for package in ("kit", "kit/sub"):
        write(site / package / "__init__.py", "raise SystemExit")
    path = library(site / "kit/sub/data/a.forth", 1)
    assert place_of(main, "kit/sub/data/a.forth") == place_of(main, "kit.sub/data/a.forth") == str(path)
    assert "kit" not in sys.modules


def test_packages_hide_each_other_as_in_python(main, site, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(early := tmp_path / "early")
    paths = library(early / "kit/one/a.forth", 1), library(site / "kit/two/a.forth", 2)
    assert (place_of(main, "kit/one/a.forth"), place_of(main, "kit/two/a.forth")) == tuple(map(str, paths))
    write(early / "kit/two/__init__.py", "")  # another version, whose files must not be mixed with the first's
    assert "has no such file" in error_for(main, "kit/two/a.forth").message
    write(site / "kit/__init__.py", "")
    assert "has no such file" in error_for(main, "kit/one/a.forth").message


@pytest.mark.parametrize(
    ("line", "hook", "target"),
    [
        ("{source}", "", "kit/a.forth"),
        ("import hook; hook.install()", "MAPPING: dict[str, str] = {{'kit': '{source}/kit'}}", "kit/a.forth"),
        ("import hook; hook.install()", "MAPPING = {{'acme.flow': '{source}/kit'}}", "acme/flow/a.forth"),
        ("import hook", "F.map_module('kit', '{source}/kit/__init__.py')", "kit/a.forth"),
    ],
)
def test_an_editable_install_is_found_at_once(main, site, tmp_path, line, hook, target):
    path = library(tmp_path / "source/kit/a.forth", 1)
    assert "no package" in error_for(main, target).message
    write(site / "kit.pth", f"# a comment\n{line.format(source=tmp_path / 'source')}\n")
    write(site / "hook.py", f"raise SystemExit\n{hook.format(source=tmp_path / 'source')}\n")
    assert place_of(main, target) == str(path)


def test_another_tools_import_hook_is_asked(main, tmp_path, monkeypatch):
    class Finder:
        def find_spec(self, name, path, target=None):
            return importlib.util.spec_from_file_location(name, tmp_path / "x/__init__.py") if name == "kit" else None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Finder()])
    path = library(tmp_path / "x/a.forth", 1)
    assert place_of(main) == str(path)


def test_an_imported_package_is_the_one_and_a_lazy_one_stays_so(main, site, tmp_path, monkeypatch):
    write(site / "kit/__init__.py", "")
    spec = importlib.util.spec_from_file_location("kit", write(tmp_path / "x/__init__.py", "raise SystemExit"))
    spec.loader = importlib.util.LazyLoader(spec.loader)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setitem(sys.modules, "kit", module)
    path = library(tmp_path / "x/a.forth", 1)
    assert place_of(main) == str(path)


@pytest.mark.parametrize("start", [["-m", "check"], ["check.py"], ["-c", "import check"], ["-P", "check.py"]])
@pytest.mark.sampled(one_in=4)
def test_the_folder_where_python_starts_is_not_installed(main, tmp_path, start):
    library(tmp_path / "kit/a.forth", 1)
    read = f"includes.read_from_disk({str(main)!r}, 'kit/a.forth')"
    write(tmp_path / "check.py", f"from warpforth.frontend.program import includes\n{read}")
    for path, is_found in ((f"{ROOT}", False), (f"{tmp_path}{os.pathsep}{ROOT}", True)):
        environment = os.environ | {"PYTHONPATH": path}
        done = subprocess.run([sys.executable, *start], cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode, "no package `kit`" in done.stderr) == (not is_found, not is_found)


@pytest.mark.parametrize(
    "target", ["kit/../kit/a.forth", "./kit/a.forth", "../site/kit/a.forth", "/kit/a.forth", "b.forth"]
)
def test_only_a_plain_path_leads_into_a_package(main, site, target):
    library(site / "kit/a.forth", 1)
    library(site / "b.forth", 1)
    assert "package" not in error_for(main.parent / "deeper/main.forth", target).message


def test_a_library_is_included_once_by_any_spelling(main, site):
    write(site / "kit/a.forth", "\\! hook STEP 1\nVARIABLE COUNT\n: bump STEP COUNT +! ;\n")
    write(site / "kit/b.forth", directives('include "a.forth"', 'include "kit/a.forth"') + ": b bump ;")
    write(site / "other/c.forth", directives('include "kit/b.forth"', 'include "kit/a.forth"') + ": c b bump ;")
    lines = directives('include "other/c.forth"', 'include "warpforth/stdlib/warp.forth"', "include warp")
    main.write_text(f"{HEAD}{lines}0 COUNT ! c bump COUNT @ X !")
    assert result(wf.load(main)) == 3
    lines = directives('include "kit/a.forth" STEP=5', f'include "{site}/kit/a.forth" STEP=5')
    main.write_text(f"{HEAD}{lines}0 COUNT ! bump COUNT @ X !")
    assert result(wf.load(main)) == 5


def test_one_hook_from_two_files_is_refused(main):
    write(main.parent / "a.forth", "\\! hook STEP 1\n")
    write(main.parent / "b.forth", '\\! include "a.forth" STEP=5\n')
    (error,) = wf.check(HEAD + directives('include "a.forth" STEP=5', 'include "b.forth"'), filename=main)
    assert error.help.endswith("keep one of the lines")


def test_our_own_kernels_libraries_can_be_included(main):
    assert place_of(main, "warpforth/ops/common/tickets.forth") == str(ROOT / "warpforth/ops/common/tickets.forth")


def test_a_broken_file_is_not_passed_over_but_a_folder_is(main, site):
    path = library(site / "kit/a.forth", 1)
    (beside := main.parent / "kit/a.forth").mkdir(parents=True)
    assert place_of(main) == str(path)
    beside.rmdir()
    beside.symlink_to("gone.forth")
    assert "No such file" in error_for(main).message


def test_a_missing_library_lists_each_place(main, site, tmp_path):
    places = f"{main.parent}/kit/a.forth or {tmp_path}/kit/a.forth"
    assert error_for(main, include_path=[tmp_path]).message == (
        f"cannot read `kit/a.forth`: it is not at {places}; no package `kit` is installed for {sys.executable}"
    )
    library(site / "kit/other.forth", 1)
    assert error_for(main).message == (
        f"cannot read `kit/a.forth`: it is not at {main.parent}/kit/a.forth or {site}/kit/a.forth; "
        f"the package `kit` is installed for {sys.executable}, in {site}/kit, but has no such file"
    )


@pytest.mark.parametrize(
    ("target", "help"),
    [
        ("flowkit/vec4.forth", "did you mean `flowkit/vec3.forth`?"),
        ("flow-kit/vec3", "did you mean `flowkit/vec3.forth`?"),
        ("flowkit/other.forth", "`flowkit/` has `vec3.forth`"),
        ("helper.forth", "did you mean `helpers.forth`?"),
        ("warp.forth", "a standard library has no quotation marks: `\\! include warp`"),
        ("unheard_of/x.forth", "install the package, or put the folder that holds it on the include path"),
    ],
)
def test_a_near_name_is_suggested(main, site, target, help):
    library(site / "flowkit/vec3.forth", 1)
    library(main.parent / "helpers.forth", 1)
    assert error_for(main, target).help == help


@pytest.mark.parametrize("target", ["a\0b/c.forth", "x" * 5000 + "/a.forth", "a/" * 3000 + "a.forth", "kit/", ".../a"])
def test_a_strange_path_is_only_an_error(main, target):
    assert error_for(main, target).code in ("bad-header", "bad-character")


@pytest.mark.parametrize(
    ("include_path", "reason"),
    [("absent", "`absent`.*No such file"), ([__file__], "Not a directory"), ([""], "No such"), (3, "not int")],
)
def test_a_bad_include_path(main, include_path, reason):
    with pytest.raises(wf.ArgumentError, match=reason):
        wf.load(main, include_path=include_path)
