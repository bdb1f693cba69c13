import dataclasses
import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import warpforth as wf
from tests.support import ROOT, python
from warpforth.backends.nvptx import toolkit
from warpforth.runtime import cache

SOURCE = "\\! kernel k\n\\! param X f64[2]\n\\! block 1\nTID-X CELLS X + DUP F@ DUP F* 1.0 F- FEXP SWAP F!"
IN_A_NEW_PROCESS = f"""
import numpy as np, warpforth as wf
kernel, x = wf.compile({SOURCE!r}), np.array([1.0, 3.0])
kernel(x)
print(x.tolist(), ".entry k" in kernel.ptx(), kernel.stats.cache_hits)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(tmp_path / "cache"))
    cache.forget_recent()
    return tmp_path / "cache"


def hits_in_a_new_process(_=None):
    done = python(IN_A_NEW_PROCESS)
    assert done.stdout.startswith("[1.0, 3.0] True "), done.stderr
    return int(done.stdout.split()[-1])


@pytest.mark.sweep
def test_eight_processes_fill_it_at_once(folder):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(hits_in_a_new_process, range(8)))
    assert len(list(folder.glob("*.wfcode"))) == 5  # the index, the interface, two codes and the thread pool's
    assert hits_in_a_new_process() == 2


@pytest.mark.parametrize(
    "damage", [lambda entry: entry[:-9], lambda entry: b"", lambda entry: entry[:-1] + bytes([entry[-1] ^ 1])]
)
def test_a_damaged_entry_is_compiled_again(folder, damage):
    def hits():
        cache.forget_recent()
        kernel, x = wf.compile(SOURCE), np.ones(2)
        kernel(x)
        assert x.tolist() == [1, 1]
        return kernel.stats.cache_hits

    assert hits() == 0
    for path in folder.glob("*.wfcode"):  # a process's first launch also compiles its workers
        path.write_bytes(damage(path.read_bytes()))
    assert (hits(), hits()) == (0, 1)


def test_a_folder_that_cannot_be_written_costs_only_time(folder):
    folder.write_text("a file is in the way")
    assert (hits_in_a_new_process(), hits_in_a_new_process()) == (0, 0)


def test_whatever_shapes_the_code_is_in_the_key(folder):
    def is_new(source=SOURCE, arch=None, block=1, bounds_check=True, **options):
        kernel = wf.compile(source, **options)
        kernel.ptx(arch) if arch else kernel(np.ones(2), block=block, bounds_check=bounds_check)
        return kernel.stats.cache_hits == 0

    unknown_index = SOURCE.replace("TID-X", "BID-X")
    variants = [
        {},
        {"block": 2},
        {"fma": False},
        {"source": unknown_index},
        {"source": unknown_index, "bounds_check": False},
    ]
    variants += [
        {"arch": "sm_80"},
        {"arch": "sm_90"},
        {"arch": "sm_80", "fma": False},
        {"arch": "sm_80", "filename": "b"},
    ]
    assert [is_new(**variant) for variant in variants] == [True] * len(variants)
    assert [is_new(**variant) for variant in variants] == [False] * len(variants)


def test_cached_code_still_names_the_line_of_a_fault(folder):
    for padding, hits in ((0, 0), (5, 0), (5, 1), (0, 1)):
        kernel = wf.compile("\\! kernel k\n\\! param N i64\n" + "\n" * padding + "1 N / DROP")
        with pytest.raises(wf.KernelFault) as caught:
            kernel(0)
        assert (caught.value.line, kernel.stats.cache_hits) == (3 + padding, hits)
        assert "1 N / DROP" in str(caught.value)


def test_the_least_recently_used_go_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE_MB", "0.0035")
    keys = [cache.key_of(str(number)) for number in range(4)]
    for age, key in enumerate(keys[:3]):
        cache.store(key, bytes(1000))
        os.utime(folder / f"{key}.wfcode", (age, age))
    (folder / "notes.txt").write_bytes(bytes(9000))
    cache.forget_recent()
    assert cache.fetch(keys[0]) == bytes(1000)
    cache.store(keys[3], bytes(1000))
    assert {path.stem for path in folder.iterdir()} == {keys[0], keys[2], keys[3], "notes", "size"}


def test_few_stores_list_the_folder_and_it_never_passes_its_limit(folder, monkeypatch):
    listings, scandir, sizes = [], os.scandir, []
    monkeypatch.setenv("WARPFORTH_CACHE_MB", "1")
    for number in range(300):
        with monkeypatch.context() as patch:
            patch.setattr(os, "scandir", lambda path: listings.append(path) or scandir(path))
            cache.store(cache.key_of(str(number)), bytes(9000))
        sizes.append(sum(path.stat().st_size for path in folder.glob("*.wfcode")))
    assert 880_000 < min(sizes[120:]) <= max(sizes) <= 1_000_000
    assert len(listings) < 30


def test_a_folder_with_no_tally_is_trimmed_at_once(folder, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE_MB", "0.1")
    folder.mkdir()
    (old := folder / f"{'0' * 64}.wfcode").write_bytes(bytes(200_000))
    os.utime(old, (0, 0))
    cache.store(key := cache.key_of("new"), b"code")
    assert [path.stem for path in folder.glob("*.wfcode")] == [key]


def test_the_half_in_memory_keeps_the_most_recent(monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES_IN_MEMORY", 3500)
    cache.forget_recent()
    for key in "abcaad":
        cache.store(key, bytes(1000))
    assert [key for key in "abcd" if cache.fetch(key)] == ["a", "c", "d"]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name, value in {"HOME": tmp_path, "USERPROFILE": tmp_path, "WARPFORTH_CACHE": "~/kernels"}.items():
        monkeypatch.setenv(name, str(value))
    assert cache.folder() == tmp_path / "kernels"
    monkeypatch.delenv("WARPFORTH_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", "~/caches")
    assert (folder := cache.folder()) is None or "~" not in folder.parts


WITH_INCLUDES = """\\! kernel k
\\! const STEP 1
\\! param X i64[N]
\\! param N i64
\\! include "outer.forth"
\\! assert N 5 <  -- too long
\\! block 1
\\! grid N 1 MAX
: f ( -- n )  1 { n }  N n - ;
VALUE STEP + BID-X X[]!"""
STAGES = ("frontend.program.checker", "lowering", "backends.nvptx.emitter", "backends.cpu.compiler")
RUN_A_FILE = f"""
import sys, warnings, numpy as np, warpforth as wf
with warnings.catch_warnings(record=True) as caught:
    kernel, x = wf.load(sys.argv[1], {{"STEP": sys.argv[2]}}), np.zeros(2, np.int64)
kernel(x, device=sys.argv[3])
try:
    kernel(np.zeros(5, np.int64))
except wf.ArgumentError as error:
    print(x.tolist(), error, [each.message.diagnostic.code for each in caught], sep="|", end="|")
print(any(f"warpforth.{{stage}}" in sys.modules for stage in {STAGES}))
"""


@pytest.fixture
def project(tmp_path):
    for name, text in {"k": WITH_INCLUDES, "outer": '\\! include "inner.forth"', "inner": ": VALUE 10 ;"}.items():
        (tmp_path / f"{name}.forth").write_text(text)
    return tmp_path


def test_a_second_process_skips_every_stage_and_repeats_the_warnings(folder, project, device):
    first, second = (python(RUN_A_FILE, project / "k.forth", 2, device) for _ in range(2))
    same = "[12, 12]|too long: `assert N 5 <` does not hold with `N` = 5|['shadowed-name']|"
    assert (first.stdout, second.stdout) == (f"{same}True\n", f"{same}False\n"), first.stderr + second.stderr


@pytest.mark.filterwarnings("ignore::warpforth.KernelWarning")
def test_a_changed_include_or_define_is_noticed(folder, project):
    def value(**defines):
        cache.forget_recent()
        wf.load(project / "k.forth", defines)(x := np.zeros(1, np.int64))
        return x[0]

    inner = project / "inner.forth"
    assert (value(), value(STEP=2), value()) == (11, 12, 11)
    times = inner.stat().st_atime_ns, inner.stat().st_mtime_ns
    inner.write_text(": VALUE 20 ;")
    os.utime(inner, ns=times)
    assert value() == 21
    (project / "outer.forth").write_text(": VALUE 30 ;")
    assert value() == 31
    (project / "outer.forth").unlink()
    with pytest.raises(wf.CompileError, match="cannot read"):
        value()


def test_a_changed_compiler_or_standard_library_is_noticed(tmp_path):
    copy = shutil.copytree(ROOT / "warpforth", tmp_path / "warpforth", ignore=shutil.ignore_patterns("ops"))
    code = "from warpforth.runtime import cache; print(cache.key_of())"
    keys = [python(code, cwd=tmp_path).stdout]
    for name in ("stdlib/warp.forth", "frontend/kinds.py"):
        (copy / name).write_bytes((copy / name).read_bytes() + b"\n")
        keys.append(python(code, cwd=tmp_path).stdout)
    assert len(set(keys)) == 3 and keys[0] == f"{cache.key_of()}\n"


def test_an_interface_is_plain_data():
    interface = wf.load(ROOT / "examples/matmul.forth")._declared.interface
    assert pickle.loads(pickle.dumps(interface)) == interface
    assert json.loads(json.dumps(interface, default=dataclasses.asdict))[0][0] == "matmul"


def test_another_libdevice_is_noticed(folder, tmp_path, monkeypatch):
    def hits():
        (kernel := wf.compile(SOURCE)).ptx()
        return kernel.stats.cache_hits

    assert (hits(), hits()) == (0, 1)
    other, find = Path(shutil.copy(toolkit.find("libdevice"), tmp_path)), toolkit.find
    monkeypatch.setattr(toolkit, "find", lambda name: other if name == "libdevice" else find(name))
    assert hits() == 0
