"""How an op's derivative is declared, and what it is given of the forward call."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from warpforth.runtime.devices import DeviceName


class Layout(NamedTuple):
    """What is remembered of an argument that wants a gradient, whether or not the tensor itself is saved."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    device: Any


class SavedCall(NamedTuple):
    values: Mapping[str, Any]  # the options, and the inputs and results that were saved
    wanted: Mapping[str, Layout]
    device: DeviceName  # as the caller named it

    def get(self, *names: str) -> list[Any]:
        """Some of the values, with None for an input that the call did not have."""
        return [*map(self.values.get, names)]

    def named(self, *names: str) -> dict[str, Any]:
        """The same as keyword arguments, with the device."""
        return {"device": self.device, **{name: self.values.get(name) for name in names}}


class Derivative(NamedTuple):
    """An op's backward pass. Only its first result has a gradient, unless it has a `saving_option`."""

    backward: Callable[..., Mapping[str, Any]]  # takes a `SavedCall` and the results' gradients, and gives the wanted
    needs: Mapping[str, tuple[str, ...]]  # for each input that has a gradient, the inputs and results to save for it
    results: tuple[str, ...] = ("result",)
    saving_option: str | None = None  # the flag that makes the op give its second result
    refuses: tuple[str, ...] = ()  # the inputs and options with which there is no backward
