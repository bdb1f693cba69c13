"""A Llama's sizes and weights, whichever kind of file they came from."""

import math
import mmap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from errors import UserError

FLOATS = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}  # both formats name them alike
_BIASED_ROLES = ("query", "key", "value")
_MOST_HEAD_SIZE = 256  # the limit of `ops.attention`


@dataclass(frozen=True)
class Config:
    """A model's hyperparameters."""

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
    layout: Literal["half", "adjacent"]  # which two features make each pair that RoPE rotates
    has_biases: bool = False  # on the queries, the keys and the values, as Qwen2 has

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """The radians by which each pair turns from one position to the next, before any scaling."""
        return np.power(self.theta, -np.arange(0, self.head_size, 2) / self.head_size)


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    data: NDArray[Any]  # floats of that shape or, if quantised, each row's raw blocks
    format: str | None = None  # the quantisation, such as "q4_k"
    bias: NDArray[Any] | None = None  # added to a matrix's product


@dataclass(frozen=True)
class Checkpoint:
    """A model's configuration and weights, and the files that they came from."""

    config: Config
    embedding: Tensor
    layers: list[dict[str, Tensor]]  # by the roles of `layer_shapes`
    norm: Tensor
    head: Tensor  # the embedding itself, where the two are tied
    rope_divisors: NDArray[np.float64] | None  # divide each pair's frequency, in a model with an extended context
    files: list[Path]


class TensorNames(NamedTuple):
    """What a file format calls the tensors. A layer's names have `{}` for its number."""

    embedding: str
    layer: Mapping[str, str]
    norm: str
    head: str


class MappedFile:
    """A memory-mapped file. Its arrays share its pages, so that a weight is in memory once, and only if it is used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if not path.stat().st_size:
                raise UserError(f"{path} is empty")
            self.bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if self.bytes[:23] == b"version https://git-lfs":
            raise UserError(f"{path} is a Git LFS pointer, not the weights: run `git lfs pull`")

    def release(self, end: int) -> None:
        """Gives back the pages before `end`, which have been read for the last time."""
        with suppress(AttributeError):  # Windows has no such call
            self.bytes.madvise(mmap.MADV_DONTNEED, 0, end - end % mmap.PAGESIZE)

    def array(self, offset: int, shape: tuple[int, ...], dtype: DTypeLike, alignment: int = 1) -> NDArray[Any]:
        if offset % max(alignment, np.dtype(dtype).itemsize):
            # A kernel cannot use it in place, and copying it from the map would leave it in memory twice.
            return np.fromfile(self.path, dtype, math.prod(shape), offset=offset).reshape(shape)
        return np.frombuffer(self.bytes, dtype, math.prod(shape), offset).reshape(shape)


def add_tensors(found: dict[str, Tensor], file: Path, tensors: Iterable[tuple[str, Tensor]]) -> None:
    """Adds the tensors of one of a model's files to those of the others."""
    for name, tensor in tensors:
        if found.setdefault(name, tensor) is not tensor:
            raise UserError(f"{file} has the tensor {name!r}, which is in another shard too")


def layer_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    """The shape of each of a layer's tensors, by its role."""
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
    names: TensorNames,
    *,
    may_tie: bool,
    rope_divisors: NDArray[np.float64] | None,
    files: list[Path],
) -> Checkpoint:
    """Makes a checkpoint by giving every tensor its role.

    A tensor that is left over is an error, since the text would be wrong without it. With `may_tie`, a missing
    output head is the embedding.
    """
    unused = dict(tensors)

    def take(name: str, *shape: int) -> Tensor:
        if (tensor := unused.pop(name, None)) is None:
            raise UserError(f"{origin} lacks the tensor {name}")
        if tensor.shape != shape:
            raise UserError(f"{origin}: {name} has the shape {tensor.shape}, but the configuration needs {shape}")
        if tensor.format and len(shape) == 1:
            raise UserError(f"{origin}: {name} is quantised, which is supported only for matrices")
        return tensor

    def take_for_layer(layer: int, role: str, shape: tuple[int, ...]) -> Tensor:
        tensor = take(name := names.layer[role].format(layer), *shape)
        if config.has_biases and role in _BIASED_ROLES:
            return tensor._replace(bias=take(name.removesuffix("weight") + "bias", shape[0]).data)
        return tensor

    embedding = take(names.embedding, config.vocabulary, config.hidden)
    layers = [
        {role: take_for_layer(layer, role, shape) for role, shape in layer_shapes(config).items()}
        for layer in range(config.layers)
    ]
    norm = take(names.norm, config.hidden)
    head = embedding if may_tie and names.head not in unused else take(names.head, *embedding.shape)
    if unused:
        name = min(unused)
        cause = "a model of this size has no use for it"
        if name.endswith(".bias"):
            cause = "biases are not supported, except on Qwen2's queries, keys and values"
        raise UserError(f"{origin} has the tensor {name!r}, but {cause}")
    return Checkpoint(
        config=config,
        embedding=embedding,
        layers=layers,
        norm=norm,
        head=head,
        rope_divisors=rope_divisors,
        files=files,
    )


def check_heads(origin: Path, config: Config) -> None:
    if config.heads % config.kv_heads:
        raise UserError(f"{origin}: {config.kv_heads} key-value heads do not divide {config.heads} attention heads")
    if config.head_size % 2 or config.head_size > _MOST_HEAD_SIZE:
        raise UserError(
            f"{origin}: a head's size is {config.head_size}, but must be even and at most {_MOST_HEAD_SIZE}"
        )
