"""Pictures in `--set` and `--save`."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support import directives
from warpforth.cli.data.set_option import SetOption
from warpforth.frontend.program.checker import analyse
from warpforth.harness.inputs import apply_overrides

RANDOM = np.random.default_rng(0)
RGBA = RANDOM.integers(256, size=(5, 7, 4), dtype=np.uint8)
RGB, GREY = RGBA[..., :3], RGBA[..., 0]
WIDE = RANDOM.integers(2**16, size=(5, 7, 4), dtype=np.uint16)
OPAQUE = np.full((5, 7), 255, np.uint8)


def encoded(pixels, format="PNG", mode=None, **options):
    image, stream = Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels, io.BytesIO()
    (image.convert(mode) if mode else image).save(stream, format, **options)
    return stream.getvalue()


def png(width, height, bits, colour_type, rows, **chunks):
    """A PNG that is put together by hand, since Pillow cannot write every kind."""
    head = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    parts = {"IHDR": head, **chunks, "IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)), "IEND": b""}
    named = [name.encode() + data for name, data in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in named
    )


def wide_png(pixels, **chunks):
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[pixels.shape[2]]
    return png(7, 5, 16, colour_type, [row.astype(">u2").tobytes() for row in pixels], **chunks)


def wide_tiff(pixels, order, is_compressed=False):
    data = pixels.astype(f"{order}u2").tobytes()
    data = zlib.compress(data) if is_compressed else data
    tags = {256: 7, 257: 5, 258: 16, 259: 8 if is_compressed else 1, 262: 2, 273: 110, 277: 3, 279: len(data)}
    entries = b"".join(struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return start + entries + bytes(4) + data


def kernel(declared, *more):
    sizes = [f"param {each} i32" for each in "HWC" if each in declared and not any(each in line for line in more)]
    return directives("kernel k", *more, f"param P {declared}", *sizes)


@pytest.fixture
def load(tmp_path):
    """Gives the array that a picture makes."""

    def load(content, declared, *more, name="in.png"):
        (tmp_path / name).write_bytes(content)
        return apply_overrides(analyse(kernel(declared, *more)), [SetOption(f"P=@{tmp_path / name}")])[1]["P"]

    return load


@pytest.fixture
def save(shell):
    """Saves an array as a picture, and gives the outcome."""

    def save(array, name):
        np.save("in.npy", array)
        source = kernel(f"T[{','.join('HWC'[: array.ndim])}]", "type T f32")
        return shell(f"warpforth run - --set P=@in.npy --save P={name}", stdin=source)

    return save


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def turned(format, **options):
    exif = Image.Exif()
    exif[0x0112] = 6  # the file is to be turned clockwise
    return encoded(np.rot90(RGB), format, exif=exif, **options)


def with_palette(pixels):
    image = Image.fromarray(np.arange(35, dtype=np.uint8).reshape(5, 7))
    image.putpalette(pixels[..., :3].tobytes())
    return image


SAME_AS_RGB = {
    "a.png": encoded(RGB),
    "A.PNG": encoded(np.dstack([RGB, OPAQUE])),
    "a.bmp": encoded(RGB, "BMP"),
    "a.tif": encoded(RGB, "TIFF", compression="tiff_lzw"),
    "a.webp": encoded(RGB, "WEBP", lossless=True),
    "a.gif": encoded(with_palette(RGB), "GIF"),
    "a.ppm": encoded(RGB, "PPM"),
    "text.ppm": f"P3 7 5 255 {' '.join(map(str, RGB.flat))}\n".encode(),
    "palette.png": encoded(with_palette(RGB)),
    "cmyk.tiff": encoded(RGB, "TIFF", "CMYK"),
    "widened.png": wide_png(RGB * np.uint16(257)),
    "turned.png": turned("PNG"),
    "turned.tif": turned("TIFF"),
    "turned.webp": turned("WEBP", lossless=True),
    "misnamed.jpg": encoded(RGB),
    "no-suffix": encoded(RGB, "BMP"),
}


@pytest.mark.parametrize("name", SAME_AS_RGB)
def test_every_way_of_saving_a_picture_gives_its_pixels(load, name):
    assert_same(load(SAME_AS_RGB[name], "u8[H,W,3]", name=name), RGB)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_photograph_is_upright(load, mode):
    found = load(turned("JPEG", mode=mode, quality=100, subsampling=0), "i32[H,W,3]", name="a.JPEG")
    assert abs(found - RGB).max() <= 4


def test_a_pgm_has_levels_up_to_its_own_greatest(load):
    wide = b"P5 7 5 65535\n" + WIDE[..., 0].astype(">u2").tobytes()
    assert_same(load(wide, "T[H,W]", "type T i32", name="a.pgm"), WIDE[..., 0])
    assert_same(load(wide, "f64[H,W]", name="a.pgm"), WIDE[..., 0] / 65535)
    assert_same(load(b"P2 3 1 5\n0 1 5\n", "f64[H,W]", name="a.pgm"), np.array([[0, 0.2, 1]]))


def test_a_cameras_preview_is_no_second_frame(load):
    content = encoded(GREY, "MPO", save_all=True, append_images=[Image.new("L", (2, 2))])
    assert load(content, "u8[H,W]", name="a.jpg").shape == (5, 7)


KEYED = np.dstack([GREY, np.where(GREY[1, 2] == GREY, 0, OPAQUE)])
READ = {
    "floats": (encoded(RGB), "f32[H,W,3]", (RGB / 255).astype(np.float32)),
    "doubles": (encoded(GREY), "f64[H,W]", GREY / 255),
    "cells": (encoded(GREY), "i64[5,7]", GREY.astype(np.int64)),
    "flat": (encoded(RGB), "u8[W]", RGB.ravel()),
    "a list of pixels": (encoded(RGB), "u8[*W,3]", RGB),
    "own channels": (encoded(RGBA[..., :2]), "u8[H,W,C]", RGBA[..., :2]),
    "one channel": (encoded(GREY), "u8[H,W,C]", GREY[..., None]),
    "grey as RGBA": (encoded(GREY, mode="RGBA"), "u8[H,W]", GREY),
    "grey for RGBA": (encoded(GREY), "u8[H,W,4]", np.dstack([GREY, GREY, GREY, OPAQUE])),
    "grey and alpha for RGBA": (encoded(RGBA[..., :2]), "u8[H,W,4]", RGBA[..., [0, 0, 0, 1]]),
    "palette with alpha": (encoded(with_palette(RGB), transparency=RGBA[..., 3].tobytes()), "u8[H,W,C]", RGBA),
    "transparent grey": (encoded(GREY, transparency=int(GREY[1, 2])), "u8[H,W,C]", KEYED),
    "4 bits": (png(2, 1, 4, 0, [b"\x3f"], tRNS=b"\0\3"), "u8[H,W,C]", np.uint8([[[51, 0], [255, 255]]])),
    "1 bit": (encoded(GREY > 99), "u8[H,W]", (GREY > 99) * np.uint8(255)),
    "a mask": (encoded(GREY > 99, mode="RGB"), "bool[H,W]", GREY > 99),
    "16 bits": (encoded(WIDE[..., 0]), "u16[H,W]", WIDE[..., 0]),
    "16 bits as floats": (encoded(WIDE[..., 0], "TIFF"), "f64[H,W]", WIDE[..., 0] / 65535),
    **{f"{n} channels of 16 bits": (wide_png(WIDE[..., :n]), "u16[H,W,C]", WIDE[..., :n]) for n in (2, 3, 4)},
    "16-bit TIFF": (wide_tiff(WIDE[..., :3], "<"), "u16[H,W,3]", WIDE[..., :3]),
    "big-endian TIFF": (wide_tiff(WIDE[..., :3], ">"), "u16[H,W,3]", WIDE[..., :3]),
    "compressed 16-bit TIFF": (wide_tiff(WIDE[..., :3], ">", True), "u16[H,W,3]", WIDE[..., :3]),
    "floats in a TIFF": (encoded(GREY - np.float32(9.5), "TIFF"), "f64[H,W]", GREY - 9.5),
    "integers in a TIFF": (encoded(GREY * np.int32(-999), "TIFF"), "i32[H,W]", GREY * np.int32(-999)),
}


@pytest.mark.parametrize("case", READ)
def test_a_picture_is_fitted_to_its_param(load, case):
    content, declared, expected = READ[case]
    assert_same(load(content, declared), expected)


def test_a_picture_decides_constants_and_integer_types(load):
    assert_same(load(wide_png(WIDE), "T[H,W,C]", "type T u8", "const C 3", "const H 1"), WIDE)
    assert_same(load(encoded(GREY), "T[H,W]", "type T f64"), GREY / 255)


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :]


FRAMES = {"save_all": True, "append_images": [Image.fromarray(255 - RGB)]}
REFUSED = {
    "colour": (encoded(RGB), "f32[H,W]", "has colour: save it as grey, or declare the param as `[H,W,3]`"),
    "alpha": (encoded(RGBA), "u8[H,W,3]", "has transparent pixels"),
    "transparent colour": (encoded(RGB, transparency=tuple(RGB[0, 0].tolist())), "u8[H,W,3]", "transparent pixels"),
    "16 bits": (wide_png(WIDE[..., :3]), "u8[H,W,3]", "cannot hold the 16-bit levels"),
    "16 bits in halves": (encoded(WIDE[..., 0]), "f16[H,W]", "declare it as u16 or f32"),
    "16 bits in a PPM": (b"P6 7 5 65535\n" + WIDE[..., :3].tobytes(), "u16[H,W,3]", "cannot be read in full"),
    "signed bytes": (encoded(GREY), "i8[H,W]", "cannot hold the 8-bit levels"),
    "no mask": (encoded(GREY), "bool[H,W]", "cannot hold the 8-bit levels"),
    "fractions": (encoded(GREY / np.float32(7), "TIFF"), "u8[H,W]", "cannot hold the float32 pixels"),
    "five channels": (encoded(RGB), "u8[H,W,5]", "1 to 4 channels"),
    "a scalar": (encoded(RGB), "i32", "a picture is `[H,W]`"),
    "another size": (encoded(RGB), "u8[7,5,3]", "has the shape (7, 5, 3), but in.png has (5, 7, 3)"),
    **{f"{each} frames": (encoded(RGB, each, **FRAMES), "u8[H,W,3]", "frames") for each in ("GIF", "PNG", "TIFF")},
    "empty": (b"", "u8[H,W]", "is damaged"),
    "PostScript": (encoded(RGB, "EPS"), "u8[H,W,3]", "is not a PNG, JPEG"),
    "checksum": (flipped(encoded(RGB), -13), "u8[H,W,3]", "is damaged"),
    "missing rows": (png(2, 3, 8, 0, [b"ab"]), "u8[H,W]", "is damaged"),
    "bad strip": (flipped(wide_tiff(WIDE[..., :3], "<", True), 110), "u16[H,W,3]", "is damaged"),
    **{f"{n} wide": (png(n, n, 8, 0, []), "u8[H,W]", "too large") for n in (8193, 10_000, 2**31 - 1)},
    **{
        f"half a {each}": (content[: len(content) // 2], "u8[H,W,3]", "is damaged")
        for each in ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM")
        for content in [encoded(np.tile(RGB, (9, 9, 1)), each)]
    },
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_picture_that_is_damaged_or_would_lose_something_is_refused(shell, case):
    content, declared, reason = REFUSED[case]
    Path("in.png").write_bytes(content)
    status, _, err = shell("warpforth run - --set P=@in.png", stdin=kernel(declared))
    assert status == 2 and reason in err and "in.png" in err and err.count("\n") == 1


def test_floats_are_rounded_and_clamped(save):
    outcome = save(np.float32([[0, 1, 0.5, 0.499 / 255, 0.501 / 255], [-1, 7, np.inf, -np.inf, np.nan]]), "a.png")
    assert np.asarray(Image.open("a.png")).tolist() == [[0, 255, 128, 0, 1], [0, 255, 255, 0, 0]]
    assert outcome.err == "note: `P` has 1 NaN, saved as 0\n"


@pytest.mark.parametrize(
    ("array", "name", "expected"),
    [
        *((RGB, name, RGB) for name in ("a.PNG", "a.bmp", "a.tiff", "a.webp", "a.gif", "a.ppm")),
        (GREY, "a.pgm", GREY),
        *((RGBA * (RGBA > 99), name, RGBA * (RGBA > 99)) for name in ("a.png", "a.tif", "a.webp")),
        (RGBA[..., :2], "a.png", RGBA[..., :2]),
        (GREY[..., None] / 255, "a.png", GREY),
        (RGB.astype(np.int64), "a.png", RGB),
        (GREY > 99, "a.png", (GREY > 99) * np.uint8(255)),
        (WIDE[..., 0], "a.png", WIDE[..., 0]),
    ],
)
def test_saving_loses_nothing(save, array, name, expected):
    assert save(array, name).status == 0
    with Image.open(name) as image:
        assert_same(np.asarray(image.convert("RGB") if image.mode == "P" else image), expected)


@pytest.mark.parametrize(
    ("array", "name", "reason"),
    [
        (GREY[0], "a.png", "its shape is (7,)"),
        (np.zeros((2, 2, 5)), "a.png", "1 to 4 channels"),
        (np.zeros((0, 2)), "a.png", "no pixels"),
        (np.zeros((1, 20_000)), "a.webp", "longest side is 16,383"),
        (RGBA, "a.jpg", "would lose the alpha"),
        (np.int32([[255, 256]]), "a.png", "element 1 is 256"),
        (np.int8([[-1]]), "a.png", "element 0 is -1"),
        (WIDE, "a.png", "levels run from 0 to 255"),
        (RANDOM.random((20, 20, 3)), "a.gif", "more colours than the 256"),
    ],
)
def test_a_picture_that_cannot_hold_the_array_is_left_as_it_was(save, array, name, reason):
    Path(name).write_text("old")
    status, _, err = save(array, name)
    assert status == 2 and f"cannot save `P` as {name}" in err and reason in err
    assert Path(name).read_text() == "old"


def test_the_shape_is_checked_before_the_run(shell):
    status, out, _ = shell("warpforth run - --save P=a.png", stdin=kernel("u8[4]") + "\n7 .")
    assert (status, out) == (2, "")
