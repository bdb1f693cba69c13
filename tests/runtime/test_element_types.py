"""bool, u64 and the 8-bit floats, as Python's arrays and numbers."""

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.support import directives

ARRAYS = {
    "bool": np.array([True, False, True]),
    "u64": np.array([2**64 - 1, 0, 2**63], np.uint64),
    "f8e4m3": np.array([448, -0.5, 2**-9], ml_dtypes.float8_e4m3fn),
    "f8e5m2": np.array([57344, -0.5, 2**-16], ml_dtypes.float8_e5m2),
}
each_type = pytest.mark.parametrize("name", ARRAYS)


def copying(type, *lines):
    head = directives("kernel k", *lines, f"param X {type}[N]", f"param Y {type}[N]", "param N u32", "block N")
    return wf.compile(head + "TID-X X[]@ TID-X Y[]!")


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@each_type
def test_device_arrays_and_dlpack_decide_a_type(device, name):
    target = wf.empty(3, name, device)
    copying("T", "type T f32").launch([OnlyDLPack(wf.to_device(ARRAYS[name], device)), target], device=device)
    assert (target.dtype, target.numpy().tobytes()) == (ARRAYS[name].dtype, ARRAYS[name].tobytes())


@each_type
def test_the_sanitizer_counts_them(name):
    source = ARRAYS[name]
    result = copying(name).launch([source, np.zeros_like(source)], sanitize=True)
    assert (list(result.findings), result.counts.arrays["X"].bytes_read) == ([], source.nbytes)


def test_bools_serve_for_u8():
    target = np.zeros(3, np.uint8)
    copying("u8")(ARRAYS["bool"], target)
    assert target.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("type", "held"),
    [("bool", "uint8"), ("i8", "bool"), ("u64", "int64"), ("f8e4m3", "float8_e5m2"), ("f8e4m3", "float8_e4m3fnuz")],
)
def test_a_wrong_array_is_named(type, held):
    with pytest.raises(wf.ArgumentError, match=rf"`X` is {type}\[N\], but the array holds {held}"):
        copying(type)(np.zeros(3, held), np.zeros(3, held))


@pytest.mark.parametrize(
    ("type", "value", "reason"),
    [
        ("bool", 2, "other than 0 or 1"),
        ("bool", 1.0, "the float 1.0"),
        ("u32", -1, r"outside 0 to 2\^32-1"),
        ("u64", 2**64, r"outside 0 to 2\^64-1"),
        ("f32", True, "the bool True"),
    ],
)
def test_a_wrong_scalar_is_named(type, value, reason):
    with pytest.raises(wf.ArgumentError, match=rf"`S` is a scalar {type}, but .*{reason}"):
        wf.compile(directives("kernel k", f"param S {type}") + "S DROP")(value)


def test_a_bool_passes_over_a_dimension():
    head, out = directives("kernel k", "param X i64[N]", "param N i64", "param B bool"), np.zeros(2, np.int64)
    wf.compile(head + "N B X []2!")(out, True)
    assert out.tolist() == [2, -1]


@pytest.mark.parametrize(
    ("lines", "code", "message"),
    [
        (["param B bool", "param X i32[B]"], "", "`B` cannot be a dimension"),
        (["param X bool[4]"], "2 X C!", "`X` holds bool"),
        (["param X f8e4m3[4]"], "X C@ DROP", "`X` holds f8e4m3"),
        (["param X f8e4m3[4]", "input X inf"], "", "no infinity"),
        (["param X bool[4]", "input X 2"], "", "from 0 to 1"),
        (["param X u64[4]", "input X -1"], "", "from 0 to 18,446,744,073,709,551,615"),
    ],
)
def test_mistakes_in_a_source(lines, code, message):
    with pytest.raises(wf.CompileError, match=message):
        wf.compile(directives("kernel k", *lines) + code)


def test_a_header_may_have_its_own_bool_and_u64():
    head = directives("kernel k", "type U64 i64", "type T u8", "param X U64[1]", "param BOOL T[1]")
    assert [each.dtype for each in wf.compile(head + "BOOL []@ X []!").params] == ["i64", "u8"]


@each_type
@pytest.mark.parametrize(
    "call",
    [
        lambda x: wf.ops.reduce(x, "max"),
        wf.ops.softmax,
        lambda x: wf.ops.embedding(np.zeros((2, 4), np.float32), x),
        lambda x: wf.ops.linear(x, x[None]),
    ],
)
def test_the_ops_refuse_them(name, call):
    with pytest.raises(wf.ArgumentError, match=r"`(x|indices)` holds"):
        call(ARRAYS[name])
