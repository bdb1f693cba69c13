"""A picture's pixels, and how they stand for an array's elements. Floats from 0 to 1 run from black to white."""

from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Self

import numpy as np

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError
from warpforth.harness.elements import Data, chunks, converted
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import quoted

# Pillow's name for the format of each suffix. It is never asked for another: some of its formats run programs.
FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
    ".gif": "GIF",
    ".ppm": "PPM",
    ".pgm": "PPM",
}
FORMAT_NAMES = "PNG, JPEG, BMP, TIFF, WebP, GIF, PPM or PGM"
CHANNELS = {1: "grey", 2: "grey and alpha", 3: "RGB", 4: "RGBA"}
SHAPES = "a picture is `[H,W]`, or `[H,W,C]` with 1 to 4 channels"
SIZE_LIMIT = f"a picture has at most {limits.PICTURE_PIXELS:,} pixels"
WHITE = 255


def format_of(path: str) -> str | None:
    """The picture format that a path's suffix names, if any."""
    return FORMATS.get(PurePath(path).suffix.lower())


def levels_of(floats: Data, white: int) -> Data:
    """The nearest level from 0 to `white` for each float. A NaN is black."""
    levels = [np.rint(unrounded_levels(chunk, white)).astype(np.min_scalar_type(white)) for chunk in chunks(floats)]
    return np.concatenate(levels).reshape(floats.shape)


def unrounded_levels(floats: Data, white: int) -> Data:
    with np.errstate(invalid="ignore"):  # converting a signalling NaN
        levels: Data = np.fmin(np.fmax(floats.astype(np.float64), 0), 1) * white
    return levels


@dataclass(frozen=True, kw_only=True)
class Picture:
    """The pixels of a file, upright, as `[H,W,C]`. Each conversion raises `ArgumentError` if it would lose anything."""

    name: str  # of the file, for messages
    pixels: Data
    white: int | None  # None if the pixels are plain numbers, as the floats of a TIFF are
    is_lossy: bool = False

    def array_for(self, param: Scalar | Array, dtype: DType, channels: int | None) -> Data:
        """A new array for a param. Its last dimension is `channels`, or the picture's own if that is None."""
        rank = len(param.shape) if isinstance(param, Array) else 0
        if rank not in (1, 2, 3) or dtype.is_record:
            reason = f"it holds {dtype} records, and a picture holds numbers" if dtype.is_record else SHAPES
            raise ArgumentError(f"{quoted(param.name)} cannot take {self.name}: {reason}")
        is_list_of_pixels = isinstance(param, Array) and param.merges_leading and channels in CHANNELS
        if rank == 2 and not is_list_of_pixels:
            return self._with_channels(1, param.name)._elements(dtype, param.name)[..., 0]
        fitted = self if rank == 1 or channels is None else self._with_channels(channels, param.name)
        return fitted._elements(dtype, param.name)

    def _with_channels(self, wanted: int, param: str) -> Self:
        """The picture with another number of channels, for the array named `param`."""
        pixels, own = self.pixels, self.pixels.shape[2]
        if wanted == own:
            return self
        if wanted not in CHANNELS:
            raise ArgumentError(f"{quoted(param)} cannot take {self.name}: {SHAPES}, not {wanted:,}")
        colour, alpha = np.split(pixels, [3 if own > 2 else 1], axis=2)
        refusal = f"{quoted(param)} is {CHANNELS[wanted]}, but {self.name}"
        if wanted <= 2 < own and not (colour[..., 1:] == colour[..., :1]).all():
            raise ArgumentError(f"{refusal} has colour: save it as grey, or declare the param as `[H,W,{own}]`")
        if wanted % 2 and not (alpha == self.white).all():
            advice = f"save it without transparency, or declare the param as `[H,W,{max(own, wanted + 1)}]`"
            raise ArgumentError(f"{refusal} has transparent pixels: {advice}")
        fitted = np.empty((*pixels.shape[:2], wanted), pixels.dtype)
        fitted[..., : 3 if wanted > 2 else 1] = colour if wanted > 2 else colour[..., :1]
        if not wanted % 2:
            fitted[..., -1:] = alpha if alpha.size else self.white or 1
        return replace(self, pixels=fitted)

    def _elements(self, dtype: DType, param: str) -> Data:
        """A new array of the pixels, as elements of the array named `param`."""
        refusal = f"{quoted(param)} is {dtype}, which cannot hold"
        if self.white is None:
            with np.errstate(all="ignore"):
                elements = self.pixels.astype(numpy_type(dtype))
            if not np.array_equal(elements.astype(np.float64), self.pixels, equal_nan=True):
                raise ArgumentError(f"{refusal} the {self.pixels.dtype} pixels of {self.name}: declare it as that type")
            return elements
        table, is_exact = _elements_by_level(self.white, dtype)
        if not is_exact.all() and not is_exact[self.pixels].all():
            bits = self.white.bit_length()
            advice = f"declare it as {'u8' if self.white == WHITE else 'u16'} or f32"
            raise ArgumentError(f"{refusal} the {bits}-bit levels of {self.name}: {advice}")
        is_unchanged = np.array_equal(table, np.arange(self.white + 1))
        return self.pixels.astype(table.dtype) if is_unchanged else table[self.pixels]


def _elements_by_level(white: int, dtype: DType) -> tuple[Data, Data]:
    """The element for each level from 0 to `white`, and whether the level can be told from it again."""
    levels = np.arange(white + 1)
    if dtype.is_float:
        table = converted(levels / white, dtype)
        return table, levels_of(table, white) == levels
    # An 8-bit picture that was saved with 16 bits has multiples of 257.
    step = white if dtype == dtypes.BOOL else white // WHITE if dtype.size == 1 and not white % WHITE else 1
    table = (levels // step).astype(numpy_type(dtype))
    return table, table.astype(np.int64) * step == levels
