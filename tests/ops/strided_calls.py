"""Runs an op on arrays in random layouts, for the property tests."""

import numpy as np

from tests.ops.conftest import BF16, exact, poisoned
from tests.ops.support import H100, plan_of, sanitized_as_for_a_gpu, strided
from warpforth import ops


def float_type(rng):
    return [np.float32, np.float16, BF16][rng.integers(3)]


def some_shape(rng, rank, last=(1, 3, 8, 40, 264)):
    return (*rng.choice([1, 2, 3, 5], rank - 1).tolist(), int(rng.choice(last))) if rank else ()


def run_strided(device, rng, operation, *args, like=None, **options):
    """The result of a call whose arrays, and whose `out` if it is `like` one, have layouts drawn from `rng`.

    Nothing may be copied, and no gap of `out` written. On the CPU, its own variant and a GPU's are both sanitized.
    """

    def view(array):
        return strided(array, rng, has_unit_stride=rng.random() < 0.75)

    args = [view(each) if isinstance(each, np.ndarray) else each for each in args]
    if like is not None:
        options["out"] = view(poisoned(like.shape, like.dtype))
    assert plan_of(H100, operation, *args, **options).copies == ()
    if device == "cpu":
        sanitized_as_for_a_gpu(operation, *args, **options)
        with ops.sanitized() as launches:
            operation(*args, **options)
        assert [str(finding) for launch in launches for finding in launch.findings] == []
    if like is None:
        return operation(*args, **options, device=device)
    out = options["out"]
    out[...] = poisoned(like.shape, like.dtype)
    operation(*args, **options, device=device)
    assert _written(out if out.base is None else out.base) == _written(out)
    return out


def _written(array):
    return np.count_nonzero(array != -77 if array.dtype.kind == "i" else ~np.isnan(exact(array.real)))
