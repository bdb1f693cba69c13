"""Shuffles, votes and reductions, against the programming guide's definitions in plain Python."""

import functools
import operator

import numpy as np
import pytest

from tests.standin.harness import compile_cuda, ptx_kernel, run

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

GARBAGE = 0x7F7F7F7F
VALUES = np.random.default_rng(0).integers(-(2**31), 2**31, 64).astype(np.int32)


def evaluate(expressions, block=(64,), first: str = "") -> dict[str, list[int]]:
    """Evaluates each expression in every thread, whose index is `i` and whose element of VALUES is `x`."""
    stores = "".join(f"out[{row}][i] = {text};" for row, text in enumerate(expressions))
    source = f"""extern "C" __global__ void k(int (*out)[64], int* values) {{
        int i = threadIdx.x + threadIdx.y * blockDim.x, x = values[i];
        {first};
        {stores}
    }}"""
    out = np.zeros((len(expressions), 64), np.int32)
    run(compile_cuda(source), out, VALUES, block=block)
    return dict(zip(expressions, out[:, : np.prod(block)].tolist(), strict=True))


def mask_of(lanes) -> int:
    return int(np.uint32(sum(1 << lane for lane in lanes)).view(np.int32))


@pytest.mark.parametrize("width", [32, 8, 1])
def test_shuffles(width):
    i = np.arange(64)
    start = i - i % width
    sources = {}
    for n in (0, 1, 5, 16, 31):
        sources[f"__shfl_sync(~0, x, i + {n}, {width})"] = start + (i + n) % width
        sources[f"__shfl_up_sync(~0, x, {n}, {width})"] = np.where(i - n >= start, i - n, i)
        sources[f"__shfl_down_sync(~0, x, {n}, {width})"] = np.where(i + n < start + width, i + n, i)
        sources[f"__shfl_xor_sync(~0, x, {n}, {width})"] = np.where(i ^ n < start + width, i ^ n, i)
    for text, actual in evaluate(sources, block=(16, 4)).items():
        assert actual == VALUES[sources[text]].tolist(), text


def test_a_scan_by_the_shuffle_predicate_with_one_register_for_source_and_result():
    step = "mov.b32 %r1, %r2; shfl.sync.up.b32 %r1|%p0, %r1, {}, 0, -1; @%p0 add.s32 %r2, %r2, %r1;"
    body = "mad.wide.u32 %rd0, %r0, 4, %rd0; ld.u32 %r2, [%rd0];"
    body += "".join(step.format(n) for n in (1, 2, 4, 8, 16)) + "st.u32 [%rd0], %r2;"
    out = VALUES.copy()
    run(ptx_kernel(body), out, block=(64,))
    np.testing.assert_array_equal(out, VALUES.reshape(2, 32).cumsum(axis=1, dtype=np.int32).flatten())


@pytest.mark.parametrize(("block", "first"), [((40,), ""), ((64,), "if (i >= 40) return")])
def test_absent_and_exited_lanes_are_not_waited_for_and_hold_garbage(block, first):
    cases = ["__shfl_down_sync(~0, x, 2)", "__ballot_sync(~0, 1)", "__all_sync(~0, 1)", "__reduce_add_sync(~0, 1)"]
    shuffled, ballot, everyone, count = (row[32:40] for row in evaluate(cases, block, first).values())
    assert shuffled == [*VALUES[34:40], GARBAGE, GARBAGE]
    assert (ballot, everyone, count) == ([0xFF] * 8, [1] * 8, [8] * 8)


def test_lanes_outside_the_mask_hold_garbage():
    (actual,) = evaluate(["__shfl_sync(i < 16 ? 0xFFFF : 0xFFFF0000, x, 3)"], (32,)).values()
    assert actual == [VALUES[3]] * 16 + [GARBAGE] * 16


def test_lanes_may_meet_at_different_instructions():
    shuffle = 'asm volatile("shfl.sync.bfly.b32 %0, %0, 1, 31, -1; // {}" : "+r"(x))'
    first = f"if (i % 2) {shuffle.format('odd')}; else {shuffle.format('even')}"
    assert evaluate(["x"], first=first)["x"] == VALUES[np.arange(64) ^ 1].tolist()


def test_votes_and_reductions():
    def fold(function):
        return lambda warp: functools.reduce(function, warp)

    cases = {
        "__ballot_sync(~0, x < 0)": lambda warp: mask_of(np.flatnonzero(warp < 0).tolist()),
        "__any_sync(~0, x == values[40])": lambda warp: VALUES[40] in warp,
        "__all_sync(~0, x != values[40])": lambda warp: VALUES[40] not in warp,
        "__uni_sync(~0, x == values[40])": lambda warp: VALUES[40] not in warp,
        "__uni_sync(~0, x != values[40])": lambda warp: VALUES[40] not in warp,
        "__reduce_add_sync(~0, x)": lambda warp: warp.sum(dtype=np.int32),
        "__reduce_min_sync(~0, x)": min,
        "__reduce_max_sync(~0, x)": max,
        "__reduce_min_sync(~0, unsigned(x))": lambda warp: warp[warp.view(np.uint32).argmin()],
        "__reduce_max_sync(~0, unsigned(x))": lambda warp: warp[warp.view(np.uint32).argmax()],
        "__reduce_and_sync(~0, x | 0x330)": lambda warp: fold(operator.and_)(warp | 0x330),
        "__reduce_or_sync(~0, x & 0x330)": lambda warp: fold(operator.or_)(warp & 0x330),
        "__reduce_xor_sync(~0, x)": fold(operator.xor),
    }
    for text, actual in evaluate(cases).items():
        assert actual == [cases[text](warp) for warp in VALUES.reshape(2, 32) for _ in warp], text


def test_the_active_lanes_are_those_that_took_the_branch():
    (actual,) = evaluate(["__activemask()"], (40,), first="if (i % 3) return").values()
    assert actual[::3] == [mask_of(range(0, 32, 3))] * 11 + [mask_of([1, 4, 7])] * 3


@pytest.mark.parametrize("relation", ["eq", "lt", "le", "gt", "ge"])
def test_lane_masks(relation):
    out = np.zeros(64, np.int32)
    body = f"mov.u32 %r1, %lanemask_{relation}; mad.wide.u32 %rd0, %r0, 4, %rd0; st.u32 [%rd0], %r1;"
    run(ptx_kernel(body), out, block=(64,))
    holds = getattr(operator, relation)
    assert out.tolist() == [mask_of(lane for lane in range(32) if holds(lane, i % 32)) for i in range(64)]


@pytest.mark.parametrize(("barrier", "right"), [("__syncthreads()", True), ("", False)])
def test_shuffles_do_not_keep_warps_in_step(barrier, right):
    """Without the barrier a warp overwrites its first result before the other warp has read it."""
    first = f"""__shared__ volatile int partial[2];
        partial[i / 32] = 1;
        __syncthreads();
        x = partial[1 - i / 32];
        {barrier};
        partial[i / 32] = __shfl_xor_sync(~0, x + 1, 1)"""
    assert (evaluate(["x"], first=first)["x"] == [1] * 64) == right
