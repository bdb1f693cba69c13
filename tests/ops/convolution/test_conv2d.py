import functools

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, random
from tests.ops.strided_calls import float_type, run_strided
from warpforth import ops
from warpforth.ops.convolution import conv2d as conv2d_module
from warpforth.ops.convolution.conv2d import conv2d


def reference(x, weight, bias=None, stride=1, padding=0):
    (down, across), (top, left) = np.broadcast_to(stride, 2), np.broadcast_to(padding, 2)
    padded = np.pad(exact(x), [(0, 0), (0, 0), (top, top), (left, left)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], (2, 3))[:, :, ::down, ::across]
    products = np.einsum("nchwij,fcij->nfhw", windows, exact(weight))
    return products if bias is None else products + exact(bias)[:, None, None]


def check(call, images, filters, dtype=np.float32, has_bias=True, **options):
    args = [random(*images, dtype=dtype), random(*filters, dtype=dtype), random(filters[0], dtype=dtype)]
    expected = reference(*args[: 2 + has_bias], **options)
    assert_close(call(conv2d, *args[: 2 + has_bias], **options, like=expected.astype(dtype)), expected)


@pytest.fixture(params=conv2d_module._TILES, ids=str)
def tile(request, monkeypatch):
    """Small images would always get the smallest."""
    monkeypatch.setattr(conv2d_module, "_tile", lambda *_: request.param)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("images", "filters", "options"),
    [
        ((1, 1, 3, 3), (1, 1, 3, 3), {}),
        ((3, 5, 7, 11), (67, 5, 3, 3), {"padding": 1}),
        ((2, 3, 17, 19), (5, 3, 3, 3), {"stride": (2, 3), "padding": [0, 4], "has_bias": False}),
        ((1, 2, 5, 5), (3, 2, 3, 3), {"stride": 2**31 - 1, "padding": 1}),
    ],
)
def test_shapes(call, tile, images, filters, options):
    check(call, images, filters, **options)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("seed", range(4))
def test_any_strides(device, seed):
    rng = np.random.default_rng(seed)
    images, channels, filters, height, width, stride = rng.integers([1, 1, 1, 3, 3, 1], [4, 9, 20, 12, 12, 3]).tolist()
    shapes = (images, channels, height, width), (filters, channels, 2, 3)
    run = functools.partial(run_strided, device, rng)
    check(run, *shapes, float_type(rng), has_bias=seed != 1, stride=stride, padding=seed % 2)


@pytest.mark.parametrize("window", [(3, 3), (5, 5)])
def test_each_window_gets_its_own_code(call, window):
    check(call, (2, 3, 9, 10), (4, 3, *window), stride=2, padding=2)


@pytest.mark.parametrize("taps", [1536, 3584, 4864])
def test_long_filters(call, taps):
    check(call, (1, -(-taps // 9), 3, 4), (3, -(-taps // 9), 3, 3))


@pytest.mark.parametrize(("dtype", "window"), [(np.float16, (1, 1)), (BF16, (2, 7))])
def test_types(call, dtype, window):
    check(call, (2, 7, 9, 9), (5, 7, *window), dtype, padding=1)


@pytest.mark.parametrize(
    ("images", "filters"),
    [((0, 2, 4, 4), (3, 2)), ((1, 2, 4, 4), (0, 2)), ((1, 0, 4, 4), (3, 0)), ((1, 2, 0, 4), (3, 2))],
)
def test_empty_arrays(call, images, filters):
    check(call, images, (*filters, 3, 3), padding=2)


def test_an_image_has_the_same_bits_alone(device):
    x, weight = random(3, 4, 7, 7), random(5, 4, 3, 3)
    np.testing.assert_array_equal(conv2d(x, weight, device=device)[2], conv2d(x[2], weight, device=device))


def test_an_infinity_reaches_only_its_own_windows(device):
    x, weight = random(1, 1, 6, 6), random(2, 1, 3, 3)
    x[0, 0, 3, 3] = np.inf
    assert_close(conv2d(x, weight, device=device), reference(x, weight))


def test_there_are_no_bank_conflicts(tile):
    with ops.sanitized() as results:
        conv2d(random(1, 4, 16, 16), random(64, 4, 3, 3), padding=1)
    assert not any(site.bank_conflicts for site in results[0].counts.sites)
    assert (results[0].counts.arrays["Y"].writes == 1).all()


@pytest.mark.parametrize(
    ("filters", "pixels", "expected"), [(64, 8 * 56 * 56, (8, 4)), (3, 512 * 512, (2, 4)), (512, 49, (2, 1))]
)
def test_the_tile_suits_the_size(filters, pixels, expected):
    assert conv2d_module._tile(filters, pixels, 132) == expected


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("x", random(5, 5)),
        ("x", random(1, 2, 5, 5, dtype=np.int32)),
        ("weight", random(4, 3, 3, 3)),
        ("weight", random(4, 2, 6, 3)),
        ("weight", random(4, 2, 3, 0)),
        ("weight", random(4, 2, 3, 3, dtype=np.float16)),
        ("bias", random(3)),
        ("stride", 0),
        ("stride", (1, 1, 1)),
        ("stride", 1.5),
        ("padding", (0, -1)),
        ("padding", "same"),
        ("padding", 2**30),
        ("out", random(1, 4, 5, 5)),
    ],
)
def test_mistakes(argument, value):
    with pytest.raises(wf.ArgumentError, match=f"conv2d: `{argument}`"):
        conv2d(**{"x": random(1, 2, 5, 5), "weight": random(4, 2, 3, 3), argument: value})


@pytest.mark.sampled(one_in=2)
@pytest.mark.standin
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_it_is_lean(tile, arch):
    assert_lean(gpu_kernels(conv2d, random(1, 2, 5, 5), random(4, 2, 3, 3)), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    args = [torch.from_numpy(each) for each in (random(2, 3, 9, 8), random(4, 3, 3, 3), random(4))]
    expected = torch.nn.functional.conv2d(*(each.double() for each in args), (2, 1), (1, 2))
    assert_close(conv2d(*args, (2, 1), (1, 2), device="cpu").numpy(), expected.numpy())


@pytest.mark.sweep
def test_split_sums_into_a_strided_out(device):
    check(functools.partial(run_strided, device, np.random.default_rng(1)), (2, 1000, 4, 5), (3, 1000, 3, 3))
