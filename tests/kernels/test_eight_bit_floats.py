"""f8e4m3 and f8e5m2, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.backends.cpu.conftest import processor  # noqa: F401
from tests.support import assembled, assert_same, directives, instructions
from warpforth import dtypes
from warpforth.backends.nvptx import architectures, elements
from warpforth.harness.elements import converted

TYPES = {"f8e4m3": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2}
WIDE = {"f32": np.float32, "f64": np.float64}
each_type = pytest.mark.parametrize("name", TYPES)
each_precision = pytest.mark.parametrize("precision", WIDE)


@pytest.fixture(params=["instructions", "software"])
def conversion(request, monkeypatch):
    """A GPU's two ways to convert. The second is that of the architectures before sm_89."""
    if request.param == "software":
        monkeypatch.setattr(elements, "FIRST_WITH_F8", 1000)


def every_value(name):
    return np.arange(256, dtype=np.uint8).view(TYPES[name])


def boundaries(name, wide):
    """Each value, each tie and the numbers next to it, and what lies past the ends, with the bits that they store."""
    values = every_value(name)[:128].astype(wide)
    values = values[np.isfinite(values)]
    ties, codes, largest = (values[:-1] + values[1:]) / 2, np.arange(len(values), dtype=np.uint8), values[-1]
    past = [np.nextafter(largest, wide(np.inf)), largest * 1.0625, largest * 2, np.finfo(wide).max, np.inf]
    cases = [
        (values, codes),
        (ties, ties.astype(TYPES[name]).view(np.uint8)),
        # ml_dtypes takes an f64 through f32, so it would round these twice.
        (np.nextafter(ties, wide(0)), codes[:-1]),
        (np.nextafter(ties, wide(np.inf)), codes[1:]),
        (np.array(past, wide), np.repeat(codes[-1], len(past))),
        (np.array([np.finfo(wide).smallest_subnormal, np.finfo(wide).tiny]), np.zeros(2, np.uint8)),
    ]
    numbers, bits = map(np.concatenate, zip(*cases, strict=True))
    numbers, bits = np.append([numbers, -numbers], wide([np.nan, -np.nan])), np.append([bits, bits | 128], [127, 127])
    return np.resize(numbers, 1024), np.resize(bits, 1024)


def converting(source, target, precision):
    """One element at a time into Y's first row, and sixteen at a time into its second."""
    params = [f"param X {source}[1024]", f"param Y {target}[2,1024]"]
    return directives("kernel k", f"precision {precision}", *params, "block 64") + (
        "1024 TID-X DO  I X[]@ 0 I Y[]!  64 +LOOP  TID-X 16 * X[]  1 TID-X 16 * Y[]  16 []MOVE"
    )


def check_conversions(launch, name, precision):
    values, loaded = np.resize(every_value(name), 1024), np.zeros((2, 1024), WIDE[precision])
    launch(converting(name, precision, precision), [values, loaded])
    assert_same(loaded, [values.astype(np.float64)] * 2)
    (numbers, bits), stored = boundaries(name, WIDE[precision]), np.zeros((2, 1024), TYPES[name])
    launch(converting(precision, name, precision), [numbers, stored])
    assert_same(stored.view(np.uint8), [bits] * 2)


@each_type
@each_precision
def test_every_value_and_every_boundary_on_a_gpu(cuda, conversion, name, precision):
    check_conversions(lambda source, args: wf.compile(source).launch(args, device=cuda), name, precision)


@pytest.mark.sampled(one_in=4)
@each_type
@each_precision
def test_every_value_and_every_boundary_on_the_cpu(processor, name, precision):  # noqa: F811
    check_conversions(lambda source, args: wf.compile(source).launch(args, device="cpu"), name, precision)


@each_type
def test_sample_data_rounds_as_a_store_does(name):
    numbers, bits = boundaries(name, np.float64)
    is_finite = np.isfinite(numbers)
    assert_same(converted(numbers, dtypes.ELEMENTS[name]).view(np.uint8)[is_finite], bits[is_finite])


@pytest.mark.sampled(one_in=3)
@each_type
@pytest.mark.parametrize("number", architectures.PTX_VERSIONS)
def test_each_architecture_uses_its_instructions(name, number):
    head = directives("kernel k", f"param X {name}[8]")
    ptx = wf.compile(head + "X []4@ F+ FEXP2 SWAP ROT 2.0 X []4!").ptx(f"sm_{number}")
    assert not assembled(ptx, f"sm_{number}").local_bytes
    assert sum(f"{name[2:]}x2" in each for each in instructions(ptx)) == (4 if number >= 89 else 0)


@each_type
def test_a_move_through_shared_and_private_memory_keeps_every_bit(launch, name):
    arrays = [f"param X {name}[256]", f"param Y {name}[256]", f"shared S {name}[256]", f"private P {name}[8]"]
    code = """TID-X 8 * { own }  own X[] own S[] 8 []MOVE  BARRIER
        own 8 XOR S[] P 8 []MOVE  P own 8 XOR Y[] 8 []MOVE"""
    moved = np.zeros(256, TYPES[name])
    launch(directives("kernel k", *arrays, "block 32") + code, [every_value(name), moved])
    assert moved.view(np.uint8).tolist() == list(range(256))


@pytest.mark.sampled(one_in=2)
@each_type
@pytest.mark.parametrize("place", ["Y[]", "S[]", "DROP P"])
def test_atomics(launch, name, place):
    old, operand = every_value(name), np.random.default_rng(0).permutation(every_value(name))
    arrays = [f"param OLD {name}[256]", f"param X {name}[256]", f"param Y {name}[256]", "param OUT f64[3,256]"]
    code = f"TID-X {place} {{ at }}\n" + "".join(
        f"TID-X OLD[]@ at ATOMIC!  TID-X X[]@ at {word} DROP  at ATOMIC@ {row} TID-X OUT[]!\n"
        for row, word in enumerate(["ATOMIC+", "ATOMIC-MIN", "ATOMIC-MAX"])
    )
    head, out = directives("kernel k", *arrays, f"shared S {name}[256]", f"private P {name}"), np.zeros((3, 256))
    launch(head + code, [old, operand, old.copy(), out], block=256)
    largest = float(ml_dtypes.finfo(TYPES[name]).max)
    a, b = (np.clip(each.astype(np.float64), -largest, largest) for each in (old, operand))
    total = np.clip(a + b, -largest, largest).astype(TYPES[name]).astype(np.float64)
    np.testing.assert_array_equal(out, [total, np.minimum(a, b), np.maximum(a, b)])
