"""The words of double cells, against Python's integers."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

import warpforth as wf
from tests.support import MAX, MIN, directives, header, instructions, shaped_header

EDGES = [0, 1, -1, 2, 7, -7, 2**32 - 1, 2**32, 2**52, 2**62 + 12345, -(2**62) - 1, MAX, MIN, MIN + 2**32 - 1]


def signed(number):
    return (number - MIN) % 2**64 + MIN


def cells(double):
    return [signed(double), signed(double >> 64)]


def divided(dividend, divisor, rounding, quotients=range(MIN, MAX + 1)):
    """The remainder and the quotient, or None if there are none."""
    if not divisor or (quotient := rounding(Fraction(dividend, divisor))) not in quotients:
        return None
    return [signed(dividend - quotient * divisor), signed(quotient)]


# Each takes three cells and leaves two.
ORACLES = {
    "2DROP S>D": lambda a, b, c: cells(a),
    "DROP M*": lambda a, b, c: cells(a * b),
    "DROP UM*": lambda a, b, c: cells((a % 2**64) * (b % 2**64)),
    "UM/MOD": lambda a, b, c: divided(a % 2**64 + b % 2**64 * 2**64, c % 2**64, math.floor, range(2**64)),
    "FM/MOD": lambda a, b, c: divided(a % 2**64 + b * 2**64, c, math.floor),
    "SM/REM": lambda a, b, c: divided(a % 2**64 + b * 2**64, c, math.trunc),
    "*/MOD": lambda a, b, c: divided(a * b, c, math.trunc),
    "*/ DUP": lambda a, b, c: (both := divided(a * b, c, math.trunc)) and both[1:] * 2,
    "NIP SWAP S>D ROT FM/MOD": lambda a, b, c: divided(a, c, math.floor),
    "NIP SWAP S>D ROT SM/REM": lambda a, b, c: divided(a, c, math.trunc),
    "NIP 0 SWAP UM/MOD": lambda a, b, c: divided(a % 2**64, c % 2**64, math.floor, range(2**64)),
    "NIP 0 SWAP SM/REM": lambda a, b, c: divided(a % 2**64, c, math.trunc),
    "2DROP 3 1000003 UM/MOD": lambda a, b, c: divided(a % 2**64 + 3 * 2**64, 1000003, math.floor),
}


def triples():
    """Edges, numbers of every length, and dividends that lie next to a multiple of their divisor."""
    rng = random.Random(1)

    def number():
        return signed(rng.getrandbits(rng.choice([64, 64, rng.randint(1, 64)])) * rng.choice([1, -1]))

    found = [*itertools.product(EDGES, repeat=3), *((number(), number(), number()) for _ in range(1000))]
    for _ in range(3000):
        divisor, quotient = (rng.choice([number(), rng.choice(EDGES)]) for _ in range(2))
        found.append((*cells(divisor % rng.choice([2**64, -(2**64)]) * quotient + rng.randint(-1, 1)), divisor))
    return found


TRIPLES = triples()


def launch_cases(launch, code, rows, form, dtype=np.int64):
    args = {"IN": np.array(rows, dtype), "OUT": np.zeros((len(rows), 2), np.int64)}
    if form == "folded":
        body = "\n".join(f"{a} {b} {c} {code} {n} 1 OUT[]! {n} 0 OUT[]!" for n, (a, b, c) in enumerate(rows))
        launch(shaped_header(args) + body, args)
    else:
        body = f"""{"BID-X" if form == "uniform" else "GLOBAL-ID"} {{ n }}  n {len(rows)} < IF
            n 0 IN[]@ n 1 IN[]@ n 2 IN[]@ {code} n 1 OUT[]! n 0 OUT[]! THEN"""
        block = 1 if form == "uniform" else 32
        launch(shaped_header(args) + body, args, grid=-(-len(rows) // block), block=block)
    return args["OUT"].tolist()


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("form", ["folded", "uniform", "varying"])
@pytest.mark.parametrize("code", ORACLES)
def test_words(launch, code, form):
    rows = [row for row in TRIPLES if ORACLES[code](*row)][:: 41 if form == "folded" else 1]
    rows.sort(key=lambda row: abs(row[1]) + abs(row[0]) // 2**50)  # so that some warps have only small dividends
    assert launch_cases(launch, code, rows, form) == [ORACLES[code](*row) for row in rows]


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.uint8])
@pytest.mark.parametrize("code", ["DROP M*", "DROP UM*", "*/MOD", "NIP SWAP S>D ROT FM/MOD"])
def test_narrow_operands(launch, code, dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [each for each in (least, -7, -1, 0, 1, 3, 200, most - 1, most) if each >= least]
    rows = [row for row in itertools.product(numbers, repeat=3) if ORACLES[code](*row)]
    assert launch_cases(launch, code, rows, "varying", dtype) == [ORACLES[code](*row) for row in rows]


@pytest.mark.parametrize("code", ["UM/MOD", "FM/MOD", "SM/REM", "*/MOD", "NIP SWAP S>D ROT FM/MOD"])
def test_a_division_with_no_result_is_a_fault(code):
    args = {"IN": np.ones((2, 3), np.int64)}
    kernel = wf.compile(shaped_header(args) + f"TID-X IF 1 0 IN[]@ TID-X 1 IN[]@ 1 2 IN[]@ {code} 2DROP THEN")
    near_the_limit = [(*cells(limit * c + off), c) for limit in (MIN, MAX + 1) for c in (3, -3) for off in range(-4, 5)]
    for row in [row for row in [*TRIPLES[::9], *near_the_limit, (MIN, 0, -1)] if not ORACLES[code](*row)]:
        args["IN"][1] = row
        with pytest.raises(wf.KernelFault, match="does not fit" if row[2] else "by zero") as caught:
            kernel.launch(args, block=2)
        assert (caught.value.code, caught.value.thread) == ("division-by-zero", (1, 0, 0))


@pytest.mark.parametrize("code", ["1 1 1 UM/MOD", f"{MAX} 4 2 */", "1 2 0 */MOD", "1 0 U/", "1 0 UMOD"])
def test_folding_keeps_a_fault(code):
    with pytest.raises(wf.KernelFault, match="divides"):
        wf.compile(directives("kernel k") + code).launch([])


def test_a_gpu_goes_on_with_a_remainder_in_its_range(cuda):
    args = {"X": np.array([5, 9, 7, 0])}
    wf.compile(header(args) + "0 X[]@ 1 X[]@ 2DUP 3 X[]@ FM/MOD 2DROP 2 X[]@ UM/MOD DROP 3 X[]!").launch(
        args, device=cuda
    )
    assert 0 <= args["X"][3] < 7


def test_constants_and_the_header_use_the_whole_product(run):
    assert run(f"\\! const BIG {MAX} 6 7 */\n{MAX} 10 {MAX} */ CONSTANT TEN  BIG TEN", 2) == [MAX * 6 // 7, 10]
    with pytest.raises(wf.CompileError, match="has a quotient that does not fit in a cell"):
        wf.compile(directives("kernel k", f"const BIG {MAX} 7 6 */"))


@pytest.mark.parametrize(
    ("code", "same"),
    [
        ("A B 7 */", "A B * 7 /"),
        ("A B C */", "A B * C /"),
        ("C S>D B SM/REM NIP", "C B /"),
        ("TID-X S>D 7 FM/MOD NIP", "TID-X 7 /"),
        ("TID-X 0 BDIM-X UM/MOD NIP", "TID-X BDIM-X /"),
    ],
)
def test_a_high_cell_that_is_not_needed_costs_nothing(code, same):
    head = directives("kernel k", "param X i64[1]", "param A i32", "param B i32", "param C i64")
    wide, plain = (instructions(wf.compile(f"{head}{each} 0 X[]!").ptx()) for each in (code, same))
    assert wide == plain


def test_a_grid_may_scale_a_param(launch):
    args = {"X": np.zeros(8, np.int64), "N": 2**62}
    launch(header(args, f"grid N 5 {2**62} */") + "1 BID-X X[]!", args)
    assert args["X"].tolist() == [1] * 5 + [0] * 3


@pytest.mark.parametrize("squarings", [3, pytest.param(1500, marks=pytest.mark.sweep)])
def test_a_modular_power_whether_or_not_it_is_optimised(launch, squarings):
    modulus, args = 2**64 - 59, {"X": np.array([2, 3, 2**62, 2**64 - 60], np.uint64).view(np.int64)}
    expected = [signed(pow(each % 2**64, 2**squarings, modulus)) for each in args["X"].tolist()]
    code = f": square DUP UM* {modulus} UM/MOD DROP ;  TID-X X[]@ {'square ' * squarings} TID-X X[]!"
    launch(header(args) + code, args, block=4)
    assert args["X"].tolist() == expected
