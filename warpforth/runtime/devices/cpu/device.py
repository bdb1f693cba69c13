"""The CPU as a device. A launch has ended when it returns, so there are no streams."""

import ctypes
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth.backends.cpu import processor
from warpforth.backends.cpu.code import CpuCode
from warpforth.backends.cpu.generator import CpuGenerator
from warpforth.diagnostics.source import Source
from warpforth.dtypes import DType
from warpforth.runtime import environment, versions
from warpforth.runtime.devices.base import (
    Batch,
    CodeOptions,
    Command,
    Device,
    KernelLauncher,
    LaunchLayout,
    LaunchSequence,
    PreparedLaunch,
    RecordedCopy,
)
from warpforth.runtime.devices.cpu import host_memory, launcher, program, scratch, workers
from warpforth.runtime.devices.cpu.batches import BatchedCopy, BatchedLaunch, CpuBatch
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.sequences import CpuSequence
from warpforth.runtime.results import LaunchResult
from warpforth.runtime.views import dlpack
from warpforth.runtime.views.ndarrays import byte_size, numpy_type
from warpforth.runtime.views.unwritten import WriteRecord
from warpforth.runtime.views.view import HOST, ArrayView
from warpforth.target import LARGEST_LAUNCH, Feature, Target

_FEATURES = frozenset({Feature.TILES, Feature.VECTOR_WARPS, Feature.BOUNDS_CHECKS, Feature.BLOCK_PROGRESS})
# It counts as one multiprocessor, so that no result depends on the number of threads.
TARGET = Target("cpu", LARGEST_LAUNCH, _FEATURES, 1)
_read_thread_setting = environment.reader(workers.VARIABLE)


class CpuDevice(Device):
    label = HOST
    name_in_a_sentence = "the CPU"
    target = TARGET
    dlpack_device = dlpack.CPU, 0

    def __init__(self, *, sanitizes: bool = False) -> None:
        versions.require_llvm()
        self.name = workers.processor_name()
        self.target = TARGET._replace(vector_bytes=64) if processor.host().has("avx512f") else TARGET
        self.sanitizes = self.runs_empty_grids = sanitizes

    def __str__(self) -> str:
        return self.label

    def allocate(
        self, shape: tuple[int, ...], dtype: DType | str, *, beside: Sequence[ArrayView] = (), is_sparse: bool = False
    ) -> ArrayView:
        owner, address = host_memory.allocate(math.prod(shape) * numpy_type(dtype).itemsize, is_sparse=is_sparse)
        return ArrayView(address, shape, None, dtype, device=HOST, owner=owner)

    def allocate_zeros(self, shape: tuple[int, ...], dtype: DType | str) -> ArrayView:
        size = math.prod(shape) * numpy_type(dtype).itemsize
        owner, address = host_memory.allocate(size, is_sparse=True, is_zeroed=True)
        return ArrayView(address, shape, None, dtype, device=HOST, owner=owner)

    def copy(self, target: ArrayView, source: ArrayView) -> None:
        ctypes.memmove(target.address, source.address, byte_size(target))

    def lend(self, view: ArrayView) -> None:
        if isinstance(view.owner, WriteRecord) and view.announce_write:  # the borrower's writes will not be seen
            view.announce_write()

    def generator(self, options: CodeOptions) -> CpuGenerator:
        return CpuGenerator(
            target=self.target,
            block=options.block,
            fma=options.fma,
            bounds_check=options.bounds_check,
            sanitize=self.sanitizes,
            processor=processor.host(),
            is_seeded=options.is_seeded,
        )

    def load(self, code: CpuCode, source: Source) -> "_Executable":
        return _Executable(self, program.load(code, source))

    def sequence(self, launches: Sequence[PreparedLaunch]) -> LaunchSequence:
        one_by_one, setting = super().sequence(launches), _read_thread_setting()
        natives = [own.native for own, *_ in launches if isinstance(own, _Launcher) and own.native.can_be_batched]
        if not 0 < len(natives) == len(launches):
            return one_by_one
        together = CpuSequence(launches, natives).run
        return lambda addresses, _: (
            together(addresses) if _read_thread_setting() == setting else one_by_one(addresses, None)
        )

    def batch_key(self, command: Command) -> Hashable:
        return True if _batched(command) else None

    def batch(self, commands: Sequence[Command]) -> Batch:
        return CpuBatch(list(filter(None, map(_batched, commands)))).run


def _batched(command: Command) -> BatchedLaunch | BatchedCopy | None:
    """The command as a batch has it, or None if it must run alone."""
    if isinstance(command, RecordedCopy):
        return BatchedCopy(command.target.address, command.source.address, byte_size(command.target))
    own = command.launcher.inner if isinstance(command.launcher, _ScratchLauncher) else command.launcher
    if isinstance(own, _Launcher) and own.native.can_be_batched:
        return BatchedLaunch(own.native, command.arguments, own.layout.scratch)
    return None


class _Executable(NamedTuple):
    device: CpuDevice
    program: program.Program

    def launcher(self, layout: LaunchLayout, views: Sequence[ArrayView]) -> KernelLauncher:
        own = (_SanitizingLauncher if self.device.sanitizes else _Launcher)(self, layout)
        return _ScratchLauncher(self.device, own) if layout.scratch else own


class _ScratchLauncher(KernelLauncher):
    """Supplies another launcher's launches with their scratch memory."""

    def __init__(self, device: Device, inner: KernelLauncher) -> None:
        super().__init__(device, inner.layout)
        self.inner = inner

    def launch(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int | None, timeout: float | None, is_timed: bool
    ) -> LaunchResult | None:
        layout = self.layout.scratch
        assert layout
        block = scratch.take(layout)
        result = self.inner.launch(layout.placed(arguments, block.address), views, stream, timeout, is_timed)
        scratch.give_back(block)
        return result


class _Launcher(KernelLauncher):
    def __init__(self, executable: _Executable, layout: LaunchLayout) -> None:
        super().__init__(executable.device, layout)
        self._program = executable.program
        self._set_up()

    def _set_up(self) -> None:
        setting = _read_thread_setting()
        layout = self.layout
        self.native = launcher.NativeLauncher(self._program, layout.grid, layout.block, layout.schedule_seed or 0)
        self._thread_setting = setting

    def launch(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int | None, timeout: float | None, is_timed: bool
    ) -> LaunchResult | None:
        if _read_thread_setting() != self._thread_setting:
            self._set_up()
        seconds = self.native.run(arguments, timeout)
        return self._result(seconds) if is_timed else None


class _SanitizingLauncher(KernelLauncher):
    def __init__(self, executable: _Executable, layout: LaunchLayout) -> None:
        super().__init__(executable.device, layout)
        self._program = executable.program

    def launch(
        self, arguments: bytes, views: Sequence[ArrayView], stream: int | None, timeout: float | None, is_timed: bool
    ) -> LaunchResult:
        from warpforth.runtime.devices.cpu.sanitizer import schedules

        launch = Launch(self._program, self.layout.grid, self.layout.block, arguments)
        return self._result(*schedules.run(launch, views, timeout, self.layout.schedule_seed))
