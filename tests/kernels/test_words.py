"""Every word, when the compiler folds it, when its inputs are uniform, and when they vary by thread."""

import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest

from tests.support import MAX, MIN, header

INTEGERS = [0, 1, -1, 2, -2, 7, -7, 63, 64, 2**32 + 1, 2**52, -(2**53) - 1, 2**62 + 12345, MAX, MIN]
FLOATS = [
    0.0,
    -0.0,
    1.0,
    -2.5,
    3.5,
    -0.4,
    0.1,
    1e300,
    -1e-310,
    2.0**63,
    -(2.0**63),
    9.3e18,
    math.inf,
    -math.inf,
    math.nan,
]


def wrapped(number):
    return (number - MIN) % 2**64 + MIN


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def rotated(number, count, width):
    digits = np.binary_repr(number % 2**width, width)
    return int(digits[count % width :] + digits[: count % width], 2)


def flag(test):
    return lambda a, b: -int(test(a, b))


TESTS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
INTEGER_WORDS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": quotient,
    "MOD": lambda a, b: a - b * quotient(a, b),
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "LSHIFT": lambda a, b: a << b if 0 <= b < 64 else 0,
    "RSHIFT": lambda a, b: a % 2**64 >> b if 0 <= b < 64 else 0,
    "DROP NOT": lambda a, b: ~a,
    "DROP 0=": lambda a, b: -(a == 0),
    "DROP 8 /": lambda a, b: quotient(a, 8),
    "DROP 7 MOD": lambda a, b: a - 7 * quotient(a, 7),
    "/MOD DROP": lambda a, b: a - b * quotient(a, b),
    "/MOD NIP": quotient,
    "CEIL/": lambda a, b: -(-a // b),
    "MIN": min,
    "MAX": max,
    "UMULHI": lambda a, b: (a % 2**64) * (b % 2**64) >> 64,
    "ARSHIFT": lambda a, b: a >> (b if 0 <= b < 64 else 64),
    "U<": lambda a, b: -(a % 2**64 < b % 2**64),
    "U>": lambda a, b: -(a % 2**64 > b % 2**64),
    "64 WITHIN": lambda a, b: -(b <= a < 64 if b <= 64 else a >= b or a < 64),
    "OVER DP4A": lambda a, b: a + int(np.array([a]).view(np.int8)[:4].astype(int) @ np.array([b]).view(np.int8)[:4]),
    "DUP SELECT": lambda a, b: a if b else b,
    "1+ SWAP 1- 2* XOR": lambda a, b: (b + 1) ^ ((a - 1) * 2),
    "2/ SWAP NEGATE CELL+ XOR": lambda a, b: (b // 2) ^ (8 - a),
    "ABS SWAP INVERT XOR": lambda a, b: abs(b) ^ ~a,
    "0< SWAP 0> 2* +": lambda a, b: -(b < 0) - 2 * (a > 0),
    "DROP 0<>": lambda a, b: -(a != 0),
    "DROP POPCOUNT": lambda a, b: np.binary_repr(a, 64).count("1"),
    "DROP CLZ": lambda a, b: (np.binary_repr(a, 64) + "1").index("1"),
    "DROP BREV": lambda a, b: int(np.binary_repr(a, 64)[::-1], 2),
    "DROP CTZ": lambda a, b: (np.binary_repr(a, 64)[::-1] + "1").index("1"),
    "U/": lambda a, b: a % 2**64 // (b % 2**64),
    "UMOD": lambda a, b: a % 2**64 % (b % 2**64),
    "DROP 8 U/": lambda a, b: a % 2**64 // 8,
    "DROP 10 UMOD": lambda a, b: a % 2**64 % 10,
    "UMIN": lambda a, b: min(a % 2**64, b % 2**64),
    "UMAX": lambda a, b: max(a % 2**64, b % 2**64),
    "U<=": lambda a, b: -(a % 2**64 <= b % 2**64),
    "U>=": lambda a, b: -(a % 2**64 >= b % 2**64),
    "ROTL": lambda a, b: rotated(a, b, 64),
    "ROTR": lambda a, b: rotated(a, -b, 64),
    "ROTL32": lambda a, b: rotated(a, b, 32),
    "ROTR32": lambda a, b: rotated(a, -b, 32),
    "DROP 7 ROTR32": lambda a, b: rotated(a, -7, 32),
    "* BSWAP": lambda a, b: int(np.uint64(a * b % 2**64).byteswap()),
    "* BSWAP32": lambda a, b: int(np.uint32(a * b % 2**32).byteswap()),
    "+ >U32": lambda a, b: (a + b) % 2**32,
    "29 LSHIFT + >I32": lambda a, b: int(np.uint32((a + (b << 29)) % 2**32).view(np.int32)),
    "DROP S>F": lambda a, b: float(a),
    **{name: flag(test) for name, test in TESTS.items()},
}


def extreme(choose):
    return lambda a, b: math.nan if a != a or b != b else choose(a, b, key=lambda x: (x, math.copysign(1, x)))


def extreme_number(choose):
    return lambda a, b: extreme(choose)(*([each for each in (a, b) if each == each] * 2 or [a, b])[:2])


FLOAT_WORDS = {
    "F+": np.add,
    "F-": np.subtract,
    "F*": np.multiply,
    "F/": np.divide,
    "FMAX": extreme(max),
    "FMIN": extreme(min),
    "FMAXNUM": extreme_number(max),
    "FMINNUM": extreme_number(min),
    "FMOD": np.fmod,
    "2.5 FCLAMP": lambda a, b: extreme(min)(extreme(max)(a, b), 2.5),
    "DROP FCEIL": lambda a, b: np.ceil(a),
    "DROP FABS": lambda a, b: abs(a),
    "DROP FNEG": lambda a, b: -a,
    "DROP FSQRT": lambda a, b: np.sqrt(a),
    "DROP FNEGATE": lambda a, b: -a,
    "DROP FRSQRT": lambda a, b: 1 / np.sqrt(a),
    "DROP FLOOR": lambda a, b: np.floor(a),
    "DROP FROUND": lambda a, b: np.rint(a),
    "DROP FTRUNC": lambda a, b: np.trunc(a),
    "F0= SWAP F0< 2* +": lambda a, b: -(b == 0) - 2 * (a < 0),
    "F0<> SWAP F0> 2* +": lambda a, b: -1 * (b != 0) - 2 * (a > 0),
    "F0<= SWAP F0>= 2* +": lambda a, b: -1 * (b <= 0) - 2 * (a >= 0),
    "2DUP F< SELECT": lambda a, b: a if a < b else b,
    "DROP F>BITS 1 LSHIFT 1 RSHIFT BITS>F": lambda a, b: abs(a),
    "DROP F>S": lambda a, b: 0 if a != a else int(min(max(a, MIN), MAX)),
    **{f"F{name}": flag(test) for name, test in TESTS.items()},
}


def literal(number):
    if isinstance(number, int) or math.isfinite(number):
        return repr(number)
    return f"{math.copysign(1, number) if number == number else 0.0} 0.0 F/"


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("form", ["folded", "uniform", "varying"])
@pytest.mark.parametrize("word", [*INTEGER_WORDS, *FLOAT_WORDS])
def test_arithmetic(launch, word, form):
    values, oracle = (INTEGERS, INTEGER_WORDS[word]) if word in INTEGER_WORDS else (FLOATS, FLOAT_WORDS[word])
    pairs = [
        (a, b)
        for a in values
        for b in values
        if word.split()[0] not in ("/", "MOD", "/MOD", "CEIL/", "U/", "UMOD") or (b and (a, b) != (MIN, -1))
    ]
    pairs = pairs[:: 4 if form == "folded" else 1]
    with np.errstate(all="ignore"):
        expected = [oracle(a, b) for a, b in pairs]
    expected = np.array([each if isinstance(each, float) else wrapped(each) for each in expected])
    args = {
        "A": np.array([a for a, _ in pairs]),
        "B": np.array([b for _, b in pairs]),
        "OUT": np.full_like(expected, 5),
    }
    index = "BID-X" if form == "uniform" else "TID-X"
    code = f"{index} CELLS A + @  {index} CELLS B + @  {word}  {index} CELLS OUT + !"
    if form == "folded":
        code = "\n".join(f"{literal(a)} {literal(b)} {word} {n} CELLS OUT + !" for n, (a, b) in enumerate(pairs))
    shape = {"uniform": {"grid": len(pairs)}, "varying": {"block": len(pairs)}, "folded": {}}[form]
    launch(header(args) + code, args, **shape)
    assert list(map(repr, args["OUT"].tolist())) == list(map(repr, expected.tolist()))


MATHS = {
    "FEXP": np.exp,
    "FEXP2": np.exp2,
    "FLOG": np.log,
    "FLN": np.log,
    "FLOG2": np.log2,
    "FSIN": np.sin,
    "FCOS": np.cos,
    "FTANH": np.tanh,
    "FERF": lambda x: np.array([math.erf(each) for each in x]),
    "F**": np.power,
    "FEXPM1": np.expm1,
    "FLNP1": np.log1p,
    "FTAN": np.tan,
    "FASIN": np.arcsin,
    "FACOS": np.arccos,
    "FATAN": np.arctan,
    "FATAN2": np.arctan2,
    "FHYPOT": np.hypot,
    "FSINH": np.sinh,
    "FCOSH": np.cosh,
    "FSINCOS DROP": np.sin,
    "FSINCOS NIP": np.cos,
}
BINARY_MATHS = ("F**", "FATAN2", "FHYPOT")
# libdevice's functions for these reduce a large angle through local memory, and with f64.
OF_AN_ANGLE = ("FSIN", "FCOS", "FTAN", "FSINCOS")
MOST_ULPS = 4


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("block", [1, 3, 64])
@pytest.mark.parametrize("word", MATHS)
def test_maths_words_keep_to_their_error_bound(launch, word, block):
    rng = np.random.default_rng(1)
    ordinary = rng.normal(0, 1, 768) * 10 ** rng.uniform(-3, 2, 768)
    x = np.concatenate([np.repeat(FLOATS, len(FLOATS)), [709.7, 710, -745, -800, -1074, 1024], ordinary])[:768]
    inputs = [x, np.concatenate([FLOATS * len(FLOATS), rng.normal(0, 4, 768)])[:768]][: 1 + (word in BINARY_MATHS)]
    args = {f"X{n}": each for n, each in enumerate(inputs)} | {"OUT": np.zeros(768)}
    loads = " ".join(f"GLOBAL-ID CELLS X{n} + F@" for n in range(len(inputs)))
    excused = {"local memory"} if word.split()[0] in OF_AN_ANGLE else set()
    launch(
        header(args) + f"{loads} {word} GLOBAL-ID CELLS OUT + F!", args, grid=768 // block, block=block, excused=excused
    )
    with np.errstate(all="ignore"):
        exact = MATHS[word](*(each.astype(np.longdouble) for each in inputs))
        nearest = MATHS[word](*inputs)
    is_ordinary = np.isfinite(nearest) & (nearest != 0)
    assert list(map(repr, args["OUT"][~is_ordinary].tolist())) == list(map(repr, nearest[~is_ordinary].tolist()))
    assert (
        abs(args["OUT"][is_ordinary] - exact[is_ordinary]) / np.spacing(abs(nearest[is_ordinary]))
    ).max() <= MOST_ULPS


@pytest.mark.parametrize(("precision", "dtype"), [("f64", np.float64), ("f32", np.float32)])
def test_a_remainder_is_exact_beside_each_multiple_of_the_divisor(launch, precision, dtype):
    rng = np.random.default_rng(2)
    divisors = rng.normal(0, 10, 1024).astype(dtype)
    # In order of size, so that some warps have no quotient past the exact integers.
    multiples = np.floor(2 ** np.linspace(0, np.finfo(dtype).nmant + 8, 1024)).astype(dtype) * divisors
    dividends = (multiples + rng.integers(-2, 3, 1024).astype(dtype) * np.spacing(multiples)) * dtype(-1)
    args = {"X": dividends.copy(), "Y": divisors}
    code = "GLOBAL-ID X[]@ GLOBAL-ID Y[]@ FMOD GLOBAL-ID X[]!"
    launch(header(args, f"precision {precision}") + code, args, grid=16, block=64)
    assert args["X"].tobytes() == np.fmod(dividends, divisors).tobytes()


@pytest.mark.parametrize(("precision", "dtype"), [("f64", np.float64), ("f32", np.float32)])
def test_a_hypotenuse_is_accurate_at_every_scale(launch, precision, dtype):
    facts = np.finfo(dtype)
    exponents = np.linspace(facts.minexp, facts.maxexp - 2, 512).astype(int)
    x, y = np.ldexp(np.random.default_rng(3).uniform(-1, 1, (2, 512)), exponents).astype(dtype)
    expected = np.hypot(x, y)
    args, code = {"X": x, "Y": y}, "GLOBAL-ID X[]@ GLOBAL-ID Y[]@ FHYPOT GLOBAL-ID X[]!"
    launch(header(args, f"precision {precision}") + code, args, grid=8, block=64)
    np.testing.assert_array_max_ulp(x, expected, MOST_ULPS)


def test_the_global_index_along_each_axis(launch):
    args = {"OUT": np.zeros(6 * 10 * 12, np.int64)}
    code = "GLOBAL-ID-Z 10 * GLOBAL-ID-Y + 12 * GLOBAL-ID-X + { n }  n 1+ n OUT[] +!"
    launch(header(args) + code, args, grid=(3, 2, 3), block=(4, 5, 2))
    assert args["OUT"].tolist() == list(range(1, 721))


def is_close(a, b, tolerance):
    if tolerance == 0:
        return a.tobytes() == b.tobytes()
    return abs(a - b) < (tolerance if tolerance > 0 else -tolerance * (abs(a) + abs(b)))


@pytest.mark.parametrize("form", ["folded", "varying"])
@pytest.mark.parametrize(("precision", "dtype"), [("f64", np.float64), ("f32", np.float32)])
def test_closeness_is_absolute_exact_or_relative(launch, precision, dtype, form):
    numbers, tolerances = [0.0, -0.0, 1, 1.5, -1, 3, 100, 101, math.inf], [0.0, -0.0, 0.5, 2, -0.01, -0.5, -math.inf]
    rows = np.array(list(itertools.product([*numbers, math.nan], numbers, [*tolerances, math.nan])), dtype)
    rows = rows[:: 7 if form == "folded" else 1].copy()
    args = {"X": rows.ravel(), "OUT": np.full(len(rows), 5)}
    code = " ".join(f"TID-X 3 * {n} + X[]@" for n in range(3)) + " F~ TID-X OUT[]!"
    if form == "folded":
        code = "\n".join(f"{' '.join(map(literal, row))} F~ {n} OUT[]!" for n, row in enumerate(rows.tolist()))
    launch(header(args, f"precision {precision}") + code, args, block=1 if form == "folded" else len(rows))
    with np.errstate(all="ignore"):
        assert args["OUT"].tolist() == [-int(is_close(*row)) for row in rows]


def test_constants_may_use_the_maths_words(run):
    code = "1.0 FATAN 4.0 F* CONSTANT HALF-TURN  HALF-TURN PI 0 F~  0.0 -1.0 FATAN2 PI -1e-15 F~  ZERO S>F 0 0 F~"
    assert run(code, 3) == [-1, -1, -1]


def test_fma_rounds_once_even_without_fusing(launch):
    args = {"X": np.full(3, 1 + 2.0**-30)}
    launch(header(args) + "TID-X CELLS X + DUP F@ DUP -1.0 FMA SWAP F!", args, fma=False, block=3)
    assert args["X"].tolist() == [2.0**-29 + 2.0**-60] * 3


def test_select_chooses_among_arrays(launch):
    args = {"A": np.zeros(4, np.int64), "B": np.zeros(5, np.int64)}
    code = "TID-X 1+  A B TID-X 1 AND SELECT  DUP CELL+ SWAP TID-X 3 = SELECT  TID-X 2/ CELLS + !"
    launch(header(args) + code, args, block=4)
    assert (args["A"].tolist(), args["B"].tolist()) == ([2, 0, 4, 0], [1, 3, 0, 0, 0])


@pytest.mark.parametrize("array", ["G", "T"])
def test_unsigned_memory_words_serve_every_space(launch, array):
    args = {"OUT": np.zeros((4, 4), np.int64), "G": np.zeros(2, np.int64)}
    code = f"""TID-X 4 * {array} + {{ at }}  4 0 DO  TID-X I + NEGATE 1-  at I + C!  LOOP
        at C@ at U8@ at U16@ at U32@ """
    code += " ".join(f"TID-X 4 * {n} + CELLS OUT + !" for n in (3, 2, 1, 0))
    launch(header(args, "shared T i64[2]") + code, args, block=4)
    stored = (255 - np.add.outer(range(4), range(4))).astype(np.uint8)
    np.testing.assert_array_equal(args["OUT"].T, [stored.view(f"u{size}")[:, 0] for size in (1, 1, 2, 4)])


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        ("1 2 3 ROT", [2, 3, 1]),
        ("1 2 OVER", [1, 2, 1]),
        ("1 2 3 -ROT 2DUP", [3, 1, 2, 1, 2]),
        ("1 2 3 4 2SWAP 2OVER 5 6 2DROP", [3, 4, 1, 2, 3, 4]),
        ("TRUE FALSE PI 1e9 F* F>S FINF F>S", [-1, 0, 3141592653, MAX]),
        ("1 2 TUCK", [2, 1, 2]),
        ("1 2 3 NIP SWAP DUP", [3, 1, 1]),
        ("1 2 3 4 3 ROLL 0 ROLL 2 PICK", [2, 3, 4, 1, 3]),
        ("7 2 ADD 3 SUB 4 MUL 5 DIV 3 CELLS", [4, 24]),
        ("$fF 0XfF %101 +3 -$10 #12 18446744073709551615 'A'", [255, 255, 5, 3, -16, 12, -1, 65]),
        ("1e F>S -2. F>S .5 1e1 F* F>S 1.0e-5 1E6 F* F>S", [1, -2, 5, 10]),
        (": DUP 5 ; : under OVER ; 1 DUP under", [1, 5, 1]),
        (": * * 1 + ; 3 2 *", [7]),
        (": f { a b -- a-b } a b - ZERO + ; 9 4 f", [5]),
        (": f { OUT } OUT 1 + ; 4 f", [5]),
        ("3 later :later DUP * ;", [9]),
        ("OUT 24 + OUT -  OUT 8 + OUT >", [24, -1]),
    ],
)
def test_stack_literals_and_names(run, code, stack):
    assert run(code, len(stack)) == stack


def test_mixing_kinds_reinterprets_the_bits(run):
    assert run("1.0 ZERO +  $4000000000000000 ZERO + 1.5 F* F>S", 2, warnings=["type-mismatch"] * 2) == [0x3FF << 52, 3]


def test_no_fma_rounds_the_product(launch):
    args = {"X": np.array([1 + 2.0**-30])}
    launch(header(args) + "X F@ DUP F* 1.0 F- X F!", args, fma=False)
    assert args["X"][0] == 2.0**-29  # fused, it would keep the 2^-60


def nearest_even(values, dtype):
    """By searching every value of the format, so that nothing can round twice."""
    with np.errstate(all="ignore"):
        table = np.arange(0x8000, dtype=np.uint16).view(dtype).astype(np.float64)
    table = table[np.isfinite(table)]
    table = np.append(table, 2 * table[-1] - table[-2])  # what infinity stands for
    above = np.searchsorted(table, abs(values)).clip(1, len(table) - 1)
    middle = (table[above - 1] + table[above]) / 2
    bits = np.where((abs(values) > middle) | ((abs(values) == middle) & (above % 2 == 0)), above, above - 1)
    return bits | np.signbit(values) << 15


HALVES = [("HF", np.float16), ("BF", ml_dtypes.bfloat16)]


@pytest.mark.parametrize(("stem", "dtype"), HALVES)
def test_every_half_widens_exactly(launch, stem, dtype):
    halves = np.arange(2**16, dtype=np.uint16)
    args = {"H": halves.view(np.int64), "OUT": np.zeros(2**16)}
    launch(header(args) + f"GLOBAL-ID 2 * H + {stem}@ GLOBAL-ID CELLS OUT + F!", args, grid=256, block=256)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(args["OUT"], halves.view(dtype).astype(np.float64))


@pytest.mark.parametrize(("stem", "dtype"), HALVES)
def test_halves_round_once(launch, stem, dtype):
    with np.errstate(all="ignore"):
        table = np.arange(0x8000, dtype=np.uint16).view(dtype).astype(np.float64)
    table = table[np.isfinite(table)]
    ties = np.append((table[:-1] + table[1:])[::7] / 2, table[-1] + (table[-1] - table[-2]) / 2)
    values = np.concatenate([ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf), FLOATS[:-1]])
    values = np.resize(values, 2**14)
    args = {"X": values, "H": np.zeros(2**12, np.int64)}
    launch(header(args) + f"GLOBAL-ID CELLS X + F@ GLOBAL-ID 2 * H + {stem}!", args, grid=64, block=256)
    np.testing.assert_array_equal(args["H"].view(np.uint16), nearest_even(values, dtype))


@pytest.mark.parametrize(
    ("stem", "dtype"), [("I8", np.int8), ("I16", np.int16), ("I32", np.int32), ("F32", np.float32)]
)
@pytest.mark.parametrize("space", ["", "S"])
def test_narrow_memory(launch, stem, dtype, space):
    rng = np.random.default_rng(2)
    values = rng.normal(size=40) if dtype is np.float32 else rng.integers(MIN, MAX, 40)
    args = {"V": values.copy(), "G": np.zeros(40, np.int64)}
    array, width = "T" if space else "G", np.dtype(dtype).itemsize
    code = f"""TID-X CELLS V + @  TID-X {width} * {array} + {space}{stem}!  BARRIER
               39 TID-X - {width} * {array} + {space}{stem}@  TID-X CELLS V + !"""
    launch(header(args, "shared T i64[40]") + code, args, block=40)
    assert args["V"].tolist() == values.astype(dtype)[::-1].tolist()
