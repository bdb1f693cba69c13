"""The kernels that Triton has compiled for the tests. Types have Triton's names."""

from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent / "triton_ptx"


class Matmul(NamedTuple):
    left: str
    right: str
    sums: str
    tile: tuple[int, int, int]  # M, N and K. An operand's swizzle is as wide as its rows, up to 128 bytes
    flips_a: bool = False
    flips_b: bool = False
    holds_a: bool = False


class Attention(NamedTuple):
    tile: tuple[int, int, int]  # queries, keys and the head's size


CASES = {
    "f16-k128-n64": Matmul("fp16", "fp16", "fp32", (64, 32, 64)),
    "f16-m128-n128-wide": Matmul("fp16", "fp16", "fp32", (128, 128, 16), flips_a=True),
    "f16-m128-k64": Matmul("fp16", "fp16", "fp32", (64, 16, 32), flips_a=True, flips_b=True),
    "bf16-k32-n32": Matmul("bf16", "bf16", "fp32", (64, 16, 16)),
    "tf32-k128": Matmul("fp32", "fp32", "fp32", (64, 16, 32), flips_b=True),
    "tf32-held-k32": Matmul("fp32", "fp32", "fp32", (64, 16, 8), flips_b=True, holds_a=True),
    "e4m3-e5m2-k64": Matmul("fp8e4nv", "fp8e5", "fp32", (64, 16, 64), flips_b=True),
    "e4m3-held-k32": Matmul("fp8e4nv", "fp8e4nv", "fp32", (64, 16, 32), flips_b=True, holds_a=True),
    "s8-k128": Matmul("i8", "i8", "i32", (64, 16, 128), flips_b=True),
    "attention": Attention((64, 32, 32)),
}
