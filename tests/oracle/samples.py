"""Random numbers that favour the edges, as data and as literals."""

import math
import random

from tests.oracle.cells import F32, MAX, MIN, from_float, to_float, unsigned, wrap

# fmt: off
EDGE_INTEGERS = [
    0, 1, -1, 63, 64, 127, 128, -128, 255, 256, 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31, -(2**31),
    -(2**31) - 1, 2**32 - 1, 2**32, 2**53 + 1, 2**62, MAX - 1, MAX, MIN, MIN + 1,
]
EDGE_FLOATS = [
    0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 0.1, 2.0**31, 2.0**63, -(2.0**63), 1e19, 1e308, 5e-324,
    # Around the largest and smallest values of f16, f32 and bf16.
    65504.0, 65519.9, 65520.0, 2.0**-24, 2.0**-25, 3e-8, 3.4028235e38, 3.4e38, 1e39, 1e-40, 2.0**-150,
]
# fmt: on


def integer(rng: random.Random) -> int:
    pools = [rng.randint(-9, 40), rng.choice(EDGE_INTEGERS), wrap(rng.getrandbits(rng.choice([16, 33, 64])))]
    return rng.choices(pools, [2, 1, 1])[0]


def edge_i32(rng: random.Random) -> int:
    return rng.choice([2**31 - 1, 2**31 - 1, 2**31 - 2, -(2**31), -(2**31), 1 - 2**31, 2**30, 46341, -1, 0, 3])


def edge_halves(rng: random.Random) -> int:
    """A cell whose halves, and often their own low bytes, are extremes of their types."""
    halves = [0, 1, 0xFFFFFFFF, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFFFFE, 0x80000000, 0x7FFF, 0x8000, 0x7F, 0x80]
    return wrap(rng.choice(halves) << 32 | rng.choice(halves))


def finite_float(rng: random.Random) -> float:
    pools = [rng.randint(-40, 40) / 4, rng.uniform(-100, 100), rng.choice(EDGE_FLOATS), near_tie(rng)]
    return rng.choice(pools)


def any_float(rng: random.Random) -> float:
    return rng.choice([math.inf, -math.inf, math.nan]) if rng.random() < 0.08 else finite_float(rng)


def near_tie(rng: random.Random) -> float:
    """Half way between two values of a narrow format, or so near that rounding twice goes wrong."""
    fraction_bits = rng.choice([7, 10, 23])
    tie = 1 + rng.randrange(1, 64, 2) * 2.0 ** -(fraction_bits + 1)
    return (tie + rng.choice([0, 2.0**-40, -(2.0**-40)])) * rng.choice([1, -1, 16])


def integer_literal(rng: random.Random) -> str:
    value = integer(rng)
    spellings = [str(value), f"${unsigned(value):X}", f"0x{unsigned(value):X}", f"%{value & 0xFF:b}"]
    return rng.choices(spellings, [12, 2, 1, 1])[0]


def float_literal(rng: random.Random, *, is_single: bool) -> str:
    """Under `precision f32` one that an f32 holds, because the oracle reads literals as doubles."""
    number = finite_float(rng)
    if is_single:
        number = to_float(F32.round(from_float(max(-3e38, min(number, 3e38)))))
    return repr(number)
