"""The shapes of an op's results when its arrays' sizes are symbolic, found by running its plan.

A plan compares sizes at every turn to choose its tiles, and on PyTorch's symbolic integers each comparison would become
a guard, and so a compilation. So it runs on the sizes of the example that is being traced, as integers that remember
how they were computed. It adds no guard: each real call is planned, and checked, for its own sizes.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import torch

from warpforth.errors import ArgumentError
from warpforth.ops import executor
from warpforth.ops.definition import CAN_WAIT, Op
from warpforth.ops.plan import ArrayRef, BadArgumentError, Operand
from warpforth.ops.pytorch.element_types import torch_type
from warpforth.runtime import devices
from warpforth.runtime.views.tensors import element_of
from warpforth.runtime.views.view import HOST

_USUAL_SIZE = 256  # the first guess for a size that has no example


class _Size(int):
    """An example's value of a symbolic integer. `symbolic` is put off, since few of a plan's sums reach a result."""

    symbolic: Callable[[], Any]


def _size(example: int, symbolic: Callable[[], Any]) -> _Size:
    size = _Size(example)
    size.symbolic = symbolic
    return size


def _example_of(value: Any, unknown: Mapping[str, int]) -> Any:
    if isinstance(value, (list, tuple)):
        return tuple(_example_of(each, unknown) for each in value)
    if isinstance(value, torch.SymFloat):  # which decides no shape
        return 1.0 if value.node.hint is None else value.node.hint
    if not isinstance(value, torch.SymInt):
        return value
    return _size(unknown[str(value)] if _is_unknown(value) else value.node.hint, lambda: value)


def _is_unknown(value: Any) -> bool:
    """Whether it is a size that depends on a tensor's values, and so has no example."""
    return isinstance(value, torch.SymInt) and value.node.hint is None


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
    tensors = list(inputs.values())
    sizes = [size for each in tensors for size in each.shape]
    names = list(dict.fromkeys(str(each) for each in (*sizes, *options.values()) if _is_unknown(each)))
    # An unknown size must often equal another operand's.
    guesses = [_USUAL_SIZE, *(int(_example_of(each, {})) for each in sizes if not _is_unknown(each))]
    errors = []
    for guess in dict.fromkeys(guesses if names else guesses[:1]):
        try:
            results = _planned(op, inputs, options, unknown := dict.fromkeys(names, guess))
            break
        except ArgumentError as error:
            errors.append(error)
    else:
        raise errors[0]
    shapes = [[*map(_symbolic, each.shape)] for each in results]
    for name in names:  # if it may be 1, and be broadcast, then it does not give the result its size
        with suppress(ArgumentError):
            for shape, other in zip(shapes, _planned(op, inputs, options, unknown | {name: 1}), strict=True):
                for axis, size in enumerate(other.shape):
                    if str(shape[axis]) == name and size != 1:
                        shape[axis] = torch.library.get_ctx().new_dynamic_size()
    model = next((each for each in tensors if not each.is_cpu), tensors[0])
    return [model.new_empty(shape, dtype=torch_type(each.dtype)) for shape, each in zip(shapes, results, strict=True)]


def _planned(
    op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], unknown: Mapping[str, int]
) -> tuple[ArrayRef, ...]:
    """The results of the plan for the example, with these guesses for its unknown sizes."""
    operands = {
        name: Operand(_example_of(each.shape, unknown), element_of(each.dtype)) for name, each in inputs.items()
    }
    examples = {name: _example_of(value, unknown) for name, value in options.items()}
    try:
        planned, _ = executor.checked_options(op, examples)
        # A check gives plain integers, which have lost their symbols.
        planned |= {name: value for name, value in examples.items() if _is_the_same_integers(value, planned[name])}
        # Results are alike on every device, and the CPU's target needs no driver.
        return op.plan(devices.choose(HOST).target, operands, planned | {CAN_WAIT: False}).outputs
    except BadArgumentError as error:
        raise executor.naming(op, error) from error.__cause__


def _is_the_same_integers(example: Any, checked: Any) -> bool:
    return isinstance(example, (_Size, tuple)) and not isinstance(checked, bool) and example == checked
