import functools

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, lean_sass, random
from tests.ops.strided_calls import float_type, run_strided
from tests.ops.support import H100, plan_of, planning_for, sanitized_as_for_a_gpu
from warpforth.backends.nvptx import architectures
from warpforth.ops.convolution import scalar, tensor_cores
from warpforth.ops.convolution.conv2d import conv2d
from warpforth.runtime.devices.cpu.device import TARGET as CPU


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


def as_for_a_gpu(operation, *args, like, **options):
    return sanitized_as_for_a_gpu(operation, *args, multiprocessors=2, **options)[0]


def kernels_of(target, images, filters, dtype=np.float16, **options):
    plan = plan_of(target, conv2d, np.empty(images, dtype), np.empty(filters, dtype), **options)
    return [launch.kernel.partition("/")[2] for launch in plan.launches]


def drawn(rng, most):
    """The shapes of images and of filters, and options. Each axis is log-uniform up to its part of `most`."""
    images, channels, filters, height, width = (int((each + 1) ** rng.random()) for each in most)
    window = rng.integers(1, 8, 2)
    least = np.maximum(0, -(-(window - [height, width]) // 2))
    options = {"stride": rng.integers(1, 5, 2).tolist(), "padding": np.maximum(rng.integers(0, window), least).tolist()}
    return (images, channels, height, width), (filters, channels, *window.tolist()), options


@pytest.fixture(params=scalar._TILES, ids=str)
def tile(request, monkeypatch):
    """Small images would always get the smallest."""
    monkeypatch.setattr(scalar, "_tile", lambda *_: request.param)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("images", "filters", "options"),
    [
        ((3, 5, 7, 11), (67, 5, 3, 3), {"padding": 1}),
        ((2, 3, 17, 19), (5, 3, 3, 3), {"stride": (2, 3), "padding": [0, 4], "has_bias": False}),
        ((9, 2, 5, 5), (5, 2, 3, 3), {"stride": 2**31 - 1, "padding": 1}),
    ],
)
def test_shapes(call, tile, images, filters, options):
    check(call, images, filters, **options)


AWKWARD = {
    "one pixel": ((1, 1, 3, 3), (1, 1, 3, 3), {}),
    "few pixels": ((1, 130, 3, 4), (7, 130, 3, 3), {"padding": (1, 0)}),
    "one filter": ((2, 2, 9, 40), (1, 2, 3, 3), {"padding": 1}),
    "two filters left over": ((1, 15, 11, 11), (10, 15, 3, 3), {}),
    "more filters than a block has": ((1, 1, 4, 5), (259, 1, 1, 1), {}),
    "tiny images": ((70, 3, 1, 1), (5, 3, 3, 3), {"padding": 1}),
    "flat": ((2, 2, 1, 150), (6, 2, 7, 7), {"padding": 3, "stride": 2}),
    "narrow": ((2, 2, 130, 1), (3, 2, 5, 5), {"padding": 2}),
    "a stride of three": ((2, 3, 8, 60), (3, 3, 2, 4), {"stride": 3, "padding": 1}),
    "a wide window": ((1, 1, 18, 50), (2, 1, 17, 18), {"padding": (3, 17)}),
    "only padding": ((3, 2, 1, 1), (5, 2, 2, 2), {"stride": 5, "padding": 3}),
    "a huge stride": ((1, 2, 5, 5), (3, 2, 3, 3), {"stride": 2**31 - 1, "padding": 1}),
}


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_shapes(call, name):
    *shapes, options = AWKWARD[name]
    check(call, *shapes, **options)


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("vector_bytes", [32, 64])
def test_drawn_shapes_with_each_width_of_vector(vector_bytes, dtype):
    rng = np.random.default_rng(vector_bytes)
    with planning_for(CPU._replace(vector_bytes=vector_bytes)):
        for _ in range(60):
            *shapes, options = drawn(rng, (9, 30, 30, 40, 40))
            check(lambda run, *args, like, **options: run(*args, **options, device="cpu"), *shapes, dtype, **options)


@pytest.mark.sweep
@pytest.mark.parametrize(("vector_bytes", "dtype"), [(32, np.float32), (64, np.float16)])
def test_a_window_of_one_pixel_with_few_channels(vector_bytes, dtype):
    with planning_for(CPU._replace(vector_bytes=vector_bytes)), wf.ops.sanitized() as launches:
        for images, channels, filters in (1, 1, 1), (3, 2, 3), (2, 32, 14):
            x, weight = random(images, channels, 35, 31, dtype=dtype), random(filters, channels, 1, 1, dtype=dtype)
            bias = random(filters, dtype=dtype)
            repeated = np.broadcast_to(x[:1], x.shape)
            for args in (
                (x, weight, bias),
                (repeated, weight[::-1, ::-1], bias[::-1]),
                (x[::-1, :, 1:, 1:], weight, bias),
            ):
                assert_close(conv2d(*args, device="cpu"), reference(*args))
        assert kernels_of(CPU, x.shape, weight.shape) == ["matmul-strips"]
    assert [str(finding) for launch in launches for finding in launch.findings] == []


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_gpus_kernels_at_drawn_shapes(dtype):
    rng = np.random.default_rng(2)
    for _ in range(25):
        *shapes, options = drawn(rng, (5, 20, 80, 16, 16))
        check(as_for_a_gpu, *shapes, dtype, **options)


@pytest.mark.sampled(one_in=12)
@pytest.mark.parametrize(
    ("images", "filters", "options", "dtype"),
    [
        ((3, 72, 7, 7), (70, 72, 3, 3), {"padding": 1}, np.float16),
        ((2, 3, 20, 23), (9, 3, 7, 7), {"stride": 2, "padding": 3}, BF16),
        ((2, 40, 9, 12), (5, 40, 3, 2), {"stride": (2, 3), "padding": (0, 4), "has_bias": False}, np.float16),
    ],
)
@pytest.mark.parametrize("folds", [(False, False), (False, True), (True, False), (True, True)], ids=str)
def test_each_packing_for_the_tensor_cores(device, monkeypatch, images, filters, options, dtype, folds):
    def cost(packing, _):
        return (packing.down.fold > 1, packing.across.fold > 1) != folds

    def run(operation, *args, like, **options):
        assert gpu_kernels(operation, *args, **options)[-1].name == "conv2d_tiles"
        if device == "cpu":
            return as_for_a_gpu(operation, *args, like=like, **options)
        return operation(*args, **options, device=device)

    monkeypatch.setattr(tensor_cores.Packing, "cost", cost)
    monkeypatch.setattr(tensor_cores, "_MOST_SCRATCH", 100)
    check(run, images, filters, dtype, **options)


@pytest.mark.sweep
def test_a_window_of_one_is_a_matrix_product(monkeypatch):
    monkeypatch.setattr(tensor_cores, "_LARGE_RESULT", 1)
    assert kernels_of(H100, (2, 64, 16, 8), (70, 64, 1, 1)) == ["matmul-tiles"]
    check(as_for_a_gpu, (2, 64, 16, 8), (70, 64, 1, 1), np.float16)


@pytest.mark.parametrize("target", [CPU, H100], ids=["cpu", "sm_90"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_drawn_shapes_need_few_kernels_and_little_scratch(target, dtype):
    rng, variants, count = np.random.default_rng(0), set(), 0
    while count < 100:
        images, filters, options = drawn(rng, (1024, 1024, 512, 512, 512))
        if np.prod(images[::2]) * images[3] * max(filters[:2]) < 2**22:
            x, weight = np.empty(images, dtype), np.empty(filters, dtype)
            plan, count = plan_of(target, conv2d, x, weight, **options), count + 1
            variants |= {(each.kernel, *sorted(each.defines.items())) for each in plan.launches}
            assert sum(each.length for each in plan.scratch) <= 8 * (x.size + weight.size + plan.outputs[0].length)
    assert len(variants) <= 8


@pytest.mark.parametrize(
    ("architecture", "images", "filters", "last"),
    [
        ("sm_80", (8, 64, 14, 14), (64, 64, 3, 3), "conv2d-tiles"),
        ("sm_75", (8, 64, 14, 14), (64, 64, 3, 3), "conv2d-scalar"),
        ("sm_90", (8, 64, 14, 14), (3, 64, 3, 3), "conv2d-dots"),
        ("sm_90", (2, 64, 3, 3), (64, 64, 3, 3), "conv2d-dots"),
    ],
)
def test_the_kernel_suits_the_shape(architecture, images, filters, last):
    assert kernels_of(architectures.target(architecture), images, filters)[-1] == last


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize(("arch", "product"), [("sm_80", "HMMA"), ("sm_90", "HGMMA")])
@pytest.mark.parametrize("filters", [64, 128])
def test_halves_use_the_tensor_cores(arch, product, filters):
    args = random(2, 64, 8, 8, dtype=np.float16), random(filters, 64, 3, 3, dtype=np.float16)
    assert product in lean_sass(gpu_kernels(conv2d, *args, target=architectures.target(arch)), arch)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("seed", range(4))
def test_any_strides(device, seed):
    rng = np.random.default_rng(seed)
    images, channels, filters, height, width, stride = rng.integers([1, 1, 1, 3, 3, 1], [4, 9, 20, 12, 12, 3]).tolist()
    shapes = (images, channels, height, width), (filters, channels, 2, 3)
    run = functools.partial(run_strided, device, rng)
    check(run, *shapes, float_type(rng), has_bias=seed != 1, stride=stride, padding=seed % 2)


@pytest.mark.parametrize("taps", [1536, 3584, 4864])
def test_long_filters(call, taps):
    check(call, (1, -(-taps // 9), 3, 4), (3, -(-taps // 9), 3, 3))


@pytest.mark.sampled(one_in=2)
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


@pytest.mark.sampled(one_in=3)
def test_there_are_no_bank_conflicts(tile):
    _, results = sanitized_as_for_a_gpu(conv2d, random(1, 4, 16, 16), random(64, 4, 3, 3), padding=1)
    assert not any(site.bank_conflicts for site in results[0].counts.sites)
    assert (results[0].counts.arrays["Y"].writes == 1).all()


@pytest.mark.parametrize(
    ("filters", "pixels", "expected"), [(64, 8 * 56 * 56, (8, 4)), (3, 512 * 512, (2, 4)), (512, 49, (2, 1))]
)
def test_the_tile_suits_the_size(filters, pixels, expected):
    assert scalar._tile(filters, pixels, 132) == expected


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
    assert_lean(gpu_kernels(conv2d, random(1, 2, 5, 5), random(5, 2, 3, 3)), arch)


@pytest.mark.torch
def test_tensors():
    torch = pytest.importorskip("torch")
    args = [torch.from_numpy(each) for each in (random(2, 3, 9, 8), random(4, 3, 3, 3), random(4))]
    expected = torch.nn.functional.conv2d(*(each.double() for each in args), (2, 1), (1, 2))
    assert_close(conv2d(*args, (2, 1), (1, 2), device="cpu").numpy(), expected.numpy())


@pytest.mark.sweep
def test_split_sums_into_a_strided_out(device):
    check(functools.partial(run_strided, device, np.random.default_rng(1)), (2, 1000, 4, 5), (3, 1000, 3, 3))
