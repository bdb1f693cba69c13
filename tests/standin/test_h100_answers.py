"""Single instructions of sm_90a, against what an H100 gave for the same probes and inputs."""

import contextlib
import functools
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.standin.harness import compile_cuda, encode_tensor_map, fetch, launch, loaded, on_device

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

FOLDER = Path(__file__).with_name("h100")
HEADER = Path(__file__).parents[2] / "benchmarks/kernels/hopper/hopper.cuh"
IMAGE = 32768  # the bytes of shared memory that a probe lays bare
TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "tf32": np.float32, "s8": np.int8}
TYPES |= {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
SWIZZLES = (0, 32, 64, 128)


@functools.cache
def probes():
    header = HEADER.read_text().replace('#include "wgmma.cuh"', "")
    return compile_cuda((FOLDER / "probes.cu").read_text().replace('#include "hopper.cuh"', header), arch="90a")


def probe(entry, arrays, *scalars, threads=128, box=None, swizzle=0):
    """Gives the arrays as the probe leaves them. With a `box`, the first is passed as a tensor map."""
    with contextlib.ExitStack() as stack:
        pointers = [stack.enter_context(on_device(each)) for each in arrays]
        arguments = pointers.copy()
        if box:
            arguments[0] = encode_tensor_map(pointers[0], arrays[0], box, SWIZZLES.index(swizzle))
        function = stack.enter_context(loaded(probes(), entry, shared=IMAGE + 1040))
        launch(function, *arguments, *scalars, block=(threads,), shared=IMAGE + 1040)
        return [fetch(at, each.size, each.dtype).reshape(each.shape) for at, each in zip(pointers, arrays, strict=True)]


def values(kind, size, seed, is_whole):
    """So many bytes. Whole numbers make every sum exact, and so test the layout alone. Fractions test rounding."""
    random, count = np.random.RandomState(seed), size // np.dtype(TYPES[kind]).itemsize  # its stream never changes
    if kind == "s8":
        return random.randint(-128, 128, count).astype(np.int8)
    return (random.randint(-4, 5, count) if is_whole else random.randn(count)).astype(np.float32).astype(TYPES[kind])


def sums(kind, count, is_whole):
    return values("tf32", 4 * count, 3, is_whole or kind == "s8").astype(np.int32 if kind == "s8" else np.float32)


def descriptor(start, leading, stride, swizzle):
    return np.uint64(start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | {0: 0, 128: 1, 64: 2, 32: 3}[swizzle] << 62)


def wgmma(form, left, right, is_whole):
    kind = form.partition("_")[0]
    arrays = [values(kind, IMAGE, 1, is_whole), values(kind, 128 * 16, 2, is_whole), sums(kind, 128 * 16, is_whole)]
    return probe(f"wgmma_{form}", arrays, descriptor(*left), descriptor(*right))[-1]


def mma(kind, is_whole):
    arrays = [values(kind, 32 * 16, 1, is_whole), values(kind, 32 * 8, 2, is_whole), sums(kind, 32 * 4, is_whole)]
    return probe(f"mma_{kind}", arrays, threads=32)[-1]


def tma(is_load, swizzle, element, corner, offset=1024):
    tensor = (np.arange(2 * 20 * 320 // element) % 251 + 1).astype(f"u{element}").reshape(2, 20, -1)
    layout = {"box": (1, 16, (swizzle or 48) // element), "swizzle": swizzle}
    place = np.int32([offset, corner[1] // element, corner[0], 1])
    if is_load:
        return probe(
            "tma_in", [tensor, np.full(IMAGE, 255, np.uint8)], *place, np.int32(16 * (swizzle or 48)), **layout
        )[1]
    return probe("tma_out", [tensor, values("s8", IMAGE, 4, True)], *place, **layout)[0]


def convert():
    edges = [0, -0.0, 448, 464, 465, 480, 57344, 61440, 1e9, np.inf, -np.inf, np.nan]
    edges += [2**-9, 2**-10, 3 * 2**-10, 2**-17, 1.0625, 1.1875]
    x = np.r_[edges, values("tf32", 4 * 494, 5, False) * 2.0 ** (np.arange(494) % 30 - 15)].astype(np.float32)
    return probe("convert", [x, np.zeros(1024, np.uint32)], threads=256)[1]


def cases():
    corners = {"inside": (2, 16), "past the end": (12, 304), "before the start": (-3, -16)}
    for swizzle in SWIZZLES:
        for place, corner in corners.items():
            for element in 1, 2, 4:
                yield f"tma in, swizzle {swizzle}, {element} bytes, {place}", (tma, True, swizzle, element, corner)
            if corner[0] >= 0:
                yield f"tma out, swizzle {swizzle}, {place}", (tma, False, swizzle, 2, corner)
        yield f"tma in, swizzle {swizzle}, off the pattern's start", (tma, True, swizzle, 2, (2, 16), 1024 + 384)
        for layout in "kk", "kn", "mk", "rk", "rn":
            for shift in (0, 32) if swizzle > 32 else (0,):
                sides = (shift, 2048 + 1024, 1024, swizzle), (16384 + shift, 1024, 2048, swizzle)
                yield f"wgmma f16 {layout}, swizzle {swizzle}, start +{shift}", (wgmma, f"f16_{layout}", *sides, True)
    for is_whole, label in (True, "whole"), (False, "fractions"):
        for form in "f16_kk", "bf16_kk", "tf32_kk", "e4m3_kk", "e4m3_rk", "e5m2_kk", "s8_kk":
            yield f"wgmma {form}, {label}", (wgmma, form, (64, 16, 1024, 128), (16384, 16, 1024, 128), is_whole)
        for kind in TYPES:
            yield f"mma {kind}, {label}", (mma, kind, is_whole)
    yield "convert", (convert,)


CASES = {name: functools.partial(*case) for name, case in cases()}


@pytest.mark.parametrize("family", ["tma", "wgmma", "mma", "convert"])
def test_an_instruction_gives_the_cards_answer(family):
    answers = np.load(FOLDER / "answers.npz")
    assert sorted(answers) == sorted(CASES)
    for name in (name for name in CASES if name.startswith(family)):
        # The card keeps fewer bits while it adds than f32 has, and fewest for 8-bit floats in `wgmma`.
        slack = 0 if "fractions" not in name else 2e-2 if name.startswith("wgmma e") else 2e-5
        np.testing.assert_allclose(CASES[name](), answers[name], rtol=0, atol=slack, err_msg=name)
