"""The commands on kernels with symbolic shapes, constants, types and hooks."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support import directives

SCALE = directives("kernel scale", "include activations", "type T f32", "const C 2", "const THREADS 2", "hook ACT")
SCALE += directives("param X T[R,C]", "param W T[C]", "param Y T[R,C]", "param R i32", "grid R", "block THREADS")
SCALE += directives(
    "assert THREADS 64 <= -- too wide", "input X 1 2 3 -4 5 6", "input W 10 2", "expect Y 10 4 30 -8 50 12"
)
SCALE += "C TID-X +DO  BID-X I X[]@ I W[]@ F* ACT BID-X I Y[]!  THREADS +LOOP\n"
SUM = directives("kernel sum", "param A i64[N]", "param B i64[N]", "param N i64", "grid N", "input A 1 2 3")
SUM += "BID-X A[]@ BID-X B[] +!\n"


@pytest.fixture(autouse=True)
def _files(shell):
    Path("scale.forth").write_text(SCALE)
    Path("sum.forth").write_text(SUM)


def reported(outcome, status=0):
    assert outcome.status == status, outcome.err
    return json.loads(outcome.out)


def test_the_sample_data_decides_the_dimensions(shell, device):
    found = reported(shell(f"warpforth run scale.forth --json --device {device}"))
    assert (found["grid"], found["outputs"]["Y"], found["expect"]) == ([3, 1, 1], [10, 4, 30, -8, 50, 12], "passed")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("sum.forth --set A=5,6", [5, 6]),
        ("sum.forth --set A=5,6 --set B=1,1,1,1", [6, 7, 1, 1]),
        ("sum.forth --set N=4", [1, 2, 3, 0]),
        ("sum.forth --set N=2 --set A=ones --set B=arange", [1, 2]),
        ("sum.forth --set N=0", []),
        ("scale.forth --set X=1,2,3,4,5,6,7,8", [10, 4, 30, 8, 50, 12, 70, 16]),
        ("scale.forth --set X=1,2", [10, 4, 0, 0, 0, 0]),
        ("scale.forth --set R=1 --set W=1,2,3 --set X=ones", [1, 2, 3]),
    ],
)
def test_set_decides_lengths(shell, options, expected):
    assert list(reported(shell(f"warpforth run --json {options}"))["outputs"].values())[-1] == expected


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_files_decide_shapes_and_types_and_are_saved_with_them(shell, dtype):
    x, w = np.arange(12).reshape(4, 3).astype(dtype), np.array([1, 2, -1]).astype(dtype)
    np.save("x.npy", np.asfortranarray(x))
    np.save("w.npy", w)
    outcome = shell("warpforth run scale.forth --set X=@x.npy --set W=@w.npy --save Y=y.npy")
    assert outcome.status == 0, outcome.err
    assert np.load("y.npy").view(dtype).tolist() == (x * w).tolist()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--set X=@x.npy --set Y=@square.npy", "`Y`"),
        ("--set X=@x.npy --set R=2", "`X`"),
        ("--set X=@x.npy -D C=2", "`X`"),
        ("--set X=@x.npy -D T=f16", "`X`"),
        ("--set X=@x.npy --set W=@ints.npy", "`W`"),
        ("--set W=@ints.npy", "`W`"),
        ("--set R=-1", "`R`"),
        ("--set C=3", "-D"),
        ("-D R=3", "`param`"),
        ("-D TREADS=3", "`THREADS`"),
        ("-D THREADS=1.5", "integer"),
        ("-D THREADS=65", "too wide"),
        ("-D T=f8", "`T`"),
        ("-D THREADS", "NAME=VALUE"),
        ("-D C=1 -D c=2", "twice"),
    ],
)
def test_a_wrong_call(shell, options, reason):
    np.save("x.npy", np.ones((4, 3), np.float32))
    np.save("square.npy", np.ones((3, 4), np.float32))
    np.save("ints.npy", np.ones(3, np.int32))
    outcome = shell(f"warpforth run scale.forth {options}")
    assert (outcome.status, outcome.out) == (2, "")
    assert reason in outcome.err


def test_every_command_takes_defines(shell):
    found = reported(shell("warpforth run scale.forth --json -D T=bf16 -D", "act=2.0 F* RELU"), 1)
    assert (found["outputs"]["Y"], found["expect"]) == ([20, 8, 60, 0, 100, 24], "failed")
    assert ".f16" in shell("warpforth compile scale.forth -D T=f16").out
    assert [shell(f"warpforth test scale.forth -D ACT={word}").status for word in ("FROUND", "FNEG")] == [0, 1]
    assert [each["code"] for each in reported(shell("warpforth check scale.forth --json -D ACT=DUP"), 1)] == [
        "effect-mismatch"
    ]


def test_what_a_kernel_prints_stays_out_of_the_json(shell, device):
    outcome = shell(f"warpforth run - --json --device {device}", stdin=SUM + "BID-X 2 = IF 77 . THEN")
    assert reported(outcome)["outputs"]["B"] == [1, 2, 3]
    assert outcome.err.endswith("block (2, 0, 0), thread (0, 0, 0): 77\n")


def test_includes_are_found_from_any_folder(shell):
    Path("sub").mkdir()
    Path("sub/lib.forth").write_text(": seven 7 ;")
    Path("sub/k.forth").write_text(
        directives("kernel k", 'include "lib.forth"', "param X u8[1]", "expect X 7") + "seven X C!"
    )
    lines = ["check sub", "test sub", "run sub/k.forth", "bench sub/k.forth --runs 1", "run sub/lib.forth"]
    assert [shell(f"warpforth {line}").status for line in lines] == [0, 0, 0, 0, 1]


def test_a_sweep_has_a_row_for_each_combination(shell):
    outcome = shell("warpforth bench scale.forth --json --runs 2 -D THREADS=1,65,x -D ACT=FROUND,FNEG")
    rows = reported(outcome, 1)["results"]
    assert [tuple(row["defines"].values()) for row in rows] == [
        (n, h) for n in ("1", "65", "x") for h in ("FROUND", "FNEG")
    ]
    assert [(row["block"], row["expect"], len(row["seconds"])) for row in rows[:2]] == [
        ([1, 1, 1], "passed", 2),
        ([1, 1, 1], "failed", 2),
    ]
    assert [("too wide" in row["error"], row["median"]) for row in rows[2:]] == [(True, None)] * 2 + [(False, None)] * 2


def test_a_wrong_configuration_is_never_the_fastest(shell, device):
    outcome = shell(f"warpforth bench scale.forth --runs 1 --device {device} -D ACT=FNEG,FROUND,nope")
    _, titles, wrong, right, broken = outcome.out.splitlines()
    assert (outcome.status, titles.split()[0]) == (1, "ACT")
    assert (wrong.endswith("expect failed"), right.endswith("fastest"), "unknown-word" in broken) == (True, True, True)


@pytest.mark.parametrize(("options", "status"), [("-D NOPE=1,2", 2), ("-D THREADS=65,66", 2), ("-D ACT=a,b", 1)])
def test_a_sweep_in_which_nothing_runs_fails(shell, options, status):
    assert shell(f"warpforth bench scale.forth --runs 1 {options}").status == status


def test_every_timed_launch_starts_from_the_same_data(shell):
    assert shell("warpforth bench - --runs 3", stdin=SUM + "BID-X B[]@ BID-X 1+ = ASSERT").status == 0


@pytest.mark.parametrize("command", ["check", "test"])
def test_each_file_of_a_folder_takes_the_defines_that_it_has(shell, tmp_path, command):
    (tmp_path / "all").mkdir()
    (tmp_path / "double.forth").rename(tmp_path / "all/double.forth")
    for name in "AB":
        lines = ("kernel k", f"const {name} -1", "param X i64[1]", "expect X 7")
        (tmp_path / f"all/{name}.forth").write_text(directives(*lines) + f"7 {name} X[]!")  # out of bounds by default
    status, out, err = shell(f"warpforth {command} all -D a=0 -D B=0")
    assert (status, err) == (0, "")
    assert out.splitlines()[-1] in ("checked 3 files: no problems", "3 passed, on cpu")
    refusal = "error: none of the 3 files has a `const`, `type` or `hook` named `C`\n"
    assert shell(f"warpforth {command} all -D A=0 -D C=0") == (2, "", refusal)
    assert "cannot be `1.5`" in "".join(shell(f"warpforth {command} all -D A=1.5")[1:])
