"""Loading the kernels of one file: each stays itself through the cache, a specialization and a pickle."""

import pickle
import shutil
import warnings

import numpy as np
import pytest

import warpforth as wf
from tests.support import ROOT, python
from warpforth.frontend.program import checker
from warpforth.runtime import cache

SOURCE = r"""\! include block
\! include "library.forth"
\! type T i64
\! const N 4
: bump { address -- }  address []@ STEP ANY+  address []! ;
: ratio ( a b -- n )  / ;
\! kernel Add-Step
\! param X T[N]
\! block N
TID-X X[] bump
\! kernel total
\! const SCALE 1
\! param X T[N]
\! block N
TID-X X[]@ BLOCK-SUM SCALE * TID-X X[]!
\! kernel crowd
\! param X T[N]
\! param D i64
\! block N
1 D ratio X + bump
"""
WOBBLY = ": wobbly  TID-X IF BARRIER THEN ;\n"


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(tmp_path / "cache"))
    cache.forget_recent()
    (tmp_path / "library.forth").write_text("10 CONSTANT STEP")
    (path := tmp_path / "kernels.forth").write_text(SOURCE)
    return path


@pytest.fixture
def checked(monkeypatch):
    """The origin of each part that is checked, and not reused."""
    origins, check_part = [], checker.check_part

    def noting(part, costs, previous):
        result = check_part(part, costs, previous)
        if not previous or result.analysis.entries is not previous.analysis.entries:
            origins.append(part.header.name or part.origin.rpartition("/")[2])
        return result

    wf.check("\\! include block")
    monkeypatch.setattr(checker, "check_part", noting)
    return origins


def after(kernel, values=(1, 2, 3, 4), dtype=np.int64, **options):
    kernel(x := np.array(values, dtype), **options)
    return x.tolist()


def test_one_is_chosen_by_name(path, device):
    assert after(wf.load(path, kernel="add-step"), device=device) == [11, 12, 13, 14]
    assert after(wf.compile(SOURCE, {"SCALE": 2}, kernel="total", filename=path), device=device) == [20] * 4
    for _ in range(2):  # whatever the cache holds by now
        with pytest.raises(wf.ArgumentError, match="3 kernels, so name one: `Add-Step`, `total`, `crowd`"):
            wf.load(path)
        with pytest.raises(wf.ArgumentError, match="no kernel named `all`: it has `Add-Step`, `total`, `crowd`"):
            wf.load(path, kernel="all")
        wf.load_all(path)
    with pytest.raises(wf.ArgumentError, match="`kernel` is a kernel's name, not int"):
        wf.load(path, kernel=0)


def test_all_are_loaded_with_the_defines_that_each_has(path):
    for _ in range(2):
        kernels = wf.load_all(path, {"SCALE": 3, "n": 2})
        assert [(name, each.name) for name, each in kernels.items()][:2] == [
            ("Add-Step", "Add_Step"),
            ("total", "total"),
        ]
        assert (after(kernels["Add-Step"], [1, 2]), after(kernels["total"], [1, 2])) == ([11, 12], [9, 9])
    with pytest.raises(wf.ArgumentError, match=r"the file has no .* named `WIDTH`"):
        wf.load_all(path, {"WIDTH": 3})


def test_a_file_with_one_kernel_or_none(path):
    assert list(wf.load_all(ROOT / "examples/vector-add.forth")) == ["vector-add"]
    with pytest.raises(wf.CompileError, match="the file is a library"):
        wf.load_all(path.with_name("library.forth"))


def test_errors_come_together_and_stop_no_other_kernel(path):
    late = "\\! kernel late\n\\! param X i64[4]\n\\! shared S i64[4]\nTID-X IF X ELSE S THEN []@ 0 X[]!\n"
    path.write_text(SOURCE.replace("TID-X X[] bump", "oops") + "DROP\n" + late)
    with pytest.raises(wf.CompileError) as caught:
        wf.load_all(path)
    assert [each.line for each in caught.value.diagnostics] == [10, 21, 25]
    assert after(wf.load(path, kernel="total")) == [10] * 4


def test_a_shared_mistake_or_warning_is_given_once(path):
    path.write_text(SOURCE.replace(": ratio", WOBBLY + ": ratio"))
    for _ in range(2):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            kernels = wf.load_all(path)
        assert [WOBBLY.strip() in str(each.message) for each in caught] == [True]
        assert [len(each.diagnostics) for each in kernels.values()] == [1, 1, 1]
    path.write_text(SOURCE.replace(" / ;", " oops ;"))
    with pytest.raises(wf.CompileError) as caught:
        wf.load_all(path)
    assert [each.line for each in caught.value.diagnostics] == [6]


def test_the_shared_part_is_checked_once_and_not_at_all_on_a_hit(path, checked):
    wf.load_all(path)
    assert checked == ["library.forth", checker.SHARED, "Add-Step", "total", "crowd"]
    wf.load(path, kernel="total")
    cache.forget_recent()
    checked.clear()
    kernels, _ = wf.load_all(path), wf.load(path, kernel="total")
    assert checked == []
    for each in kernels.values():
        each.ir()
    assert checked == ["library.forth", checker.SHARED, "Add-Step", "total", "crowd"]


def test_the_cache_holds_the_text_of_a_file_for_no_kernel(path):
    kernels = "".join(f"\\! kernel k{n}\nwobbly\n" for n in range(20))
    path.write_text(f"\\ {'x' * 100_000}\n{WOBBLY}{kernels}")
    with pytest.warns(wf.KernelWarning):
        wf.load_all(path)
    assert sum(each.stat().st_size for each in path.with_name("cache").iterdir()) < 100_000


def test_a_changed_include_is_noticed(path):
    assert after(wf.load_all(path)["Add-Step"])[0] == 11
    path.with_name("library.forth").write_text("20 CONSTANT STEP")
    assert after(wf.load_all(path)["Add-Step"])[0] == 21


def test_arrays_decide_shared_constants_and_types_for_their_own_kernel(path):
    for _ in range(2):
        kernels = wf.load_all(path)
        assert after(kernels["total"], [100, 100, 100], np.int16) == [300] * 3
        assert after(kernels["Add-Step"], [250, 1], np.uint8) == [4, 11]
        assert after(kernels["total"]) == [10] * 4


def test_a_recording_replays_each(path):
    kernels, x = wf.load_all(path), np.zeros(4, np.int64)
    with wf.record() as step:
        kernels["Add-Step"](x)
        kernels["total"](x)
    step.replay()
    assert x.tolist() == [200] * 4


def test_a_fault_or_a_race_in_a_shared_word_has_its_line_and_its_call(path):
    for _ in range(2):
        crowd = wf.load_all(path)["crowd"]
        with pytest.raises(wf.KernelFault, match=r": ratio \( a b -- n \)") as caught:
            crowd(np.zeros(4, np.int64), 0)
        assert [(each.line, each.word) for each in caught.value.trace] == [(6, "/"), (20, "ratio")]
        race = crowd(np.zeros(4, np.int64), 2, sanitize=True).findings[0]
        assert (race.code, race.file, [each.line for each in race.trace]) == ("data-race", str(path), [5, 20])


def test_a_pickled_kernel_is_the_same_one(path):
    pickled = pickle.dumps(wf.load_all(path, {"SCALE": 2}))
    path.with_name("library.forth").unlink()
    kernels = pickle.loads(pickled)
    assert (after(kernels["total"], [1, 2]), after(kernels["Add-Step"], [1])) == ([6, 6], [11])


ELSEWHERE = r"""
import pathlib, pickle, sys, numpy as np, warpforth as wf
def value(kernel):
    kernel(x := np.zeros(1, np.int64))
    return x[0]
text = "\\! kernel k\n\\! include warp\n\\! param X i64[1]\nNEW 0 X[]!"
library = pathlib.Path("warpforth/stdlib/warp.forth")
print(value(pickle.loads(pathlib.Path("k.pickle").read_bytes())))
original = library.read_text()
for number in (1, 2):
    library.write_text(f"{original}\n: NEW {number} ;")
    print(value(wf.compile(text)))
"""


def test_the_standard_library_may_move_and_may_be_edited(path):
    shutil.copytree(ROOT / "warpforth", path.with_name("warpforth"), ignore=shutil.ignore_patterns("ops"))
    path.with_name("library.forth").write_text(": BLOCK-WARPS 77 ;")  # which hides the standard one
    path.write_text(
        '\\! kernel k\n\\! include "library.forth"\n\\! include block\n\\! param X i64[1]\nBLOCK-WARPS 0 X[]!'
    )
    path.with_name("k.pickle").write_bytes(pickle.dumps(wf.load(path)))
    done = python(ELSEWHERE, cwd=path.parent)
    assert done.stdout.split() == ["77", "1", "2"], done.stderr
