"""The header of a GGUF file: its metadata, and where its tensors lie.

`gguf.GGUFReader` makes several NumPy arrays for every string. For a vocabulary of 49,152 tokens that takes seconds,
and more memory than the weights of a small quantised model, so only the package's constants are used.
"""

import math
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gguf import GGML_QUANT_SIZES, GGUF_DEFAULT_ALIGNMENT, GGMLQuantizationType, GGUFValueType

from checkpoint import FLOATS, MappedFile, Tensor
from errors import UserError
from settings import Settings

MAGIC = b"GGUF"
_BLOCK_ALIGNMENTS = {"Q4_K": 16, "Q5_K": 16, "Q6_K": 2, "Q4_0": 2, "Q5_0": 2, "Q8_0": 2}
_TYPE_NAMES = {each.value: each.name for each in GGMLQuantizationType}
_MOST_DIMENSIONS = 4
_STRUCT_CODES: dict[int, str] = {
    GGUFValueType.UINT8: "B",
    GGUFValueType.INT8: "b",
    GGUFValueType.UINT16: "H",
    GGUFValueType.INT16: "h",
    GGUFValueType.UINT32: "I",
    GGUFValueType.INT32: "i",
    GGUFValueType.UINT64: "Q",
    GGUFValueType.INT64: "q",
    GGUFValueType.FLOAT32: "f",
    GGUFValueType.FLOAT64: "d",
    GGUFValueType.BOOL: "?",
}


class _TensorInfo(NamedTuple):
    name: str
    shape: tuple[int, ...]
    type: str
    offset: int  # from the end of the header


class GgufFile:
    """A GGUF file, whose header is parsed when it is opened."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = MappedFile(path)
        self._offset = 0
        if self._read_bytes(len(MAGIC)) != MAGIC:
            raise UserError(f"{path} is not a GGUF file")
        if (version := self._number("I")) not in (2, 3):
            kind = "big-endian" if version in (2 << 24, 3 << 24) else f"version {version}"
            raise UserError(f"{path} is {kind} GGUF, but only little-endian versions 2 and 3 are supported")
        tensors, pairs = self._numbers("Q", 2)
        self.metadata = Settings(path, {self._string(): self._value() for _ in range(pairs)})
        self._entries = [self._entry() for _ in range(tensors)]
        self._start = self._offset + -self._offset % self.metadata.count("general.alignment", GGUF_DEFAULT_ALIGNMENT)
        self._file.release(self._offset)

    def tensors(self) -> dict[str, Tensor]:
        tensors = {entry.name: self._tensor(entry) for entry in self._entries}
        if len(tensors) < len(self._entries):
            raise UserError(f"{self.path} is damaged: two tensors have the same name")
        return tensors

    def _tensor(self, entry: _TensorInfo) -> Tensor:
        name, shape, kind, offset = entry
        if kind not in FLOATS and kind not in _BLOCK_ALIGNMENTS:
            supported = ", ".join([*FLOATS, *_BLOCK_ALIGNMENTS])
            raise UserError(f"{self.path}: {name!r} is {kind}, but only {supported} are supported")
        weights, size = GGML_QUANT_SIZES[GGMLQuantizationType[kind]]
        if shape[-1] % weights:
            raise UserError(f"{self.path}: {name!r} has rows of {shape[-1]}, but {kind} needs a multiple of {weights}")
        in_bytes, start = (*shape[:-1], shape[-1] // weights * size), self._start + offset
        self._require_size(start + math.prod(in_bytes), f"the tensor {name!r}")
        if kind in FLOATS:
            return Tensor(shape, self._file.array(start, shape, FLOATS[kind]))
        return Tensor(shape, self._file.array(start, in_bytes, np.uint8, _BLOCK_ALIGNMENTS[kind]), kind.lower())

    def _entry(self) -> _TensorInfo:
        name, rank = self._string(), self._number("I")
        if not 1 <= rank <= _MOST_DIMENSIONS or 0 in (shape := self._numbers("Q", rank)[::-1]):
            raise UserError(f"{self.path} is damaged: the tensor {name[:80]!r} has an impossible shape")
        kind = self._number("I")
        return _TensorInfo(name, shape, _TYPE_NAMES.get(kind, f"of type {kind}"), self._number("Q"))

    def _value(self) -> Any:
        if (kind := self._number("I")) != GGUFValueType.ARRAY:
            return self._values(kind, 1)[0]
        try:
            return self._array()
        except RecursionError:
            raise UserError(f"{self.path} is damaged: its header's arrays nest too deeply") from None

    def _array(self) -> list[Any]:
        return self._values(self._number("I"), self._number("Q"))

    def _values(self, kind: int, count: int) -> list[Any]:
        if kind in (GGUFValueType.STRING, GGUFValueType.ARRAY):
            self._require_size(self._offset + 8 * count, "its header")
            read = self._string if kind == GGUFValueType.STRING else self._array
            return [read() for _ in range(count)]
        if kind not in _STRUCT_CODES:
            raise UserError(
                f"{self.path} is damaged: its header has a value of type {kind} before byte {self._offset:,}"
            )
        return list(self._numbers(_STRUCT_CODES[kind], count))

    def _string(self) -> str:
        return self._read_bytes(int.from_bytes(self._read_bytes(8), "little")).decode(errors="replace")

    def _number(self, code: str) -> int:
        return int(self._numbers(code, 1)[0])

    def _numbers(self, code: str, count: int) -> tuple[Any, ...]:
        data = self._read_bytes(count * struct.calcsize(f"<{code}"))
        return struct.unpack(f"<{count}{code}", data)

    def _read_bytes(self, size: int) -> bytes:
        start, self._offset = self._offset, self._offset + size
        self._require_size(self._offset, "its header")
        return self._file.bytes[start : self._offset]

    def _require_size(self, end: int, what: str) -> None:
        if end > (size := len(self._file.bytes)):
            raise UserError(f"{self.path} is truncated or damaged: it has {size:,} bytes, but {what} needs {end:,}")
