"""The kernel that a processor runs by default, and the classes of head sizes that share a GPU's kernels."""

import numpy as np
import pytest

from tests.ops.conftest import BF16, assert_close, assert_lean, gpu_kernels, random
from tests.ops.flash_attention import oracle
from tests.ops.support import H100, plan_of
from warpforth import ops
from warpforth.runtime import devices


@pytest.fixture(params=[64, 32], ids=["64 bytes", "32 bytes"])
def _each_width(request, monkeypatch):
    for device in (devices.choose("cpu"), type(devices.choose("cpu"))):
        monkeypatch.setattr(device, "target", device.target._replace(vector_bytes=request.param))


def arrays(heads, kv_heads, queries, keys, features, value_features, dtype=np.float32):
    shapes = [(heads, queries, features), (kv_heads, keys, features), (kv_heads, keys, value_features)]
    return [random(2, *shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


def check(q, k, v, device="cpu", **options):
    actual = ops.attention(q, k, v, return_lse=True, device=device, **options)
    oracle.assert_matches(actual, oracle.attention(q, k, v, **options))


def log_uniform(rng, most):
    return int((most + 1) ** rng.random())


def random_sizes(rng):
    kv_heads, group = rng.integers(1, 4, 2)
    return kv_heads * group, kv_heads, *(log_uniform(rng, most) for most in (70, 150, 256, 256))


@pytest.mark.sweep
@pytest.mark.usefixtures("_each_width")
def test_random_sizes():
    rng = np.random.default_rng(0)
    for _ in range(60):
        check(*arrays(*random_sizes(rng)), causal=True)


@pytest.mark.sweep
@pytest.mark.parametrize("rows", [1, 3, 50])
def test_every_option_under_the_sanitizer(rows):
    rng = np.random.default_rng(rows)
    q, k, v = arrays(2, 2, rows, 110, 83, 69, BF16)
    mask = oracle.random_mask((2, 1, rows, 110), np.float32, rng)
    mask[..., 70], k[:, :, 70], v[:, :, 70], v[:, :, 60, 3] = -np.inf, np.nan, np.nan, np.inf
    k, v, table = oracle.paged(k, v, lengths := [110, 75], 7, rng)
    options = {"causal": True, "window": 60, "softcap": 3.0, "mask": mask, "block_table": table}
    with ops.sanitized() as launches:
        check(q, k, v, kv_len=np.int32(lengths), **options)
    assert [launch.findings for launch in launches] == [[]]


@pytest.mark.sweep
@pytest.mark.parametrize("rows", [1, 3, 20])
def test_a_million_keys_lose_no_digits(rows):
    q, k = np.zeros((1, 1, rows, 4), np.float32), np.broadcast_to(np.ones(4, np.float32), (1, 1, 2**20, 4))
    out = ops.attention(q, k, np.broadcast_to(np.full(4, 0.1, np.float32), k.shape), causal=True, device="cpu")
    assert_close(out, np.full(q.shape, 0.1), slack=0.1)


@pytest.mark.sweep
@pytest.mark.standin
def test_a_gpus_classes_of_head_sizes():
    for sizes in [(1, 70, 1, 32), (3, 300, 33, 7), (9, 70, 3, 64), (40, 70, 50, 17), (20, 40, 65, 200), (2, 9, 255, 1)]:
        check(*arrays(2, 1, *sizes), device="cuda", causal=True)


@pytest.mark.sweep
@pytest.mark.standin
@pytest.mark.parametrize("features", [7, 200])
@pytest.mark.parametrize("queries", [1, 100])
def test_a_gpus_classes_are_lean(queries, features):
    q, k = (np.zeros((1, 2, length, features), np.float32) for length in (queries, 100))
    assert_lean(gpu_kernels(ops.attention, q, k, k, causal=True), "sm_90")


def test_a_hundred_shapes_share_a_few_kernels():
    rng = np.random.default_rng(0)
    shapes = [[log_uniform(rng, most) for most in (64, 4096, 4096, 256)] for _ in range(100)]
    for target in (devices.choose("cpu").target, H100):
        kernels = set()
        for heads, queries, keys, features in shapes:
            q, k = (np.broadcast_to(np.zeros(features, np.float32), (1, heads, n, features)) for n in (queries, keys))
            for launch in plan_of(target, ops.attention, q, k, k).launches:
                kernels.add((launch.kernel, *sorted(launch.defines.items()), *sorted(launch.arguments)))
        assert len(kernels) <= 8


def test_small_calls_on_tensor_cores_share_three_kernels_for_a_head():
    rng, kernels = np.random.default_rng(0), set()
    for _ in range(40):
        heads, *lengths = (log_uniform(rng, most) for most in (8, 512, 2048))
        q, k = (np.empty((1, heads, n, 64), np.float16) for n in lengths)
        launch = plan_of(H100, ops.attention, q, k, k).launches[0]
        kernels.add((launch.kernel, *sorted(launch.defines.items()), *sorted(launch.arguments)))
    assert len(kernels) == 3
