"""Seeded random calls of each op that has a backward, each with the same function in PyTorch's own operations."""

import functools
import itertools
import math
import random
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn import functional

from warpforth import ops

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


class Case(NamedTuple):
    ours: Callable  # takes the tensors, and `device=`
    theirs: Callable  # takes them in f64
    tensors: list  # all those that can have a gradient. One that the call does without is None


class Draw(random.Random):
    def __init__(self, name, seed, home="cpu"):
        super().__init__(f"{name} {seed}")
        self.home = home
        self._generator = torch.Generator().manual_seed(self.getrandbits(32))

    def chance(self, one_in=2):
        return self.randrange(one_in) == 0

    def size(self, *usual):
        return 0 if self.chance(24) else self.choice(usual)

    def leading(self):
        return [self.size(1, 2, 3, 7) for _ in range(self.randrange(4))]

    def floats(self, *shape, dtype, scale=1.0):
        return self.strided((scale * torch.randn(shape, generator=self._generator)).to(dtype))

    def integers(self, end, *shape):
        return self.strided(torch.randint(end, shape, generator=self._generator, dtype=self.index_type()))

    def index_type(self):
        return self.choice([torch.int32, torch.int64])

    def strided(self, values):
        """The values as they are, or with their axes in another order, gaps between them, and an offset."""
        if self.chance() or not values.ndim:
            return values.to(self.home)
        order = self.sample(range(values.ndim - 1), values.ndim - 1)
        order.insert(self.randrange(values.ndim) if self.chance(3) else values.ndim, values.ndim - 1)
        gaps = [self.choice([0, 0, 1, 8]) for _ in order]
        memory = values.new_zeros([values.shape[axis] + gap for axis, gap in zip(order, gaps, strict=True)])
        view = memory.to(self.home)[tuple(slice(gap, None) for gap in gaps)]
        return view.permute([order.index(axis) for axis in range(values.ndim)]).copy_(values)


def _norm(draw, with_bias):
    width, eps = draw.size(3, 8, 64, 200, 1031), draw.choice([1e-5, 0.1])
    x = draw.floats(*draw.leading(), width, dtype=draw.choice(FLOATS))
    columns = [None if draw.chance(4) else draw.floats(width, dtype=draw.choice(FLOATS)) for _ in range(1 + with_bias)]
    ours, theirs = (ops.layer_norm, functional.layer_norm) if with_bias else (ops.rmsnorm, functional.rms_norm)
    return Case(functools.partial(ours, eps=eps), lambda x, *rest: theirs(x, [width], *rest, eps=eps), [x, *columns])


def _softmax(draw):
    x = draw.floats(*draw.leading(), draw.size(1, 5, 64, 1031), dtype=draw.choice(FLOATS), scale=3)
    if draw.chance():
        x[..., 1::3] = -math.inf
    return Case(ops.softmax, lambda x: x.softmax(-1), [x])


def _pair(draw):
    shape, dtype = [*draw.leading(), draw.size(1, 5, 64, 300)], draw.choice(FLOATS)
    return [draw.floats(*shape, dtype=dtype, scale=2) for _ in range(2)]


def rotated(x, positions, layout, theta):
    half = x.shape[-1] // 2
    angles = positions[..., None, None] * theta ** -(torch.arange(half, device=x.device).double() / half)
    a, b = x.split(half, -1) if layout == "half" else (x[..., ::2], x[..., 1::2])
    pair = a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()
    return torch.cat(pair, -1) if layout == "half" else torch.stack(pair, -1).flatten(-2)


def _rope(draw):
    tokens = [draw.size(1, 3, 9) for _ in range(draw.choice([1, 2]))]
    x = draw.floats(*tokens, draw.size(1, 3), draw.choice([2, 6, 64]), dtype=draw.choice(FLOATS))
    positions = draw.integers(100_000, *tokens[draw.choice([0, -1]) :])
    options = {"positions": positions, "layout": draw.choice(["half", "adjacent"]), "theta": draw.choice([1e4, 5e5])}
    return Case(functools.partial(ops.rope, **options), functools.partial(rotated, **options), [x])


def _embedding(draw):
    rows = draw.choice([1, 5, 300])
    table, indices = (
        draw.floats(rows, draw.size(1, 8, 100), dtype=draw.choice(FLOATS)),
        draw.integers(rows, *draw.leading()),
    )
    return Case(functools.partial(ops.embedding, indices=indices), lambda table: table[indices], [table])


def _cross_entropy(draw):
    leading, classes = draw.leading(), draw.choice([1, 7, 256, 3001])
    logits, targets = (
        draw.floats(*leading, classes, dtype=draw.choice(FLOATS), scale=3),
        draw.integers(classes, *leading),
    )
    ignored = draw.choice([-100, 0, classes])
    targets[draw.integers(4, *leading) == 0] = ignored

    def theirs(logits):
        rows, flat = logits.reshape(-1, classes), targets.flatten().long()
        return functional.cross_entropy(rows, flat, ignore_index=ignored, reduction="none").view(leading)

    return Case(functools.partial(ops.cross_entropy, targets=targets, ignore_index=ignored), theirs, [logits])


def _matmul(draw):
    dtype, leading = draw.choice([*FLOATS, torch.float64]), draw.leading()
    rows, terms, columns = (draw.size(1, 5, 16, 70) for _ in range(3))

    def operand(*matrix):
        if draw.chance(6):
            return draw.floats(terms, dtype=dtype)
        own = [1 if draw.chance(3) else each for each in leading[draw.choice([0, 0, 1, 3]) :]]
        return draw.floats(*own, *matrix, dtype=dtype)

    scale = draw.choice([None, None, 0.25])
    ours = functools.partial(ops.matmul, scale=scale)
    return Case(ours, lambda a, b: a @ b * (scale or 1), [operand(rows, terms), operand(terms, columns)])


def _linear(draw):
    usual, terms, columns = draw.choice(FLOATS), draw.size(1, 5, 16, 70), draw.size(1, 5, 16, 70)
    types = [draw.choice(FLOATS) if draw.chance(4) else usual for _ in range(3)]
    x, weight = draw.floats(*draw.leading(), terms, dtype=types[0]), draw.floats(columns, terms, dtype=types[1])
    return Case(
        ops.linear, functional.linear, [x, weight, None if draw.chance(3) else draw.floats(columns, dtype=types[2])]
    )


def attended(q, k, v, *, causal=False, window=None, softcap=None, scale=None, mask=None, kv_len=None):
    """The result and the log-sum-exp. A row that sees no key gives zeros and -inf, and has no gradient."""
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    scores = softcap * (scores / softcap).tanh() if softcap else scores
    rows, keys = (torch.arange(n, device=q.device) for n in scores.shape[2:])
    length = torch.as_tensor(len(keys) if kv_len is None else kv_len, device=q.device).reshape(-1, 1, 1, 1)
    last = rows[:, None] + length - len(rows)
    seen = (keys < length).expand_as(scores)
    seen = seen & (keys <= last) if causal else seen
    seen = seen & (keys > last - window) if window else seen
    if mask is not None:
        seen = seen & (mask if mask.dtype == torch.bool else mask > -math.inf)
        scores = scores if mask.dtype == torch.bool else scores + mask
    is_blind = ~seen.any(-1, keepdim=True)
    scores = scores.masked_fill(~seen, -math.inf).masked_fill(is_blind, 0)
    return scores.softmax(-1).masked_fill(is_blind, 0) @ v, scores.logsumexp(-1).masked_fill(
        is_blind[..., 0], -math.inf
    )


def _attention_inputs(draw, q_shape, k_shape):
    """The shapes are functions of the number of heads."""
    dtype, kv_heads, features = draw.choice(FLOATS), draw.choice([1, 2]), draw.choice([8, 20, 64])
    q = draw.floats(*q_shape(kv_heads * draw.choice([1, 3])), features, dtype=dtype)
    k, v = (draw.floats(*k_shape(kv_heads), n, dtype=dtype) for n in (features, draw.choice([features, features, 16])))
    causal = draw.chance()
    options = {"causal": causal, "window": draw.choice([None, 1, 20]) if causal else None}
    return [q, k, v], options | {"softcap": draw.choice([None, None, 2.0]), "scale": draw.choice([None, 0.3])}


def _attention(draw):
    batch, queries, keys = draw.size(1, 2), draw.size(1, 5, 70), draw.size(3, 33, 150)
    tensors, options = _attention_inputs(draw, lambda n: (batch, n, queries), lambda n: (batch, n, keys))
    if draw.chance():
        shape = [1 if draw.chance(3) else each for each in (*tensors[0].shape[:3], keys)][draw.randrange(3) :]
        seen = draw.integers(3, *shape) > 0
        seen[..., 1::4, :] = False
        floats = draw.floats(*shape, dtype=tensors[0].dtype).masked_fill(~seen, -math.inf)
        options["mask"] = floats if draw.chance(3) else seen
    if draw.chance(3):
        options["kv_len"] = draw.randint(0, keys) if draw.chance() else draw.integers(keys + 1, batch)
    return_lse = draw.chance(3)
    ours = functools.partial(ops.attention, **options, return_lse=return_lse)
    return Case(ours, lambda *qkv: attended(*qkv, **options)[slice(2) if return_lse else 0], tensors)


def _attention_packed(draw):
    lengths = [[draw.choice([0, 1, 9, 70]) for _ in range(2)] for _ in range(draw.randint(1, 3))]
    q_starts, k_starts = ([0, *itertools.accumulate(each)] for each in zip(*lengths, strict=True))
    tensors, options = _attention_inputs(draw, lambda n: (q_starts[-1], n), lambda n: (k_starts[-1], n))
    return_lse = draw.chance(3)

    def theirs(q, k, v):
        sizes = list(zip(*lengths, strict=True))
        sequences = zip(q.split(sizes[0]), k.split(sizes[1]), v.split(sizes[1]), strict=True)
        parts = [attended(*(each.transpose(0, 1)[None] for each in qkv), **options) for qkv in sequences]
        result, lse = (torch.cat(each, 2)[0] for each in zip(*parts, strict=True))
        return (result.transpose(0, 1), lse) if return_lse else result.transpose(0, 1)

    starts = {"q_starts": q_starts, "k_starts": k_starts}
    starts = {name: torch.tensor(each, dtype=torch.int32, device=draw.home) for name, each in starts.items()}
    return Case(functools.partial(ops.attention_packed, **starts, **options, return_lse=return_lse), theirs, tensors)


CASES = {
    "attention": _attention,
    "attention_packed": _attention_packed,
    "cross_entropy": _cross_entropy,
    "embedding": _embedding,
    "layer_norm": functools.partial(_norm, with_bias=True),
    "linear": _linear,
    "matmul": _matmul,
    "residual_add": lambda draw: Case(ops.residual_add, torch.add, _pair(draw)),
    "rmsnorm": functools.partial(_norm, with_bias=False),
    "rope": _rope,
    "softmax": _softmax,
    "swiglu": lambda draw: Case(ops.swiglu, lambda gate, up: functional.silu(gate) * up, _pair(draw)),
}
