"""A Llama's sizes and weights, whichever kind of file they came from."""

import math
import mmap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from errors import Refusal

FLOATS = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}  # both formats name them alike
_MOST_HEAD_SIZE = 256  # that `ops.attention` takes


@dataclass(frozen=True)
class Config:
    layers: int
    hidden: int
    feed_forward: int
    heads: int
    kv_heads: int
    head_size: int
    vocabulary: int
    context: int
    eps: float
    theta: float
    layout: Literal["half", "adjacent"]  # of the pairs that RoPE turns

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """The radians by which each pair turns from one position to the next, before any scaling."""
        return np.power(self.theta, -np.arange(0, self.head_size, 2) / self.head_size)


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    data: NDArray[Any]  # floats of that shape, or with a format, each row's raw blocks
    format: str | None = None


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    embedding: Tensor
    layers: list[dict[str, Tensor]]  # by the roles of `layer_shapes`
    norm: Tensor
    head: Tensor  # the embedding itself, where the two are tied
    rope_divisors: NDArray[np.float64] | None  # of each pair's frequency, in a model with a stretched context
    files: list[Path]


class Naming(NamedTuple):
    """What a file format calls the tensors. A layer's names have `{}` for its number."""

    embedding: str
    layer: Mapping[str, str]
    norm: str
    head: str


class MappedFile:
    """Arrays that share the file's pages, so that a weight is in memory once, and only if it is used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if not path.stat().st_size:
                raise Refusal(f"{path} is empty")
            self.bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if self.bytes[:23] == b"version https://git-lfs":
            raise Refusal(f"{path} is a Git LFS pointer, not the weights: run `git lfs pull`")

    def array(self, offset: int, shape: tuple[int, ...], dtype: DTypeLike, alignment: int = 1) -> NDArray[Any]:
        if offset % max(alignment, np.dtype(dtype).itemsize):
            # A kernel cannot use it in place, and copying it from the map would leave it in memory twice.
            return np.fromfile(self.path, dtype, math.prod(shape), offset=offset).reshape(shape)
        return np.frombuffer(self.bytes, dtype, math.prod(shape), offset).reshape(shape)


def layer_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    hidden, queries, keys = config.hidden, config.heads * config.head_size, config.kv_heads * config.head_size
    return {
        "attention_norm": (hidden,),
        "query": (queries, hidden),
        "key": (keys, hidden),
        "value": (keys, hidden),
        "output": (hidden, queries),
        "feed_forward_norm": (hidden,),
        "gate": (config.feed_forward, hidden),
        "up": (config.feed_forward, hidden),
        "down": (hidden, config.feed_forward),
    }


def assemble(
    origin: Path,
    config: Config,
    tensors: Mapping[str, Tensor],
    naming: Naming,
    *,
    may_tie: bool,
    rope_divisors: NDArray[np.float64] | None,
    files: list[Path],
) -> Checkpoint:
    """Gives every tensor its role. One that is left over is refused, as the text would be wrong without it."""
    unused = dict(tensors)

    def take(name: str, *shape: int) -> Tensor:
        if (tensor := unused.pop(name, None)) is None:
            raise Refusal(f"{origin} lacks the tensor {name}")
        if tensor.shape != shape:
            raise Refusal(f"{origin}: {name} has the shape {tensor.shape}, but the configuration needs {shape}")
        if tensor.format and len(shape) == 1:
            raise Refusal(f"{origin}: {name} is quantised, which is supported only for matrices")
        return tensor

    embedding = take(naming.embedding, config.vocabulary, config.hidden)
    layers = [
        {role: take(naming.layer[role].format(layer), *shape) for role, shape in layer_shapes(config).items()}
        for layer in range(config.layers)
    ]
    norm = take(naming.norm, config.hidden)
    head = embedding if may_tie and naming.head not in unused else take(naming.head, *embedding.shape)
    if unused:
        name = min(unused)
        cause = "biases are not supported" if name.endswith(".bias") else "a Llama of this size has no use for it"
        raise Refusal(f"{origin} has the tensor {name!r}, but {cause}")
    return Checkpoint(config, embedding, layers, norm, head, rope_divisors, files)


def check_heads(origin: Path, config: Config) -> None:
    if config.heads % config.kv_heads:
        raise Refusal(f"{origin}: {config.kv_heads} key-value heads do not divide {config.heads} attention heads")
    if config.head_size % 2 or config.head_size > _MOST_HEAD_SIZE:
        raise Refusal(f"{origin}: a head's size is {config.head_size}, but must be even and at most {_MOST_HEAD_SIZE}")
