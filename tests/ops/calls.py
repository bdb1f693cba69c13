"""One small call of each op. Where an op may take several launches, its call does so on the stand-in."""

import functools

import numpy as np

from tests.ops.conftest import random
from warpforth import ops


def _integers(end, *shape, seed):
    return np.random.default_rng(seed).integers(0, end, shape).astype(np.int32)


def _floats(*shapes):
    return lambda seed: [random(*shape, seed=seed + 10 * n) for n, shape in enumerate(shapes)]


# By name: the op with its options, and a function from a seed to its arrays.
CALLS = {
    "argsort": (ops.argsort, _floats((3, 5))),
    "attention": (
        lambda q, k, v, kv_len, **out: ops.attention(q, k, v, kv_len=kv_len, scale=0.3, kv_splits=2, **out),
        lambda seed: [*_floats((1, 2, 1, 4), (1, 1, 40, 4), (1, 1, 40, 4))(seed), np.array(20 + seed, np.int32)],
    ),
    "attention_packed": (
        functools.partial(ops.attention_packed, causal=True, tensor_cores=False),
        lambda seed: [
            *_floats((3, 2, 4), (5, 1, 4), (5, 1, 4))(seed),
            np.int32([0, 1 + seed % 2, 3]),
            np.int32([0, 2, 5]),
        ],
    ),
    "batch_norm": (ops.batch_norm, _floats((4, 2, 3), (2,), (2,))),
    "conv2d": (functools.partial(ops.conv2d, stride=(1, 2)), _floats((1, 2, 3, 3), (2, 2, 1, 1), (2,))),
    "cross_entropy": (ops.cross_entropy, lambda seed: [random(2, 8200, seed=seed), _integers(8200, 2, seed=seed)]),
    "cumsum": (ops.cumsum, _floats((2, 9000))),
    "elementwise": (functools.partial(ops.elementwise, "F*"), _floats((5,), (5,))),
    "embedding": (ops.embedding, lambda seed: [random(9, 4, seed=seed), _integers(9, 3, seed=seed)]),
    "fft": (ops.fft, lambda seed: [random(2, 16, seed=seed).view(np.complex64)]),
    "layer_norm": (ops.layer_norm, _floats((3, 4), (4,), (4,))),
    "linear": (ops.linear, _floats((1, 8), (8, 8))),
    "matmul": (functools.partial(ops.matmul, epilogue="2.0 F*"), _floats((1, 8193), (8193, 1))),
    "quantized_matvec": (
        functools.partial(ops.quantized_matvec, format="q8_0"),
        lambda seed: [_integers(60, 2, 34, seed=seed).astype(np.uint8), random(32, seed=seed)],
    ),
    "reduce": (functools.partial(ops.reduce, op="argmax"), _floats((16_385,))),
    "residual_add": (ops.residual_add, _floats((1, 8), (1, 8))),
    "rmsnorm": (ops.rmsnorm, _floats((1, 8), (8,))),
    "rope": (
        functools.partial(ops.rope, layout="half"),
        lambda seed: [random(1, 2, 4, seed=seed), np.int32([seed + 1])],
    ),
    "softmax": (ops.softmax, _floats((3, 4))),
    "sort": (ops.sort, _floats((3, 5))),
    "spmv": (
        ops.spmv,
        lambda seed: [np.int32([0, 1 + seed % 3, 4]), _integers(5, 4, seed=seed), *_floats((4,), (5,))(seed)],
    ),
    "swiglu": (ops.swiglu, _floats((1, 8), (1, 8))),
}
NAMES = sorted(set(ops.__all__) - {"sanitized"})
