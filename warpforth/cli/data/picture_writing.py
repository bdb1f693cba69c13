"""Writes an array as a picture, through Pillow."""

import io
from typing import Any, BinaryIO, NamedTuple

import click
import numpy as np
from PIL import Image

from warpforth import dtypes, limits
from warpforth.errors import ArgumentError
from warpforth.harness.data import pictures
from warpforth.harness.data.pictures import WHITE
from warpforth.harness.elements import Data
from warpforth.ir.types import Array
from warpforth.text import count, printable, quoted

_PALETTE_COLOURS = 256


class _Format(NamedTuple):
    """What a file format holds, and Pillow's options for losing the least."""

    options: dict[str, Any]
    has_alpha: bool = True
    has_wide_grey: bool = False  # of 16 bits
    longest_side: int = limits.PICTURE_PIXELS


_FORMATS = {
    "PNG": _Format({}, has_wide_grey=True),
    "TIFF": _Format({}, has_wide_grey=True),
    "WEBP": _Format({"lossless": True, "exact": True}, longest_side=16383),
    "JPEG": _Format({"quality": 100, "subsampling": 0}, has_alpha=False, longest_side=65500),
    "BMP": _Format({}, has_alpha=False),
    "GIF": _Format({}, has_alpha=False, longest_side=65535),
    "PPM": _Format({}, has_alpha=False),
}


def check(array: Array, shape: tuple[int, ...], path: str, format: str) -> None:
    """Raises `ArgumentError` if no array of this type and shape could be saved in the format."""
    height, width, channels = (*shape, 1, 1)[:3]
    most = _FORMATS[format].longest_side
    if array.dtype.is_record:
        reason = f"it holds {array.dtype} records, and a picture holds numbers"
    elif len(shape) not in (2, 3) or channels not in pictures.CHANNELS:
        reason = f"its shape is {shape}, and {pictures.SHAPES}"
    elif not height * width:
        reason = f"its shape is {shape}, so it has no pixels. Does a dimension lack its `input`?"
    elif height * width > limits.PICTURE_PIXELS:
        reason = f"it is {width:,} by {height:,}, and {pictures.SIZE_LIMIT}"
    elif max(height, width) > most:
        reason = f"it is {width:,} by {height:,}, and this format's longest side is {most:,}: save it as .png"
    elif not channels % 2 and not _FORMATS[format].has_alpha:
        reason = f"it is {pictures.CHANNELS[channels]}, and this format would lose the alpha: save it as .png"
    else:
        return
    raise _refusal(array, path, reason)


def write(array: Array, values: Data, stream: BinaryIO, *, path: str, format: str) -> None:
    """Writes an array that has passed `check`. Raises `ArgumentError` for values that the format cannot hold."""
    levels = _levels(array, values.reshape(values.shape[:2]) if values.shape[2:] == (1,) else values, path, format)
    image = _with_palette(array, levels, path) if format == "GIF" and levels.ndim == 3 else Image.fromarray(levels)
    encoded = io.BytesIO()  # Pillow may seek, which fails on a pipe
    image.save(encoded, format, **_FORMATS[format].options)
    stream.write(encoded.getbuffer())


def _levels(array: Array, values: Data, path: str, format: str) -> Data:
    if array.dtype.is_float:
        if nans := int(np.isnan(values).sum()):
            click.echo(f"note: {quoted(array.name)} has {count(nans, 'NaN')}, saved as 0", err=True)
        return pictures.levels_of(values, WHITE)
    if array.dtype == dtypes.BOOL:
        return np.where(values, np.uint8(WHITE), np.uint8(0))
    if array.dtype == dtypes.U16 and values.ndim == 2 and _FORMATS[format].has_wide_grey:
        return values
    if values.min() < 0 or values.max() > WHITE:
        first = int(((values < 0) | (values > WHITE)).argmax())
        found = f"element {first} is {values.flat[first]}, and the picture's levels run from 0 to {WHITE}"
        raise _refusal(array, path, f"{found}: keep the values in that range, or save them as .npy")
    return values.astype(np.uint8, copy=False)


def _with_palette(array: Array, levels: Data, path: str) -> Image.Image:
    """An RGB picture as indices into its own colours. Pillow would choose a palette that is only close."""
    rgb = Image.fromarray(levels)
    if rgb.getcolors(_PALETTE_COLOURS) is None:
        raise _refusal(array, path, f"it has more colours than the {_PALETTE_COLOURS} of a GIF: save it as .png")
    colours, indices = np.unique(np.asarray(rgb.convert("RGBX")).view(np.uint32), return_inverse=True)
    image = Image.fromarray(indices.astype(np.uint8).reshape(levels.shape[:2]))
    image.putpalette(colours.tobytes(), "RGBX")
    return image


def _refusal(array: Array, path: str, reason: str) -> ArgumentError:
    return ArgumentError(f"cannot save {quoted(array.name)} as {printable(path)}: {reason}")
