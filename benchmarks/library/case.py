"""One op beside its peer, and what the families' cases are built from."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from benchmarks.workloads import WrongResult


class Case(NamedTuple):
    """One op with its arguments, and the call that it is compared with. Each gives a tensor or a tuple of them."""

    name: str
    ours: Callable[[], Any]
    peer: Callable[[], Any]
    inputs: tuple[torch.Tensor, ...] = ()  # the arrays that the op must read, if it is bound by memory
    is_comparable: bool = True  # whether the peer computes the same values
    least_share: float | None = None  # of the peer's speed
    oracle: Callable[[], Any] | None = None  # gives the right values, where the peer's are too rough
    peer_name: str = "PyTorch"
    least_bandwidth: float = 0.85  # the share of the copy bandwidth that it must reach on a GPU, if it has `inputs`

    def checked_results(self) -> tuple[torch.Tensor, ...]:
        """Runs our side, and raises `WrongResult` if it differs from the oracle, or else from the peer."""
        results = _tensors(self.ours())
        if not self.is_comparable:
            return results
        tolerance = 0.03 if any(each.element_size() == 2 for each in (*results, *self.inputs)) else 1e-3
        for result, expected in zip(results, _tensors((self.oracle or self.peer)()), strict=True):
            if result.shape != expected.shape:
                raise WrongResult(f"{self.name}: the result's shape is {[*result.shape]}, not {[*expected.shape]}")
            allowed = tolerance if result.is_floating_point() or result.is_complex() else 0
            if not torch.allclose(result, expected.to(result.dtype), allowed, allowed * float(expected.abs().max())):
                difference = (result - expected).abs().max()
                raise WrongResult(f"{self.name}: the result differs from {self.peer_name}'s by {difference:.3g}")
        return results


def _tensors(result: Any) -> tuple[torch.Tensor, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


class Bench(NamedTuple):
    """Where the cases run, and how large they are."""

    device: str  # "cpu" or "cuda"
    scale: int  # 1 to check that they work, 2 on the CPU, and 16 on a GPU, for arrays far larger than its caches

    @property
    def rows(self) -> int:
        return 1024 * self.scale

    @property
    def length(self) -> int:
        return 256 * self.scale

    def random(self, *shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.randn(shape, device=self.device).to(dtype)

    def case(
        self, name: str, ours: Callable[..., Any], peer: Callable[..., Any], *args: Any, is_memory_bound: bool = True
    ) -> Case:
        """A case in which both sides take the same arguments."""
        inputs = tuple(each for each in args if isinstance(each, torch.Tensor) and is_memory_bound)
        return Case(name, functools.partial(ours, *args, device=self.device), functools.partial(peer, *args), inputs)

    def beside_numpy(self, name: str, ours: Callable[..., Any], peer: Callable[..., Any], x: torch.Tensor) -> Case:
        """A case on the CPU, in which both sides take `x` as NumPy's array, and so allocate their results alike."""
        array = x.numpy()
        return Case(
            name,
            lambda: torch.from_numpy(ours(array, device="cpu")),
            lambda: torch.from_numpy(peer(array)),
            peer_name="NumPy",
        )


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
