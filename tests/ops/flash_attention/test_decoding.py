"""Attention for a few rows, in both of its kernels and with every option."""

from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.ops.conftest import BF16, assert_close, assert_lean, gpu_kernels, lean_sass, poisoned, random
from tests.ops.flash_attention import oracle
from tests.ops.support import H100, assert_same_bits, plan_of, sanitized_as_for_a_gpu, strided
from tests.support import python
from warpforth import ops
from warpforth.backends.nvptx import architectures

SCALAR, TILES = "flash_attention/attention-decode", "flash_attention/attention-decode-tiles"


def draw(rng, *choices):
    return choices[rng.integers(len(choices))]


def with_aligned_gaps(array, rng):
    """The same values with the leading axes in another order, and with rows that still start on 16 bytes."""
    order = [*rng.permutation(3), 3]
    memory = poisoned(np.add(array.transpose(order).shape, [0, 1, 0, 8]), array.dtype)
    view = memory[:, 1:, :, 8:].transpose(np.argsort(order))
    view[...] = array
    return view


def seeded_call(seed, in_tiles):
    """The arrays, the options and `out`. Whatever must not be read, or must reach no row, is a NaN or no page."""
    rng = np.random.default_rng([seed, in_tiles])
    dtype = draw(rng, np.float16, BF16) if in_tiles else draw(rng, np.float32, np.float32, np.float16)
    widths = draw(rng, (16, 16), (32, 80), (96, 16)) if in_tiles else draw(rng, (8, 8), (24, 40), (70, 3))
    group, queries = draw(rng, (1, 1), (4, 1), (2, 3), (1, 7), *[(3, 5), (16, 1)] * in_tiles)
    batch, kv_heads, keys = rng.integers(1, 4), rng.integers(1, 3), draw(rng, 5, 70, 333)
    q = random(batch, kv_heads * group, queries, widths[0], dtype=dtype)
    k, v = (random(batch, kv_heads, keys, each, dtype=dtype, seed=n) for n, each in enumerate(widths, 1))
    for bad in (np.nan, np.inf, -np.inf)[: rng.integers(4)]:
        v[*rng.integers(v.shape)] = bad
    options = {"causal": rng.random() < 0.7, "softcap": draw(rng, None, None, 0.7, 30.0)}
    options |= {"window": draw(rng, None, 1, 20, 110) if options["causal"] else None}
    options |= {"scale": draw(rng, None, 0.2, -0.3)}
    lengths = rng.integers(keys // 3, keys + 1, batch) * (rng.random(batch) < 0.9)
    if seed % 4:
        options["kv_len"] = lengths.astype(draw(rng, np.int32, np.int64))
        for entry, length in enumerate(lengths):
            k[entry, :, length:] = v[entry, :, length:] = np.nan
    if seed % 3 == 1:
        shape = [draw(rng, 1, extent, extent) for extent in q.shape[:3]]
        options["mask"] = mask = oracle.random_mask((*shape, keys), draw(rng, bool, dtype, np.float32), rng)
        mask[..., keys // 4] = False if mask.dtype == bool else -np.inf
        k[:, :, keys // 4] = v[:, :, keys // 4] = np.nan
    if seed % 2:
        k, v, table = oracle.paged(k, v, lengths, page_size := draw(rng, 1, 7, 16, 64), rng)
        for entry, length in enumerate(lengths if options["window"] else ()):
            table[entry, : max(length - queries + 1 - options["window"], 0) // page_size] = -1
        options["block_table"] = table
        if "mask" in options:
            options["mask"] = options["mask"][..., : max(lengths.max(), 1)]
    arrays = [q, k, v, poisoned((*q.shape[:3], widths[1]), dtype)]
    if rng.random() < 0.5:
        arrays = [(with_aligned_gaps if in_tiles else strided)(each, rng) for each in arrays]
    return arrays[:3], options, {"out": arrays[3], "return_lse": True, "kv_splits": draw(rng, None, 1, 3, 9)}


@pytest.mark.sampled(one_in=16)
@pytest.mark.parametrize("in_tiles", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_seeded_calls(device, seed, in_tiles):
    arrays, options, others = seeded_call(seed, in_tiles)
    plan = plan_of(H100, ops.attention, *arrays, **options, **others)
    assert (plan.launches[0].kernel, plan.copies) == (TILES if in_tiles else SCALAR, ())
    expected = oracle.attention(*arrays, **options)
    if device == "cpu" and in_tiles:
        actual, _ = sanitized_as_for_a_gpu(ops.attention, *arrays, **options, **others)
    elif device == "cpu":
        with ops.sanitized() as launches:
            actual = ops.attention(*arrays, **options, **others)
        assert [str(finding) for launch in launches for finding in launch.findings] == []
    else:
        actual = ops.attention(*arrays, **options, **others, device=device)
    oracle.assert_matches(actual, expected)


@pytest.mark.sweep
@pytest.mark.parametrize("group", [3, 7])
def test_a_large_cache_takes_blocks_of_fewer_rows(group):
    q, k = random(1, group, 1, 64, dtype=np.float16), random(1, 1, 1100, 64, dtype=np.float16, seed=1)
    assert plan_of(H100, ops.attention, q, k, k).launches[0].defines["HEIGHT"] == 16
    assert plan_of(H100._replace(multiprocessors=1), ops.attention, q, k, k).launches[0].defines["HEIGHT"] == group + 1
    actual, _ = sanitized_as_for_a_gpu(ops.attention, q, k, k, return_lse=True, kv_splits=2, multiprocessors=1)
    oracle.assert_matches(actual, oracle.attention(q, k, k))


def step(lengths, page_size=16, dtype=np.float16, seed=0):
    """One query for each sequence, a contiguous cache, and the same in pages."""
    q = random(len(lengths), 4, 1, 16, dtype=dtype)
    k, v = (random(len(lengths), 1, 300, 16, dtype=dtype, seed=n) for n in (1, 2))
    return q, (k, v), oracle.paged(k, v, lengths, page_size, np.random.default_rng(seed)), np.array(lengths, np.int32)


@pytest.mark.sweep
@pytest.mark.parametrize(("dtype", "page_size"), [(np.float16, 16), (np.float32, 5)])
def test_pages_give_the_bits_of_a_contiguous_cache(device, dtype, page_size):
    q, cache, (k, v, table), lengths = step([300, 0, 77], page_size, dtype)
    options = {"kv_len": lengths, "kv_splits": 2, "device": device}
    assert_same_bits(ops.attention(q, k, v, block_table=table, **options), ops.attention(q, *cache, **options))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.sweep
def test_a_window_reads_only_its_keys(dtype):
    q, cache, _, _ = step([300], dtype=dtype)
    _, (launch,) = sanitized_as_for_a_gpu(ops.attention, q, *cache, causal=True, window=128)
    assert [launch.counts.arrays[name].bytes_read for name in ("KEYS", "VALUES")] == [cache[0][:, :, :128].nbytes] * 2


@pytest.mark.sweep
def test_a_pool_with_no_pages_gives_zeros(device):
    q, empty = random(2, 4, 1, 16, dtype=np.float16), np.zeros((0, 1, 16, 16), np.float16)
    table, lengths = np.full((2, 3), -1, np.int32), np.zeros(2, np.int32)
    out = ops.attention(q, empty, empty, block_table=table, kv_len=lengths, device=device)
    assert_same_bits(out, np.zeros_like(q))


@pytest.mark.sweep
def test_a_pool_of_over_two_billion_elements(cuda):
    q, _, (k, v, table), lengths = step([40, 7])
    pool = wf.empty((2**23 + 2 * len(k), 1, 16, 16), "f16", cuda)
    pool[2**23 :].copy_from(np.concatenate([k, v]))
    out = ops.attention(q, pool[: -len(k)], pool[len(k) :], block_table=table + 2**23, kv_len=lengths)
    assert_close(out.numpy(), oracle.attention(q, k, v, block_table=table, kv_len=lengths)[0], 2)


def _next_step(q, k, v, table, lengths):
    """Other lengths, and the same pages in another order."""
    table, lengths = table.copy(), lengths[::-1] - 9
    table[:, :2] = table[:, 1::-1].copy()
    table = np.ascontiguousarray(table[::-1])
    return table, lengths, oracle.attention(q, k, v, block_table=table, kv_len=lengths)[0]


def test_a_recording_reads_new_tables(device):
    q, _, (k, v, table), lengths = step([300, 50, 77])
    *arrays, own_table, own_lengths, out = (wf.to_device(each, device) for each in (q, k, v, table, lengths, q))
    with wf.record() as recording:
        ops.attention(*arrays, block_table=own_table, kv_len=own_lengths, out=out, device=device)
    table, lengths, expected = _next_step(q, k, v, table, lengths)
    own_table.copy_from(table)
    own_lengths.copy_from(lengths)
    recording.replay()
    assert_close(out.numpy(), expected, 2)


@pytest.mark.standin
def test_a_captured_graph_reads_new_tables():
    q, _, (k, v, table), lengths = step([300, 50, 77])
    own_q, *pools, own_table, own_lengths, out = (wf.to_device(each, "cuda") for each in (q, k, v, table, lengths, q))
    with standin.capturing() as graph:
        on_stream = SimpleNamespace(__cuda_array_interface__=own_q.__cuda_array_interface__ | {"stream": graph.stream})
        ops.attention(on_stream, *pools, block_table=own_table, kv_len=own_lengths, kv_splits=2, out=out)
    assert (graph.nodes.count("kernel"), graph.nodes.count("memcpy")) == (2, 0)
    table, lengths, expected = _next_step(q, k, v, table, lengths)
    own_table.copy_from(table)
    own_lengths.copy_from(lengths)
    graph.replay()
    assert_close(out.numpy(), expected, 2)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("dtype", "name", "wrong"),
    [
        ("float16", "block_table", 3),
        ("float32", "block_table", -1),
        ("float16", "kv_len", 33),
        ("float32", "kv_len", -2),
    ],
)
def test_a_fault_names_what_a_replay_finds_out_of_range(device, dtype, name, wrong):
    """A failed assertion costs a process its CUDA context."""
    done = python(f"""
import numpy as np, warpforth as wf
q, pool, out = (wf.to_device(np.ones((n, 1, m, 16), "{dtype}"), "{device}") for n, m in ((1, 1), (3, 16), (1, 1)))
tables = dict(block_table=np.int32([[0, 2]]), kv_len=np.int32([20]))
on_device = {{name: wf.to_device(each, "{device}") for name, each in tables.items()}}
with wf.record() as recording:
    wf.ops.attention(q, pool, pool, **on_device, out=out, device="{device}")
tables["{name}"].flat[-1] = {wrong}
on_device["{name}"].copy_from(tables["{name}"])
try:
    recording.replay(timeout=60)
except wf.KernelFault as fault:
    print(fault.code, fault.message)
""")
    assert done.stdout.startswith("assertion "), done.stderr
    assert f"`{name}`" in done.stdout and f": {wrong}" in done.stdout


@pytest.mark.standin
@pytest.mark.sweep
@pytest.mark.parametrize("arch", ["sm_86", "sm_90"])
@pytest.mark.parametrize(("dtype", "features", "group"), [(BF16, 128, 4), (np.float16, 256, 16), (np.float32, 128, 8)])
def test_machine_code(dtype, features, group, arch):
    q, pool = np.zeros((2, group, 1, features), dtype), np.zeros((9000, 1, 16, features), dtype)
    options = {"block_table": np.zeros((2, 64), np.int32), "kv_len": np.zeros(2, np.int32)}
    options |= {"causal": True, "window": 999, "softcap": 30.0, "mask": np.ones((2, 1, 1, 1024), bool)}
    target = architectures.target(arch)._replace(multiprocessors=132)
    kernel, combining = gpu_kernels(ops.attention, q, pool, pool, **options, target=target)
    sass = lean_sass([kernel], arch)
    assert ("HMMA" in sass) == ("LDGSTS" in sass) == (dtype != np.float32)
    assert_lean([combining], arch)
