"""The interface that every kind of device implements. Code outside a device's folder knows nothing more about it."""

from __future__ import annotations

import functools
import math
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from warpforth.backends.generator import Generator
from warpforth.diagnostics.source import Source
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.limits import Dim3
from warpforth.runtime.devices.scratch import ScratchLayout
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views.view import ArrayView
from warpforth.target import LaunchLimits, Target
from warpforth.text import dimensions

ARGUMENT_BYTES = 8  # each argument is packed at the start of a slot of this size
_write_address = struct.Struct("=Q").pack_into


class CodeOptions(NamedTuple):
    """What a launch lets its code depend on. Each device uses the part that it gains from."""

    block: Dim3
    assumptions: Assumptions
    fma: bool
    bounds_check: bool
    is_seeded: bool = False  # the launch has a `schedule_seed`


class ArraySlot(NamedTuple):
    """An array among the packed arguments, where it stands as its address."""

    offset: int
    size: int  # the bytes that the kernel may reach
    is_written: bool
    # For a strided array, in bytes:
    start: int = 0  # from its first element down to its lowest, where `size` starts
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    itemsize: int = 0
    strides_offset: int = 0  # of the hidden arguments that hold its strides


class WindowedArray(NamedTuple):
    """An array that fills a panel or takes a sum. The offsets are among the packed arguments."""

    offset: int  # of its address
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    stride_offsets: Sequence[int]  # if it is strided


class LaunchLayout(NamedTuple):
    """What all the launches of one plan have in common."""

    grid: Dim3
    block: Dim3
    offsets: tuple[int, ...]  # of each argument, hidden ones too, in the packed bytes
    size: int  # of the packed bytes
    arrays: tuple[ArraySlot, ...]
    scratch: ScratchLayout | None = None  # which the device supplies to each launch
    windowed: Mapping[str, WindowedArray] = MappingProxyType({})  # by name
    schedule_seed: int | None = None  # which only the CPU is given


class RecordedLaunch(NamedTuple):
    """A launch that a recording keeps."""

    launcher: KernelLauncher
    arguments: bytes
    views: Sequence[ArrayView]
    stream: int | None


class RecordedCopy(NamedTuple):
    """A copy that a recording keeps."""

    target: ArrayView
    source: ArrayView


class PreparedLaunch(NamedTuple):
    """A launch with its arguments packed, in which only the arrays' addresses remain to be set."""

    launcher: KernelLauncher
    arguments: bytes
    addresses: list[tuple[int, int, int]]  # where each is in `arguments`, its array's place, and its offset in that


def with_addresses(packed: bytes, slots: Sequence[tuple[int, int, int]], addresses: Sequence[int]) -> bytes:
    """Packed arguments for arrays at these `addresses`. The `slots` are as a `PreparedLaunch` has them."""
    changed = bytearray(packed)
    for at, place, offset in slots:
        _write_address(changed, at, addresses[place] + offset)
    return bytes(changed)


LaunchSequence = Callable[[Sequence[int], int | None], None]  # takes the arrays' addresses, and the stream
Command = RecordedLaunch | RecordedCopy
Batch = Callable[[float | None, int], object]  # takes the timeout, and how many times to run, which is at least 1


class KernelLauncher(ABC):
    """An executable that is set up for one layout, so that a launch has only to hand over its arguments."""

    def __init__(self, device: Device, layout: LaunchLayout) -> None:
        self.layout = layout
        self._result: Callable[..., LaunchResult] = functools.partial(
            LaunchResult, device.label, device.name, layout.grid, layout.block
        )

    @abstractmethod
    def launch(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int | None, timeout: float | None, is_timed: bool
    ) -> LaunchResult | None:
        """Runs the kernel on packed arguments, whose arrays are `views`. It gives a result only if it `is_timed`.

        It may return before the kernel ends, if no array is in the host's memory and there is no `timeout`.
        """

    def launch_in_order(self, arguments: bytes, stream: int | None) -> None:
        """A quicker `launch`, for arrays in the device's own memory whose library orders all their use on `stream`."""
        self.launch(arguments, (), stream, None, False)


class Executable(Protocol):
    """A kernel's code, loaded on one device."""

    def launcher(self, layout: LaunchLayout, views: Sequence[ArrayView]) -> KernelLauncher:
        """Every launch will have arrays with the keys of `views`. Raises `ArgumentError` if it cannot be run so."""


class Device(ABC):
    """A processor with its memory. The methods that are not abstract suit a device that has no streams."""

    label: str  # as a caller names it, such as "cuda:0"
    name: str  # as its maker does
    target: Target
    dlpack_device: tuple[int, int]
    has_streams = False
    has_variants = False  # whether its code depends on `CodeOptions.assumptions`
    survives_faults = True  # or else a fault leaves it unusable in this process
    runs_empty_grids = False  # for the sake of the result

    def __str__(self) -> str:
        """The device as a report names it."""
        return f"{self.label} ({self.name})"

    @property
    def name_in_a_sentence(self) -> str:
        return self.name

    @abstractmethod
    def allocate(
        self, shape: tuple[int, ...], dtype: DType | str, *, beside: Sequence[ArrayView] = (), is_sparse: bool = False
    ) -> ArrayView:
        """A new contiguous array, first to be used with the arrays `beside`. Little of a sparse one may be written."""

    def allocate_zeros(self, shape: tuple[int, ...], dtype: DType | str) -> ArrayView | None:
        """A new contiguous array of zeros, or None if the device has no quicker way to them than a kernel."""
        return None

    @abstractmethod
    def copy(self, target: ArrayView, source: ArrayView) -> None:
        """Copies between contiguous arrays of one size, each on this device or the host. They may overlap."""

    @abstractmethod
    def generator(self, options: CodeOptions) -> Generator[Any]:
        """The back end that makes this device's code."""

    @abstractmethod
    def load(self, code: Any, source: Source) -> Executable:
        """Loads what its generator has made. Faults are shown in `source`."""

    def sequence(self, launches: Sequence[PreparedLaunch]) -> LaunchSequence:
        """A function that makes these launches, each as `launch_in_order` would."""

        def launch_each(addresses: Sequence[int], stream: int | None) -> None:
            for launcher, packed, slots in launches:
                launcher.launch_in_order(with_addresses(packed, slots, addresses), stream)

        return launch_each

    @abstractmethod
    def batch_key(self, command: Command) -> Hashable:
        """Equal for the recorded commands that can go into one batch, and None for one that must run alone."""

    @abstractmethod
    def batch(self, commands: Sequence[Command]) -> Batch:
        """A function that runs these commands in order, with no Python between them."""

    def is_usable(self) -> bool:
        """False once the device must be opened again, or cannot be used at all."""
        return True

    def is_ready(self) -> bool:
        """False if a launch would be refused because of an earlier one, which faulted or could not be stopped."""
        return self.is_usable()

    def wait(self, stream: int | None = None) -> None:  # noqa: B027
        """Waits for all the work that is on a stream so far. None is the default stream, here and below."""

    def synchronize(self) -> None:
        """Waits for the work on every stream. Raises `KernelFault` if a kernel has faulted."""
        self.wait()

    def order(self, earlier: int | None, later: int | None) -> None:  # noqa: B027
        """Makes the stream `later` wait for all the work that is on `earlier` so far."""

    def lend(self, view: ArrayView) -> None:  # noqa: B027
        """Notes that another library may from now on use an array, on streams of its own."""

    def is_capturing(self, stream: int | None) -> bool:
        """Whether a launch with this stream would be captured in another library's graph, and not run."""
        return False


class StatusLine(NamedTuple):
    """One line of `warpforth doctor`."""

    subject: str
    text: str
    is_ok: bool = True
    is_accelerator: bool = False  # whether the subject is a device's name, on which the ops are worth trying


class Platform(Protocol):
    """The module `platform` in the folder of one kind of device."""

    NAMES: Sequence[str]  # by which callers ask for its devices, where "N" stands for a number

    def open_device(self, number: int | None) -> Device:
        """With no number, gives the thread's current device of this kind. Raises `DeviceError`."""

    def automatic_device(self) -> Device | None:
        """The device that the name "auto" should mean, if this platform has one to offer."""

    def status(self) -> Iterator[StatusLine]:
        """What this machine has for the platform, and how to get what it lacks."""

    def view_of(self, value: Any, stream: int | None, is_recorded: bool) -> ArrayView | None:
        """Describes an array that comes by a protocol of this platform's, for a launch on `stream`."""


def check_limits(grid: Dim3, block: Dim3, shared_bytes: int, limits: LaunchLimits) -> None:
    """Refuses a launch that is too large for a device."""
    for what, extents, least, most in (("grid", grid, 0, limits.grid), ("block", block, 1, limits.block)):
        for axis, extent, limit in zip("xyz", extents, most, strict=True):
            if not least <= extent <= limit:
                raise ArgumentError(
                    f"the {what} is {dimensions(extents)}, but its {axis} must be from {least} to {limit:,}"
                )
    if (threads := math.prod(block)) > limits.threads:
        raise ArgumentError(
            f"the block is {dimensions(block)}, which is {threads:,} threads: the most is {limits.threads:,}"
        )
    if shared_bytes > limits.shared_bytes:
        raise ArgumentError(
            f"the kernel needs {shared_bytes:,} bytes of shared memory, "
            f"and the device has {limits.shared_bytes:,} for a block"
        )
