"""One launch on a GPU: either copy in, run, wait and copy out, or only put the kernel on its stream."""

import ctypes
import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple, cast

from warpforth.errors import ArgumentError, KernelFault
from warpforth.frontend.source import quoted
from warpforth.limits import Dim3
from warpforth.runtime.arguments import Argument, HostArray
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.cuda.device import Device
from warpforth.runtime.cuda.driver import DriverError, call
from warpforth.runtime.cuda.events import Timer, wait_until
from warpforth.runtime.cuda.faults import STICKY
from warpforth.runtime.cuda.flights import Flight
from warpforth.runtime.cuda.modules import Entry
from warpforth.runtime.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.cuda.transfers import Transfers
from warpforth.runtime.geometry import spelt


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
        return {array.stream for array in self.device_arrays if array.stream} - {self.stream}


def run(
    device: Device, entry: Entry, values: Sequence[Argument], grid: Dim3, block: Dim3, timeout: float | None = None
) -> float:
    """For scalars and host arrays, on the default stream."""
    return complete(Launch(device, entry, values, grid, block, LEGACY_DEFAULT, ()), timeout)


def complete(launch: Launch, timeout: float | None) -> float:
    """Waits, and returns the seconds that the kernel took by the device's clock."""
    device = launch.device
    with _prepared(launch) as (timer, resources):
        device.unload_unused_modules()
        host_arrays = [value for value in launch.values if isinstance(value, HostArray)]
        transfers = Transfers(host_arrays, launch.stream, device.memory, resources)
        params = [
            struct.pack("=Q", transfers.on_device(value.address)) if isinstance(value, HostArray) else value
            for value in launch.values
        ]
        _enqueue([_Packed(launch, params)], timer)
        _finish(launch, timer, resources, timeout, keep_alive=launch, names=[launch.entry.name])
        transfers.copy_back()
        return timer.seconds()


def _finish(
    launch: Launch, timer: Timer, resources: ExitStack, timeout: float | None, keep_alive: object, names: Sequence[str]
) -> None:
    device = launch.device
    try:
        _mark_end(launch, timer)
        if not wait_until(timer.has_ended, timeout):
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


def start(launch: Launch) -> Flight:
    """Returns at once, so there can be no host arrays."""
    owners = [array.owner for array in launch.device_arrays if not array.is_freed_in_stream_order]
    return _start([_Packed.of(launch)], [launch.entry.name], keep_alive=(launch.entry, owners))


class Series:
    """Launches with no host arrays, and the same device and streams. One pair of events serves them all."""

    def __init__(self, launches: Sequence[Launch]) -> None:
        self._packed = list(map(_Packed.of, launches))
        self._names = list(dict.fromkeys(launch.entry.name for launch in launches))

    def run(self, timeout: float | None) -> None:
        if timeout is None:
            _start(self._packed, self._names, keep_alive=self)
            return
        launch = self._packed[0].launch
        with _prepared(launch) as (timer, resources):
            _enqueue(self._packed, timer)
            _finish(launch, timer, resources, timeout, keep_alive=self, names=self._names)


class _Packed:
    """A launch with its params as the driver takes them: a table of their addresses."""

    def __init__(self, launch: Launch, params: Sequence[bytes]) -> None:
        self.launch = launch
        self._table = (ctypes.c_char_p * len(params))(*params)
        table, entry = ctypes.addressof(self._table) if params else 0, launch.entry
        self.args = entry.function, *launch.grid, *launch.block, entry.dynamic_shared, launch.stream, table, 0

    @classmethod
    def of(cls, launch: Launch) -> "_Packed":
        assert launch.is_resident
        return cls(launch, cast(Sequence[bytes], launch.values))


def _start(packed: Sequence[_Packed], names: Sequence[str], keep_alive: object) -> Flight:
    launch = packed[0].launch
    with _prepared(launch) as (timer, resources):
        _enqueue(packed, timer)
        _mark_end(launch, timer)
        resources.pop_all()  # the flight gives the timer back
        flight = Flight(launch.device, names, timer, keep_alive)
        launch.device.flights.add(launch.stream, flight)
        return flight


@contextmanager
def _prepared(launch: Launch) -> Iterator[tuple[Timer, ExitStack]]:
    device, entry = launch.device, launch.entry
    if math.prod(launch.block) > entry.most_threads:
        raise ArgumentError(
            f"the block is {spelt(launch.block)}, but {device.label} has registers for only "
            f"{entry.most_threads} threads of {quoted(entry.name)}"
        )
    with device.current(), ExitStack() as resources:
        device.tidy()
        timer = device.timers.take()
        resources.callback(device.timers.give_back, timer)
        yield timer, resources


def _enqueue(packed: Sequence[_Packed], timer: Timer) -> None:
    launch = packed[0].launch
    # A wait is for an event as it stands at the call, so one event serves every stream and then starts the clock.
    for other in launch.other_streams:
        call("cuEventRecord", timer.start, other)
        call("cuStreamWaitEvent", launch.stream, timer.start, 0)
    call("cuEventRecord", timer.start, launch.stream)
    for each in packed:
        call("cuLaunchKernel", *each.args)


def _mark_end(launch: Launch, timer: Timer) -> None:
    """Whatever an array's library does with it next must follow the kernel."""
    call("cuEventRecord", timer.end, launch.stream)
    for other in launch.other_streams:
        call("cuStreamWaitEvent", other, timer.end, 0)
