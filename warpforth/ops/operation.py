"""What every operation does around its kernels: checking its arrays, making its result, and launching."""

import functools
import math
import operator
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from warpforth import dtypes, limits
from warpforth.backends.nvptx import architectures
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.program.checker import analyse
from warpforth.ops import allocation, gradients
from warpforth.ops.common.sizing import size_of
from warpforth.runtime import arrays, devices
from warpforth.runtime.arrays import ArrayRecord
from warpforth.runtime.compile.defines import as_text
from warpforth.runtime.devices.cpu.host_memory import bytes_at
from warpforth.runtime.devices.cuda.device import Device
from warpforth.runtime.kernel import Kernel
from warpforth.runtime.launch import recording
from warpforth.runtime.launch.geometry import Extents
from warpforth.runtime.results import DeviceName, LaunchResult
from warpforth.runtime.views import libraries, tensors
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import one_of

KERNELS = Path(__file__).parent
FLOATS = (dtypes.F32, dtypes.F16, dtypes.BF16)
INTEGERS = tuple(dtype for dtype in dtypes.ELEMENTS.values() if not dtype.is_float)
_MOST_KERNELS = 512

_sanitized: ContextVar[list[LaunchResult] | None] = ContextVar("sanitized", default=None)


@contextmanager
def sanitized() -> Iterator[list[LaunchResult]]:
    """Inside this, operations run on the CPU under the sanitizer, and the list gains the result of each launch."""
    results: list[LaunchResult] = []
    token = _sanitized.set(results)
    try:
        yield results
    finally:
        _sanitized.reset(token)


@functools.lru_cache(_MOST_KERNELS, typed=True)
def kernel(file: str, /, **defines: int | float | str) -> Kernel:
    """One of the library's, by its file's stem. Unlike `load`, it leaves the warnings of a hook to its caller."""
    path = next(KERNELS.glob(f"*/{file}.forth"))
    return Kernel(analyse(path.read_text("utf-8"), str(path), as_text(defines)))


def reshaped(array: ArrayRecord, *shape: int, dtype: DType | None = None) -> ArrayRecord:
    """The same memory, or its start, in another shape or as another type."""
    return array._replace(shape=shape, dtype=dtype or array.dtype)


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


class Operation:
    """One call. Take its inputs first, then its output and any scratch, and then launch."""

    def __init__(self, name: str, device: DeviceName, out: Any) -> None:
        devices.check_name(device)
        self._name = name
        self._device = device
        self._out = out
        self._inputs: dict[str, tuple[Any, ArrayRecord]] = {}
        self._homes: dict[str, str] = {}
        self._differentiated: dict[str, Any] = {}  # the arguments that autograd wants a gradient for
        self.result: Any = None  # as the caller gets it

    def error(self, argument: str, complaint: str) -> ArgumentError:
        return ArgumentError(f"{self._name}: `{argument}` {complaint}")

    def refusal(self, argument: str, wanted: str, value: object) -> ArgumentError:
        return self.error(argument, f"must be {wanted}, not {repr(value)[:60]}")

    def input(
        self,
        name: str,
        value: object,
        types: Collection[DType | str] = FLOATS,
        ranks: Collection[int] | None = None,
        alignment: int = 1,
    ) -> ArrayRecord:
        """One that is not contiguous, or not aligned to its element and to `alignment` bytes, is copied."""
        record = self._describe(name, value, types)
        self._note_gradient(name, value)
        if ranks is not None and len(record.shape) not in ranks:
            wanted = one_of(list(map(str, ranks))) if len(ranks) < 4 else f"at least {min(ranks)}"
            raise self.error(
                name, f"has the shape {record.shape}, but needs {wanted} dimension{'s' * (max(ranks) > 1)}"
            )
        alignment = max(alignment, size_of(record.dtype))
        if not record.is_contiguous or (record.length and record.address % alignment):
            rule = f"must be contiguous in row-major order, and start at a multiple of {alignment} bytes"
            if recording.is_recording():
                raise self.error(name, f"{rule}, inside `record`: a replay would not copy it again")
            if (value := allocation.contiguous(value)) is None:
                raise self.error(name, rule)
            record = self._describe(name, value, types)
        self._inputs[name] = value, record
        return record

    def is_on_host(self, name: str, value: object) -> bool:
        return self._record_of(name, value).device == arrays.HOST

    def require_shape(self, name: str, array: ArrayRecord, shape: Sequence[int], reason: str = "") -> None:
        if array.shape != tuple(shape):
            raise self.error(
                name, f"has the shape {array.shape}, but needs {tuple(shape)}{', ' * bool(reason)}{reason}"
            )

    def require_range(self, name: str, array: ArrayRecord, end: int, reason: str) -> None:
        """Integers on the host must be from 0 to below `end`. A kernel asserts it too, but a GPU dies of that."""
        if array.length and array.device == arrays.HOST:
            dtype = numpy_type(array.dtype)
            numbers = bytes_at(array.address, array.length * dtype.itemsize).view(dtype)
            for position in np.flatnonzero((numbers < 0) | (numbers >= end))[:1]:
                raise self.error(name, f"has {numbers[position]:,} at position {position:,}, but {reason}")

    def integer(self, name: str, value: Any, least: int, most: int = limits.DIMENSION) -> int:
        self._check_scalar(name, value)
        with suppress(TypeError, RuntimeError):
            if not isinstance(value, bool) and least <= (number := operator.index(value)) <= most:
                return number
        raise self.refusal(name, f"an integer from {least:,} to {most:,}", value)

    def flag(self, name: str, value: object) -> bool:
        if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
            raise self.refusal(name, "True or False", value)
        return bool(value)

    def forth(self, name: str, value: object) -> str:
        if not isinstance(value, str):
            raise self.error(name, f"must be Forth text, not {type(value).__name__}")
        return value

    def number(self, name: str, value: Any) -> float:
        value = self._check_scalar(name, value)
        try:
            if not isinstance(value, (str, bytes, bool)) and math.isfinite(dtypes.to_f32(float(value))):
                return float(value)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            pass
        raise self.refusal(name, "a finite number", value)

    def output(self, shape: Sequence[int], dtype: DType | str, may_be: Collection[str] = ()) -> ArrayRecord:
        """`may_be` names the inputs that `out` may be the very same memory as. It may overlap no other."""
        if self._out is None:
            self.result, record = self._allocate(tuple(shape), dtype)
        else:
            self.result, record = self._out, self._given_output(shape, dtype, may_be)
        if self._differentiated and dtype not in INTEGERS:
            self._forbid_backward()
        return record

    def _given_output(self, shape: Sequence[int], dtype: DType | str, may_be: Collection[str]) -> ArrayRecord:
        out = self._out
        if libraries.is_torch(out):
            self._note_gradient("out", out)
            if gradients.is_intermediate(out):
                out = out.detach()
        record = self._describe("out", out, [dtype])
        self.require_shape("out", record, shape)
        if reason := record.why_unwritable or _flaw_in_layout(record):
            raise self.error("out", f"cannot be written: {reason}")
        for name, (_, given) in self._inputs.items():
            is_the_same = (given.address, given.length, given.dtype) == (record.address, record.length, record.dtype)
            if _overlap(given, record) and not (is_the_same and name in may_be):
                raise self.error("out", f"overlaps `{name}`, which is still needed as the result is written")
        return record

    def scratch(self, shape: Sequence[int], dtype: DType) -> ArrayRecord:
        """It starts undefined."""
        return self._allocate(tuple(shape), dtype)[1]

    @functools.cached_property
    def gpu(self) -> Device | None:
        """None on the CPU. Ask only once all the arrays are known."""
        return devices.choose("cpu" if _sanitized.get() is not None else self._device, self._homes)

    @property
    def has_tensor_cores(self) -> bool:
        """The CPU runs the tile words too."""
        return self.gpu is None or self.gpu.capability >= architectures.FIRST_WITH_TILES

    def hooked_kernel(self, argument: str, duty: str, file: str, /, **defines: int | str) -> Kernel:
        """One with the caller's Forth in a hook. `duty` is what that must do."""
        try:
            compiled = kernel(file, **defines)
            diagnostics = compiled.diagnostics
        except CompileError as error:
            diagnostics = error.diagnostics
        # A warning is refused too, since no caller would see it otherwise.
        if problems := [str(each) for each in diagnostics if each.severity != "hint"]:
            raise self.error(argument, "\n\n".join([f"must {duty}:", *problems]))
        return compiled

    def launch(
        self, kernel: Kernel, args: Mapping[str, object], grid: Extents | None = None, block: Extents | None = None
    ) -> None:
        results = _sanitized.get()
        result = kernel.launch(args, grid, block, self.gpu.label if self.gpu else "cpu", sanitize=results is not None)
        if results is not None:
            results.append(result)

    def _check_scalar(self, name: str, value: Any) -> Any:
        """For a number that may come as an array of one element. Gives it in a form that `float` takes."""
        if not is_array(value):
            return value
        if recording.is_recording():
            raise self.error(name, "cannot be an array inside `record`: a replay would not read it again")
        if not libraries.is_torch(value):
            return value
        self._record_of(name, value)  # which refuses a tensor with no value to read
        self._note_gradient(name, value)
        return value.detach()

    def _note_gradient(self, name: str, value: Any) -> None:
        if libraries.is_torch(value):
            torch = sys.modules["torch"]
            if tensors.has_tangent(value, torch):
                raise self.error(name, "has a forward-mode tangent, but the operation has no derivative")
            if value.requires_grad and torch.is_grad_enabled():
                self._differentiated[name] = value

    def _forbid_backward(self) -> None:
        if not libraries.is_torch(self.result):
            loss = f"requires grad, which a result of type {type(self.result).__name__} would lose"
            raise self.error(next(iter(self._differentiated)), f"{loss}: make the first array, and any `out`, tensors")
        sources = [tensor for tensor in self._differentiated.values() if tensor is not self.result]
        try:
            gradients.forbid_backward(sys.modules["torch"], self._name, self.result, sources)
        except RuntimeError as error:
            raise self.error("out", f"cannot be written while autograd follows the arguments: {error}") from None

    def _record_of(self, name: str, value: object) -> ArrayRecord:
        try:
            record = arrays.describe(value)
        except arrays.UnusableArrayError as error:
            raise self.error(name, f"cannot be used: {error}") from error.__cause__
        if record is None:
            raise self.error(name, f"must be an array, not {type(value).__name__}")
        return record

    def _describe(self, name: str, value: object, types: Collection[DType | str]) -> ArrayRecord:
        record = self._record_of(name, value)
        if record.dtype not in types:
            held, *wanted = (each.numpy_name if isinstance(each, DType) else each for each in (record.dtype, *types))
            raise self.error(name, f"holds {held}, but needs {one_of(wanted)}")
        if record.device != arrays.HOST:
            self._homes[name] = record.device
        return record

    def _allocate(self, shape: tuple[int, ...], dtype: DType | str) -> tuple[Any, ArrayRecord]:
        like, record = min(self._inputs.values(), key=lambda pair: pair[1].device == arrays.HOST)
        value = allocation.empty(like, record, shape, dtype)
        return value, self._describe("out", value, [dtype])


def _flaw_in_layout(record: ArrayRecord) -> str | None:
    if not record.is_contiguous:
        return "it is not contiguous in row-major order"
    if record.length and record.address % size_of(record.dtype):
        return f"it does not start at a multiple of {size_of(record.dtype)} bytes"
    return None


def _overlap(one: ArrayRecord, other: ArrayRecord) -> bool:
    start = max(one.address, other.address)
    return all(start < each.address + each.length * size_of(each.dtype) for each in (one, other))
