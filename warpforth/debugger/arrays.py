"""Finds a traced kernel's arrays by name, and reads them from a paused run."""

import numpy as np

from warpforth.backends.llvm import shared_memory
from warpforth.debugger.replays import Replay, TracedLaunch
from warpforth.debugger.steps import ArrayInfo
from warpforth.dtypes import TILES
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data
from warpforth.ir.types import Array, Space
from warpforth.limits import WARP
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.views.ndarrays import bytes_at, elements_at, numpy_type
from warpforth.text import one_of, quoted


def arrays_of(traced: TracedLaunch) -> dict[str, Array]:
    """Of two that have one name, it has the kernel's own and not a library's."""
    code, layout = traced.code, traced.layout
    params = (param for param in code.params if isinstance(param, Array))
    found: dict[str, Array] = {}
    for array in (*params, *code.shared, *layout.private, *layout.tables):
        if array.dtype not in TILES:
            found.setdefault(array.name, array)
    return found


def array_named(traced: TracedLaunch, name: str) -> Array:
    """Case is ignored, as in the source."""
    arrays = arrays_of(traced)
    if array := next((array for each, array in arrays.items() if each.casefold() == name.casefold()), None):
        return array
    choices = f": it has {one_of(list(map(quoted, arrays)))}" if arrays else ""
    raise ArgumentError(f"the kernel has no array {quoted(name)}{choices}")


def describe(array: Array, launch: Launch) -> ArrayInfo:
    return ArrayInfo(array.name, array.space.value, str(array.dtype), launch.shape_of(array), array.dtype)


def read(array: Array, traced: TracedLaunch, replay: Replay, thread: int) -> Data:
    """An array as `thread` sees it, which may be the run's own memory. The run must be paused in that thread's warp."""
    launch, size = replay.launch, array.dtype.size
    shape = launch.shape_of(array)
    if 0 in shape:
        return np.empty(shape, numpy_type(array.dtype))
    if array.space is Space.PRIVATE:
        raw = _private_bytes(array, traced, replay, thread % traced.block_threads)
    elif array.space is Space.SHARED:
        raw = bytes_at(replay.state.memory + traced.code.scratch_offsets[array], array.size)
    elif array.contents is not None:
        raw = np.frombuffer(bytearray(array.contents.ljust(shape[0] * size, b"\0")), np.uint8)
    else:
        first = launch.address_of(array) + launch.origin_of(array) * size
        raw = elements_at(first, shape, tuple(each * size for each in launch.strides_of(array)), size)
    return raw.view(numpy_type(array.dtype)).reshape(shape)


def _private_bytes(array: Array, traced: TracedLaunch, replay: Replay, thread: int) -> Data:
    """Gathers one thread's bytes from among the others', in either of the layouts that `MemoryLayout` has."""
    layout, state = traced.layout, replay.state
    granule, size = layout.granules.get(array, 1), shared_memory.round_up(array.size, shared_memory.ALIGNMENT)
    if (start := layout.vector_starts.get(array)) is not None:
        copies = traced.code.lanes
        address, lane = state.vectors + start * copies, thread % copies
    else:
        copies, (warp, lane) = layout.interleaved, divmod(thread, WARP)
        address = state.memory + traced.code.scratch_offsets[array] + warp * size * copies
    assert array.length is not None
    own: Data = bytes_at(address, size * copies).reshape(-1, copies, granule)[:, lane].flatten()
    return own[: array.length * array.dtype.size]
