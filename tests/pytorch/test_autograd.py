"""No operation has a backward, and none may lose a gradient in silence."""

import numpy as np
import pytest

import warpforth as wf
from warpforth import ops

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
forward_ad = torch.autograd.forward_ad

# Each call, with the shapes of all the tensors that it can take floats from.
CALLS = {
    "attention": (lambda q, k, v, scale: ops.attention(q, k, v, scale=scale), [(1, 1, 2, 4)] * 3 + [()]),
    "batch_norm": (ops.batch_norm, [(2, 4), *[(4,)] * 4, ()]),
    "conv2d": (ops.conv2d, [(1, 1, 3, 3), (1, 1, 3, 3), (1,)]),
    "elementwise": (lambda a, b: ops.elementwise("F+", a, b), [(4,)] * 2),
    "embedding": (lambda table: ops.embedding(table, torch.tensor([1])), [(2, 4)]),
    "fft": (lambda x: ops.fft(x.cfloat()).real, [(4,)]),
    "layer_norm": (ops.layer_norm, [(4,)] * 3 + [()]),
    "linear": (ops.linear, [(4,), (2, 4)]),
    "matmul": (lambda a, b: ops.matmul(a.T, b), [(2, 2)] * 2),
    "quantized_matvec": (lambda x: ops.quantized_matvec(np.ones((1, 34), np.uint8), x, "q8_0"), [(32,)]),
    "reduce": (lambda x: ops.reduce(x, "max"), [(4,)]),
    "residual_add": (ops.residual_add, [(4,)] * 2),
    "rmsnorm": (ops.rmsnorm, [(4,), (4,), ()]),
    "rope": (lambda x, theta: ops.rope(x, torch.tensor([1]), layout="half", theta=theta), [(1, 1, 4), ()]),
    "softmax": (ops.softmax, [(4,)]),
    "spmv": (lambda data, x: ops.spmv(torch.tensor([0, 1]), torch.tensor([0]), data, x), [(1,)] * 2),
    "swiglu": (ops.swiglu, [(4,)] * 2),
}


@pytest.mark.parametrize("name", sorted(set(ops.__all__) - {"sanitized"}))
def test_a_gradient_for_any_argument_raises(name):
    call, shapes = CALLS[name]
    tensors = [torch.rand(shape) + 1 for shape in shapes]
    expected = call(*tensors)
    assert not expected.requires_grad
    for place, tensor in enumerate(tensors):
        before, after = tensors[:place], tensors[place + 1 :]
        result = call(*before, tensor.clone().requires_grad_(), *after)
        assert torch.equal(result, expected)
        with pytest.raises(RuntimeError, match=f"ops.{name} has no backward"):
            result.sum().backward()
        with forward_ad.dual_level(), pytest.raises(wf.ArgumentError, match="forward-mode tangent"):
            call(*before, forward_ad.make_dual(tensor, tensor), *after)


def test_what_has_no_gradient_is_left_alone():
    x = torch.ones(4, requires_grad=True)
    assert not ops.reduce(x, "argmax").requires_grad
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not ops.softmax(x).requires_grad
    (x * ops.softmax(x).detach()).sum().backward()
    assert x.grad.tolist() == [0.25] * 4


def test_an_out_joins_the_graph_and_can_be_used_again():
    x, whole = torch.ones(4, requires_grad=True), torch.zeros(2, 4)
    for out in (whole[1], whole[1], whole[0]):
        assert ops.residual_add(x, x, out=out) is out
        with pytest.raises(RuntimeError, match="has no backward"):
            whole.sum().backward()
    assert (whole == 2).all()


def test_an_out_does_not_keep_the_history_of_its_old_values():
    out = torch.ones(4, requires_grad=True) * 3
    ops.softmax(torch.ones(4), out=out)
    with pytest.raises(RuntimeError, match="has no backward"):
        out.sum().backward()


def test_overwriting_a_saved_tensor_is_noticed():
    y = torch.ones(4, requires_grad=True) * 3
    loss = (y * y).sum()
    ops.softmax(y, out=y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_an_out_that_autograd_cannot_follow_is_refused():
    x = torch.ones(2, 4, requires_grad=True)
    for out in (x[1], torch.ones(4, requires_grad=True), torch.ones(2, 4).unbind()[0], np.ones(4, np.float32)):
        with pytest.raises(wf.ArgumentError, match="`out`"):
            ops.softmax(x[0], out=out)
        assert (out == 1).all()
    with forward_ad.dual_level(), pytest.raises(wf.ArgumentError, match="`out` has a forward-mode tangent"):
        ops.softmax(torch.ones(4), out=forward_ad.make_dual(torch.ones(4), torch.ones(4)))
    with pytest.raises(wf.ArgumentError, match="`weight` requires grad, which a result of type ndarray would lose"):
        ops.rmsnorm(np.ones(4, np.float32), x[0])


def test_a_function_gives_an_operation_its_derivatives():
    class Double(torch.autograd.Function):
        forward = backward = jvp = staticmethod(lambda _, x: ops.residual_add(x, x))

    x = torch.ones(4, requires_grad=True)
    (x + Double.apply(x)).sum().backward()
    assert x.grad.tolist() == [3] * 4
    with forward_ad.dual_level():
        assert (
            forward_ad.unpack_dual(Double.apply(forward_ad.make_dual(x.detach(), x.grad))).tangent.tolist() == [6] * 4
        )
