"""Seeded shapes, types and layouts for the ops along the last axis, and a way to run them everywhere."""

import numpy as np

from tests.ops.conftest import BF16
from tests.ops.support import assert_same_bits, plan_of, sanitized_as_for_a_gpu, strided
from warpforth import ops
from warpforth.ops.common.sizing import has_vector_warps
from warpforth.runtime import devices

CPU = devices.choose("cpu").target
TYPES = [np.float32, np.float16, BF16]
# Within a warp, a warp, several, an odd number of warps, and more than one chunk. Some have no wide access.
LENGTHS = [1, 5, 24, 128, 257, 576, 1030, 1536, 4096, 8200, 17_001]


def draw(seed):
    """A generator, a shape and a type. Consecutive seeds go through the lengths and the types."""
    rng, length = np.random.default_rng(seed), LENGTHS[seed % len(LENGTHS)]
    leading = rng.integers(1, 5 if length < 1000 else 3, rng.integers(0, 4))
    return rng, (*map(int, leading), length), TYPES[seed % len(TYPES)]


def scattered(array, rng):
    """The array as it is, with gaps between its rows, or with gaps within them too."""
    kind = rng.integers(4)
    return array if kind == 0 else strided(array, rng, has_unit_stride=kind < 3)


def run(device, seed, operation, *args, **options):
    """The results, as a tuple. On the CPU they are the sanitizer's: of its own kernels, or for an odd seed a GPU's."""
    if device != "cpu":
        return as_tuple(operation(*args, **options, device=device))
    if seed % 2:
        return as_tuple(sanitized_as_for_a_gpu(operation, *args, **options, multiprocessors=1)[0])
    with ops.sanitized() as launches:
        results = operation(*args, **options)
    assert [str(finding) for launch in launches for finding in launch.findings] == []
    return as_tuple(results)


def kernels_for_all_lengths(target, operation):
    """The kernels that an op on one matrix would compile, for rows of many lengths. The CPU compiles each block."""
    lengths = {round(1.5**power) * factor for power in range(28) for factor in (1, 4)}
    return {
        (each.kernel, *each.defines.items(), "PARTS" in each.arguments, has_vector_warps(target) and each.block)
        for length in lengths
        for each in plan_of(target, operation, np.empty((max(2**16 // length, 1), length), np.float32)).launches
    }


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def assert_all_same_bits(actual, expected):
    for one, other in zip(as_tuple(actual), as_tuple(expected), strict=True):
        assert_same_bits(one, other)
