"""Decodes a picture file through Pillow, with every bit of its pixels."""

import os
import struct
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from warpforth import limits
from warpforth.errors import ArgumentError
from warpforth.harness.data import pictures
from warpforth.harness.data.pictures import WHITE, Picture
from warpforth.harness.elements import Data
from warpforth.text import printable

_STANDARD_ERROR = 2
_AS_STORED = ("L", "LA", "RGB", "RGBA", "I;16", "I;16B", "I;16L", "I", "F")
_SHOWN_AS = {"1": "L", "P": "RGB", "PA": "RGBA", "CMYK": "RGB", "YCbCr": "RGB", "RGBX": "RGB"}
# Pillow keeps only the high byte of each 16-bit colour. Decoding again in the other byte order gives the low one.
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_LOW_BYTES = {
    f"{layout};16{order}": f"{layout};16{other}"
    for layout in ("RGB", "RGBA", "RGBX")
    for order, other in _OTHER_ORDER.items()
}
_NARROW_GREY_STEPS = {"L;2": 85, "L;4": 17}
_PNG_HEADER = struct.Struct(">16xIIBB7x")  # up to the second chunk
_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by the colour type
_SIGNED = 2  # as a TIFF's sample format


def read(stream: BinaryIO, name: str) -> Picture:
    """Raises `ArgumentError`, which names the file, for any that is not one whole picture within the limit."""
    try:
        with _silence():
            return _decode(stream, name)
    except ArgumentError:
        raise
    except MemoryError:
        raise ArgumentError(f"there is not enough memory for {name}") from None
    except Image.DecompressionBombError:
        raise ArgumentError(f"{name} is too large: {pictures.SIZE_LIMIT}") from None
    except UnidentifiedImageError:
        raise ArgumentError(f"{name} is damaged, or is not a {pictures.FORMAT_NAMES} picture") from None
    except Exception as error:  # a damaged file raises almost anything
        raise ArgumentError(f"{name} is damaged or cut short: {printable(str(error))}") from None


@contextmanager
def _silence() -> Iterator[None]:
    """Hides Pillow's warnings, and what libtiff prints by itself."""
    if sys.stderr is None:  # it is closed, so its descriptor may be another file's
        yield
        return
    sys.stderr.flush()
    original = os.dup(_STANDARD_ERROR)
    try:
        with Path(os.devnull).open("wb") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
            yield
    finally:
        os.dup2(original, _STANDARD_ERROR)
        os.close(original)


def _open(stream: BinaryIO) -> ImageFile.ImageFile:
    return Image.open(stream, formats=list(dict.fromkeys(pictures.FORMATS.values())))


def _decode(stream: BinaryIO, name: str) -> Picture:
    image = _open(stream)
    if image.width * image.height > limits.PICTURE_PIXELS:
        raise ArgumentError(f"{name} is too large, at {image.width:,} by {image.height:,}: {pictures.SIZE_LIMIT}")
    is_jpeg = image.format in ("JPEG", "MPO")  # a camera adds previews to its JPEG, which makes it an MPO
    if getattr(image, "is_animated", False) and not is_jpeg:
        raise ArgumentError(f"{name} has several frames or pages: save the one that is meant by itself")
    if image.mode not in (*_AS_STORED, *_SHOWN_AS):
        raise ArgumentError(f"{name} has {image.mode} colours: save it as RGB")
    image.verify()  # decoding alone would pass over a PNG's checksums
    if image.format == "PNG":
        _require_every_row(stream)

    image = _open(stream)
    layout, key = _layout(image), image.info.get("transparency")
    tags = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    bits = max(tags.get(TiffImagePlugin.BITSPERSAMPLE, [16 if _has_wide_levels(image) else 8]))
    is_wide_pgm = image.format == "PPM" and image.mode == "I"
    white = None if image.mode in ("I", "F") and not is_wide_pgm else max(2**bits - 1, WHITE)
    if bits > 8 and len(image.getbands()) > 1:
        pixels = _wide_colours(stream, image, name)
    elif key is not None and image.mode in ("1", "P"):
        pixels, key = _pixels(image, "RGBA" if image.mode == "P" else "LA"), None
    else:
        pixels = _pixels(image, _SHOWN_AS.get(image.mode))
    if _SIGNED in tags.get(TiffImagePlugin.SAMPLEFORMAT, ()):
        pixels, white = pixels.astype(f"i{bits // 8}"), None
    elif image.mode == "I":
        pixels = pixels.astype(np.uint16) if is_wide_pgm else pixels.view(np.uint32)
    if key is not None:  # the one colour that is transparent
        is_opaque = (pixels != np.multiply(key, _NARROW_GREY_STEPS.get(layout, 1))).any(axis=2, keepdims=True)
        pixels = np.concatenate([pixels, is_opaque * pixels.dtype.type(white)], axis=2)
    return Picture(name=name, pixels=pixels, white=white, is_lossy=is_jpeg)


def _has_wide_levels(image: ImageFile.ImageFile) -> bool:
    """Whether a picture other than a TIFF has more than 8 bits in a channel."""
    if image.format == "PPM":
        args = image.tile[0].args  # which end with the greatest level, unless Pillow reads the bytes as they are
        return image.mode == "I" or (image.mode == "RGB" and isinstance(args, tuple) and args[-1] > WHITE)
    return image.format == "PNG" and ";16" in _layout(image)


def _require_every_row(png: BinaryIO) -> None:
    """Raises `EOFError` for a PNG whose pixels end early, which Pillow would fill with black."""
    png.seek(0)
    width, height, bits, colour_type = _PNG_HEADER.unpack(png.read(_PNG_HEADER.size))
    missing = height * (1 + (width * bits * _PNG_CHANNELS[colour_type] + 7) // 8)  # interlacing only adds to this
    inflater = zlib.decompressobj()
    while missing > 0:
        length, kind = struct.unpack(">I4s", png.read(8))
        if kind == b"IEND":
            raise EOFError("it has too few rows")
        data = png.read(length + 4)[:length]
        missing -= len(inflater.decompress(data, missing)) if kind == b"IDAT" else 0


def _layout(image: ImageFile.ImageFile) -> str:
    """How the file stores a pixel, as Pillow's "raw mode". It is known only until the picture is decoded."""
    args = image.tile[0].args if image.tile else ""
    return str(args[0] if isinstance(args, tuple) else args)


def _pixels(image: Image.Image, mode: str | None = None) -> Data:
    ImageOps.exif_transpose(image, in_place=True)
    pixels = np.atleast_3d(np.asarray(image.convert(mode) if mode else image))
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _wide_colours(stream: BinaryIO, image: ImageFile.ImageFile, name: str) -> Data:
    """The pixels of a picture with several channels of 16 bits."""
    layout = _layout(image)
    if layout == "LA;16B":  # its four bytes pass through as if they were RGBA
        return _pixels(_with_layout(image, "RGBA")).view(">u2").astype(np.uint16)
    is_planar = getattr(image, "tag_v2", {}).get(TiffImagePlugin.PLANAR_CONFIGURATION, 1) != 1
    if layout not in _LOW_BYTES or is_planar:
        raise ArgumentError(f"{name} has 16-bit colours in a layout that cannot be read in full: save it as a PNG")
    high = _pixels(image).astype(np.uint16)
    pixels: Data = high << 8 | _pixels(_with_layout(_open(stream), _LOW_BYTES[layout]))
    return pixels


def _with_layout(image: ImageFile.ImageFile, layout: str) -> ImageFile.ImageFile:
    image.tile = [
        tile._replace(args=(layout, *tile.args[1:]) if isinstance(tile.args, tuple) else layout) for tile in image.tile
    ]
    return image
