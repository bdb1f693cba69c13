"""The standard library, and the generic words that it is written with."""

import math

import numpy as np
import pytest

import warpforth as wf
from tests.support import TYPES, assert_same, directives, shaped_header

REDUCTIONS = {"SUM": np.sum, "MAX": np.max, "MIN": np.min, "SCAN": np.cumsum}
WORDS = [f"{group}-{name}" for group in ("WARP", "BLOCK") for name in REDUCTIONS]
BLOCKS = [(1,), (5,), (32,), (33,), (48,), (1000,), (1024,), (7, 9), (16, 2, 3)]


def reduced(word, x):
    group, name = word.split("-")
    parts = np.split(x, range(32, len(x), 32)) if group == "WARP" else [x]
    return np.concatenate([np.broadcast_to(REDUCTIONS[name](part), part.shape) for part in parts])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("name", "block", "fixed"),
    [(name, block, False) for name in ("i64", "f32") for block in BLOCKS]
    + [("f64", (33,), True), ("i32", (64,), True)],
)
def test_reductions(launch, name, block, fixed):
    """The first block's values are all positive and the second's negative, so a made-up 0 would show."""
    n = math.prod(block)
    x = np.random.default_rng(n).integers(1, 2**50 if name == "i64" else 4000, (2, n)) * [[1], [-1]]
    args = {"X": x.astype(TYPES[name]), "OUT": np.zeros((len(WORDS), 2, n), TYPES[name])}
    lines = ["kernel k", "include block", f"precision {'f32' if name == 'f32' else 'f64'}", f"param X {name}[2,N]"]
    lines += [f"param OUT {name}[8,2,N]", "param N i32", *[f"block {n} fixed"] * fixed]
    code = "\n".join(f"BID-X BLOCK-RANK X[]@ {word} {row} BID-X BLOCK-RANK OUT[]!" for row, word in enumerate(WORDS))
    launch(directives(*lines) + code, args, grid=2, block=block)
    for word, found in zip(WORDS, args["OUT"], strict=True):
        assert_same(found, [reduced(word, row) for row in x], word)


def test_reductions_repeat_and_mix_kinds(launch):
    args = {"X": np.random.default_rng(0).normal(size=(5, 70)), "SUMS": np.zeros((5, 70)), "N": np.zeros((5, 70), int)}
    code = "5 0 DO  I TID-X X[]@  DUP BLOCK-SUM I TID-X SUMS[]!  F0< BLOCK-SUM NEGATE I TID-X N[]!  LOOP"
    launch(shaped_header(args, "include block") + code, args, block=70)
    np.testing.assert_allclose(args["SUMS"][:, 0], args["X"].sum(1), 1e-12)
    assert_same(args["SUMS"], args["SUMS"][:, [0] * 70])
    assert_same(args["N"].T, [(args["X"] < 0).sum(1)] * 70)


def test_reductions_keep_special_values(launch):
    x = np.array([[-0.0] * 37, [1.0] * 36 + [math.nan], [math.nan] + [1.0] * 36, [-math.inf] * 37], np.float32)
    args = {"X": x, "OUT": np.ones((4, 3), np.float32)}
    code = " ".join(f"BID-X TID-X X[]@ {word} BID-X {n} OUT[]!" for n, word in enumerate(WORDS[4:7]))
    launch(shaped_header(args, "precision f32", "include block") + code, args, grid=4, block=37)
    assert_same(args["OUT"].T, [[-0.0, math.nan, math.nan, -math.inf]] * 3)


@pytest.mark.parametrize("word", WORDS)
def test_a_thread_that_ends_first_is_a_fault(word):
    kernel = wf.compile(shaped_header({}, "include block") + f"TID-X 39 = IF EXIT THEN\n1 {word} DROP")
    with pytest.raises(wf.KernelFault) as caught:
        kernel.launch([], block=40)
    assert (caught.value.code, caught.value.line, caught.value.column) == ("divergent-barrier", 4, 3)


def test_a_whole_warp_may_end_before_another_reduces(launch):
    args = {"OUT": np.zeros(80, np.int64)}
    code = "WARP-ID 1 = IF EXIT THEN  TID-X WARP-SUM TID-X OUT[]!"
    launch(shaped_header(args, "include warp") + code, args, block=80)
    assert args["OUT"].tolist() == [sum(range(32))] * 32 + [0] * 32 + [sum(range(64, 80))] * 16


def test_unused_library_arrays_cost_nothing():
    sizes = [wf.compile(shaped_header({}, "include block") + f"1 {word} DROP").shared_bytes for word in WORDS[::4]]
    assert sizes == [0, 256]


ACTIVATIONS = {
    "RELU": lambda x: np.maximum(x, 0),
    "0.25 LEAKY-RELU": lambda x: np.where(x < 0, x / 4, x),
    "SIGMOID": lambda x: 1 / (1 + np.exp(-x)),
    "SILU": lambda x: x / (1 + np.exp(-x)),
    "GELU": lambda x: x / 2 * np.array([math.erfc(-each / math.sqrt(2)) for each in x]),
    "GELU-TANH": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "SOFTPLUS": lambda x: np.logaddexp(x, 0),
}


@pytest.mark.parametrize(("precision", "error"), [("f64", 1e-14), ("f32", 1e-6), ("f32 fast", 1e-3)])
def test_activations(launch, precision, error):
    x = np.array([*np.linspace(-12, 12, 97), -1e30, -1e4, -200, -80, -40, 1e-20, 80, 200, 1e30, math.inf, math.nan])
    x = x.astype(TYPES[precision[:3]])
    args = {"X": x, "OUT": np.zeros((len(ACTIVATIONS), len(x)), x.dtype)}
    code = "\n".join(f"TID-X X[]@ {word} {row} TID-X OUT[]!" for row, word in enumerate(ACTIVATIONS))
    launch(shaped_header(args, f"precision {precision}", "include activations") + code, args, block=len(x))
    for (word, oracle), found in zip(ACTIVATIONS.items(), args["OUT"], strict=True):
        with np.errstate(all="ignore"):
            expected = oracle(x.astype(np.float64))
        # Both GELUs cancel for a negative x, as PyTorch's do.
        np.testing.assert_allclose(found, expected, error, error if "GELU" in word else 1e-36, err_msg=word)


@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_generic_words_follow_their_inputs(launch, precision):
    args = {"F": np.array([1.5, -4.0, 0, 0, 0, 0]), "N": np.array([2**60 + 1, -4, 0, 0, 0, 0])}
    code = """: all { x -- }  x []@  x 1 []+ []@ { a b }
          a b ANY+ x 2 []+ []!  a b ANYMAX x 3 []+ []!  a b ANYMIN x 4 []+ []!  b CELL !  CELL @ a LIKE x 5 []+ []! ;
        F all  N all"""
    launch(shaped_header(args, f"precision {precision}", "private CELL i64") + code, args)
    assert args["F"][2:].tolist() == [-2.5, 1.5, -4, -4]
    assert args["N"][2:].tolist() == [2**60 - 3, 2**60 + 1, -4, -4]
