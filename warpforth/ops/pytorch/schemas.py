"""An operator's schema, worked out from its `Op`, and the passage between its arguments and the op's."""

import functools
import inspect
import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from warpforth.ops.definition import DEFINED, Op, Option
from warpforth.runtime.untraced import constant_in_compiler
from warpforth.runtime.views.view import type_name

# A `Scalar`, unlike a `float`, may be symbolic, as one that is computed from a size is.
_SCHEMA_TYPES = {bool: "bool", int: "SymInt", float: "Scalar", str: "str"}
# The Python types that a param of each of those takes.
_TAKES = {
    "bool": (int, torch.SymBool),
    "SymInt": (int, torch.SymInt),
    "Scalar": (float, int, torch.SymFloat, torch.SymInt),
    "str": (str,),
}
_ELEMENT_TYPES = (torch.dtype, np.dtype, type)
# What a param holds. An option that may be a tensor of one element has two params, of which a call gives one.
_INPUT, _OPTION, _TENSOR_OPTION = "input", "option", "tensor option"


class Param(NamedTuple):
    role: str
    name: str  # of the op's input or option
    identifier: str
    type: str  # in the schema, or that of its elements
    length: int = 0  # of an option that is a list
    default: Any = None  # of an option that a call of the operator leaves out


@functools.cache
def params_of(op: Op) -> list[Param]:
    """The inputs, the options, and those options again that may be tensors. After them comes only `device`."""
    params = [Param(_INPUT, name, _identifier(name), "Tensor") for name in op.inputs]
    as_tensors, defaults = [], _defaults(op)
    for name, option in op.options.items():
        identifier, (type, length) = _identifier(name), _schema_type(option)
        own = f"{identifier}_value" if name in op.inputs else identifier
        params.append(Param(_OPTION, name, own, type, length, defaults.get(name)))
        if option.is_scalar or option.decides_no_shape or type == "Scalar":
            as_tensors.append(Param(_TENSOR_OPTION, name, f"{identifier}_tensor", "Tensor"))
    return params + as_tensors


def _defaults(op: Op) -> dict[str, Any]:
    """Those of the op's function, which stands beside its plan."""
    function = getattr(inspect.getmodule(op.plan), op.name, None)
    params = inspect.signature(function).parameters.values() if function else ()
    return {each.name: each.default for each in params if each.default is not each.empty}


def schema(op: Op, params: Sequence[Param]) -> str:
    listed = "".join(f"{each.type}{'[]' if each.length else ''}? {each.identifier}=None, " for each in params)
    return f"{op.name}({listed}str? device=None) -> {'Tensor[]' if op.has_more_results else 'Tensor'}"


@constant_in_compiler
def _param(op_name: str, role: str, name: str) -> tuple[str, str, int]:
    """A param's identifier, type and length. The identifier is empty if the op has no such param."""
    return next((each[2:5] for each in params_of(DEFINED[op_name]) if each[:2] == (role, name)), ("", "", 0))


@constant_in_compiler
def _never_none(op_name: str) -> tuple[str, ...]:
    return tuple(name for name, option in DEFINED[op_name].options.items() if not option.may_be_none)


def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def _schema_type(option: Option) -> tuple[str, int]:
    returned = typing.get_type_hints(option.check)["return"]
    first, *others = typing.get_args(returned) or [returned]
    if typing.get_origin(returned) is not tuple:
        return _SCHEMA_TYPES[first], 0
    return _SCHEMA_TYPES[first], 1 if ... in others else 1 + len(others)


def arguments_for(op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], device: Any) -> dict[str, Any] | None:
    """The operator's arguments for a call of the op, or None if its schema cannot hold them.

    `torch.compile` traces this for every call in a model, slowly, so it does little for the options that are None.
    """
    arguments, required = {}, _never_none(op.name)
    for name, value in inputs.items():
        identifier = _param(op.name, _INPUT, name)[0]
        if not identifier or not isinstance(value, torch.Tensor):
            return None
        arguments[identifier] = value
    for name, value in options.items():
        if value is None:
            if name in required:  # the operator would take its default
                return None
            continue
        identifier, type, length = _param(op.name, _OPTION, name)
        if length or not isinstance(value, _TAKES[type]):
            if isinstance(value, (np.ndarray, np.generic)):  # whose value the compiler does not know
                value = torch.as_tensor(value) if torch.compiler.is_dynamo_compiling() else value.tolist()
            if isinstance(value, torch.Tensor) and (as_tensor := _param(op.name, _TENSOR_OPTION, name)[0]):
                identifier = as_tensor
            elif (value := _converted(value, type, length)) is None:
                return None
        arguments[identifier] = value
    if isinstance(device, torch.device):
        device = device.type if device.type != "cuda" or device.index is None else f"cuda:{device.index}"
    if not (device is None or isinstance(device, str)):
        return None
    return {**arguments, "device": device}


def _converted(value: Any, type: str, length: int) -> Any:
    """An option as its param takes it, or None."""
    if length:
        elements = list(value) if isinstance(value, (tuple, list)) else [value] * length
        return elements if all(isinstance(each, _TAKES[type]) for each in elements) else None
    value = type_name(value) if isinstance(value, _ELEMENT_TYPES) else value
    return value if isinstance(value, _TAKES[type]) else None


def call_for(params: Sequence[Param], arguments: Sequence[Any]) -> tuple[dict[str, Any], dict[str, Any], str | None]:
    """The op's inputs, options and device, from arguments of which PyTorch has dropped any last Nones."""
    inputs: dict[str, Any] = {}
    options = {each.name: each.default for each in params if each.role == _OPTION}
    for param, value in zip(params, arguments, strict=False):
        if value is not None:
            (inputs if param.role == _INPUT else options)[param.name] = value
    return inputs, options, arguments[-1] if len(arguments) > len(params) else None
