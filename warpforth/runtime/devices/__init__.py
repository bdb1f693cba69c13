"""Chooses the device for a launch. Each folder here is one kind of device, and its `platform` module is the way in."""

import functools
import importlib
import operator
import os
import pkgutil
import re
import sys
from collections.abc import Sequence
from typing import Any, Protocol, cast

from warpforth.errors import ArgumentError
from warpforth.runtime import environment
from warpforth.runtime.devices.base import Device, Platform
from warpforth.runtime.views.view import HOST, ArrayView
from warpforth.text import quoted

VARIABLE = "WARPFORTH_DEVICE"
AUTO = "auto"
_NAME = re.compile(r"([a-z]+)(?::([0-9]{1,6}))?")
_read_variable = environment.reader(VARIABLE)
_device_of = operator.attrgetter("device")

_by_label: dict[str, Device] = {}


class TorchDevice(Protocol):
    """A `torch.device`, for those who have no PyTorch."""

    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...


DeviceName = str | TorchDevice | None


def choose(name: object = None, views: Sequence[ArrayView] = (), array_names: Sequence[str] = ()) -> Device:
    """The device that holds the arrays, or else the one that the caller or WARPFORTH_DEVICE names.

    Arrays in the host's memory decide nothing. `array_names` are for the error if the others disagree.
    """
    places = set(map(_device_of, views))
    places.discard(HOST)
    if name is not None:
        name = (type(name) is str and _canonical(name)) or check_name(name)
    if not places:
        label = name or _default_name(_read_variable())
    elif (label := places.pop()) and (places or name not in (None, AUTO, label, label.partition(":")[0])):
        label = _common_place(name or AUTO, views, array_names)
    if (device := _by_label.get(label)) and device.is_usable():
        return device
    if label == AUTO:
        for platform in platforms().values():
            if device := platform.automatic_device():
                return device
        return _by_label.get(HOST) or choose(HOST)
    kind, _, number = label.partition(":")
    device = platforms()[kind].open_device(int(number) if number else None)
    _by_label[device.label] = device
    return device


def synchronize(device: DeviceName = None) -> None:
    """Waits for all the work on a device, which is named as for `launch`. Raises the fault of a kernel there."""
    choose(device).synchronize()


def sanitizer() -> Device:
    """The device that runs kernels on the host's memory under the sanitizer."""
    from warpforth.runtime.devices.cpu.platform import sanitizing_device

    return sanitizing_device()


@functools.cache
def platforms() -> dict[str, Platform]:
    kinds = [each.name for each in pkgutil.iter_modules(__path__) if each.ispkg]
    return {kind: cast(Platform, importlib.import_module(f"{__name__}.{kind}.platform")) for kind in kinds}


def check_name(name: object, origin: str = "") -> str:
    """A device's name in its plainest form: "auto", "cpu", "cuda" or "cuda:N". None is "auto"."""
    if name is None:
        return AUTO
    if canonical := _canonical(name if isinstance(name, str) else _name_from_torch(name)):
        return canonical
    *others, last = AUTO, *(each for platform in platforms().values() for each in platform.NAMES)
    raise ArgumentError(f"unknown device {name!r}{origin}: the choices are {', '.join(others)} and {last}")


@functools.lru_cache(64)
def _canonical(text: str) -> str | None:
    if not (match := _NAME.fullmatch(text.strip().lower())):
        return None
    kind, number = match.groups()
    names = platforms()[kind].NAMES if kind in platforms() else (AUTO,)
    if number is None:
        return kind if kind in names else None
    return f"{kind}:{int(number)}" if f"{kind}:N" in names else None


@functools.lru_cache(8)
def _default_name(setting: bytes | str | None) -> str:
    return check_name(os.fsdecode(setting or AUTO), f" in {VARIABLE}")


def _name_from_torch(device: Any) -> str:
    """The name of a `torch.device`, and an empty one for anything else."""
    torch: Any = sys.modules.get("torch")
    if type(device) is not getattr(torch, "device", None):
        return ""
    return HOST if device.type == HOST else str(device)


def _common_place(asked: str, views: Sequence[ArrayView], names: Sequence[str]) -> str:
    """The one device that all agree on. A kind with no number, such as "cuda", agrees with any device of that kind."""
    chosen, decider = asked, None
    for name, view in zip(names, views, strict=True):
        if view.device in (HOST, chosen, chosen.partition(":")[0]):
            continue
        if chosen not in (AUTO, view.device.partition(":")[0]):
            reason = f"{quoted(decider)} is on {chosen}" if decider else f"the device {asked!r} was asked for"
            raise ArgumentError(f"{quoted(name)} is on {view.device}, but {reason}: a device array is never moved")
        chosen, decider = view.device, name
    return chosen
