"""One launch on a GPU: either copy in, run, wait and copy out, or only put the kernel on its stream."""

import ctypes
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from warpforth.errors import ArgumentError, KernelFault
from warpforth.limits import Dim3
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.devices.cuda.driver import DriverError, call, has_happened
from warpforth.runtime.devices.cuda.events import Timer, wait_for_stream, wait_until
from warpforth.runtime.devices.cuda.faults import STICKY
from warpforth.runtime.devices.cuda.modules import Entry
from warpforth.runtime.devices.cuda.pending import Flight
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.devices.cuda.transfers import Transfers
from warpforth.runtime.launch.arguments import Argument, HostArray
from warpforth.runtime.launch.geometry import spelt
from warpforth.text import quoted

_FOREIGN_STREAM = (
    "the launch's stream, or an array's, is not of the primary context of the GPU that the kernel is to run on: "
    "name the stream's GPU as the `device`"
)


class Launch(NamedTuple):
    device: Device
    entry: Entry
    values: Sequence[Argument]
    grid: Dim3
    block: Dim3
    stream: int
    device_arrays: Sequence[ArrayRecord]  # whose addresses are among the values

    @property
    def is_resident(self) -> bool:
        """Whether it has arrays, and all of them are on the device."""
        return bool(self.device_arrays) and HostArray not in map(type, self.values)

    @property
    def other_streams(self) -> set[int]:
        return {array.stream for array in self.device_arrays if array.stream and array.stream != self.stream}


def run(
    device: Device, entry: Entry, values: Sequence[Argument], grid: Dim3, block: Dim3, timeout: float | None = None
) -> float:
    """For scalars and host arrays, on the default stream."""
    return complete(Launch(device, entry, values, grid, block, LEGACY_DEFAULT, ()), timeout)


def complete(launch: Launch, timeout: float | None) -> float:
    """Waits, and returns the seconds that the kernel took by the device's clock."""
    device = launch.device
    with _prepared(device) as (timer, resources):
        device.release_unused()
        host_arrays = [value for value in launch.values if isinstance(value, HostArray)]
        # A copy of pageable memory may wait for the stream inside the driver, which hears neither clock nor Ctrl-C.
        if host_arrays and not wait_for_stream(launch.stream, timer, timeout):
            raise KernelFault("timeout", f"{_still_queued(device, timeout)}, so it was not launched")
        transfers = Transfers(host_arrays, launch.stream, device.memory, resources)
        params = [
            struct.pack("=Q", transfers.on_device(value.address)) if isinstance(value, HostArray) else value
            for value in launch.values
        ]
        _enqueue(launch.stream, launch.other_streams, [_Packed(launch, params)], timer)
        _finish(launch, timer, resources, timeout, keep_alive=launch, names=[launch.entry.name])
        transfers.copy_back()
        return timer.seconds()


def _finish(
    launch: Launch, timer: Timer, resources: ExitStack, timeout: float | None, keep_alive: object, names: Sequence[str]
) -> None:
    device = launch.device
    try:
        _mark_end(launch.stream, launch.other_streams, timer)
        if not wait_until(timer.has_ended, timeout):
            if not has_happened(timer.start):
                raise KernelFault("timeout", f"{_still_queued(device, timeout)}. It will run when that work ends")
            raise KernelFault(
                "timeout",
                f"the kernel was still running on {device.label} after {timeout:g} s. CUDA cannot stop it: "
                "it runs until it ends, or the process does. To find the loop, run it on the CPU",
            )
    except DriverError as error:
        if error.name not in STICKY:
            raise
        resources.pop_all()  # the context can free nothing now
        fault = device.record_fault(error.name, names, can_replay=not launch.device_arrays)
        raise KernelFault(fault.code, fault.message) from None
    except BaseException:
        # Its memory is in use until the kernel ends, which may be never.
        device.abandon(timer, resources.pop_all(), keep_alive)
        raise
    timer.flush_output()


def _still_queued(device: Device, timeout: float | None) -> str:
    return f"the kernel was still waiting for earlier work on {device.label} after {timeout:g} s"


def start(launch: Launch) -> Flight:
    """Returns at once, so there can be no host arrays."""
    owners = [array.owner for array in launch.device_arrays if not array.is_freed_in_stream_order]
    return _start(launch, [_Packed(launch, launch.values)], [launch.entry.name], (launch.entry, owners))


class Series:
    """Launches with no host arrays, and the same device and streams. One pair of events serves them all."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self._launches = launches
        self._packed = [_Packed(launch, launch.values) for launch in launches]
        self._names = list(dict.fromkeys(launch.entry.name for launch in launches))

    def run(self, timeout: float | None) -> None:
        launch = self._launches[0]
        if timeout is None:
            _start(launch, self._packed, self._names, keep_alive=self)
            return
        with _prepared(launch.device) as (timer, resources):
            _enqueue(launch.stream, launch.other_streams, self._packed, timer)
            _finish(launch, timer, resources, timeout, keep_alive=self, names=self._names)


class _Packed:
    """A launch with its params, which are all bytes, as the driver takes them: a table of their addresses."""

    __slots__ = ("_table", "args")

    def __init__(self, launch: Launch, params: Sequence[Any]) -> None:
        device, entry, _, grid, block, stream, _ = launch
        if math.prod(block) > entry.most_threads:
            raise ArgumentError(
                f"the block is {spelt(block)}, but {device.label} has registers for only "
                f"{entry.most_threads} threads of {quoted(entry.name)}"
            )
        self._table = (ctypes.c_char_p * len(params))(*params)
        table = ctypes.addressof(self._table) if params else 0
        self.args = entry.function, *grid, *block, entry.dynamic_shared, stream, table, 0


def _start(launch: Launch, packed: Sequence[_Packed], names: Sequence[str], keep_alive: object) -> Flight:
    device, stream, others = launch.device, launch.stream, launch.other_streams
    with device.current():
        device.tidy()
        timer = device.timers.take()
        try:
            _enqueue(stream, others, packed, timer)
            _mark_end(stream, others, timer)
        except BaseException:
            device.timers.give_back(timer)  # otherwise the flight does
            raise
        flight = Flight(device, names, timer, keep_alive)
        device.flights.add(stream, flight)
        return flight


@contextmanager
def _prepared(device: Device) -> Iterator[tuple[Timer, ExitStack]]:
    """For a launch that waits."""
    with device.current(), ExitStack() as resources:
        device.tidy()
        timer = device.timers.take()
        resources.callback(device.timers.give_back, timer)
        yield timer, resources


def _enqueue(stream: int, others: Iterable[int], packed: Sequence[_Packed], timer: Timer) -> None:
    # A wait is for an event as it stands at the call, so one event serves every stream and then starts the clock.
    try:
        for other in others:
            call("cuEventRecord", timer.start, other)
            call("cuStreamWaitEvent", stream, timer.start, 0)
        call("cuEventRecord", timer.start, stream)
    except DriverError as error:
        if error.name != "INVALID_HANDLE":
            raise
        raise ArgumentError(_FOREIGN_STREAM) from None
    for each in packed:
        call("cuLaunchKernel", *each.args)


def _mark_end(stream: int, others: Iterable[int], timer: Timer) -> None:
    """Whatever an array's library does with it next must follow the kernel."""
    call("cuEventRecord", timer.end, stream)
    for other in others:
        call("cuStreamWaitEvent", other, timer.end, 0)
