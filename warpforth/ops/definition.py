"""How an op is defined: its name, its planning function, and a check for each of its options."""

import math
import operator
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.ops.plan import FLOATS, BadArgumentError, Operand, OpPlan
from warpforth.runtime.views.view import type_name
from warpforth.target import Target

Operands = Mapping[str, Operand]  # by argument, with the caller's `out` if there is one
Options = Mapping[str, Any]  # as their checks return them
# Takes an argument's name and the caller's value, and returns the value as plain data or raises `BadArgumentError`.
# Its return annotation is the option's type in the schema of PyTorch's operator.
Check = Callable[[str, Any], Hashable]

PLAIN_TYPES = frozenset({type(None), bool, int, float, str})  # of the options that are usual
# An option that the executor sets, for an op that `needs_to_wait`: it is False inside a capture or a recording.
CAN_WAIT = "can_wait"
_LARGEST_F32 = 3.4028234e38


class Option(NamedTuple):
    """An argument of an op that is not an array."""

    check: Check
    may_be_none: bool = False
    # A run-time scalar goes to the kernel at each call, so a new value needs no new plan. In its place the planning
    # function sees `classify(value)`, or without `classify` only True. None stays None.
    is_scalar: bool = False
    classify: Callable[[Any], Hashable] | None = None
    # Whether a trace may do without its value, as it must if that is in a tensor. It always may for a run-time scalar.
    decides_no_shape: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    """All that the executor knows about an op, and all that makes it an operator of PyTorch's."""

    name: str
    plan: Callable[[Target, Operands, Options], OpPlan]  # pure: it compiles, allocates and launches nothing
    inputs: tuple[str, ...]  # the names of all the arrays that it may read, in the order in which a call gives them
    options: Mapping[str, Option] = field(default_factory=dict)
    needs_to_wait: bool = False  # whether its plans have `kernel_checks` where `CAN_WAIT` allows
    has_more_results: bool = False  # whether a plan may declare more than one

    def __post_init__(self) -> None:
        DEFINED[self.name] = self


DEFINED: dict[str, Op] = {}


def flag(name: str, value: object) -> bool:
    if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
        raise BadArgumentError.expecting(name, "True or False", value)
    return bool(value)


def forth_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise BadArgumentError(name, f"must be Forth text, not {type(value).__name__}")
    return value


def choice(names: Collection[str], wanted: str) -> Check:
    """The check for one of `names`, which a message spells as `wanted`."""

    def check(name: str, value: object) -> str:
        if not isinstance(value, str) or value not in names:
            raise BadArgumentError.expecting(name, wanted, value)
        return value

    return check


def element_type(types: Collection[DType], wanted: str) -> Check:
    """The check for one of `types`, as NumPy, PyTorch or a kernel has or names it. It gives NumPy's name."""
    names = {name: each.numpy_name for name, each in dtypes.ELEMENTS.items() if each in types}
    names |= {each.numpy_name: each.numpy_name for each in types}

    def check(name: str, value: object) -> str:
        if (found := names.get(type_name(value))) is None:
            raise BadArgumentError.expecting(name, wanted, value)
        return found

    return check


float_type = element_type(FLOATS, "float32, float16 or bfloat16")


def number(least: float = -math.inf) -> Check:
    """The check for a number that is finite in f32, and at least `least`."""

    def check(name: str, value: Any) -> float:
        if type(value) is not float or not abs(value) <= _LARGEST_F32:
            value = _finite_float(name, value)
        if value < least:
            raise BadArgumentError.expecting(name, f"at least {least}", value)
        return float(value)

    return check


def _finite_float(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError, RuntimeError):
        if not isinstance(value, (str, bytes, bool)) and math.isfinite(dtypes.to_f32(float(value))):
            return float(value)
    raise BadArgumentError.expecting(name, "a finite number", value)


class _NotAnInteger(str):
    """The `repr` of a value that `any_integer` could not convert."""

    def __repr__(self) -> str:
        return str(self)


def any_integer(name: str, value: Any) -> int | _NotAnInteger:
    """The check for an integer whose range follows from the shapes. It refuses nothing: `require_integer` does."""
    if type(value) is int:
        return value
    with suppress(TypeError, RuntimeError):
        if not isinstance(value, bool):
            return operator.index(value)
    return _NotAnInteger(repr(value))


def require_integer(name: str, value: object, least: int, most: int = limits.DIMENSION) -> int:
    converted = value if type(value) is int else any_integer(name, value)
    if not isinstance(converted, int) or not least <= converted <= most:
        raise BadArgumentError.expecting(name, f"an integer from {least:,} to {most:,}", value)
    return converted


def integer(least: int, most: int = limits.DIMENSION) -> Check:
    """The check for an integer from `least` to `most`."""

    def check(name: str, value: object) -> int:
        return require_integer(name, value, least, most)

    return check
