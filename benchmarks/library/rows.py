"""The ops along the last axis, and their backward passes."""

import functools
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

from benchmarks.library.case import Bench, Case, name_of
from warpforth import ops
from warpforth.ops.executor import execute
from warpforth.ops.losses.cross_entropy import CROSS_ENTROPY, cross_entropy_backward
from warpforth.ops.normalization.last_axis_backward import layer_norm_backward, rmsnorm_backward, softmax_backward

_EPS = 1e-5
_SHORT_LENGTHS = 3, 17, 64
_VOCABULARIES = 128_256, 50_257  # Llama 3's, and GPT-2's, whose rows are not aligned


def cases(bench: Bench) -> Iterator[Case]:
    for dtype in (torch.float32, torch.bfloat16):
        yield from _normalization(bench, dtype)
        yield from _awkward_rows(bench, dtype)
        for classes in _VOCABULARIES:
            yield from _loss(bench, dtype, classes)


def _normalization(bench: Bench, dtype: torch.dtype) -> Iterator[Case]:
    name, device = name_of(dtype), bench.device
    x, gradient = (bench.random(bench.rows, bench.length, dtype=dtype) for _ in range(2))
    weight, y = bench.random(bench.length, dtype=dtype), x.softmax(-1)
    yield bench.case(f"rmsnorm {name}", ops.rmsnorm, _rms_norm, x, weight)
    yield bench.case(f"layer_norm {name}", ops.layer_norm, _layer_norm, x, weight, weight)
    yield bench.case(f"softmax {name}", ops.softmax, _softmax, x)

    ours = functools.partial(rmsnorm_backward, gradient, x, weight, _EPS, wants_weight=True, device=device)
    yield Case(f"rmsnorm backward {name}", ours, _backward(_rms_norm, gradient, x, weight), (gradient, x))
    ours = functools.partial(layer_norm_backward, *ours.args, **ours.keywords, bias_type=name)
    # On the CPU, PyTorch sums the weight's gradient in bfloat16.
    arrays = gradient, x, weight, weight
    oracle = _backward(_layer_norm, *(each.float() for each in arrays))
    yield Case(f"layer_norm backward {name}", ours, _backward(_layer_norm, *arrays), (gradient, x), oracle=oracle)
    ours = functools.partial(softmax_backward, gradient, y, device=device)
    yield Case(f"softmax backward {name}", ours, _backward(_softmax, gradient, x), (gradient, y))


def _awkward_rows(bench: Bench, dtype: torch.dtype) -> Iterator[Case]:
    """Short rows, and one row so long that it must be read twice, in as many elements as the other cases have."""
    elements = bench.rows * bench.length
    for length in *_SHORT_LENGTHS, elements:
        x, weight = bench.random(elements // length, length, dtype=dtype), bench.random(length, dtype=dtype)
        is_long = length == elements
        name = f"{name_of(dtype)}, {'one long row' if is_long else f'rows of {length}'}"
        for case in (
            bench.case(f"rmsnorm {name}", ops.rmsnorm, _rms_norm, x, weight),
            bench.case(f"layer_norm {name}", ops.layer_norm, _layer_norm, x, weight, weight.clone()),
            bench.case(f"softmax {name}", ops.softmax, _softmax, x),
        ):
            yield case._replace(inputs=(x, *case.inputs)) if is_long else case


def _loss(bench: Bench, dtype: torch.dtype, classes: int) -> Iterator[Case]:
    name, rows = f"{name_of(dtype)}, {classes:,} classes", 16 * bench.scale**2
    logits, gradient = bench.random(rows, classes, dtype=dtype), bench.random(rows)
    targets = torch.randint(classes, (rows,), device=bench.device)

    def peer(logits: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(logits, targets, reduction="none").float()

    ours = functools.partial(ops.cross_entropy, logits, targets, device=bench.device)
    yield Case(f"cross_entropy {name}", ours, functools.partial(peer, logits), (logits,))
    _, lse = execute(CROSS_ENTROPY, {"logits": logits, "targets": targets}, {"ignore_index": -100}, None, bench.device)
    ours = functools.partial(cross_entropy_backward, gradient, logits, targets, lse, -100, device=bench.device)
    yield Case(f"cross_entropy backward {name}", ours, _backward(peer, gradient, logits), (logits,))


def _rms_norm(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, weight.shape, weight, _EPS)


def _layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias, _EPS)


def _softmax(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)


def _backward(
    forward: Callable[..., torch.Tensor], gradient: torch.Tensor, *inputs: torch.Tensor
) -> Callable[[], tuple[torch.Tensor, ...]]:
    """PyTorch's backward pass alone, for all the inputs."""
    leaves = [each.detach().requires_grad_() for each in inputs]
    return functools.partial(torch.autograd.grad, forward(*leaves), leaves, gradient, retain_graph=True)
