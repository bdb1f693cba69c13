"""`precision f32`, and `precision f32 fast`."""

import math

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.elements import stored
from tests.kernels.test_words import BINARY_MATHS, MATHS, MOST_ULPS, OF_AN_ANGLE, extreme, extreme_number, literal
from tests.support import MAX, MIN, assert_same, directives, instructions, shaped_header
from warpforth.harness import samples
from warpforth.words import GROUPS

F32 = np.float32
VALUES = F32(
    [0, -0.0, 1, -1, -2.5, 3.5, -0.4, 0.1, 3e38, -1e-42, 2**63, -(2**63), 2**24, math.inf, -math.inf, math.nan]
)
A, B = np.repeat(VALUES, len(VALUES)), np.tile(VALUES, len(VALUES))
FLOAT_RESULTS = {
    "F+": np.add,
    "F-": np.subtract,
    "F*": np.multiply,
    "F/": np.divide,
    "FMAX": np.vectorize(extreme(max)),
    "FMIN": np.vectorize(extreme(min)),
    "FMAXNUM": np.vectorize(extreme_number(max)),
    "FMINNUM": np.vectorize(extreme_number(min)),
    "FMOD": np.fmod,
    "DROP FCEIL": lambda a, b: np.ceil(a),
    "OVER F+ SWAP F-": lambda a, b: b + a - a,
    "F* 0.1 F+": lambda a, b: a * b + F32(0.1),
    "DROP PI F*": lambda a, b: a * F32(math.pi),
    "DROP FABS": lambda a, b: abs(a),
    "DROP FNEG": lambda a, b: -a,
    "DROP FSQRT": lambda a, b: np.sqrt(a),
    "DROP FRSQRT": lambda a, b: 1 / np.sqrt(a),
    "DROP FLOOR": lambda a, b: np.floor(a),
    "DROP FROUND": lambda a, b: np.rint(a),
    "DROP FTRUNC": lambda a, b: np.trunc(a),
    "DROP F>BITS $FFFFFFFF80000000 XOR BITS>F": lambda a, b: -a,
}
INTEGER_RESULTS = {
    "F=": lambda a, b: -1 * (a == b),
    "F<>": lambda a, b: -1 * (a != b),
    "F<": lambda a, b: -1 * (a < b),
    "F>": lambda a, b: -1 * (a > b),
    "F<=": lambda a, b: -1 * (a <= b),
    "F>=": lambda a, b: -1 * (a >= b),
    "F0= SWAP F0< 2* +": lambda a, b: -1 * (b == 0) - 2 * (a < 0),
    "F0<> SWAP F0> 2* +": lambda a, b: -1 * (b != 0) - 2 * (a > 0),
    "F0<= SWAP F0>= 2* +": lambda a, b: -1 * (b <= 0) - 2 * (a >= 0),
    "DROP F>S": lambda a, b: [0 if x != x else int(min(max(x, MIN), MAX)) for x in a.tolist()],
    "DROP DUP F>BITS 0 ROT DUP F= SELECT": lambda a, b: a.view(np.uint32) * (a == a),
}


@pytest.mark.parametrize("form", ["folded", "uniform", "varying"])
@pytest.mark.parametrize(("words", "dtype"), [(FLOAT_RESULTS, np.float64), (INTEGER_RESULTS, np.int64)], ids=["f", "n"])
def test_arithmetic(launch, words, dtype, form):
    """The results are stored as f64, so that a float kept too wide would show."""
    a, b = (A[::7].copy(), B[::7].copy()) if form == "folded" else (A, B)
    args = {"A": a, "B": b, "OUT": np.zeros((len(words), len(a)), dtype)}
    index = "BID-X" if form == "uniform" else "TID-X"
    inputs = {index: f"{index} A[]@ {index} B[]@"}
    if form == "folded":
        inputs = {n: f"{literal(x)} {literal(y)}" for n, (x, y) in enumerate(zip(a.tolist(), b.tolist(), strict=True))}
    code = "\n".join(f"{pair} {word} {row} {n} OUT[]!" for row, word in enumerate(words) for n, pair in inputs.items())
    shape = {"uniform": {"grid": len(a)}, "varying": {"block": len(a)}, "folded": {}}[form]
    launch(shaped_header(args, "precision f32") + code, args, fma=False, **shape)
    for (word, oracle), found in zip(words.items(), args["OUT"], strict=True):
        with np.errstate(all="ignore"):
            assert_same(found, oracle(a, b), word)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        # Each lies just past a tie, where rounding to f64 first would land.
        (f"{2**60 + 2**36 + 1} {{}} + S>F", 2.0**60 + 2**37),
        (f"{-(2**60) - 2**36 - 1} {{}} + S>F", -(2.0**60) - 2**37),
        (f"{1 + 2**-12} {{}} S>F F+ DUP {2.0**-80} FMA", 1 + 2**-11 + 2**-23),
    ],
)
def test_one_rounding_whether_folded_or_not(launch, code, expected):
    args = {"OUT": np.zeros(2), "ZERO": 0}
    launch(shaped_header(args, "precision f32") + f"{code.format(0)} 0 OUT[]! {code.format('ZERO')} 1 OUT[]!", args)
    assert args["OUT"].tolist() == [expected] * 2


# 1 + 2^-24 and 1 + 3 * 2^-24 lie half way between f32s, and the nearest double to each of these is one of them.
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.000000059604644775390625", 1),
        ("1.000000059604644775390626", 1 + 2**-23),
        ("-100.0000178813934326171874e-2", -1 - 2**-23),
        ("1.000000178813934326171875", 1 + 2**-22),
    ],
)
def test_a_literal_rounds_once(text, expected):
    lines = ("precision f32", f"const C {text}", "const D 0.0", "param OUT f64[4]", "param X f32", f"input X {text}")
    source = directives("kernel k", *lines) + f"{text} 0 OUT[]!  C 1 OUT[]!  D 2 OUT[]!  X 3 OUT[]!"
    kernel = wf.compile(source, {"D": text})
    args = samples.arguments(kernel._declared.analysis.header)
    kernel.launch(args)
    assert args["OUT"].tolist() == [expected] * 4


def test_a_python_float_that_is_a_tie_rounds_to_even():
    source, out = directives("kernel k", "precision f32", "const C 0.0", "param OUT f64[1]") + "C OUT F!", np.zeros(1)
    wf.compile(source, {"C": 1 + 2**-24})(out)
    assert out[0] == 1


def maths_inputs():
    rng = np.random.default_rng(1)
    edges = [88.7, 88.8, -87.4, -103.9, -104, -149, -150, 127.99, 128, math.pi, math.pi / 2, 1e6, 1 + 2**-23]
    x = np.concatenate([A, edges, rng.normal(0, 1, 2048) * 10 ** rng.uniform(-3, 2, 2048)])
    return F32(x[:2048]), F32(np.concatenate([B, rng.normal(0, 4, 2048)])[:2048])


def errors_in_ulps(word, x, y, found):
    with np.errstate(all="ignore"):
        exact = MATHS[word](*(each.astype(np.float64) for each in (x, y)[: 1 + (word in BINARY_MATHS)]))
        nearest = F32(exact)

    is_special = ~np.isfinite(nearest) | (exact == 0)
    assert_same(found[is_special], nearest[is_special], word)
    return abs(found[~is_special] - exact[~is_special]) / np.spacing(abs(nearest[~is_special]))


@pytest.mark.parametrize("form", ["folded", "uniform", "varying"])
def test_maths_words_keep_to_their_error_bound(launch, form):
    x, y = (each[:: {"folded": 61, "uniform": 3, "varying": 1}[form]].copy() for each in maths_inputs())
    args = {"X": x, "Y": y, "OUT": np.zeros((len(MATHS), len(x)))}
    inputs = {"GLOBAL-ID": "GLOBAL-ID X[]@ GLOBAL-ID Y[]@"}
    if form == "folded":
        inputs = {n: f"{literal(a)} {literal(b)}" for n, (a, b) in enumerate(zip(x.tolist(), y.tolist(), strict=True))}
    code = "\n".join(
        f"{pair} {'DROP' * (word not in BINARY_MATHS)} {word} {row} {n} OUT[]!"
        for row, word in enumerate(MATHS)
        for n, pair in inputs.items()
    )
    shape = {"uniform": {"grid": len(x)}, "varying": {"grid": 32, "block": 64}, "folded": {}}[form]
    # libdevice's sine and cosine reduce a large angle through local memory.
    launch(shaped_header(args, "precision f32") + code, args, excused={"local memory"}, **shape)
    assert_same(args["OUT"], stored(args["OUT"], "f32"))
    for word, found in zip(MATHS, args["OUT"], strict=True):
        assert errors_in_ulps(word, x, y, found).max() <= MOST_ULPS, word


INTEGERS = ("n", "flag", "bits", "low", "high")


def every_word(precision, excluded=()):
    """A kernel that applies each word that computes to values known only at run time."""
    words = [word for group in ("float", "integer or float") for word in GROUPS[group] if word.name not in excluded]
    code = ["TID-X X[]@ { f }  TID-X N[]@ { n }"]
    for row, word in enumerate(words):
        inputs = " ".join("n" if slot in INTEGERS else "f" for slot in word.inputs)
        code.append(f"{inputs} {word.name} {row + 32} {'N' if word.outputs[0] in INTEGERS else 'X'}[]!")
    for word in ("GELU", "GELU-TANH", "SILU", "SOFTPLUS", "BLOCK-SUM", "BLOCK-MAX", "BLOCK-SCAN", "1 SHFL-UP"):
        code.append(f"f {word} X ATOMIC+ TO f")
    for array in "XHB":
        code.append(f"{array} []4@ {array} 4 []+ []4!  f {array} +!")
        code += [f"f {array} ATOMIC{word} TO f" for word in ("+", "-MIN", "-MAX", "-SWAP")]
    args = {"X": np.zeros(200, F32), "N": np.zeros(200, np.int64), "H": np.zeros(8, np.float16)}
    lines = ["param B bf16[8]", "param S f32", f"precision {precision}", "include block", "include activations"]
    return wf.compile(shaped_header(args, *lines) + "\n".join(code) + "\nf S F* X F32!  n 7 / n n MOD + 0 N[]!")


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
@pytest.mark.parametrize(("precision", "excluded"), [("f32", OF_AN_ANGLE), ("f32 fast", ("FTAN",))])
def test_the_ptx_holds_no_f64(arch, precision, excluded):
    assert {each for each in instructions(every_word(precision, excluded).ptx(arch)) if "f64" in each} == set()


FAST = {
    "FEXP": "ex2",
    "FEXP2": "ex2",
    "FLOG": "lg2",
    "FLOG2": "lg2",
    "FSIN": "sin",
    "FCOS": "cos",
    "FTANH": "tanh",
    "3.0 SWAP F/": "div",
    "FSQRT": "sqrt",
    "FRSQRT": "rsqrt",
}


@pytest.mark.parametrize("word", FAST)
def test_fast_words_are_one_approximate_instruction(launch, word):
    x = F32([*np.linspace(0.01, 3.1, 60), 0, math.inf, math.nan])
    args = {"X": x.copy()}
    source = shaped_header(args, "precision f32 fast") + f"TID-X X[]@ {word} TID-X X[]!"
    launch(source, args, block=len(x))
    oracle = (MATHS | {"3.0 SWAP F/": lambda x: 3 / x, "FSQRT": np.sqrt, "FRSQRT": lambda x: x**-0.5})[word]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(args["X"], oracle(x.astype(float)), 2**-11 if word == "FTANH" else 2**-20, 2**-20)
    assert [each.split(".")[0] for each in instructions(wf.compile(source).ptx()) if ".approx" in each] == [FAST[word]]


def test_cells_move_64_bits_and_float_bits_are_32(launch):
    args = {"X": np.array([0x7FF4000012345678, 0, 0])}
    launch(shaped_header(args, "precision f32") + "X @ 1 X[] !  -2.0 F>BITS 2 X[]!", args)
    assert args["X"].tolist() == [0x7FF4000012345678] * 2 + [0xC0000000]
