"""Scratch arrays: each launch has its own, and `zeroed` holds in every launch and replay."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.runtime.producers import new_stream
from tests.support import directives
from warpforth.runtime.devices.cuda.device import open_device

# The last block to end adds the blocks' parts to the total. With a counter that is not zero, none is the last.
LAST_BLOCK = wf.compile(
    directives(
        "kernel last-block",
        "param TOTAL i64[1]",
        "param G i32",
        "param STEP i64",
        "scratch PARTS i64[G]",
        "scratch DONE i32 zeroed",
        "grid G",
    )
    + "BID-X STEP * BID-X PARTS[]!  FENCE  1 DONE ATOMIC+ G 1- = IF 0 G 0 DO I PARTS[]@ + LOOP TOTAL +! THEN"
)


def zero(device):
    return wf.to_device(np.zeros(1, np.int64), device)


def test_each_launch_starts_with_zeros(device):
    on_host, on_device = np.zeros(1, np.int64), zero(device)
    for blocks in (5, 5, 300, 0, 1):
        LAST_BLOCK(on_host, blocks, 1, device=device)
        LAST_BLOCK(on_device, blocks, 1)
    assert on_host[0] == on_device.numpy()[0] == 2 * sum(range(5)) + sum(range(300))


def test_launches_from_several_threads_and_streams_do_not_share_it(device):
    def work(step):
        total = zero(device)
        with contextlib.nullcontext() if device == "cpu" else new_stream() as stream:
            for _ in range(20):
                LAST_BLOCK(total, 40, step, stream=stream)
            return total.numpy()[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 5))) == [20 * step * sum(range(40)) for step in range(1, 5)]


def test_every_replay_zeroes_it(device):
    total = zero(device)
    with wf.record() as recording:
        LAST_BLOCK(total, 4, 1)
        LAST_BLOCK(total, 100, 1)
    gc.collect()
    recording.replay()
    recording.replay()
    assert total.numpy()[0] == 3 * (sum(range(4)) + sum(range(100)))


@pytest.mark.standin
@pytest.mark.parametrize("blocking", [False, True])
def test_a_captured_graph_keeps_it_and_zeroes_it(blocking):
    total = zero("cuda")
    with standin.capturing(blocking=blocking) as capture:
        LAST_BLOCK(total, 4, 1, stream=capture.stream)
    assert capture.nodes == ["memset", "kernel"]
    for _ in range(3):
        gc.collect()
        LAST_BLOCK(zero("cuda"), 4, 100)
        capture.replay()
    assert total.numpy()[0] == 18


@pytest.mark.standin
def test_a_replay_can_be_captured(libraries):
    total = zero("cuda")
    with wf.record() as recording:
        LAST_BLOCK(total, 4, 1)
    with standin.capturing() as capture:
        libraries.current["torch"] = capture.stream
        recording.replay()
    libraries.current["torch"] = 0
    capture.replay()
    capture.replay()
    assert total.numpy()[0] == 18


@pytest.mark.standin
def test_a_launch_does_not_ruin_another_threads_capture():
    total = zero("cuda")
    with new_stream() as stream, ThreadPoolExecutor(1) as pool:
        LAST_BLOCK(total, 4, 1, stream=stream)
        with standin.capturing() as capture:
            pool.submit(LAST_BLOCK, total, 4, 1, stream=stream).result()
        assert (capture.nodes, total.numpy()[0]) == ([], 12)


@pytest.mark.standin
def test_a_gpu_needs_no_memory_pool(monkeypatch):
    monkeypatch.setattr(open_device(0).resources.pool, "is_supported", False)
    total = zero("cuda")
    with new_stream() as stream:
        for _ in range(3):
            LAST_BLOCK(total, 4, 1, stream=stream)
        assert total.numpy()[0] == 18


def test_a_dimension_may_be_an_expression(device):
    header = directives("kernel k", "param O i64[1]", "param E i32", "scratch S i64[E 1+] zeroed")
    kernel, out = wf.compile(header + "5 E S[]!  E S[]@ 0 S[]@ + O !"), zero(device)
    kernel(out, 3)
    assert out.numpy()[0] == 5
    assert kernel(zero("cpu"), 3, sanitize=True).counts.arrays["S"].writes.tolist() == [0, 0, 0, 1]


def test_too_much_is_refused_by_name(device):
    kernel = wf.compile(directives("kernel k", "param N i64", "scratch A u8", "scratch BIG f64[N,N]") + "1 A []!")
    with pytest.raises(wf.DeviceError, match="bytes of scratch memory, mostly for `BIG`, but"):
        kernel(2**24, device=device)
    with pytest.raises(wf.ArgumentError, match=r"`BIG` is f64\[N,N\], which makes"):
        kernel(2**30, device=device)
    kernel(2, device=device)


def test_it_is_no_param_but_follows_them_in_the_ptx():
    assert [each.name for each in LAST_BLOCK.params] == ["TOTAL", "G", "STEP"]
    assert LAST_BLOCK.ptx().count(".param .") == 5
    with pytest.raises(wf.ArgumentError, match="is missing `G`"):
        LAST_BLOCK(zero("cpu"), step=1)
    with pytest.raises(wf.ArgumentError, match="that is scratch memory"):
        LAST_BLOCK(zero("cpu"), 1, 1, parts=zero("cpu"))


def test_its_bounds_are_checked():
    kernel = wf.compile(directives("kernel k", "param N i64", "scratch A i32[N]", "scratch B i32") + "1 A N []+ []!")
    with pytest.raises(wf.KernelFault, match="`A`"):
        kernel(64)


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["kernel k", "scratch S i32[]"], "needs its dimensions"),
        (["kernel k", "scratch S i32[2]", "expect S 1"], "`S` is scratch memory"),
        (["scratch S i32[2]"], "kernel"),
    ],
)
def test_mistakes_in_the_header(lines, text):
    (found,) = wf.check(directives(*lines))
    assert text in str(found)
