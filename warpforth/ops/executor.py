"""The one path by which every op runs: describe the arrays, choose the device, key, look up, run."""

import math
import operator
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.ops import arguments
from warpforth.ops.definition import CAN_WAIT, Op
from warpforth.ops.loaded_plan import LoadedPlan
from warpforth.ops.plan import FULL_ALIGNMENT, OUT, BadArgumentError, Operand
from warpforth.runtime import devices, recording
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.describing import describe_all
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.launch.launcher import sanitizer_for
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views.view import ArrayView, UnusableArrayError

_MOST_PLANS = 1024
_PLAIN_TYPES = frozenset({type(None), bool, int, float, str})
_key_of = operator.attrgetter("key")

_plans: BoundedTable[LoadedPlan] = BoundedTable(_MOST_PLANS)
_sanitized: ContextVar[list[LaunchResult] | None] = ContextVar("sanitized", default=None)


@contextmanager
def sanitized() -> Iterator[list[LaunchResult]]:
    """Inside this, ops run on the CPU under the sanitizer, and the list gains the result of each launch."""
    results: list[LaunchResult] = []
    token = _sanitized.set(results)
    try:
        yield results
    finally:
        _sanitized.reset(token)


def execute(op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device_name: DeviceName) -> Any:
    """Runs `op` on the caller's arrays and options, and returns `out` or a new array."""
    names, arrays = [*inputs], [*inputs.values()]
    if out is not None:
        names.append(OUT)
        arrays.append(out)
    try:
        # Describe the arrays, and choose the device.
        try:
            views, stream = describe_all(arrays)
        except UnusableArrayError as error:
            raise arguments.unusable(names[error.position], arrays[error.position], error) from error.__cause__
        if (results := _sanitized.get()) is None:
            device = devices.choose(device_name, views, names)
        else:
            device = sanitizer_for(device_name, views, names)

        # Check the options. Planning sees only the class of a run-time scalar.
        planned: dict[str, Hashable] = {}
        scalars: dict[str, Any] = {}
        differentiated: dict[str, Any] = {}  # the arguments that autograd wants a gradient for
        for name, value in options.items():
            check, may_be_none, is_scalar, classify = op.options[name]
            if type(value) not in _PLAIN_TYPES:
                value = arguments.readable_option(name, value, device, stream, differentiated)
            if value is not None or not may_be_none:
                value = check(name, value)
                if is_scalar:
                    scalars[name], value = value, classify(value) if classify else True
            planned[name] = value
        if op.needs_to_wait:
            planned[CAN_WAIT] = not (recording.is_recording() or device.is_capturing(stream))

        # Key and look up. The arrays' types decide which library allocates.
        key = op.name, device, *names, *map(type, arrays), *map(_key_of, views), *planned.values()
        if (plan := _plans.get(key)) is None:
            operands = dict(zip(names, map(_operand, views), strict=True))
            plan = LoadedPlan(op.name, op.plan(device.target, operands, planned), device, names, views)
            _plans.add(key, plan)
        return plan.run(arrays, views, stream, scalars, differentiated, results)
    except BadArgumentError as error:
        raise ArgumentError(f"{op.name}: {error}") from error.__cause__


def _operand(view: ArrayView) -> Operand:
    return Operand(view.shape, view.dtype, view.strides, alignment=math.gcd(view.address, FULL_ALIGNMENT))
