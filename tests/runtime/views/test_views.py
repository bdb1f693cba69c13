"""The record of each library's arrays, and launches with arrays on the host."""

import operator
import re
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import warpforth as wf
from tests.runtime import producers
from tests.runtime.producers import Exporter, Foreign, LegacyExporter
from tests.support import python
from warpforth.runtime.describing import describe

DOUBLE = (
    "\\! kernel double\n\\! param X i64[4]\n\\! param Y i64[4]\n\\! block 4\nTID-X CELLS X + @ 2 * TID-X CELLS Y + !"
)
TYPES = {
    "int8": "i8", "uint8": "u8", "int16": "i16", "uint16": "u16", "int32": "i32", "uint32": "u32", "int64": "i64",
    "float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f64",
    "uint64": "u64", "complex64": "complex64",
}  # fmt: skip


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def spelt(record):
    return record.address, record.shape, str(record.dtype), record.device


@pytest.mark.parametrize(("name", "expected"), TYPES.items())
def test_numpys_types(name, expected):
    array = np.zeros((2, 3), ml_dtypes.bfloat16 if name == "bfloat16" else name)
    for value in [array] if name == "bfloat16" else [array, Foreign(array)]:
        assert spelt(describe(value)) == (array.ctypes.data, (2, 3), expected, "cpu")
        assert isinstance(describe(value).dtype, str) == (name == expected)


@pytest.mark.parametrize(("name", "expected"), TYPES.items())
@pytest.mark.torch
def test_pytorchs_types(torch, name, expected):
    tensor = torch.zeros((3, 3), dtype=getattr(torch, name))[1:]
    assert spelt(describe(tensor)) == (tensor.data_ptr(), (2, 3), expected, "cpu")


@given(st.lists(st.slices(3), min_size=3, max_size=3), st.permutations(range(3)))
def test_contiguity_agrees_with_numpy(slices, axes):
    view = np.zeros((3, 3, 3))[tuple(slices)].transpose(axes)
    strides = [stride // 8 for stride in view.strides]
    assert describe(Exporter(view.ctypes.data, view.shape, strides=strides)).is_contiguous == view.flags.c_contiguous


@pytest.mark.parametrize("shape", [(), (0,), (2, 0)])
def test_the_smallest_shapes(shape):
    record = describe(Foreign(np.zeros(shape)))
    assert (record.shape, record.length, record.is_contiguous) == (shape, np.zeros(shape).size, True)


@pytest.mark.parametrize("producer", [Exporter, LegacyExporter])
def test_a_capsule_is_consumed_and_its_deleter_called_once(producer):
    exporter = producer(4096, (4,), offset=24)
    record = describe(exporter)
    assert (record.address, exporter.loans, exporter.streams) == (4120, 1, [None])
    assert '"used_dltensor' in repr(exporter.capsule)
    del record
    assert exporter.loans == 0


def test_a_record_keeps_the_memory_alive():
    array = np.zeros(4)
    record, alive = describe(Foreign(array)), weakref.ref(array)
    del array
    assert alive() is not None
    del record
    assert alive() is None


@pytest.mark.parametrize("kind", [producers.CPU, producers.CUDA_HOST])
def test_host_memory_is_written_in_place(device, kind):
    x, y = np.arange(4), np.zeros(5, np.int64)
    x.flags.writeable = False
    wf.compile(DOUBLE)(Foreign(x), Exporter(y.ctypes.data, (4,), (kind, 0), offset=8), device=device)
    assert y.tolist() == [0, 0, 2, 4, 6]


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"dtype": (producers.BFLOAT, 16, 1)}, "holds bfloat16"),
        ({"dtype": (producers.INT, 64, 2)}, "vectors of 2 int64"),
        ({"dtype": (99, 64, 1)}, "DLPack type 99"),
        ({"shape": (3,)}, "only 3 elements"),
        ({"strides": (2,)}, "not contiguous"),
        ({"offset": 4}, "multiple of 8"),
        ({"address": 0}, "no memory"),
        ({"flags": producers.READ_ONLY}, "read-only"),
        ({"flags": producers.IS_COPIED}, "only a copy"),
        ({"major": 2}, "DLPack 2"),
        ({"device": (producers.METAL, 0)}, "Metal"),
    ],
)
def test_wrong_exports_are_refused_and_given_back(changes, text):
    exporter = Exporter(**{"address": 4096, "shape": (4,)} | changes)
    with pytest.raises(wf.ArgumentError, match=rf"`Y` is i64\[4\], but .*{re.escape(text)}"):
        wf.compile(DOUBLE)(np.arange(4), exporter)
    assert exporter.loans == 0


def test_a_producers_refusal_names_the_param():
    with pytest.raises(wf.ArgumentError, match=r"`X` .* cannot be shared \(BufferError"):
        wf.compile(DOUBLE)(Foreign(np.zeros(4, ">i8")), np.arange(4))


@pytest.mark.torch
def test_tensors_are_written_in_place(torch, device):
    x, y = torch.arange(4), torch.zeros((2, 4), dtype=torch.int64)
    wf.compile(DOUBLE)(x, y[1], device=device)
    assert y.tolist() == [[0] * 4, (2 * x).tolist()]


@pytest.mark.torch
def test_a_tensor_that_requires_grad_is_only_read(torch):
    kernel = wf.compile("\\! kernel k\n\\! param X f64[1]\n\\! param Y f64[1]\nX F@ Y F!")
    weight, plain = torch.nn.Parameter(torch.ones(1, dtype=torch.float64)), torch.zeros(1, dtype=torch.float64)
    kernel(weight, plain)
    assert plain.item() == 1
    with pytest.raises(wf.ArgumentError, match=r"`Y` .* requires grad .*detach"):
        kernel(plain, weight)


@pytest.mark.torch
def test_tensors_that_are_not_plain_memory(torch):
    plain = torch.arange(4)
    for odd in (plain.to_sparse(), plain.to("meta"), plain._neg_view(), plain[:1].expand(4)):
        with pytest.raises(wf.ArgumentError, match="`X`"):
            wf.compile(DOUBLE)(odd, plain)


def test_no_other_library_is_imported():
    done = python(f"""
import sys, numpy as np, warpforth as wf
class Foreign:
    array = np.arange(4)
    __dlpack__, __dlpack_device__ = array.__dlpack__, array.__dlpack_device__
wf.compile({DOUBLE!r})(Foreign(), np.arange(4))
print(sys.modules.keys() & {{"torch", "cupy", "ml_dtypes", "cuda.bindings"}})
""")
    assert (done.stdout, done.stderr) == ("set()\n", "")


@pytest.mark.torch
def test_autograd_learns_that_a_saved_tensor_was_written(torch):
    copy = wf.compile("\\! kernel copy\n\\! param X f32[1]\n\\! param Y f32[1]\n0 X[]@ 0 Y[]!")
    weight, read, written = torch.ones(1, requires_grad=True), torch.full([1], 2.0), torch.ones(1)
    sound, spoilt = weight @ read, weight @ written
    copy(read, written, grid=1, block=1)
    sound.backward()
    assert weight.grad == 2
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        spoilt.backward()
    with torch.inference_mode():
        untracked = torch.ones(1)
    copy(read, untracked, grid=1, block=1)
    assert untracked == 2


def test_masked_elements_are_refused():
    with pytest.raises(wf.ArgumentError, match=r"`X` .* masked elements"):
        wf.compile(DOUBLE)(np.ma.masked_equal(np.arange(4), 2), np.arange(4))


def test_numpys_address_is_the_one_that_numpy_gives():
    whole = np.arange(12).reshape(3, 4)
    views = [whole, whole[1:], whole[::-1, 2], np.frombuffer(b"12345678", np.uint8), np.array(1.0), np.ma.array(whole)]
    assert [describe(view).address for view in views] == [view.ctypes.data for view in views]


@pytest.mark.torch
def test_a_tensor_is_described_as_dlpack_has_it_and_its_memory_is_held(torch):
    whole = torch.arange(12.0).reshape(3, 4)
    for tensor in (whole, whole[1:], whole.T, whole[:, :1], whole[1, 1], whole[:1].T):
        layout = operator.attrgetter("address", "shape", "strides", "dtype", "why_unwritable", "device")
        assert layout(describe(tensor)) == layout(describe(Foreign(tensor)))
    tensor = torch.arange(4)
    storage, record = weakref.ref(tensor.untyped_storage()), describe(tensor)
    tensor.set_()
    assert storage().data_ptr() == record.address
