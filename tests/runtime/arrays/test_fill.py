"""`zeros`, `fill` and `view`, against NumPy's."""

import re

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.runtime.devices.cpu.test_unwritten_memory import unwritten
from tests.support import flaws
from warpforth.dtypes import I8, I64
from warpforth.runtime.arrays import filling
from warpforth.runtime.arrays.strided_copy import launcher_of

BODY = np.dtype([("id", "i4"), ("pos", "f8", 3), ("mass", "f4")], align=True)
WIDE = np.dtype([("tag", "u1"), ("bodies", BODY, 2), ("row", "f4", 19)], align=True)
VALUES = [
    ("uint8", 200),
    ("int16", -2.0),
    ("uint64", 2**64 - 1),
    ("bool", 7),
    ("float32", -0.0),
    (ml_dtypes.bfloat16, 1.2345),
    ("complex128", 1.5 - 2j),
    (BODY, (1, [2, 3, 4], 5)),
    (np.dtype([("a", "i4"), ("b", "f4", 2)]), (1, (2, 3))),
    (np.dtype([("a", "u1"), ("b", "f8")]), 3),
    (WIDE, (1, [(2, 3, 4), (5, [6, 7, 8], 9)], np.arange(19))),
]


def random_bytes(shape, dtype):
    size = np.prod(shape, dtype=int) * np.dtype(dtype).itemsize
    return np.random.default_rng(0).integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


def assign(array, value):
    """One field at a time, which surely leaves the padding alone."""
    element = np.zeros((), array.dtype)
    element[()] = value
    for name in array.dtype.names or ():
        if array[name].dtype.names:
            for index in np.ndindex(element[name].shape):
                assign(array[name][(..., *index)], element[name][index])
        else:
            array[name] = element[name]
    if not array.dtype.names:
        array[...] = element


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(("dtype", "value"), VALUES, ids=range(len(VALUES)))
@pytest.mark.parametrize("is_recorded", [False, True])
def test_fill_writes_just_the_elements_of_any_view(device, dtype, value, is_recorded):
    for index in (np.s_[...], np.s_[1, 2, 3, ...], np.s_[::-1, 1:, 3:], np.s_[:, ::2, ::-3], np.s_[:0]):
        expected = random_bytes((2, 3, 37), dtype)
        original, x = expected.view(np.uint8).copy(), wf.to_device(expected, device)
        if is_recorded:
            with wf.record() as recording:
                x[index].T.fill(value)
            x.view("u8").copy_from(original)
            recording.replay()
        else:
            x[index].T.fill(value)
        assign(expected[index], value)
        assert x.numpy().tobytes() == expected.tobytes(), index


def test_fill_reaches_past_the_first_block_and_keeps_the_phase(device):
    x = wf.zeros(2501, "complex128", device)
    with wf.record():
        x[1:].fill(3 + 4j)
    assert x.numpy().tolist() == [0] + [3 + 4j] * 2500


@pytest.mark.parametrize("dtype", [I8, I64])
def test_the_kernel_is_lean(dtype):
    kernel = wf.Kernel(launcher_of("fill-strided", dtype)._declared)
    assert flaws(kernel.ptx()) == set()


def test_the_launches_of_a_huge_fill_cover_it_once():
    launches = filling.launches((3 * 2**30 + 5,), (1,), 0, ((0, b"\7"),))
    ends = [(each.piece.offsets[0], each.piece.offsets[0] + each.piece.shape[-1]) for each in launches]
    assert ends == [(0, 2**30), (2**30, 2**31), (2**31, 3 * 2**30), (3 * 2**30, 3 * 2**30 + 5)]
    assert all(each.grid[0] * each.block[0] * 8 >= each.piece.shape[-1] for each in launches)


@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [
        ("u8", 256, "holds u8, and 256 is not from 0 to 255"),
        ("u32", np.int64(-1), "-1 is not from 0"),
        ("i64", 2.0**63, "is not from"),
        ("i32", float("nan"), "nan is not from"),
        ("i32", 1.5, "1.5 is not a whole number"),
        ("f16", 1e5, "100000.0 is too large"),
        ("f8e4m3", float("inf"), "inf is too large"),
        pytest.param("f64", 10**5000, "the number is too large", id="huge"),
        ("complex64", 1e39j, "too large"),
        ("f32", 1j, "the complex number 1j"),
        ("f32", "1", "which is not a number"),
        ("f32", None, "which is not a number"),
        ("f32", np.ones(2), "`copy_from` takes an array"),
        (BODY, (1, 2), "has 3 fields, and was given 2 values"),
        (BODY, (1, [1, 2], 3), "the field `pos` has 3 elements, and was given 2"),
        (WIDE, (1, (0.5, 0, 0), 0), "the field `bodies.id` holds i32, and 0.5 is not a whole number"),
    ],
)
def test_fill_refuses_what_does_not_fit(dtype, value, message):
    x = wf.zeros(2, dtype)
    with pytest.raises(wf.ArgumentError, match=re.escape(message)):
        x.fill(value)
    assert not any(x.numpy().tobytes())


def test_fill_refuses_a_read_only_array_and_a_value_that_a_replay_would_not_read():
    with pytest.raises(wf.ArgumentError, match="fill: the array is read-only"):
        wf.to_device(b"abc", copy=False).fill(0)
    with wf.record(), pytest.raises(wf.ArgumentError, match="a replay would not read it again"):
        wf.zeros(1).fill(np.array(1.0))


def test_zeros_and_fill_count_as_written():
    x = wf.empty(100)
    x[:60].fill(1)
    assert (unwritten(wf.zeros(100)), unwritten(x)) == (None, (40, 60))


@pytest.mark.parametrize(("shape", "dtype"), [((), float), ((0, 3), "i32"), (77, "u8"), ((5, 3), BODY), (2**17, "f32")])
def test_zeros(device, shape, dtype):
    wf.empty(shape, dtype, device).fill(1)  # whose memory may be used again
    x, expected = wf.zeros(shape, dtype, device), wf.empty(shape, dtype, device)
    assert (x.shape, x.dtype, x.device) == (expected.shape, expected.dtype, expected.device)
    assert x.numpy().tobytes() == bytes(x.nbytes)


def test_large_zeros_cost_only_the_pages_that_are_touched():
    resource = pytest.importorskip("resource")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    x = wf.zeros(2**28)
    assert x[-2:].numpy().tolist() == [0, 0]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 400


def test_a_replay_zeroes_again(device):
    with wf.record() as recording:
        x = wf.zeros((3, 5), "f16", device)
    x.fill(2)
    recording.replay()
    assert not x.numpy().any()


@pytest.mark.standin
def test_zeros_and_fill_are_captured_and_copy_nothing(libraries):
    with standin.capturing() as capture, standin.driver_calls() as calls:
        libraries.current["torch"] = capture.stream
        x = wf.zeros(4, "i32", "cuda")
        x[::2].fill(5)
    libraries.current["torch"] = 0
    assert len(capture.nodes) == 2 and not any("Memcpy" in name for name in calls)
    x.fill(9)
    capture.replay()
    assert x.numpy().tolist() == [5, 0, 5, 0]


@pytest.mark.sampled(one_in=2)
def test_view_follows_numpy(device):
    types = ["uint8", "int16", "float32", "float64", "complex128", BODY, np.dtype([("a", "i2", 3)])]
    indices = (np.s_[...], np.s_[::-2], np.s_[:, ::2], np.s_[:, 1:4], np.s_[:, 2::99], np.s_[1, 1, ...], np.s_[:0, ::2])
    refused = 0
    for old in types:
        host = random_bytes((3, 20), old)
        x = wf.to_device(host, device)
        for new, index in ((new, index) for new in types for index in indices):
            try:
                expected = host[index].view(new)
            except ValueError:
                refused += 1
                with pytest.raises(wf.ArgumentError, match="view: the array is"):
                    x[index].view(new)
                continue
            view = x[index].view(new)
            assert (view.shape, view.dtype) == (expected.shape, expected.dtype)
            if device == "cpu" or new is BODY:
                assert view.numpy().tobytes() == expected.view(f"V{expected.itemsize}").tobytes()
    assert 100 < refused < 250


def test_a_view_shares_the_memory(device):
    z = wf.zeros(3, "complex64", device)
    z.view(np.float32)[1::2].fill(2)
    assert z.numpy().tolist() == [2j] * 3


def test_real_and_imag_are_views(device):
    z = wf.to_device(host := np.arange(12).reshape(3, 4) * (1 + 2j), device)
    z[::-2].imag.fill(7)
    host[::-2].imag = 7
    assert z.T.real.real.numpy().tolist() == host.T.real.tolist() and z.imag.numpy().tolist() == host.imag.tolist()
    assert not hasattr(z.real, "imag")


def test_numpys_code_for_a_type_gets_our_name():
    with pytest.raises(wf.ArgumentError, match="unknown type `f8`: NumPy's is f64 here"):
        wf.zeros(1, "f8")


def test_a_misaligned_view_is_lent_only_as_a_copy_that_is_asked_for():
    x = wf.to_device(np.arange(9, dtype=np.uint8))[1:].view("i32")
    with pytest.raises(BufferError, match="not 4-byte aligned"):
        np.from_dlpack(x)
    assert np.from_dlpack(x, copy=True).tobytes() == bytes(range(1, 9))
