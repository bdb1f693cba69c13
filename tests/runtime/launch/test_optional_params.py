"""Launches that leave params out, from Python and from the command line."""

import re

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives

SOURCE = (
    directives(
        "kernel affine",
        "type T f32",
        "param X f32[N]",
        "param N i32",
        "param B T[M] optional",
        "param M i32",
        "param SCALE f32 optional",
        "block N",
    )
    + "TID-X X[]@  SCALE? IF SCALE F* THEN  B? IF TID-X M MOD B[]@ F+ THEN  M S>F F+  TID-X X[]!"
)
KERNEL = wf.compile(SOURCE)
BIAS = np.array([10, 20], np.float16)


@pytest.mark.parametrize(
    ("args", "named", "expected"),
    [
        ((), {}, [1, 2, 3]),
        ((None,), {"scale": 2.0}, [2, 4, 6]),
        ((BIAS,), {}, [13, 24, 15]),
        ((BIAS, 2.0), {}, [14, 26, 18]),
        ((3, None, 5, None), {}, [6, 7, 8]),
        ((), {"B": None, "SCALE": None}, [1, 2, 3]),
    ],
)
def test_each_way_to_leave_a_param_out(device, args, named, expected):
    x = np.array([1, 2, 3], np.float32)
    KERNEL(x, *args, **named, device=device)
    assert x.tolist() == expected


def test_a_recording_keeps_each_launchs_case(device):
    x, bias = wf.to_device(np.ones(2, np.float32), device), wf.to_device(BIAS, device)
    with wf.record() as recording:
        KERNEL(x, scale=2.0)
        KERNEL(x, bias)
    recording.replay()
    assert x.numpy().tolist() == [40, 70]


def test_the_code_without_a_param_is_that_of_a_kernel_that_never_had_it():
    def instructions(ptx):
        return [line for line in ptx.splitlines() if re.match(r"\s+(\.param|[a-z@])", line)]

    plain = directives("kernel affine", "param X f32[N]", "param N i32", "param M i32", "block N")
    expected = instructions(
        wf.compile(plain + "TID-X X[]@ M S>F F+ TID-X X[]!").ptx(args=[np.ones(4, np.float32), 4, 0])
    )
    found = instructions(KERNEL.ptx(args={"X": np.ones(4, np.float32)}))
    assert [line.split()[0] for line in found] == [line.split()[0] for line in expected]
    assert len(re.findall(r"\.param \.", KERNEL.ptx())) == 5


def test_the_header_may_use_the_flags():
    lines = ("kernel k", "param O i64[2]", "param A i64 optional", "param C i64 optional", "const TWICE A? 2 *")
    kernel = wf.compile(
        directives(*lines, "assert A? C? = -- both", "grid A? IF A ELSE 1 THEN") + "TWICE 1- BID-X O[]!"
    )
    out = np.zeros(2, np.int64)
    assert (kernel(out).grid, out.tolist()) == ((1, 1, 1), [-1, 0])
    assert (kernel(out, 2, 0).grid, out.tolist()) == ((2, 1, 1), [-3, -3])
    with pytest.raises(wf.ArgumentError, match="both"):
        kernel(out, 2)


def test_wrong_calls():
    x = np.ones(2, np.float32)
    assert [each.name for each in KERNEL.params if each.is_optional] == ["B", "SCALE"]
    with pytest.raises(wf.ArgumentError, match=r"`X` is .* declare it `optional`"):
        KERNEL(None)
    with pytest.raises(wf.ArgumentError, match="is missing `B`"):
        wf.compile(SOURCE, defines={"B?": True})(x)
    with pytest.raises(wf.ArgumentError, match="compiled without that"):
        wf.compile(SOURCE, defines={"b?": False})(x, B=x)
    with pytest.raises(wf.ArgumentError, match="`TRUE` or `FALSE`"):
        wf.compile(SOURCE, defines={"B?": "perhaps"})
