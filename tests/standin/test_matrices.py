"""ldmatrix, stmatrix and mma.sync, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.standin.harness import compile_cuda, ptx_kernel, run
from tests.standin.layouts import left_registers, random_factor, sum_registers, values_of

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_ldmatrix_deals_out_each_matrix_in_row_order(count, transposed):
    registers = ", ".join(f"%{i}" for i in range(count))
    outputs = ", ".join(f'"=r"(out[{i}][lane])' for i in range(count))
    source = f"""extern "C" __global__ void k(int (*out)[32], int4* rows) {{
        __shared__ int4 tile[32];
        int lane = threadIdx.x;
        tile[31 - lane] = rows[lane];
        __syncwarp();
        unsigned row = lane < {8 * count} ? __cvta_generic_to_shared(tile + 31 - lane) : 1;
        asm volatile("ldmatrix.sync.aligned.m8n8.x{count}{".trans" * transposed}.shared.b16"
                     "{{{registers}}}, [%{count}];" : {outputs} : "r"(row) : "memory");
    }}"""
    matrices = np.arange(256, dtype=np.uint16).reshape(4, 8, 8)
    out = np.zeros((count, 8, 8), np.uint16)
    run(compile_cuda(source), out, matrices, block=(32,))
    np.testing.assert_array_equal(out, (matrices.mT if transposed else matrices)[:count])


@pytest.mark.parametrize(("name", "dtype"), [("f16", np.float16), ("bf16", bfloat16)])
def test_each_warp_multiplies_its_own_tiles(name, dtype):
    source = f"""extern "C" __global__ void k(float2 (*c)[64], int4 (*a)[32], int4 (*b)[16]) {{
        __shared__ int4 as[2][32], bs[2][16];
        int warp = threadIdx.x / 32, lane = threadIdx.x % 32, x[4], y[2];
        as[warp][lane] = a[warp][lane];
        if (lane < 16) bs[warp][lane] = b[warp][lane];
        __syncwarp();
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {{%0, %1, %2, %3}}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "l"(&as[warp][lane % 16 * 2 + lane / 16]) : "memory");
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.b16 {{%0, %1}}, [%2];"
                     : "=r"(y[0]), "=r"(y[1]) : "l"(&bs[warp][lane % 16]) : "memory");
        float2 &top = c[warp][lane], &bottom = c[warp][32 + lane];
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.{name}.{name}.f32"
                     "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
                     : "+f"(top.x), "+f"(top.y), "+f"(bottom.x), "+f"(bottom.y)
                     : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    }}"""
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 16, 16)).astype(dtype), random.normal(size=(2, 16, 8)).astype(dtype)
    c = random.normal(size=(2, 16, 8)).astype(np.float32)
    expected = a.astype(np.float64) @ b.astype(np.float64) + c
    run(compile_cuda(source), c, a, b, block=(64,))
    np.testing.assert_allclose(c, expected, rtol=1e-7)


@pytest.mark.parametrize(
    "types", ["f32.tf32.tf32", "f32.e4m3.e5m2", "f32.e5m2.e4m3", "s32.s8.s8", "s32.u8.s8", "s32.s8.u8"]
)
def test_the_other_types_of_mma(types):
    total, left, right = types.split(".")
    random = np.random.default_rng(0)
    a, b = random_factor(random, left, 16), random_factor(random, right, 8)
    c = (100 * random.normal(size=(16, 8))).astype(np.float32 if total == "f32" else np.int32)
    source = f"""extern "C" __global__ void k(int4* c, int4* a, int (*b)[8]) {{
        int4 &d = c[threadIdx.x], x = a[threadIdx.x];
        int* y = &b[threadIdx.x / 4][threadIdx.x % 4];
        asm volatile("mma.sync.aligned.m16n8k{a.shape[1]}.row.col.{types}.{total}"
                     "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
                     : "+r"(d.x), "+r"(d.y), "+r"(d.z), "+r"(d.w)
                     : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(y[0]), "r"(y[4]));
    }}"""
    sums = sum_registers(c)
    run(compile_cuda(source), sums, left_registers(a), b, block=(32,))
    np.testing.assert_allclose(sums, sum_registers(c + values_of(a) @ values_of(b).T), rtol=1e-7)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_stmatrix_collects_each_matrix_in_row_order(count, transposed):
    registers = ", ".join(f"%{i + 1}" for i in range(count))
    inputs = ", ".join(f'"r"(words[{i}][lane])' for i in range(count))
    source = f"""extern "C" __global__ void k(int4* rows, int (*words)[32]) {{
        __shared__ int4 tile[32];
        int lane = threadIdx.x;
        unsigned row = lane < {8 * count} ? __cvta_generic_to_shared(tile + 31 - lane) : 1;
        asm volatile("stmatrix.sync.aligned.m8n8.x{count}{".trans" * transposed}.shared.b16 [%0], {{{registers}}};"
                     :: "r"(row), {inputs} : "memory");
        __syncwarp();
        if (lane < {8 * count}) rows[lane] = tile[31 - lane];
    }}"""
    matrices = np.arange(64 * count, dtype=np.uint16).reshape(count, 8, 8)
    out = np.zeros_like(matrices)
    run(compile_cuda(source), out, matrices, block=(32,))
    np.testing.assert_array_equal(out, matrices.mT if transposed else matrices)


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("rna", [1, 1025, -1025, 1026, 1025]), ("rn", [1, 1024, -1024, 1026, 1025]), ("rz", [1, 1024, -1024, 1025, 1024])],
)
def test_rounding_to_tf32(rounding, expected):
    body = f"""mad.wide.u32 %rd0, %r0, 4, %rd0; ld.global.b32 %r1, [%rd0];
        cvt.{rounding}.tf32.f32 %r1, %r1; st.global.b32 [%rd0], %r1;"""
    values = np.float32([1, 1024.5, -1024.5, 1025.5, 1024.75])
    run(ptx_kernel(body), values, block=(5,))
    assert values.tolist() == expected
