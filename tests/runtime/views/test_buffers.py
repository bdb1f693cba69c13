"""Any object with the buffer protocol is an array."""

import array
import ctypes
import mmap

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives


def increment(type):
    head = directives("kernel k", f"param X {type}[N]", f"param Y {type}[N]", "param N i64", "block 1")
    return wf.compile(head + "N 0 ?DO I X[]@ 1+ I Y[]! LOOP")


@pytest.mark.parametrize("type", ["u8", "i8"])
def test_bytes_are_read_and_written_in_place(device, type):
    kernel = increment(type)
    with mmap.mmap(-1, 3) as mapped:  # which cannot be closed while a view of it lives
        for target in (bytearray(3), mapped, memoryview(bytearray(5))[2:], ctypes.create_string_buffer(3)):
            kernel.launch([b"HA\xff", target], device=device)
            assert bytes(target) == b"IB\0"
    kernel.launch([b"", bytearray()], device=device)


@pytest.mark.parametrize(("default", "loaded"), [("i8", -1), ("u8", 255), ("i32", 255)])
def test_bytes_make_a_type_u8_unless_it_is_i8(default, loaded):
    head, out = directives("kernel k", f"type T {default}", "param X T[1]", "param Y i64[1]"), np.zeros(1, np.int64)
    wf.compile(head + "X []@ Y []!")(b"\xff", out)
    assert out[0] == loaded


def test_a_buffer_has_its_own_type():
    kernel, target = increment("i32"), array.array("i", [0, 0])
    kernel(array.array("i", [7, -9]), target)
    target.append(1)
    assert target.tolist() == [8, -8, 1]
    with pytest.raises(wf.ArgumentError, match=r"`X` is i32\[N\], but the array holds uint8"):
        kernel(bytes(8), target)


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (b"ab", "the array is read-only, .*: pass a `bytearray`"),
        (memoryview(bytearray(2)).toreadonly(), "the array is read-only"),
        (memoryview(bytearray(4))[::2], "the array is not contiguous"),
        (np.zeros(2, np.uint8), "the array holds uint8"),
        (np.int8(1), "was given the int8 1"),
        ("ab", "was given a value of type str: pass its bytes"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_refusals_name_the_param(target, reason):
    kernel = increment("i8")
    kernel(b"ab", bytearray(2))
    with pytest.raises(wf.ArgumentError, match=rf"`Y` is i8\[N\], but {reason}"):
        kernel(b"ab", Y=target)


def test_device_arrays_and_ops_take_buffers():
    assert wf.to_device(b"abc").numpy().tolist() == [97, 98, 99]
    assert np.asarray(wf.ops.reduce(array.array("f", [1, 2, 4]), "sum")).tolist() == 7
