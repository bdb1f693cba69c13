"""wgmma's types, shapes and layouts, against NumPy."""

import numpy as np
import pytest

from tests.standin.harness import compile_cuda, run
from tests.standin.layouts import left_registers, random_factor, sum_registers, swizzle, values_of

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

IMAGE_BYTES = 40 * 1024
RIGHT_START = 8 * 1024


def place(image: np.ndarray, start: int, factor: np.ndarray, span: int, is_transposed: bool) -> np.uint64:
    """Lays a factor out as the copy engine would, in panels whose rows are `span` bytes, and gives its descriptor."""
    rows = np.ascontiguousarray(factor.T if is_transposed else factor).view(np.uint8)
    skipped = 0 if is_transposed else max(span - 32, 0)  # the last step along K of a wider panel
    rows = np.pad(rows, ((0, 0), (skipped, -(skipped + rows.shape[1]) % span)), constant_values=0x7F)
    panels = rows.reshape(len(rows), -1, span).transpose(1, 0, 2)
    image[start : start + panels.size] = swizzle(panels.ravel(), span)
    leading, stride = panels[0].size, 8 * span
    if is_transposed and span == 16:
        leading, stride = stride, leading
    mode = {16: 0, 128: 1, 64: 2, 32: 3}[span]
    return np.uint64((start + skipped) >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | mode << 62)


def multiply(types, a, b, c, immediates, *, span=128, left="k", right="k", modifier=""):
    """Runs one wgmma. `left` and `right` are K-major ("k"), MN-major ("mn") or, for A, in registers ("held")."""
    sums = sum_registers(c)
    count = sums[0].nbytes // 4
    registers = ", ".join(f"%{i}" for i in range(count + 4))
    d, held = registers.split(f", %{count}, ")
    operand = f"{{%{count}, {held}}}" if left == "held" else f"%{count + 4}"
    outputs = ", ".join(f'"+r"(d[threadIdx.x][{i}])' for i in range(count))
    source = f"""extern "C" __global__ void k(int (*d)[{count}], int4* a, int4* image, long left, long right) {{
        __shared__ __align__(1024) int4 panels[{IMAGE_BYTES // 16}];
        for (int i = threadIdx.x; i < {IMAGE_BYTES // 16}; i += 128) panels[i] = image[i];
        asm volatile("fence.proxy.async;" ::: "memory");
        __syncthreads();
        long base = __cvta_generic_to_shared(panels) >> 4;
        int4 x = a[threadIdx.x];
        asm volatile("wgmma.fence.sync.aligned;"
                     "wgmma.mma_async.sync.aligned.m64n{len(b)}k{a.shape[1]}{modifier}.{types}"
                     " {{{d}}}, {operand}, %{count + 5}, {immediates};"
                     "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                     : {outputs} : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "l"(base + left), "l"(base + right));
    }}"""
    image = np.zeros(IMAGE_BYTES, np.uint8)
    descriptors = place(image, 0, a, span, left == "mn"), place(image, RIGHT_START, b, span, right == "mn")
    run(compile_cuda(source, arch="90a"), sums, left_registers(a), image, *descriptors, block=(128,))
    return sums


def operands(left, right, columns, dtype=np.float32):
    """A, the transpose of B, the sums to start from, and the product in f64."""
    random = np.random.default_rng(columns)
    a, b = random_factor(random, left, 64), random_factor(random, right, columns)
    return a, b, (100 * random.normal(size=(64, columns))).astype(dtype), values_of(a) @ values_of(b).T


@pytest.mark.parametrize("span", [16, 32, 64, 128])
@pytest.mark.parametrize(("left", "right"), [("k", "k"), ("mn", "mn"), ("held", "mn")])
def test_layouts(span, left, right):
    a, b, c, product = operands("f16", "f16", 136)
    flags = [int(side == "mn") for side in (left, right) if side != "held"]
    sums = multiply("f32.f16.f16", a, b, c, str([1, 1, 1, *flags])[1:-1], span=span, left=left, right=right)
    np.testing.assert_allclose(sums, sum_registers(c + product), rtol=1e-7)


@pytest.mark.parametrize("left", ["k", "held"])
@pytest.mark.parametrize(
    ("types", "immediates"),
    [
        ("f32.bf16.bf16", "1, 1, 1, 0"),
        ("f16.f16.f16", "1, 1, 1, 0"),
        ("f32.tf32.tf32", "1, 1, 1"),
        ("f32.e4m3.e5m2", "1, 1, 1"),
        ("f16.e5m2.e4m3", "1, 1, 1"),
        ("s32.s8.u8", "1"),
        ("s32.u8.s8", "1"),
    ],
)
def test_types(types, immediates, left):
    total, *factors = types.split(".")
    a, b, c, product = operands(*factors, 24, {"f32": np.float32, "f16": np.float16, "s32": np.int32}[total])
    sums = multiply(types, a, b, c, immediates + ", 0" * (left == "k" and a.itemsize == 2), left=left)
    np.testing.assert_array_equal(sums, sum_registers((c + product).astype(c.dtype)))


@pytest.mark.parametrize("columns", range(8, 257, 8))
@pytest.mark.sampled(one_in=31)
def test_widths(columns):
    a, b, c, product = operands("e4m3", "e4m3", columns)
    sums = multiply("f32.e4m3.e4m3", a, b, c, "1, 1, 1")
    np.testing.assert_allclose(sums, sum_registers(c + product), rtol=1e-7)


@pytest.mark.parametrize(("keeps", "left_sign", "right_sign"), [(0, 1, -1), (1, -1, -1)])
def test_scales(keeps, left_sign, right_sign):
    a, b, c, product = operands("tf32", "tf32", 8)
    sums = multiply("f32.tf32.tf32", a, b, c, f"{keeps}, {left_sign}, {right_sign}")
    np.testing.assert_allclose(sums, sum_registers(keeps * c + left_sign * right_sign * product), rtol=1e-7)


@pytest.mark.parametrize("modifier", ["", ".satfinite"])
def test_whole_sums_wrap_or_saturate(modifier):
    a, b, c, product = operands("s8", "s8", 8, np.int32)
    c[:] = 2**31 - 1
    exact = (c + product).astype(np.int64)
    expected = np.minimum(exact, 2**31 - 1) if modifier else exact.astype(np.int32)
    np.testing.assert_array_equal(multiply("s32.s8.s8", a, b, c, "1", modifier=modifier), sum_registers(expected))
