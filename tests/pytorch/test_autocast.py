"""Under autocast, each op's result has the type of its counterpart's in PyTorch."""

import pytest
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import warpforth as wf
from tests.pytorch.calls import assert_same, with_gradients
from warpforth import ops

pytestmark = pytest.mark.torch

# Ours, PyTorch's, and the shapes of their floats.
PAIRS = {
    "matmul": (ops.matmul, torch.matmul, [(4, 8), (8, 4)]),
    "linear": (ops.linear, functional.linear, [(4, 8), (4, 8), (4,)]),
    "conv2d": (ops.conv2d, functional.conv2d, [(1, 2, 4, 4), (2, 2, 3, 3), (2,)]),
    "attention": (
        lambda q, k, v, mask: ops.attention(q, k, v, mask=mask),
        functional.scaled_dot_product_attention,
        [(1, 2, 4, 8)] * 3 + [(4, 4)],
    ),
    "rmsnorm": (ops.rmsnorm, lambda x, weight: functional.rms_norm(x, [8], weight.to(x.dtype), 1e-5), [(4, 8), (8,)]),
    "layer_norm": (ops.layer_norm, lambda x: functional.layer_norm(x, [8]), [(4, 8)]),
    "softmax": (ops.softmax, lambda x: x.softmax(-1), [(4, 8)]),
    "sum": (lambda x: ops.reduce(x, "sum"), torch.sum, [(4, 8)]),
    "max": (lambda x: ops.reduce(x, "max"), torch.max, [(4, 8)]),
    "residual_add": (ops.residual_add, torch.add, [(4, 8)] * 2),
    "swiglu": (ops.swiglu, lambda gate, up: functional.silu(gate) * up, [(4, 8)] * 2),
    "cross_entropy": (
        lambda x: ops.cross_entropy(x, torch.arange(4, device=x.device)),
        lambda x: functional.cross_entropy(x, torch.arange(4, device=x.device), reduction="none"),
        [(4, 8)],
    ),
}


@pytest.mark.parametrize("first", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", PAIRS)
def test_each_op_casts_as_its_counterpart_does(name, first, home):
    ours, theirs, shapes = PAIRS[name]
    tensors = [torch.rand(shape, device=home, dtype=torch.float32 if n else first) for n, shape in enumerate(shapes)]
    with torch.autocast(home.type, torch.bfloat16):
        result, expected = ours(*tensors), theirs(*tensors)
        torch.testing.assert_close(result, expected, rtol=0.02, atol=0.02)
        # A mode is shown the operator, which must cast alike.
        with FlopCounterMode(display=False):
            assert_same(ours(*tensors), result)


@pytest.mark.parametrize("name", sorted(PAIRS.keys() - {"attention", "conv2d"}))  # whose peers ask the driver
def test_the_casts_on_cuda_show_on_fake_tensors(name):
    ours, theirs, shapes = PAIRS[name]
    torch.set_autocast_enabled("cuda", True)  # `torch.autocast` would want a GPU
    try:
        with torch._subclasses.FakeTensorMode():
            types = [torch.float16, *[torch.float32] * len(shapes)]
            tensors = [
                torch.empty(shape, device="cuda", dtype=each) for shape, each in zip(shapes, types, strict=False)
            ]
            assert ours(*tensors).dtype == theirs(*tensors).dtype
    finally:
        torch.set_autocast_enabled("cuda", False)


def test_gradients_have_their_inputs_types(home):
    tensors = [torch.rand(4, 4, device=home, requires_grad=True) for _ in range(2)]
    ours, theirs = (torch.autocast(home.type, torch.float16)(each) for each in (ops.matmul, torch.matmul))
    torch.testing.assert_close(with_gradients(ours, tensors), with_gradients(theirs, tensors), rtol=4e-3, atol=4e-3)


def test_f64_and_calls_with_out_are_left_alone(home):
    x = torch.rand(4, 4, device=home)
    expected, square = ops.matmul(x, x), lambda x: ops.matmul(x, x, out=torch.empty_like(x))
    with torch.autocast(home.type, torch.bfloat16):
        assert ops.matmul(x.double(), x.double()).dtype == torch.float64
        assert_same(square(x), expected)
        assert_same(torch.compile(square, fullgraph=True, backend="aot_eager")(x), expected)


def test_a_cast_is_refused_in_a_recording():
    x = torch.ones(2, 2)
    with pytest.raises(wf.ArgumentError, match="autocast casts `a`"), torch.autocast("cpu"), wf.record():
        ops.matmul(x, x)


def test_nothing_is_cast_outside_autocast():
    with pytest.raises(wf.ArgumentError, match="`b` holds bfloat16"):
        ops.residual_add(torch.ones(2), torch.ones(2).bfloat16())
