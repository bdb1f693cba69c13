"""Runs every op: it looks up the op's plan, and does the work that depends on addresses and values."""

import functools
import math
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from warpforth.backends.nvptx import architectures
from warpforth.errors import ArgumentError
from warpforth.ops import allocation, call_checks, gradients, kernels
from warpforth.ops.definition import CAN_WAIT, Op
from warpforth.ops.plan import ERRORS, FULL_ALIGNMENT, OUT, ArrayRef, BadArgumentError, Operand, OpPlan, ScalarRef
from warpforth.runtime import arrays as array_views
from warpforth.runtime import devices
from warpforth.runtime.arrays import HOST, ArrayRecord
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.launch import recording
from warpforth.runtime.results import DeviceName, LaunchResult
from warpforth.runtime.views import libraries
from warpforth.target import LARGEST_LAUNCH, Feature, Target

_MOST_PLANS = 1024
_plans: dict[Hashable, OpPlan] = {}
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


def execute(op: Op, arrays: dict[str, Any], options: dict[str, Any], out: Any, device: DeviceName) -> Any:
    """Runs `op`, and returns `out` or a new array. The first of `arrays` on a GPU, or else the first, gives its kind"""
    try:
        devices.check_name(device)
        if out is not None:
            arrays[OUT] = out
        followed = gradients.followed_by_autograd(arrays)
        if OUT in followed and gradients.is_intermediate(out):
            arrays[OUT] = out.detach()
        views = {name: _describe(name, value) for name, value in arrays.items()}
        results = _sanitized.get()
        placed = {name: view.device for name, view in views.items() if view.device != HOST}
        gpu = devices.choose(device if results is None else "cpu", placed)

        scalars, planned = {}, {}
        for name, value in options.items():
            option = op.options[name]
            if value is not None or not option.may_be_none:
                value = option.check(name, _read_scalars(name, value, followed))
                if option.is_scalar:
                    scalars[name], value = value, option.classify(value) if option.classify else True
            planned[name] = value
        if op.needs_to_wait:
            planned[CAN_WAIT] = not recording.is_recording()
        operands = {
            name: Operand(v.shape, v.dtype, None if v.is_contiguous else (), math.gcd(v.address, FULL_ALIGNMENT))
            for name, v in views.items()
        }
        key = op.name, _target_of(gpu), *operands.items(), *planned.values()
        if (plan := _plans.get(key)) is None:
            plan = _plan(op, _target_of(gpu), operands, planned)
            if len(_plans) >= _MOST_PLANS:
                _plans.clear()
            _plans[key] = plan

        for name, alignment in plan.copies.items():
            arrays[name] = allocation.contiguous_copy(name, arrays[name], alignment)
            views[name] = _describe(name, arrays[name])
        call_checks.check_bounds(plan.bounds, views, scalars)
        first = min((name for name in views if name != OUT), key=lambda name: views[name].device == HOST)
        if out is None:
            out = allocation.empty(arrays[first], views[first], plan.output.shape, plan.output.dtype)
            views[OUT] = _describe(OUT, out)
        else:
            call_checks.check_out(views, plan.may_alias)
        for each in plan.scratch:
            views[each.name] = _describe(OUT, allocation.empty(arrays[first], views[first], each.shape, each.dtype))
        if followed:
            gradients.forbid_backward(op.name, out, plan.output.dtype, followed)
        if plan.kernel_checks:
            errors = np.full(len(plan.kernel_checks), call_checks.NO_ERROR, np.int32)
            views[ERRORS] = _describe(ERRORS, errors)

        for kernel, launch in [(kernels.for_launch(each), each) for each in plan.launches]:
            args = {
                param: views[each.name]._replace(shape=each.shape, dtype=each.dtype)
                if isinstance(each, ArrayRef)
                else scalars[each.name]
                if isinstance(each, ScalarRef)
                else each
                for param, each in launch.arguments.items()
            }
            label = gpu.label if gpu else "cpu"
            result = kernel.launch(args, launch.grid, launch.block, label, sanitize=results is not None)
            if results is not None:
                results.append(result)
        if plan.kernel_checks:
            call_checks.raise_reported(plan.kernel_checks, errors.tolist())
    except BadArgumentError as error:
        raise ArgumentError(f"{op.name}: {error}") from error.__cause__
    return out


def is_read_on_device(value: Any) -> bool:
    """Whether a value that may be a number or an array goes to the kernel as an array.

    One number on the host is read at once, which spares a GPU a copy and a wait, unless a replay must read it again.
    """
    if not _is_array(value):
        return False
    if getattr(value, "shape", None) != () or recording.is_recording():
        return True
    try:
        return _describe("", value).device != HOST
    except BadArgumentError:
        return True


def _plan(op: Op, target: Target, operands: Mapping[str, Operand], options: Mapping[str, Any]) -> OpPlan:
    return op.plan(target, operands, options)


@functools.cache
def _target_of(gpu: Device | None) -> Target:
    if gpu is None:
        return Target("cpu", LARGEST_LAUNCH, frozenset({Feature.VECTOR_WARPS, Feature.TILES}), 1)
    tiles = (Feature.TILES, Feature.TENSOR_CORES) if gpu.capability >= architectures.FIRST_WITH_TILES else ()
    return Target(gpu.architecture, gpu.limits, frozenset(tiles), 132)


def _is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def _describe(name: str, value: object) -> ArrayRecord:
    try:
        record = array_views.describe(value)
    except array_views.UnusableArrayError as error:
        raise BadArgumentError(name, f"cannot be used: {error}") from error.__cause__
    if record is None:
        raise BadArgumentError(name, f"must be an array, not {type(value).__name__}")
    return record


def _read_scalars(name: str, value: Any, followed: dict[str, Any]) -> Any:
    """Prepares an option that may come as an array of one element, or as a pair of them, to be read as numbers."""
    if isinstance(value, (tuple, list)) and any(map(_is_array, value)):
        return tuple(_read_scalars(name, each, followed) for each in value)
    if not _is_array(value):
        return value
    if recording.is_recording():
        raise BadArgumentError(name, "cannot be an array inside `record`: a replay would not read it again")
    if not libraries.is_torch(value):
        return value
    _describe(name, value)  # which refuses a tensor with no value to read
    followed |= gradients.followed_by_autograd({name: value})
    return value.detach()
