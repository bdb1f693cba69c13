"""The `random` library."""

import math

import numpy as np
import pytest

import warpforth as wf
from tests import philox
from tests.support import MAX, MIN, TYPES, directives, instructions, shaped_header
from warpforth.frontend.program.includes import STANDARD_FOLDER

# Random123's known answers for philox4x32 with 10 rounds: the counter, the key and the result.
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000  00000000 00000000  6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff  ffffffff ffffffff  408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344  a4093822 299f31d0  d16cfe09 94fdcceb 5001e420 24126ea1",
]
ANSWERS = np.uint32([[int(word, 16) for word in line.split()] for line in KNOWN_ANSWERS])
STORE_FOUR = " ".join(f"GLOBAL-ID {n} OUT[]!" for n in (3, 2, 1, 0))


def seeds_and_numbers():
    rng, edges = np.random.default_rng(0), [0, 1, -1, 2**32 - 1, 2**32, MAX, MIN, 42]
    return (np.append(each, rng.integers(MIN, MAX, 448)) for each in (np.repeat(edges, 8), np.tile(edges, 8)))


def drawn(launch, word, precision, seeds, numbers):
    args = {"SEEDS": seeds, "NUMBERS": numbers, "OUT": np.zeros(len(seeds), TYPES[precision[:3]])}
    code = f"GLOBAL-ID SEEDS[]@ GLOBAL-ID NUMBERS[]@ {word} GLOBAL-ID OUT[]!"
    launch(
        shaped_header(args, f"precision {precision}", "include random") + code, args, grid=len(seeds) // 64, block=64
    )
    return args["OUT"]


def test_the_oracle_gives_the_known_answers():
    assert philox.philox(ANSWERS[:, 4:6], ANSWERS[:, :4]).tolist() == ANSWERS[:, 6:].tolist()


def test_the_known_answers(launch):
    args = {"IN": ANSWERS[:, :6].copy().view(np.int64), "OUT": np.zeros((3, 4), np.int64)}
    code = f"TID-X 2 IN[]@ TID-X 0 IN[]@ TID-X 1 IN[]@ PHILOX128 {STORE_FOUR}"
    launch(shaped_header(args, "include random") + code, args, block=3)
    assert args["OUT"].tolist() == ANSWERS[:, 6:].tolist()


def test_philox_takes_any_seed_and_number(launch):
    seeds, numbers = seeds_and_numbers()
    args = {"SEEDS": seeds, "NUMBERS": numbers, "OUT": np.zeros((len(seeds), 4), np.int64)}
    code = f"TID-X SEEDS[]@ TID-X NUMBERS[]@ PHILOX {STORE_FOUR}"
    launch(shaped_header(args, "include random") + code, args, block=len(seeds))
    assert args["OUT"].tolist() == philox.draws(seeds, numbers).tolist()


@pytest.mark.parametrize("precision", ["f64", "f32", "f32 fast"])
def test_uniform_floats_have_the_oracles_bits(launch, precision):
    seeds, numbers = seeds_and_numbers()
    found = drawn(launch, "RANDOM-UNIFORM", precision, seeds, numbers)
    assert found.tobytes() == philox.uniforms(seeds, numbers, found.dtype).tobytes()


@pytest.mark.parametrize(("precision", "error"), [("f64", 1e-14), ("f32", 1e-5), ("f32 fast", 1e-4)])
def test_normal_floats_are_box_and_mullers(launch, precision, error):
    seeds, numbers = seeds_and_numbers()
    fractions, turns = philox.draws(seeds, numbers)[:, [1, 0, 3, 2]].copy().view(np.uint64).T
    expected = np.sqrt(-2 * np.log(fractions / 2.0**64)) * np.sin(turns.view(np.int64) / 2.0**64 * np.pi)
    np.testing.assert_allclose(drawn(launch, "RANDOM-NORMAL", precision, seeds, numbers), expected, error, error)


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("bits", [0, 2**32 - 1])
def test_the_least_and_the_greatest_draws_stay_in_range(launch, precision, bits):
    library = (STANDARD_FOLDER / "random.forth").read_text().replace("0 PHILOX128 ;", f"DROP {bits} + DUP 2DUP ;")
    args = {"OUT": np.zeros(2), "ZERO": 0}
    code = "ZERO 0 RANDOM-UNIFORM 0 OUT[]!  ZERO 0 RANDOM-NORMAL 1 OUT[]!"
    launch(shaped_header(args, f"precision {precision}") + library + code, args)
    assert args["OUT"].tolist() == [np.nextafter(TYPES[precision](1), 0) if bits else 0, pytest.approx(0, abs=1e-12)]


@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("word", ["RANDOM-UNIFORM", "RANDOM-NORMAL"])
def test_consecutive_seeds_and_numbers_give_independent_draws(word, precision):
    def launch(source, args, **shape):
        wf.compile(source).launch(args, **shape)

    seeds, numbers = np.divmod(np.arange(2**16), 256)
    x = drawn(launch, word, precision, seeds, numbers).astype(np.float64)
    if word == "RANDOM-NORMAL":
        x = (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2
    # Each bound is passed by chance about once in a thousand times. The first is Kolmogorov and Smirnov's.
    assert abs(np.sort(x) - (np.arange(x.size) + 0.5) / x.size).max() < 1.95 / math.sqrt(x.size)
    for lag in (1, 2, 256):
        assert abs(np.corrcoef(x[lag:], x[:-lag])[0, 1]) < 3.3 / math.sqrt(x.size)
    pairs = np.histogram2d(x[::2], x[1::2], 16, [[0, 1], [0, 1]])[0]
    assert 185 < ((pairs - pairs.mean()) ** 2 / pairs.mean()).sum() < 335  # chi-squared, with 255 degrees of freedom


def test_f32_draws_use_no_f64():
    head = directives("kernel k", "precision f32", "include random", "param X f32[2]", "param SEED i64")
    ptx = wf.compile(head + "SEED 0 RANDOM-UNIFORM 0 X[]!  SEED 1 RANDOM-NORMAL 1 X[]!").ptx()
    assert [each for each in instructions(ptx) if "f64" in each] == []
