"""The shapes of an op's results when its arrays' sizes are symbolic, found by running its plan.

A plan compares sizes at every turn to choose its tiles, and on PyTorch's symbolic integers each comparison would become
a guard, and so a compilation. So it runs on the sizes of the example that is being traced, as integers that remember
how they were computed. It adds no guard: each real call is planned, and checked, for its own sizes.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch

from warpforth.ops import executor
from warpforth.ops.definition import CAN_WAIT, Op
from warpforth.ops.plan import BadArgumentError, Operand
from warpforth.ops.pytorch.element_types import torch_type
from warpforth.runtime import devices
from warpforth.runtime.views.tensors import element_of
from warpforth.runtime.views.view import HOST

_DATA_DEPENDENT = 256  # stands for a size that depends on a tensor's values, and so has no example


class _Size(int):
    """An example's value of a symbolic integer. `symbolic` is put off, since few of a plan's sums reach a result."""

    symbolic: Callable[[], Any]


def _size(example: int, symbolic: Callable[[], Any]) -> _Size:
    size = _Size(example)
    size.symbolic = symbolic
    return size


def _example_of(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(map(_example_of, value))
    if isinstance(value, torch.SymFloat):  # which decides no shape
        return 1.0 if value.node.hint is None else value.node.hint
    if not isinstance(value, torch.SymInt):
        return value
    return _size(_DATA_DEPENDENT if value.node.hint is None else value.node.hint, lambda: value)


def _symbolic(size: int) -> Any:
    return size.symbolic() if isinstance(size, _Size) else size


def _follow(name: str) -> None:
    """Makes an arithmetic operator on a `_Size` and any integer, in either order, give a `_Size`."""
    compute = getattr(operator, name)

    def apply(left: int, right: int) -> Any:
        if not isinstance(left, int) or not isinstance(right, int):
            return NotImplemented
        return _size(compute(int(left), int(right)), lambda: compute(_symbolic(left), _symbolic(right)))

    setattr(_Size, f"__{name}__", apply)
    setattr(_Size, f"__r{name}__", lambda right, left: apply(left, right))


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    _follow(_name)
_Size.__neg__ = lambda size: 0 - size  # type: ignore[method-assign]
_Size.__divmod__ = lambda size, by: (size // by, size % by)  # type: ignore[method-assign]


def empty_results(op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> list[Any]:
    """Tensors like those that `op` would return. It raises as a real call would, for all that shapes and types show."""
    operands = {name: Operand(_example_of(each.shape), element_of(each.dtype)) for name, each in inputs.items()}
    examples = {name: _example_of(value) for name, value in options.items()}
    try:
        planned, _ = executor.checked_options(op, examples)
        # A check gives plain integers, which have lost their symbols.
        planned |= {name: value for name, value in examples.items() if _is_the_same_integers(value, planned[name])}
        # Results are alike on every device, and the CPU's target needs no driver.
        plan = op.plan(devices.choose(HOST).target, operands, planned | {CAN_WAIT: False})
    except BadArgumentError as error:
        raise executor.naming(op, error) from error.__cause__
    tensors = list(inputs.values())
    model = next((each for each in tensors if not each.is_cpu), tensors[0])
    return [model.new_empty([*map(_symbolic, each.shape)], dtype=torch_type(each.dtype)) for each in plan.outputs]


def _is_the_same_integers(example: Any, checked: Any) -> bool:
    return isinstance(example, (_Size, tuple)) and not isinstance(checked, bool) and example == checked
