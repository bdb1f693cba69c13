"""Each operation of the kernel library beside PyTorch's, and beside the device's copy bandwidth.

On a GPU, `tensor_cores` adds a table of large products and of attention.
"""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch.nn import functional

from benchmarks import tensor_cores
from benchmarks.harness import Settings, interleaved
from benchmarks.results import Cell, Figure, Table, milliseconds
from warpforth import ops

_BLOCKS = {"q4_k": (256, 144), "q6_k": (256, 210), "q5_0": (32, 22), "q8_0": (32, 34)}
# Long enough for Python to queue a whole operation behind it, so that only the GPU's own time is measured.
_HEAD_START_CYCLES = 20_000_000
_OF_BANDWIDTH = 0.85  # the share that an op bound by memory must reach on a GPU
_OF_BLAS = 0.7  # the share of PyTorch's speed that a product of f32 must reach on the CPU


class Case(NamedTuple):
    """One op with its arguments, and the PyTorch call that it is compared with."""

    name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    inputs: tuple[torch.Tensor, ...] = ()  # the arrays that the op must read, if it is bound by memory
    is_comparable: bool = True  # whether the peer computes the same values
    least_share: float | None = None  # of the peer's speed


def cases(device: str, scale: int) -> Iterator[Case]:
    """Every op's cases. At a scale of 16, the arrays are far larger than a GPU's caches."""

    def random(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, device=device).to(dtype)

    def case(
        name: str, ours: Callable[..., Any], peer: Callable[..., Any], *args: Any, is_memory_bound: bool = True
    ) -> Case:
        inputs = tuple(each for each in args if isinstance(each, torch.Tensor) and is_memory_bound)
        return Case(name, functools.partial(ours, *args, device=device), functools.partial(peer, *args), inputs)

    rows, length = 1024 * scale, 256 * scale
    for dtype in (torch.float32, torch.bfloat16):
        name = str(dtype).removeprefix("torch.")
        x, y, weight = random(rows, length, dtype=dtype), random(rows, length, dtype=dtype), random(length, dtype=dtype)
        yield case(f"rmsnorm {name}", ops.rmsnorm, lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5), x, weight)
        layer_norm = lambda x, w, b: functional.layer_norm(x, w.shape, w, b)  # noqa: E731
        yield case(f"layer_norm {name}", ops.layer_norm, layer_norm, x, weight, weight)
        yield case(f"softmax {name}", ops.softmax, lambda x: x.softmax(-1), x)
        yield case(f"residual_add {name}", ops.residual_add, torch.add, x, y)
        yield case(f"swiglu {name}", ops.swiglu, lambda gate, up: functional.silu(gate) * up, x, y)
        yield case(f"elementwise {name}", ops.elementwise, lambda _, a, b: functional.gelu(a + b), "F+ GELU", x, y)
    for axis in (None, 0, 1):
        yield case(
            f"reduce, axis {axis}", ops.reduce, lambda x, _, axis: x.sum(axis), random(rows, length), "sum", axis
        )
    heads, positions = random(rows, 2 * scale, 128), torch.arange(rows, device=device)
    yield case("rope", functools.partial(ops.rope, layout="half"), _rope, heads, positions)
    images, channel = random(4 * scale, 64, 56, 56), random(64)
    batch_norm = lambda x, w, b: functional.batch_norm(x, None, None, w, b, training=True)  # noqa: E731
    yield case("batch_norm", ops.batch_norm, batch_norm, images, channel, channel)
    yield case(
        "conv2d 3x3", ops.conv2d, functional.conv2d, images, random(64, 64, 3, 3), channel, 1, 1, is_memory_bound=False
    )
    for size in (1024, 4096 * scale):
        signal = torch.view_as_complex(random(2**21 * scale // size, size, 2))
        yield case(f"fft {size}", ops.fft, torch.fft.fft, signal)
    matrix = (random(rows, length) * (torch.rand(rows, length, device=device) < 0.1)).to_sparse_csr()
    parts = (matrix.crow_indices(), matrix.col_indices(), matrix.values(), random(length))
    yield case("spmv", ops.spmv, lambda *parts: matrix @ parts[-1], *parts)
    dense, vector = random(2 * rows, length, dtype=torch.bfloat16), random(length, dtype=torch.bfloat16)
    yield case("linear bfloat16", ops.linear, functional.linear, vector, dense)
    for format, (weights, size) in _BLOCKS.items():
        blocks = torch.randint(60, (2 * rows, length // weights * size), dtype=torch.uint8, device=device)
        quantized = case(
            f"quantized_matvec {format}", ops.quantized_matvec, lambda *_: dense @ vector, blocks, vector, format
        )
        yield quantized._replace(name=f"{quantized.name}, beside a bf16 matrix", is_comparable=False)
    for dtype in (torch.float32, torch.float16):
        a, b = random(length, length, dtype=dtype), random(length, length, dtype=dtype)
        name = f"matmul {str(dtype).removeprefix('torch.')}"
        yield case(name, ops.matmul, torch.matmul, a, b, is_memory_bound=False)
    if device == "cpu" and scale > 1:
        product = case("matmul float32, 1024 cubed", ops.matmul, torch.matmul, random(1024, 1024), random(1024, 1024))
        yield product._replace(inputs=(), least_share=_OF_BLAS)
    for features, causal, dtype in ((64, False, torch.float16), (128, True, torch.float16), (64, True, torch.float32)):
        q, k, v = (random(2, scale, length, features, dtype=dtype) for _ in range(3))
        ours = functools.partial(ops.attention, causal=causal)
        peer = functools.partial(functional.scaled_dot_product_attention, is_causal=causal)
        name = f"attention {str(dtype).removeprefix('torch.')}, D {features}{', causal' if causal else ''}"
        yield case(name, ours, peer, q, k, v, is_memory_bound=False)
    q, k, v = (random(4, *shape, 128, dtype=torch.float16) for shape in ((32, 1), (8, rows), (8, rows)))
    grouped = functools.partial(functional.scaled_dot_product_attention, enable_gqa=True)
    yield case("attention, one query", ops.attention, grouped, q, k, v)


def _rope(x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    angles = positions[:, None, None] * 10_000 ** -(torch.arange(64, device=x.device).double() / 64)
    cos, sin = angles.cos().float(), angles.sin().float()
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


def seconds(run: Callable[[], Any], device: str) -> float:
    """The time of one call, by the GPU's own clock if it runs there."""
    if device == "cpu":
        start = time.perf_counter()
        run()
        return time.perf_counter() - start
    before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(_HEAD_START_CYCLES)
    before.record()
    run()
    after.record()
    after.synchronize()
    return float(before.elapsed_time(after)) / 1000


def measure(case: Case, device: str, rounds: int, copied: torch.Tensor, *, has_targets: bool) -> dict[str, Cell]:
    result, target = case.ours(), torch.empty_like(copied)
    if case.is_comparable:
        expected = case.peer()
        tolerance = 0.03 if result.element_size() == 2 else 1e-3
        torch.testing.assert_close(result, expected, rtol=tolerance, atol=tolerance * float(expected.abs().max()))
    sides = {"ours": case.ours, "peer": case.peer, "copy": lambda: target.copy_(copied)}
    times = interleaved({name: functools.partial(seconds, run, device) for name, run in sides.items()}, rounds)
    bandwidth = sum(each.nbytes for each in (*case.inputs, result)) / times["ours"]
    row: dict[str, Cell] = {
        "operation": case.name,
        "WarpForth, ms": milliseconds(times["ours"]),
        "PyTorch, ms": milliseconds(times["peer"]),
        "of PyTorch's speed": Figure(times["peer"] / times["ours"], "{:.0%}", case.least_share),
    }
    if case.inputs:
        share = bandwidth / (2 * copied.nbytes / times["copy"])
        row["of copy bandwidth"] = Figure(share, "{:.0%}", _OF_BANDWIDTH if has_targets else None)
    return row


def run(settings: Settings) -> Iterator[Table]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # so that both sides compute f32 in f32
    scale = 1 if settings.is_small else 2 if device == "cpu" else 16
    copied = torch.ones(2**22 * scale, device=device)
    has_targets = device == "cuda" and not settings.is_small
    rows = [measure(case, device, settings.rounds, copied, has_targets=has_targets) for case in cases(device, scale)]
    where = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    yield Table(f"The kernel library on {where}, beside PyTorch {torch.__version__}", rows)
    if device == "cuda":
        contests = tensor_cores.contests(device, is_small=settings.is_small)
        rows = [tensor_cores.measure(each, settings, functools.partial(seconds, device=device)) for each in contests]
        yield Table(f"The tensor cores of {where}, beside cuBLAS and cuDNN {torch.backends.cudnn.version()}", rows)
