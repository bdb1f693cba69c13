"""The one path by which every op runs: describe the arrays, choose the device, key, look up, run.

A call on PyTorch's tensors first passes through `ops.pytorch`, which comes back to `run`.
"""

import functools
import math
import operator
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from warpforth.errors import ArgumentError
from warpforth.ops import arguments, numpy_shortcuts
from warpforth.ops.definition import CAN_WAIT, PLAIN_TYPES, Op
from warpforth.ops.loaded_plan import LoadedPlan, PreparedCall
from warpforth.ops.plan import FULL_ALIGNMENT, OUT, BadArgumentError, Operand
from warpforth.runtime import devices, recording
from warpforth.runtime.arrays.device_array import DeviceArray
from warpforth.runtime.bounded_table import BoundedTable
from warpforth.runtime.describing import describe_all
from warpforth.runtime.devices import DeviceName
from warpforth.runtime.launch.launcher import sanitizer_for
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.untraced import DYNAMO, untraced
from warpforth.runtime.views.view import ArrayView, UnusableArrayError

MOST_PLANS = 1024
_NOT_TENSORS = PLAIN_TYPES | {tuple, np.ndarray, DeviceArray}
_key_of = operator.attrgetter("key")

_plans: BoundedTable[LoadedPlan] = BoundedTable(MOST_PLANS)
_sanitized: ContextVar[list[LaunchResult] | None] = ContextVar("sanitized", default=None)
sanitized_launches = _sanitized.get  # None outside `sanitized`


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
    """Runs `op` on the caller's arrays and options, and returns `out` or a new array, or a tuple of several."""
    compiler = getattr(sys.modules.get("torch"), "compiler", None)
    if compiler is None:
        return _run_without_tensors(op, inputs, options, out, device_name)
    if compiler.is_dynamo_compiling():
        # `torch.compile` really performs an import as it traces, which registers the operators if nothing has yet.
        from warpforth.ops.pytorch import routing

        return routing.call_in_compiler(op, inputs, options, out, device_name)
    if _NOT_TENSORS.issuperset(map(type, (*inputs.values(), *options.values(), out))):
        return (_run_untraced if DYNAMO in sys.modules else _run_without_tensors)(op, inputs, options, out, device_name)
    return _route_for_pytorch()(op, inputs, options, out, device_name)


@functools.cache
def _route_for_pytorch() -> Callable[..., Any]:
    from warpforth.ops.pytorch import routing

    return routing.call


def run(
    op: Op,
    inputs: Mapping[str, Any],
    options: Mapping[str, Any],
    out: Any,
    device_name: DeviceName,
    keep: Callable[[PreparedCall], None] | None = None,
) -> Any:
    """`execute`, for which a tensor is only memory. `keep` is given the call's launches, if they can be repeated."""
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

        for name, value in options.items():
            if type(value) not in PLAIN_TYPES:
                options = {**options, name: arguments.readable_option(name, value, device, stream)}
        planned, scalars = checked_options(op, options)
        if op.needs_to_wait:
            planned[CAN_WAIT] = not (recording.is_recording() or device.is_capturing(stream))

        # Key and look up. The arrays' types decide which library allocates.
        key = op.name, device, *names, *map(type, arrays), *map(_key_of, views), *planned.values()
        if (plan := _plans.get(key)) is None:
            operands = dict(zip(names, map(_operand, views), strict=True))
            plan = LoadedPlan(op.plan(device.target, operands, planned), device, names, views)
            _plans.add(key, plan)
        return plan.run(arrays, views, stream, scalars, results, keep)
    except BadArgumentError as error:
        raise naming(op, error) from error.__cause__


def _run_without_tensors(
    op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: Any, device_name: DeviceName
) -> Any:
    if type(next(iter(inputs.values()), None)) is np.ndarray and _sanitized.get() is None:
        return numpy_shortcuts.run(op, inputs, options, out, device_name, run)
    return run(op, inputs, options, out, device_name)


_run_untraced = untraced(_run_without_tensors)


def checked_options(op: Op, options: Mapping[str, Any]) -> tuple[dict[str, Hashable], dict[str, Any]]:
    """The options as planning sees them, which is only the class of a run-time scalar, and those scalars."""
    planned: dict[str, Hashable] = {}
    scalars: dict[str, Any] = {}
    for name, value in options.items():
        check, may_be_none, is_scalar, classify, _ = op.options[name]
        if value is not None or not may_be_none:
            value = check(name, value)
            if is_scalar:
                scalars[name], value = value, classify(value) if classify else True
        planned[name] = value
    return planned, scalars


def naming(op: Op, error: BadArgumentError) -> ArgumentError:
    return ArgumentError(f"{op.name}: {error}")


def _operand(view: ArrayView) -> Operand:
    return Operand(view.shape, view.dtype, view.strides, alignment=math.gcd(view.address, FULL_ALIGNMENT))
