"""The part of the section `ops` that times `matmul` beside cuBLAS, and `attention` beside cuDNN and flash attention."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.harness import Settings, Unavailable, interleaved
from benchmarks.results import Cell, Figure
from benchmarks.workloads import WrongResult
from warpforth import ops

Run = Callable[[], torch.Tensor]

ATTENTION_PEERS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash attention": SDPBackend.FLASH_ATTENTION}
_LEAST_SHARES = {"cuBLAS": 0.95, "cuDNN": 0.90}  # of each peer's speed
# As in the FlashAttention papers, a batch has this many tokens at any length, and a token this many features.
_TOKENS, _MODEL_FEATURES = 16_384, 2048
_SMALL_DIVISOR = 64
_MOST_ROUNDINGS = 4  # by which two right results may differ, as norms


class Contest(NamedTuple):
    """One problem, with our call and each peer's."""

    name: str
    operations: float  # the multiplications and additions that it needs
    ours: Run
    peers: Mapping[str, Run]


def contests(device: str, *, is_small: bool) -> Iterator[Contest]:
    divisor = _SMALL_DIVISOR if is_small else 1
    for side, dtype in itertools.product((4096 // divisor, 8192 // divisor), (torch.float16, torch.bfloat16)):
        a, b = torch.randn(2, side, side, device=device, dtype=dtype)
        name = f"matmul {str(dtype).removeprefix('torch.')}, {side}³"
        peers = {"cuBLAS": functools.partial(torch.matmul, a, b)}
        yield Contest(name, 2 * side**3, functools.partial(ops.matmul, a, b), peers)
    for features, length, causal in itertools.product((64, 128), (4096 // divisor, 16_384 // divisor), (False, True)):
        batch, heads = _TOKENS // divisor // length, 1 if is_small else _MODEL_FEATURES // features
        q, k, v = torch.randn(3, batch, heads, length, features, device=device, dtype=torch.float16)
        yield Contest(
            f"attention float16, D {features}, length {length}{', causal' if causal else ''}",
            (2 if causal else 4) * batch * heads * length**2 * features,
            functools.partial(ops.attention, q, k, v, causal=causal),
            {name: functools.partial(_attend, name, q, k, v, causal=causal) for name in ATTENTION_PEERS},
        )


def _attend(peer: str, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *, causal: bool) -> torch.Tensor:
    """Attention by one of PyTorch's back ends, and never by another in its place."""
    try:
        with sdpa_kernel(ATTENTION_PEERS[peer]):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
    except RuntimeError as error:
        raise Unavailable(f"PyTorch cannot run attention by {peer} here: {error}") from None


def measure(contest: Contest, settings: Settings, seconds: Callable[[Run], float]) -> dict[str, Cell]:
    """Checks our result against every peer's, and then times them all in turn. `seconds` times one call."""
    result = contest.ours()
    for peer, run in contest.peers.items():
        expected = run().float()
        error = float((result.float() - expected).norm() / expected.norm())
        if not error <= _MOST_ROUNDINGS * torch.finfo(result.dtype).eps:
            raise WrongResult(f"{contest.name}: the result differs from that of {peer} by {error:.2g} of its norm")
    sides = {"WarpForth": contest.ours, **contest.peers}
    times = interleaved({name: functools.partial(seconds, run) for name, run in sides.items()}, settings.rounds)
    ours = times.pop("WarpForth")
    row: dict[str, Cell] = {"operation": contest.name, "TFLOP/s": Figure(contest.operations / ours / 1e12, "{:.0f}")}
    for peer, time in times.items():
        least = None if settings.is_small else _LEAST_SHARES.get(peer)
        row[f"of {peer}"] = Figure(time / ours, "{:.1%}", least, note=f"{contest.operations / time / 1e12:.0f} TFLOP/s")
    return row
