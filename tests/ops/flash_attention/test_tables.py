"""Pages and the starts of packed sequences: when they are read, and what becomes of wrong ones."""

from pathlib import Path

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.ops.conftest import assert_close, random
from tests.ops.flash_attention import oracle
from tests.support import python
from warpforth import ops

SCALARS = {"tensor_cores": False, "tile_q": 16, "tile_kv": 16}  # the kernel for many rows that compiles fastest
Q, POOL = random(2, 2, 3, 4), random(5, 1, 4, 4, seed=1)
TOKENS = random(9, 1, 4)


def paged(table, lengths, **options):
    return ops.attention(Q, POOL, POOL, causal=True, block_table=table, kv_len=lengths, **SCALARS, **options)


def packed(q_starts, k_starts, tokens=TOKENS):
    return ops.attention_packed(tokens, tokens, tokens, q_starts, k_starts, **SCALARS)


@pytest.mark.parametrize("page", [5, -1, 2**32])
@pytest.mark.parametrize("lengths", [9, np.array([1, 9])])
def test_a_page_outside_the_pool_is_refused(page, lengths):
    message = rf"^attention: `block_table` has {page:,} at position \[1, 2\], but `k` has 5 pages"
    with pytest.raises(wf.ArgumentError, match=message):
        paged(np.array([[0, 1, 2], [3, 4, page]]), lengths)


def test_a_page_that_no_query_sees_may_be_anything():
    table, lengths = np.int32([[0, 2**30, -1], [-1, 4, 3]]), np.int32([4, 10])
    expected, _ = oracle.attention(Q, POOL, POOL, causal=True, window=4, block_table=table, kv_len=lengths)
    assert_close(paged(table, lengths, window=4), expected)
    with pytest.raises(wf.ArgumentError, match=r"has -1 at position \[1, 0\]"):
        paged(table, lengths, window=5)


@pytest.mark.parametrize(
    ("q_starts", "k_starts", "message"),
    [
        ([0, 4, 10], [0, 4, 9], "`q_starts` has 10 at position 2, but `q` has 9 tokens"),
        ([0, 4, 9], [-1, 4, 9], "`k_starts` has -1 at position 0, but `k` has 9 tokens"),
        ([0, 4, 3], [0, 4, 9], "`q_starts` has 3 at position 2, but the one before it is greater"),
        ([0, 4, 9], [0, 9], r"`k_starts` has the shape \(2,\), but needs \(3,\)"),
        ([], [], "`q_starts` is empty"),
    ],
)
def test_wrong_starts_are_refused(q_starts, k_starts, message):
    with pytest.raises(wf.ArgumentError, match=f"^attention_packed: {message}"):
        packed(np.int32(q_starts), np.int32(k_starts))


def test_a_replay_reads_the_pages_again():
    table, lengths = np.int32([[0, 1, 2], [3, 4, 0]]), np.int32([4, 10])
    with wf.record() as step:
        out = paged(table, lengths, window=4)
    table[0], lengths[0] = [4, 2, 9], 7
    step.replay()
    assert_close(out, oracle.attention(Q, POOL, POOL, causal=True, window=4, block_table=table, kv_len=lengths)[0])
    lengths[0] = 9
    with pytest.raises(wf.KernelFault, match="`block_table` has a page that `k` lacks: 9"):
        step.replay()


def test_a_replay_reads_the_starts_again():
    starts = {"q_starts": np.int32([0, 4, 9]), "k_starts": np.int32([0, 4, 9])}
    with wf.record() as step:
        out = packed(**starts)
    starts["q_starts"][:] = 1, 2, 7
    step.replay()
    assert_close(out, oracle.attention_packed(TOKENS, TOKENS, TOKENS, **starts)[0])
    for name, wrong in (("k_starts", 10), ("q_starts", 0)):
        right, starts[name][2] = starts[name][2], wrong
        with pytest.raises(wf.KernelFault, match=f"`{name}` has a start that .*: {wrong}"):
            step.replay()
        starts[name][2] = right


@pytest.mark.parametrize("wrong", [77, -5])
def test_a_wrong_start_does_not_make_the_next_one_wrong(wrong):
    """A GPU reports any of the threads that fail, and the CPU the first, so the wrong start's own must be alone."""
    source = (Path(ops.__file__).parent / "flash_attention/attention-check-starts.forth").read_text()
    kernel = wf.compile(source.replace("GLOBAL-ID N < IF", "GLOBAL-ID 2 = IF"))
    starts = np.int32([0, wrong, 9])
    kernel(starts, starts, 3, 9, 9, device="cpu")
    starts[1:] = 9, 8
    with pytest.raises(wf.KernelFault, match="out of order: 8"):
        kernel(starts, starts, 3, 9, 9, device="cpu")


@pytest.mark.standin
def test_starts_on_a_gpu_are_not_waited_for():
    tokens, starts = wf.to_device(TOKENS, "cuda"), wf.to_device(np.int32([0, 4, 9]), "cuda")
    packed(starts, starts, tokens).numpy()
    with standin.held(1), standin.activity() as counts:
        out = packed(starts, starts, tokens)
    assert (counts["launches"], counts["synchronisations"]) == (2, 0)
    assert_close(out.numpy(), oracle.attention_packed(TOKENS, TOKENS, TOKENS, [0, 4, 9], [0, 4, 9])[0])


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("block_table", "attention(x, x, x, kv_len=16, block_table=on_gpu(np.int32([[2**30]])))"),
        ("k_starts", "attention_packed(x[0], x[0], x[0], on_gpu(np.int32([0, 2])), on_gpu(np.int32([0, 2**30])))"),
    ],
)
def test_a_wrong_table_on_a_gpu_is_a_fault_that_names_it(cuda, name, call):
    done = python(f"""if True:
        import numpy as np, warpforth as wf
        on_gpu = lambda array: wf.to_device(array, "cuda")
        x = on_gpu(np.ones((1, 2, 16, 16), np.float32))
        try:
            wf.ops.{call}.numpy()
        except (wf.DeviceError, wf.KernelFault) as error:
            print(error)
    """)
    assert f"`{name}` has" in done.stdout and str(2**30) in done.stdout.replace(",", "")
