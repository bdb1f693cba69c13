"""Awkward values for each element type, and what storing them must leave."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

from tests.support import FLOAT_TYPES, MAX, MIN, TYPES

INTEGERS = [0, 1, -1, 127, 128, -128, -129, 255, 256, 32767, 32768, -32769, 65535, 65536]
INTEGERS += [2**31 - 1, 2**31, -(2**31) - 1, 2**32 - 1, 2**32 + 5, 0x0123456789ABCDEF, MAX, MIN]


def awkward_floats():
    """For each narrow type: ties, their neighbours, and both ends of its range."""
    values = [0.0, math.inf, math.nan, 0.1, 1e300, 5e-324]
    for dtype in list(FLOAT_TYPES.values())[:3]:
        about = ml_dtypes.finfo(dtype)
        step, least, most = float(about.eps), float(about.smallest_subnormal), float(about.max)
        for tie in (1 + step / 2, 1 + 3 * step / 2, least / 2, 3 * least / 2, (most + 2.0**about.maxexp) / 2):
            values += [tie, *(tie * (1 + nudge) for nudge in (2.0**-50, -(2.0**-50), 2.0**-22, -(2.0**-22)))]
        values += [least, most]
    return np.array([*values, *(-each for each in values)])


def _nearest(number, about):
    if not math.isfinite(number) or number == 0:
        return number
    unit = Fraction(2) ** (max(math.frexp(number)[1] - 1, about.minexp) - about.nmant)
    result = round(Fraction(abs(number)) / unit) * unit
    return math.copysign(math.inf if result > float(about.max) else float(result), number)


def stored(values, name):
    """Floats round once, in exact arithmetic: ml_dtypes would go through f32."""
    values = np.asarray(values)
    if name not in FLOAT_TYPES:
        return values.astype(TYPES[name])
    about = ml_dtypes.finfo(TYPES[name])
    nearest = [_nearest(float(each), about) for each in values.ravel()]
    return np.array(nearest).astype(TYPES[name]).reshape(values.shape)


def small(name, shape, seed=0):
    """Whole numbers that the type holds exactly, of both signs if it has both."""
    low = 0 if name.startswith("u") else -100
    return np.random.default_rng(seed).integers(low, low + 200, shape).astype(TYPES[name])
