"""Kernels for Triton to compile, so that the stand-in runs PTX whose layouts another compiler chose.

With Triton installed, `python -m tests.standin.triton_kernels` writes `triton_ptx/` anew. It needs no GPU.
"""

import json
import re

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import TMA_DTYPE_DEVICE_TO_HOST
from triton.compiler import ASTSource

from tests.standin.triton_cases import CASES, FOLDER, Attention, Matmul


@triton.jit
def matmul(a, b, c, depth, FLIP_A: tl.constexpr, FLIP_B: tl.constexpr, HOLD_A: tl.constexpr, K: tl.constexpr):
    """C = A B. A flipped operand is stored as its transpose. Arithmetic on A keeps it in registers."""
    top, left = tl.program_id(0) * c.block_shape[0], tl.program_id(1) * c.block_shape[1]
    sums = tl.zeros(c.block_shape, c.dtype)
    for k in range(0, depth, K):
        x = a.load([k, top]).T if FLIP_A else a.load([top, k])
        y = b.load([left, k]).T if FLIP_B else b.load([k, left])
        if HOLD_A:
            x = (x.to(tl.float32) * -1).to(x.dtype)
        sums = tl.dot(x, y, sums, out_dtype=c.dtype)
    c.store([top, left], sums)


@triton.jit
def attention(q, k, v, out, length, scale, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    first = tl.program_id(0) * M
    queries = q.load([first, 0])
    top = tl.full((M,), -float("inf"), tl.float32)
    total = tl.zeros((M,), tl.float32)
    sums = tl.zeros((M, D), tl.float32)
    for start in range(0, length, N):
        scores = tl.dot(queries, k.load([start, 0]).T) * scale
        scores = tl.where(start + tl.arange(0, N)[None, :] < length, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights, factor = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
        total = total * factor + tl.sum(weights, 1)
        sums = tl.dot(weights.to(q.dtype), v.load([start, 0]), sums * factor[:, None])
        top = new_top
    out.store([first, 0], (sums / total[:, None]).to(out.dtype))


def described(element: str, rows: int, columns: int, is_flipped: bool = False) -> str:
    return f"tensordesc<{element}[{columns},{rows}]>" if is_flipped else f"tensordesc<{element}[{rows},{columns}]>"


def source_of(case: Matmul | Attention) -> ASTSource:
    if isinstance(case, Matmul):
        (m, n, k), kernel = case.tile, matmul
        signature = {
            "a": described(case.left, m, k, case.flips_a),
            "b": described(case.right, k, n, case.flips_b),
            "c": described(case.sums, m, n),
            "depth": "i32",
        }
        constants = {"FLIP_A": case.flips_a, "FLIP_B": case.flips_b, "HOLD_A": case.holds_a, "K": k}
    else:
        (m, n, d), kernel = case.tile, attention
        signature = {name: described("fp16", rows, d) for name, rows in {"q": m, "k": n, "v": n, "out": m}.items()}
        signature |= {"length": "i32", "scale": "fp32"}
        constants = {"M": m, "N": n, "D": d}
    return ASTSource(kernel, signature | dict.fromkeys(constants, "constexpr"), constants)


def compile_case(case: Matmul | Attention) -> str:
    """The PTX without comments or debugging information, after a line that says how to launch it."""
    options = {"num_warps": case.tile[0] // 16, "num_stages": 3, "ptx_version": 87, "enable_fp_fusion": True}
    compiled = triton.compile(source_of(case), target=GPUTarget("cuda", 90, 32), options=options)
    maps = [
        {
            "box": each["block_size"],
            "swizzle": each["swizzle"],
            "data_type": TMA_DTYPE_DEVICE_TO_HOST[each["elem_type"]],
        }
        for each in compiled.metadata.tensordesc_meta
    ]
    launch = {"triton": triton.__version__, "shared": compiled.metadata.shared, "maps": maps}
    code = re.sub(r"//.*|\.loc\s.*|\$L__(tmp|func_\w+?)\d+:", "", compiled.asm["ptx"].partition("\t.file")[0])
    lines = (" ".join(line.split()) for line in code.splitlines())
    return f"// {json.dumps(launch)}\n" + "".join(f"{line}\n" for line in lines if line)


if __name__ == "__main__":
    for name, case in CASES.items():
        (FOLDER / f"{name}.ptx").write_text(compile_case(case))
