"""Registers an `Op` as an operator, `torch.ops.warpforth.NAME`, which is what PyTorch's traces and modes see."""

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from warpforth.ops.definition import DEFINED, Op
from warpforth.ops.pytorch import autocast, autograd, result_shapes, schemas, shortcuts
from warpforth.ops.pytorch.library import LIBRARY
from warpforth.runtime.untraced import constant_in_compiler, untraced

_Key = torch._C.DispatchKey
_run = untraced(shortcuts.run)

_registered: dict[str, "_Operator"] = {}
_registering = threading.Lock()


@constant_in_compiler
def register(name: str) -> str:
    """Registers the op of this name, unless that has been done, and gives the name back."""
    with _registering:
        if name not in _registered:
            _registered[name] = _Operator(DEFINED[name])
    return name


class _Operator:
    """An operator's implementations, one for each of the dispatcher's layers."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self._params = schemas.params_of(op)
        LIBRARY.define(schemas.schema(op, self._params), tags=[torch.Tag.pt2_compliant_tag])
        self._overload = getattr(torch.ops.warpforth, op.name).default
        for device_type, key in autocast.DISPATCH_KEYS.items():
            if autocast.applies(op.name, device_type):
                LIBRARY.impl(op.name, functools.partial(self._under_autocast, device_type), key)
        LIBRARY.impl(op.name, self._under_autograd, "Autograd", with_keyset=True)
        LIBRARY.impl(op.name, self._real, "CompositeExplicitAutograd")
        torch.library.register_fake(self._overload, self._fake, lib=LIBRARY)
        torch.library.register_vmap(self._overload, self._mapped, lib=LIBRARY)

    def _under_autocast(self, device_type: str, *arguments: Any) -> Any:
        inputs, options, device = schemas.call_for(self._params, arguments)
        cast = autocast.cast(self._op.name, inputs, options, device_type)
        key = getattr(_Key, autocast.DISPATCH_KEYS[device_type])
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
            return self._overload(**self._arguments(cast, options, device))

    def _under_autograd(self, keys: Any, *arguments: Any) -> Any:
        below = keys & torch._C._after_autograd_keyset
        # With nothing left but the real implementation, a second trip through the dispatcher would be wasted.
        is_last = below.highestPriorityTypeId() in (_Key.CPU, _Key.CUDA)
        run = _run if is_last else functools.partial(self._redispatch, below)
        inputs, options, device = schemas.call_for(self._params, arguments)
        return self._listed(autograd.call(self._op, inputs, options, None, device, run))

    def _redispatch(
        self, keys: Any, op: Op, inputs: Mapping[str, Any], options: Mapping[str, Any], out: None, device: str | None
    ) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            results = self._overload.redispatch(keys, **self._arguments(inputs, options, device))
        return as_the_op_returns(op, results)

    def _arguments(self, inputs: Mapping[str, Any], options: Mapping[str, Any], device: str | None) -> dict[str, Any]:
        arguments = schemas.arguments_for(self._op, inputs, options, device)
        assert arguments is not None, "they came from the operator's own"
        return arguments

    def _real(self, *arguments: Any) -> Any:
        inputs, options, device = schemas.call_for(self._params, arguments)
        return self._listed(_run(self._op, inputs, options, None, device))

    def _fake(self, *arguments: Any) -> Any:
        inputs, options, _ = schemas.call_for(self._params, arguments)
        for name, value in options.items():
            if isinstance(value, torch.Tensor):  # whose value is not known yet, and decides no shape
                option = self._op.options[name]
                options[name] = None if option.may_be_none and not option.is_scalar else 1
        results = result_shapes.empty_results(self._op, inputs, options)
        return results if self._op.has_more_results else results[0]

    def _mapped(self, info: Any, axes: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
        """`vmap` makes a call for each entry of its batch."""
        pairs = list(zip(arguments, axes, strict=True))
        if not info.batch_size:  # one entry of zeros gives the results' shapes
            pairs = [(_zeros_along(each, axis) if isinstance(axis, int) else each, axis) for each, axis in pairs]
        entries = [
            self._overload(*(each.select(axis, n) if isinstance(axis, int) else each for each, axis in pairs))
            for n in range(max(info.batch_size, 1))
        ]
        if not self._op.has_more_results:
            return torch.stack(entries)[: info.batch_size], 0
        return [torch.stack(each)[: info.batch_size] for each in zip(*entries, strict=True)], 0

    def _listed(self, results: Any) -> Any:
        if not self._op.has_more_results:
            return results
        return list(results) if isinstance(results, tuple) else [results]


def _zeros_along(empty: Any, axis: int) -> Any:
    return empty.sum(axis, keepdim=True, dtype=empty.dtype)


def as_the_op_returns(op: Op, results: Any) -> Any:
    """An operator's results as one tensor, or a tuple of several."""
    if not op.has_more_results:
        return results
    return results[0] if len(results) == 1 else tuple(results)
