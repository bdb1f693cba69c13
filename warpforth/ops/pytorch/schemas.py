"""An operator's schema, worked out from its `Op`, and the passage between its arguments and the op's."""

import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch

from warpforth.ops.definition import Op, Option

_SCHEMA_TYPES = {bool: "bool", int: "SymInt", float: "float", str: "str"}


class Param(NamedTuple):
    """One of an operator's. An option that may be a tensor of one element has two, of which a call gives one."""

    identifier: str
    type: str  # in the schema, without the `?` that all have
    name: str  # of the op's input or option
    is_input: bool = False
    length: int = 0  # of an option that is a list


def params_of(op: Op) -> tuple[Param, ...]:
    """The inputs, the options, and those options again that may be tensors. After them comes only `device`."""
    params = [Param(_identifier(name), "Tensor", name, is_input=True) for name in op.inputs]
    as_tensors = []
    for name, option in op.options.items():
        identifier, (type, length) = _identifier(name), _schema_type(option)
        params.append(Param(f"{identifier}_value" if name in op.inputs else identifier, type, name, length=length))
        if option.is_scalar or type == "float":
            as_tensors.append(Param(f"{identifier}_tensor", "Tensor", name))
    return (*params, *as_tensors)


def schema(op: Op, params: Sequence[Param]) -> str:
    listed = "".join(f"{each.type}? {each.identifier}=None, " for each in params)
    return f"{op.name}({listed}str? device=None) -> {'Tensor[]' if op.has_more_results else 'Tensor'}"


def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def _schema_type(option: Option) -> tuple[str, int]:
    returned = typing.get_type_hints(option.check)["return"]
    first, *others = typing.get_args(returned) or [returned]
    if typing.get_origin(returned) is tuple:
        return f"{_SCHEMA_TYPES[first]}[]", 1 if ... in others else 1 + len(others)
    return _SCHEMA_TYPES[first], 0


def arguments_for(
    params: Sequence[tuple[Any, ...]], inputs: Mapping[str, Any], options: Mapping[str, Any], device: str | None
) -> list[Any]:
    """The operator's arguments for a call of the op. `torch.compile` traces this, with `params` as plain tuples."""
    arguments = []
    for _, type, name, is_input, length in params:
        value = inputs.get(name) if is_input else options.get(name)
        if isinstance(value, torch.Tensor) != (type == "Tensor"):
            value = None
        elif length and value is not None and not isinstance(value, (tuple, list)):
            value = [value] * length
        arguments.append(value)
    return [*arguments, device]


def call_for(params: Sequence[Param], arguments: Sequence[Any]) -> tuple[dict[str, Any], dict[str, Any], str | None]:
    """The op's inputs, options and device, from arguments of which PyTorch has dropped any last Nones."""
    inputs: dict[str, Any] = {}
    options = {each.name: None for each in params if not each.is_input}
    for param, value in zip(params, arguments, strict=False):
        if value is not None:
            (inputs if param.is_input else options)[param.name] = value
    return inputs, options, arguments[-1] if len(arguments) > len(params) else None
