"""The libraries' bitwise reductions and argmax."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import MAX, MIN, assert_same, directives, flaws, instructions, shaped_header


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("threads", [45, 1, 64, 95])
def test_bitwise_reductions_keep_all_64_bits(launch, threads):
    bits = 1 << np.random.default_rng(threads).integers(0, 64, threads)
    args = {"X": bits, "OUT": np.zeros((3, threads), np.int64)}
    code = "TID-X X[]@ { x }  x WARP-OR 0 TID-X OUT[]!  x INVERT WARP-AND 1 TID-X OUT[]!  x WARP-XOR 2 TID-X OUT[]!"
    launch(shaped_header(args, "include warp") + code, args, block=threads)
    starts, warps = np.arange(0, threads, 32), np.arange(threads) // 32
    oracles = ((np.bitwise_or, bits), (np.bitwise_and, ~bits), (np.bitwise_xor, bits))
    assert_same(args["OUT"], [oracle.reduceat(values, starts)[warps] for oracle, values in oracles])


@pytest.mark.parametrize(("arch", "count"), [("sm_75", 0), ("sm_80", 6), ("sm_90", 6)])
def test_they_use_redux_where_there_is_one(arch, count):
    header = directives("kernel k", "include block", "param X i64[32]", "block 32")
    ptx = wf.compile(header + "TID-X X[]@ WARP-OR WARP-AND WARP-XOR LANE BLOCK-ARGMAX + TID-X X[]!").ptx(arch)
    assert sum(name.startswith("redux") for name in instructions(ptx)) == count
    assert not flaws(ptx, arch)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("threads", [97, 5, 128])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.float64])
def test_argmax_chooses_as_numpy_does(launch, dtype, threads):
    rng = np.random.default_rng(threads)
    pools = [[MIN], [MIN, MAX, 0], [-3, -2], range(-500, 500), [0, -1]]
    if dtype is not np.int64:
        pools = [[-np.inf], [0.0, -0.0, -1], [np.nan, -np.nan, np.inf], [np.nan, *range(60)], rng.normal(size=500)]
    x = np.array([rng.choice(np.array(pool, dtype), threads) for pool in pools * 2])
    index = np.array([rng.permutation(threads) * 2**33 - 2**34 for _ in x])
    args = {"X": x, "AT": index, "BEST": np.zeros((2, *x.shape), dtype), "WHERE": np.zeros((2, *x.shape), np.int64)}
    code = "".join(
        f"BID-X TID-X X[]@  BID-X TID-X AT[]@ {word}  {n} BID-X TID-X WHERE[]!  {n} BID-X TID-X BEST[]!\n"
        for n, word in enumerate(["WARP-ARGMAX", "BLOCK-ARGMAX"])
    )
    header = shaped_header(args, "include block", f"precision {'f32' if dtype is np.float32 else 'f64'}")
    launch(header + code, args, grid=len(x), block=threads)
    for n, span in enumerate([32, threads]):
        for row, start in np.ndindex(len(x), -(-threads // span)):
            part = slice(start * span, (start + 1) * span)
            order = index[row, part].argsort()
            winner = order[x[row, part][order].argmax()]
            for found, given in ((args["BEST"], x), (args["WHERE"], index)):
                assert_same(found[n, row, part], np.full(len(order), given[row, part][winner]))
