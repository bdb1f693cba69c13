"""One call of each op on tensors, in sizes that all grow with `n`."""

import torch

from warpforth import ops

WITH_BACKWARD = """attention attention_packed cross_entropy cumsum embedding layer_norm linear matmul residual_add
rmsnorm rope softmax swiglu""".split()  # noqa: SIM905
NAMES = sorted(set(ops.__all__) - {"sanitized"})


def _floats(*shapes):
    return [torch.rand(shape) + 1 for shape in shapes]


def _starts(*lengths):
    return torch.tensor([0, *lengths]).cumsum(0).int()


# By name: the op with its options, and a function from `n` to its tensors.
CALLS = {
    "argsort": (ops.argsort, lambda n: _floats((n, n + 1))),
    "attention": (
        lambda q, k, v, mask: ops.attention(q, k, v, causal=True, window=7, mask=mask, kv_len=k.shape[2] - 1),
        lambda n: [*_floats((n, 4, n + 5, 16), (n, 2, n + 9, 16), (n, 2, n + 9, 8)), torch.rand(n + 5, n + 9) > 0.2],
    ),
    "attention_packed": (
        lambda *tensors: ops.attention_packed(*tensors, softcap=5, return_lse=True),
        lambda n: [*_floats((3 * n, 4, 8), (5 * n, 2, 8), (5 * n, 2, 8)), _starts(*[3] * n), _starts(*[5] * n)],
    ),
    "batch_norm": (ops.batch_norm, lambda n: _floats((n, n + 1, n + 2), (n + 1,), (n + 1,))),
    "conv2d": (
        lambda *tensors: ops.conv2d(*tensors, stride=(1, 2), padding=1),
        lambda n: _floats((n, 2, n + 4, 3 * n), (n + 1, 2, 3, 3), (n + 1,)),
    ),
    "cross_entropy": (
        ops.cross_entropy,
        lambda n: [*_floats((n, n + 1, 3 * n)), torch.randint(n, (n, n + 1))],
    ),
    "cumsum": (ops.cumsum, lambda n: _floats((n, n + 1))),
    "elementwise": (lambda a, b: ops.elementwise("F* F+", a, b, 0.5), lambda n: _floats((n, 1), (n + 1,))),
    "embedding": (ops.embedding, lambda n: [*_floats((3 * n, n + 2)), torch.randint(n, (n, n + 1))]),
    "fft": (ops.fft, lambda n: [torch.rand(n, 2 ** min(n, 6), dtype=torch.complex64)]),
    "layer_norm": (ops.layer_norm, lambda n: _floats((n, n + 1, n + 2), (n + 2,), (n + 2,))),
    "linear": (ops.linear, lambda n: _floats((n, n + 1, n + 2), (n + 3, n + 2), (n + 3,))),
    "matmul": (ops.matmul, lambda n: _floats((n, 1, n + 1, n + 2), (n + 4, n + 2, n + 3))),
    "quantized_matvec": (
        lambda weights, x: ops.quantized_matvec(weights, x, "q8_0"),
        lambda n: [torch.randint(60, (n + 1, 34 * n), dtype=torch.uint8), *_floats((n, 32 * n))],
    ),
    "reduce": (lambda x: ops.reduce(x, "max", 1), lambda n: _floats((n, n + 1, n + 2))),
    "residual_add": (ops.residual_add, lambda n: _floats((n, n + 1), (n, n + 1))),
    "rmsnorm": (ops.rmsnorm, lambda n: _floats((n, n + 1, n + 2), (n + 2,))),
    "rope": (
        lambda x, positions: ops.rope(x, positions, layout="half"),
        lambda n: [*_floats((n, n + 1, n + 2, 4 * n)), torch.arange(n + 1)],
    ),
    "softmax": (ops.softmax, lambda n: _floats((n, n + 1))),
    "sort": (ops.sort, lambda n: _floats((n, n + 1))),
    "spmv": (ops.spmv, lambda n: [_starts(*[3] * n), torch.randint(n, (3 * n,)), *_floats((3 * n,), (n + 2,))]),
    "swiglu": (ops.swiglu, lambda n: _floats((n, n + 1), (n, n + 1))),
}


def sample(name, n=3, home="cpu", *, requires_grad=False):
    """The function, which runs where its tensors are, and the tensors."""
    function, make = CALLS[name]
    tensors = [each.to(home) for each in make(n)]
    return function, [each.requires_grad_(requires_grad and can_have_gradient(each)) for each in tensors]


def can_have_gradient(tensor):
    return tensor.is_floating_point() or tensor.is_complex()


def listed(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


def with_gradients(function, tensors):
    """The results, and then the gradients of a function of them, for the tensors that require grad."""
    results = listed(function(*tensors))
    wanted = [each for each in tensors if each.requires_grad]
    loss = sum(each.float().sin().sum() for each in results) if wanted else None
    return [*results, *(torch.autograd.grad(loss, wanted) if wanted else ())]


def assert_same(actual, expected):
    torch.testing.assert_close(listed(actual), listed(expected), rtol=0, atol=0)
