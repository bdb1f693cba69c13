import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, random
from tests.ops.support import H100, plan_of, planning_for, sanitized_as_for_a_gpu
from warpforth import ops
from warpforth.ops.sparse.spmv import spmv

sparse = pytest.importorskip("scipy.sparse")


def matrix(lengths, columns=97, dtype=np.float32, offset=np.int32, column=np.int32):
    """Its columns repeat, and are in no order."""
    indptr = np.cumsum([0, *lengths]).astype(offset)
    indices = np.random.default_rng(0).integers(0, columns or 1, indptr[-1]).astype(column)
    return [indptr, indices, random(len(indices), dtype=dtype), random(columns, dtype=dtype, seed=1)]


def reference(indptr, indices, data, x):
    return sparse.csr_array((exact(data), indices, indptr), shape=(len(indptr) - 1, len(x))) @ exact(x)


def check(call, args):
    like = np.empty(len(args[0]) - 1, args[-1].dtype)
    assert_close(call(spmv, *args, like=like), reference(*args))


LENGTHS = {
    "no rows": [],
    "empty rows": [0] * 300,
    "one": [1],
    "short": [n % 4 for n in range(1031)],
    "middling": [n * 7 % 23 for n in range(211)],
    "wide": [n * 37 % 150 for n in range(53)],
    "hidden sizes": [1536, 3584, 0, 4864],
    "uneven": [5003, *[0] * 700, 64, 65, 66, *[1] * 1500, 999],
    "uneven and middling": [*[3] * 200, 256, 257, 3000, 0],
}


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)
def test_rows(call, lengths):
    check(call, matrix(lengths))


def test_any_strides(device):
    args = matrix(LENGTHS["uneven and middling"])
    views = [np.repeat(each[::-1], step)[::-step] for step, each in enumerate(args, 1)]
    memory = np.zeros((len(args[0]) - 1, 2), np.float32)
    assert plan_of(H100, spmv, *views, out=memory[:, 0]).copies == ()
    assert_close(spmv(*views, out=memory[:, 0], device=device), reference(*args))
    assert not memory[:, 1].any()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("dtype", "offset", "column"), [(np.float16, np.int64, np.int64), (BF16, np.int64, np.int32)])
def test_types(call, dtype, offset, column):
    check(call, matrix(LENGTHS["uneven"], 4864, dtype, offset, column))


def test_no_columns(call):
    check(call, matrix([0, 0], columns=0))


def test_each_row_is_written_once():
    with ops.sanitized() as results:
        spmv(*matrix(LENGTHS["uneven"]))
    assert (results[0].counts.arrays["Y"].writes == 1).all()


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("name", ["uneven", "uneven and middling", "wide"])
def test_the_thread_groups_of_a_gpu_write_each_row_once(name):
    y, results = sanitized_as_for_a_gpu(spmv, *matrix(LENGTHS[name]))
    assert_close(y, reference(*matrix(LENGTHS[name])))
    assert (results[0].counts.arrays["Y"].writes == 1).all()


HUGE_ROWS = {
    "alone": [30_000],
    "on the ends of segments": [8192, 16_384, 0, 8193, 8191],
    "among short ones": [*[2] * 1500, 9000, 8500, *[0] * 90, 20_000, 5, 8193],
}


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("name", HUGE_ROWS)
def test_huge_rows_are_divided_among_a_gpus_blocks(device, name):
    args = matrix(HUGE_ROWS[name], columns=40_000)
    assert len(plan_of(H100, spmv, *args).launches) == 2
    y = sanitized_as_for_a_gpu(spmv, *args)[0] if device == "cpu" else spmv(*args, device=device)
    assert_close(y, reference(*args))


@pytest.mark.sweep
@pytest.mark.parametrize(("argument", "position", "value"), [("indptr", 1, 2**30), ("indices", 17_001, 40_000)])
def test_a_malformed_huge_row(device, argument, position, value):
    args = matrix([3, 20_000, 4], columns=40_000)
    args[argument == "indices"][position] = value
    with pytest.raises(wf.ArgumentError, match=f"`{argument}` is wrong at position {position:,}:"):
        spmv(*args, device=device)


@pytest.mark.parametrize(
    ("argument", "position", "value"),
    [
        ("indptr", 0, 1),
        ("indptr", 0, -(2**63)),
        ("indptr", 2, 1),
        ("indptr", 2, -5),
        ("indptr", 3, 2**32 + 5),
        ("indptr", 300, 496),
        ("indptr", 300, 2**63 - 1),
        ("indices", 0, 97),
        ("indices", 100, -1),
        ("indices", 499, 2**32),
    ],
)
def test_a_malformed_matrix(device, argument, position, value):
    args = matrix([2, 3, 198, *[1] * 297], dtype=np.float16, offset=np.int64, column=np.int64)
    args[argument == "indices"][position] = value
    message = f"`{argument}` is wrong at position {position}:"
    with pytest.raises(wf.ArgumentError, match=message):
        spmv(*args, device=device)
    with ops.sanitized() as results, pytest.raises(wf.ArgumentError, match=message):
        spmv(*args)
    assert not results[0].findings
    with planning_for(H100), ops.sanitized() as results, pytest.raises(wf.ArgumentError, match=message):
        spmv(*args)
    assert not results[0].findings


def test_entries_that_no_row_has(device):
    with pytest.raises(wf.ArgumentError, match="`indptr`"):
        spmv(np.zeros(1, np.int32), *matrix([3])[1:], device=device)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("indptr", np.zeros(0, np.int32)),
        ("indptr", np.zeros(2, np.float32)),
        ("indices", np.zeros(4, np.int32)),
        ("indices", np.zeros(3, np.int16)),
        ("data", np.zeros(3, np.int32)),
        ("x", random(97, dtype=np.float16)),
        ("x", random(2, 97)),
    ],
)
def test_mistakes(argument, value):
    args = dict(zip(["indptr", "indices", "data", "x"], matrix([3]), strict=True))
    with pytest.raises(wf.ArgumentError, match=f"spmv: `{argument}`"):
        spmv(**args | {argument: value})


@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_it_is_lean(arch):
    assert_lean(gpu_kernels(spmv, *matrix([8])), arch)


@pytest.mark.sweep
@pytest.mark.standin
def test_it_is_lean_for_huge_rows():
    assert_lean(gpu_kernels(spmv, *matrix([30_000], columns=40_000)), "sm_90")


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    args = matrix(LENGTHS["middling"])
    assert_close(spmv(*map(torch.from_numpy, args), device="cpu").numpy(), reference(*args))


@pytest.mark.torch
@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_a_recording_takes_the_parts_of_a_sparse_tensor():
    torch = pytest.importorskip("torch")
    csr, x = torch.eye(3).to_sparse_csr(), torch.ones(3)
    with wf.record() as recording:
        y = spmv(csr.crow_indices(), csr.col_indices(), csr.values(), x, device="cpu")
    csr.values().mul_(2)
    recording.replay()
    assert y.tolist() == [2, 2, 2]
