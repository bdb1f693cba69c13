"""Every command on a file with several kernels."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import warpforth as wf
from tests.cli.conftest import DOUBLE
from tests.support import assembled
from warpforth.backends.nvptx import optimisation_levels
from warpforth.runtime import devices
from warpforth.runtime.devices.cuda import platform, ptx_files

PAIR = r"""\! const N 4
: wobbly  TID-X IF BARRIER THEN ;
: own ( array -- address )  TID-X []+ ;
\! kernel add-one
\! const STEP 1
\! param X i64[N]
\! block N
\! input X arange
\! expect X 1 2 3 4
STEP X own +!
\! kernel square
\! param X i64[N]
\! block N
\! input X arange
\! expect X 0 1 4 9
X own []@ DUP * X own []!
"""
REVERSED = "\\! block 4\nTID-X X[]@ wave  TID-X {0} * S[]! BARRIER  3 TID-X - {0} * S[]@ {1} TID-X X[]!\n"
# Each has an array S and libdevice's sine. Two have static shared memory, two dynamic, and two have strings.
MODULE = (
    "\\! include block\n: wave ( f -- f )  DUP FSIN SWAP FEXP F+ ;\n"
    f"\\! kernel small-one\n\\! param X f64[4]\n\\! shared S f64[4]\n{REVERSED.format(1, '11 .')}"
    f"\\! kernel single\n\\! precision f32\n\\! param X f32[4]\n\\! shared S f32[900]\n"
    f"{REVERSED.format(9, '22 . BLOCK-MAX')}"
    f"\\! kernel large\n\\! param X f64[4]\n\\! shared S f64[7000]\n{REVERSED.format(2333, '')}"
    f"\\! kernel larger\n\\! param X f64[4]\n\\! shared S f64[8000]\n{REVERSED.format(2666, 'FNEGATE')}"
)
NAMES = ["small-one", "single", "large", "larger"]


@pytest.fixture(autouse=True)
def sources(shell):
    Path("pair.forth").write_text(PAIR)
    Path("module.forth").write_text(MODULE)


def instructions(ptx, entry):
    """An entry's text, without the numbers that tell its labels and arrays from those of other entries."""
    body = re.search(rf"\.entry {entry}\(.*?^\}}", ptx, re.DOTALL | re.MULTILINE)[0]
    return re.sub(r"//.*|\$L__\w+|__local_depot\d+|\$\d+", "", body).split()


def test_run_and_bench_take_the_named_kernel(shell):
    status, out, _ = shell("warpforth run pair.forth --kernel square --set X=1,2,3,4,5 --json")
    assert (status, json.loads(out)["outputs"]) == (0, {"X": [1, 4, 9, 16, 25]})
    status, out, _ = shell("warpforth bench pair.forth --kernel add-one -D STEP=1 --runs 1 --json")
    assert (status, json.loads(out)["results"][0]["expect"]) == (0, "passed")


@pytest.mark.parametrize(
    "line",
    [
        "warpforth run pair.forth",
        "warpforth bench pair.forth",
        "warpforth-runner pair.forth --param i64[]:1",
        *(f"warpforth {command} pair.forth --kernel cube" for command in ("run", "bench", "compile", "check", "test")),
        "warpforth check . --kernel cube",
    ],
)
def test_a_missing_name_lists_the_choices(shell, line):
    status, out, err = shell(line)
    assert (status, "`add-one`, `square`" in out + err) == (2, True)


def test_check_takes_all_or_the_named_one(shell):
    Path("pair.forth").write_text(PAIR + "oops")
    assert shell("warpforth check pair.forth").out.endswith("checked 1 file: 1 error, 1 warning\n")
    assert shell("warpforth check . --kernel add-one -D STEP=2").out.endswith("checked 1 file: 1 warning\n")


def test_test_reports_each_kernel_and_a_shared_warning_once(shell):
    Path("pair.forth").write_text(PAIR + "\\! kernel broken\noops\n\\! kernel quiet\n")
    status, out, _ = shell("warpforth test pair.forth double.forth")
    assert (status, out.count("warning[")) == (1, 1)
    assert re.findall(r"^(?:ok|FAIL|\d+ failed).*", out, re.MULTILINE) == [
        "ok   pair.forth: add-one",
        "ok   pair.forth: square",
        "FAIL pair.forth: broken",
        "ok   double.forth",
        "1 failed, 3 passed, 1 without `expect`, on cpu",
    ]
    assert shell("warpforth test . --kernel square").out.endswith("ok   pair.forth: square\n1 passed, on cpu\n")
    assert shell("warpforth test pair.forth --kernel add-one -D STEP=2").status == 1


def test_test_follows_a_linked_folder_and_runs_no_file_twice(shell):
    Path("suite").mkdir()
    Path("outside").mkdir()
    Path("outside/k.forth").write_text(DOUBLE)
    for link in ("suite/a", "suite/b"):
        Path(link).symlink_to("../outside")
    assert shell("warpforth test suite outside/k.forth").out == "ok   suite/a/k.forth\n1 passed, on cpu\n"


def test_a_module_has_one_header_and_each_entry_as_it_is_alone(shell):
    ptx = shell("warpforth compile module.forth --arch sm_75").out
    assert re.findall(r"^\s*(\.(?:version|target|file)\s.*|// Launch.*)", ptx, re.MULTILINE) == [
        "// Launch large with 56000 bytes of dynamic shared memory",
        "// Launch larger with 64000 bytes of dynamic shared memory",
        ".version 7.0",
        ".target sm_75",
        '.file\t1 "module.forth"',
    ]
    assembled(ptx, "sm_75")
    for name in NAMES:
        alone, entry = shell(f"warpforth compile module.forth --arch sm_75 --kernel {name}").out, name.replace("-", "_")
        assert (alone.count(".entry"), instructions(ptx, entry)) == (1, instructions(alone, entry))


def test_each_entry_of_a_module_runs(shell, cuda, capfd):
    ptx, x = shell("warpforth compile module.forth").out, np.array([0.5, 1, 2, 3])
    wave = (np.sin(x) + np.exp(x))[::-1]
    for name, expected in zip(NAMES, [wave, np.full(4, wave.max(), np.float32), wave, -wave], strict=True):
        array = x.astype(expected.dtype)
        ptx_files.launch(ptx, name.replace("-", "_"), [array], (1, 1, 1), (4, 1, 1), devices.choose(cuda), None)
        np.testing.assert_allclose(array, expected, rtol=8 * np.finfo(expected.dtype).eps)
    assert re.findall(r"forth:(\d+):.*thread \(0, 0, 0\): (\d+)", capfd.readouterr().out) == [("7", "11"), ("13", "22")]


@pytest.mark.parametrize(
    ("emit", "pattern"),
    [
        ("llvm", rb"ptx_kernel void @(\w+)"),
        ("ir", rb"kernel (\S+)\("),
        ("cubin", rb"\.text\.(\w+)"),
        ("sass", rb"\.text\.(\w+)"),
    ],
)
def test_every_stage_has_every_kernel(shell, emit, pattern):
    assert shell(f"warpforth compile pair.forth --emit {emit} -o out").status == 0
    assert {each.replace(b"-", b"_") for each in re.findall(pattern, Path("out").read_bytes())} == {
        b"add_one",
        b"square",
    }


def test_an_entry_too_large_to_optimise_leaves_the_others_optimised(shell, monkeypatch, cuda):
    monkeypatch.setattr(optimisation_levels, "MAX_COST", 200)
    chain = "\\! kernel chain\n\\! param X i64[N]\nX own []@ " + "DUP 1 AND IF 3 * THEN 1+ " * 40 + "X own []!"
    Path("mixed.forth").write_text(PAIR + chain)
    assert (
        shell("warpforth compile mixed.forth --emit llvm").out.count(
            "; Function Attrs: convergent noinline nounwind optnone"
        )
        == 1
    )
    ptx, alone = (shell(f"warpforth compile mixed.forth {more}").out for more in ("", "--kernel square"))
    assert instructions(ptx, "square") == instructions(alone, "square")
    x, expected = np.arange(4), np.arange(4)
    for _ in range(40):
        expected = np.where(expected & 1, 3 * expected, expected) + 1
    ptx_files.launch(ptx, "chain", [x], (1, 1, 1), (4, 1, 1), devices.choose(cuda), None)
    assert x.tolist() == expected.tolist()


def test_the_architecture_suits_the_entry_that_needs_most(shell, monkeypatch):
    monkeypatch.setattr(platform, "automatic_device", lambda: None)
    Path("wide.forth").write_text(PAIR + "\\! kernel wide\n\\! shared S u8[200000]\n1 0 S[]!")
    assert ".target sm_90" in shell("warpforth compile wide.forth").out
    status, _, err = shell("warpforth compile wide.forth --arch sm_86")
    assert (status, "in `wide`: the kernel needs 200,000 bytes" in err) == (2, True)


def test_two_names_that_ptx_spells_alike(shell):
    Path("pair.forth").write_text(PAIR.replace("square", "add.one"))
    status, out, err = shell("warpforth compile pair.forth")
    assert (status, out) == (1, "")
    assert "`add-one` and `add.one` would both be the PTX entry `add_one`\n  --> pair.forth:11:1" in err
    assert shell("warpforth check pair.forth").status == 1


def test_a_name_that_would_crash_ptxas_beside_another_entry(shell):
    Path("module.forth").write_text(MODULE.replace("small-one", "param0"))
    status, _, err = shell("warpforth compile module.forth --emit cubin -o out")
    assert (status, "`param0` cannot name one of several PTX entries" in err) == (1, True)
    assert shell("warpforth check module.forth").status == 1


def test_no_output_replaces_what_any_kernel_includes(shell):
    Path("library.forth").write_text(": f ;")
    Path("pair.forth").write_text(PAIR + '\\! kernel last\n\\! include "library.forth"')
    assert "it is an included source" in shell("warpforth compile pair.forth -o library.forth").err


def test_the_original_commands(shell, cuda):
    Path("pair.forth").write_text(PAIR.replace(": wobbly  TID-X IF BARRIER THEN ;", ": wrong 1.0 1+ ;"))
    status, _, err = shell("warpforthc pair.forth -o pair.ptx")
    assert (status, re.findall(r"^\w+\[.*?\]", err, re.MULTILINE)) == (0, ["warning[type-mismatch]"])
    for file in ("pair.ptx", "pair.forth"):
        flags = f"warpforth-runner {file} --device {cuda} --block 4 --param i64[]:1,2,3,4 --kernel"
        assert [shell(flags, name).out for name in ("add_one", "square")] == ["2,3,4,5\n", "1,4,9,16\n"]


def test_the_runner_asks_for_a_single_entrys_dynamic_shared_memory(shell, cuda):
    Path("large.ptx").write_text(wf.load("module.forth", kernel="large").ptx())
    assert shell(f"warpforth-runner large.ptx --device {cuda} --block 4 --param f64[]:0,0,0,0").out == "1,1,1,1\n"
