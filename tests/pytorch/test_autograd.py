"""The ops in autograd's graph: what they save, what they refuse, and that none loses a derivative in silence."""

import functools
import weakref
from unittest import mock

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.utils import checkpoint

import warpforth as wf
from tests.pytorch.calls import NAMES, WITH_BACKWARD, assert_same, can_have_gradient, listed, sample, with_gradients
from warpforth import ops
from warpforth.ops.pytorch import products

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:`torch.jit.:DeprecationWarning")]


def each_with_one_changed(tensors, change):
    for place, tensor in enumerate(tensors):
        if can_have_gradient(tensor):
            yield [*tensors[:place], change(tensor), *tensors[place + 1 :]]


# Autograd never reaches `argsort`, whose result holds integers.
@pytest.mark.parametrize("name", [name for name in NAMES if name not in (*WITH_BACKWARD, "argsort")])
def test_an_op_with_no_backward_raises_when_one_reaches_it(name):
    function, tensors = sample(name)
    expected = function(*tensors)
    assert not expected.requires_grad
    for changed in each_with_one_changed(tensors, lambda each: each.clone().requires_grad_()):
        assert_same(result := function(*changed), expected)
        with pytest.raises(RuntimeError, match=f"ops.{name} has no backward"):
            result.abs().sum().backward()


def ones(*shape):
    return torch.ones(shape, requires_grad=True)


def paged(q):
    return ops.attention(q, q, q, block_table=torch.zeros(1, 1, dtype=torch.int32), kv_len=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.matmul(ones(2, 2), ones(2, 2), "GELU"), "matmul has no backward with `epilogue`"),
        (lambda: ops.matmul(ones(2, 2), ones(2, 2), scale=ones()), "for `scale`"),
        (lambda: ops.matmul(*[ones(16, 16).to(torch.float8_e4m3fn)] * 2), "for torch.float8_e4m3fn"),
        (lambda: ops.rmsnorm(torch.ones(4), ones(4), ones()), "rmsnorm has no backward for `eps`"),
        (lambda: ops.rope(ones(1, 1, 4), torch.tensor([1]), layout="half", theta=ones()), "for `theta`"),
        (lambda: ops.attention(*[ones(1, 1, 2, 4)] * 3, scale=ones()), "for `scale`"),
        (lambda: ops.attention(*[ones(1, 1, 2, 4)] * 3, mask=ones(2, 2)), "for `mask`"),
        (lambda: paged(ones(1, 1, 16, 8)), "with `block_table`"),
    ],
)
def test_an_option_with_no_backward_raises_when_one_reaches_it(call, message):
    loss = call().sum()
    with pytest.raises(RuntimeError, match=message):
        loss.backward()


@pytest.mark.parametrize("name", NAMES)
def test_a_forward_mode_tangent_is_refused(name):
    function, tensors = sample(name)
    with forward_ad.dual_level():
        function(*tensors)
        for changed in each_with_one_changed(tensors, lambda each: forward_ad.make_dual(each, each)):
            with pytest.raises(wf.ArgumentError, match="forward-mode tangent"):
                function(*changed)


def test_a_tangent_of_an_option_of_out_or_of_an_operators_input_is_refused():
    ops.softmax(x := torch.ones(4))
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x.clone(), x)
        for call in (
            lambda: ops.rmsnorm(x, x, dual[0]),
            lambda: ops.softmax(x, out=dual),
            lambda: torch.ops.warpforth.softmax(dual),
        ):
            with pytest.raises(wf.ArgumentError, match="forward-mode tangent"):
                call()


@pytest.mark.parametrize("name", sorted(set(WITH_BACKWARD) - {"matmul", "linear", "residual_add"}))
def test_a_double_backward_raises(name):
    function, tensors = sample(name, requires_grad=True)
    (gradient,) = torch.autograd.grad(listed(function(*tensors))[0].sin().sum(), tensors[0], create_graph=True)
    with pytest.raises(RuntimeError, match=f"ops.{name} has no double backward"):
        gradient.sum().backward()


@pytest.mark.parametrize(
    ("name", "theirs"), [("matmul", torch.matmul), ("linear", torch.nn.functional.linear), ("residual_add", torch.add)]
)
def test_a_double_backward_of_a_product_or_a_sum_is_right(name, theirs):
    ours, tensors = sample(name, requires_grad=True)

    def gradients(function, *tensors):
        return torch.autograd.grad(function(*tensors).square().mean(), tensors, create_graph=True)

    found, expected = (with_gradients(functools.partial(gradients, each), tensors) for each in (ours, theirs))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def saved_by(function, tensors):
    """The place among the tensors of each that is saved, or else its shape."""
    saved, places = [], {id(each): place for place, each in enumerate(tensors)}
    with torch.autograd.graph.saved_tensors_hooks(lambda each: saved.append(each), lambda _: None):
        function(*tensors)
    return {places.get(id(each), tuple(each.shape)) for each in saved}


@pytest.mark.parametrize(
    ("name", "wanted", "saved"),
    [
        ("residual_add", [0, 1], set()),
        ("matmul", [0], {1}),
        ("matmul", [1], {0}),
        ("linear", [0, 2], {1}),
        ("linear", [2], set()),
        ("layer_norm", [0, 1, 2], {0, 1}),
        ("layer_norm", [2], set()),
        ("softmax", [0], {(3, 4)}),
        ("rope", [0], {1}),
        ("embedding", [0], {1}),
        ("cross_entropy", [0], {0, 1, (3, 4, 2)}),
        ("attention", [0], {0, 1, 2, 3, (3, 4, 8, 8), (3, 4, 8)}),
    ],
)
def test_only_what_the_wanted_gradients_need_is_saved(name, wanted, saved):
    function, tensors = sample(name)
    assert saved_by(function, [each.requires_grad_(n in wanted) for n, each in enumerate(tensors)]) == saved


@pytest.mark.parametrize("name", ["residual_add", "softmax", "rope", "embedding"])
def test_the_graph_holds_no_input_that_it_does_not_need(name):
    function, (first, *others) = sample(name, requires_grad=True)
    result, reference = function(first := first * 2, *others), weakref.ref(first.untyped_storage())
    del first
    assert result.requires_grad
    assert reference() is None


def test_a_gradient_that_is_not_wanted_is_not_computed():
    function, tensors = sample("linear")
    counts = []
    for tensor in tensors:
        tensor.requires_grad_()
        loss = function(*tensors).square().sum()
        with ops.sanitized() as launches:
            loss.backward()
        counts.append(len(launches))
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("name", sorted(set(WITH_BACKWARD) - {"cumsum", "residual_add"}))
def test_a_change_to_a_saved_tensor_is_noticed(name):
    function, tensors = sample(name, requires_grad=True)
    result = listed(function(*tensors))[0]
    loss = result.sum()
    with torch.no_grad():
        (result if name == "softmax" else tensors[1]).mul_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_result_may_be_changed_in_place():
    x = ones(2, 2)
    ops.matmul(x, x).mul_(3).sum().backward()
    assert (x.grad == 12).all()


class Lent:
    """An array of a library that the package does not know."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
        self._array = array

    def __float__(self):
        return float(self._array)


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Lent, lambda each: wf.to_device(each, "cpu", copy=False)])
def test_other_libraries_arrays_are_saved_as_they_were(wrap):
    x, logits, b, targets = ones(2, 2), ones(2, 2), np.ones((2, 2), np.float32), np.array([0, 1])
    loss = ops.matmul(x, wrap(b), scale=Lent(scale := np.array(3.0))).sum()
    loss += ops.cross_entropy(logits, wrap(targets)).sum()
    b[:], targets[:], scale[...] = 5, [1, 0], 7
    loss.backward()
    assert (x.grad == 6).all()
    torch.testing.assert_close(logits.grad, torch.tensor([[-0.5, 0.5], [0.5, -0.5]]))


def save_products(_, operator, *args, **options):
    is_product = operator.name() in ("warpforth::linear", "warpforth::attention")
    return checkpoint.CheckpointPolicy.MUST_SAVE if is_product else checkpoint.CheckpointPolicy.PREFER_RECOMPUTE


@pytest.mark.parametrize("name", ["attention", "linear", "softmax", "cross_entropy"])
@pytest.mark.parametrize("kind", ["reentrant", "plain", "selective"])
def test_a_checkpoint_gives_the_same_gradients(name, kind):
    function, tensors = sample(name, requires_grad=True)
    expected = with_gradients(function, tensors)[1:]
    contexts = functools.partial(checkpoint.create_selective_checkpoint_contexts, save_products)
    options = {"context_fn": contexts} if kind == "selective" else {}
    checkpoint.checkpoint(function, *tensors, use_reentrant=kind == "reentrant", **options).sin().sum().backward()
    assert_same([each.grad for each in tensors if each.requires_grad], expected)


def test_what_has_no_gradient_is_left_alone():
    x = ones(4)
    assert not ops.reduce(x, "argmax").requires_grad
    assert ops.reduce(x, "argmax", out=torch.tensor(7)) == 0
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not ops.softmax(x).requires_grad
    (x * ops.reduce(x, "sum").detach()).sum().backward()
    assert x.grad.tolist() == [4] * 4


def test_out_is_refused_where_a_gradient_is_needed():
    plain = torch.ones(4)
    for x, out in [(ones(4), plain), (ones(4), plain.numpy()), (plain, ones(4)), (plain, ones(4) * 1)]:
        with pytest.raises(wf.ArgumentError, match="`out` cannot be used where a gradient is needed"):
            ops.softmax(x, out=out)
        assert (out == 1).all()


def test_out_may_be_a_parameter_under_no_grad():
    weight = torch.nn.Parameter(torch.ones(4))
    for _ in range(2):  # the second takes the short path
        loss = (weight * weight).sum()
        with torch.no_grad():
            assert ops.residual_add(weight, weight, out=weight) is weight
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    assert weight.tolist() == [4] * 4


def test_a_result_that_is_no_tensor_is_refused():
    with pytest.raises(wf.ArgumentError, match="`weight` requires grad, which a result of type ndarray would lose"):
        ops.rmsnorm(np.ones(4, np.float32), ones(4))


def test_a_function_gives_an_operation_its_derivatives():
    class Double(torch.autograd.Function):
        forward = backward = jvp = staticmethod(lambda _, x: ops.elementwise("2.0 F*", x))

    x = ones(4)
    (x + Double.apply(x)).sum().backward()
    assert x.grad.tolist() == [3] * 4
    with forward_ad.dual_level():
        doubled = Double.apply(forward_ad.make_dual(x.detach(), x.grad))
        assert forward_ad.unpack_dual(doubled).tangent.tolist() == [6] * 4


@pytest.mark.parametrize(("dtype", "factors"), [(torch.float16, torch.float32), (torch.bfloat16, torch.bfloat16)])
def test_the_gradient_of_a_wider_product_is_rounded_only_to_a_type_with_its_range(dtype, factors):
    a, b = (torch.randn(shape).to(dtype).requires_grad_() for shape in ((3, 16), (16, 5)))
    with mock.patch.object(products, "matmul", wraps=ops.matmul) as matmul:
        (ops.matmul(a, b, out_dtype=torch.float32, scale=2**-20) * 2**20).sum().backward()
    torch.testing.assert_close(a.grad, b.detach().double().sum(1).expand(3, 16).to(dtype))
    assert {each.dtype for call in matmul.call_args_list for each in call.args} == {factors}


@pytest.mark.parametrize("name", WITH_BACKWARD)
def test_a_batch_of_gradients_gives_those_of_each(name):
    function, tensors = sample(name, requires_grad=True)
    results, wanted = listed(function(*tensors)), [each for each in tensors if each.requires_grad]
    gradients = [torch.randn(2, *each.shape, dtype=each.dtype) for each in results]
    backward = functools.partial(torch.autograd.grad, results, wanted, retain_graph=True)
    found = backward(gradients, is_grads_batched=True)
    for n in range(2):
        assert_same([each[n] for each in found], list(backward([each[n] for each in gradients])))


def test_a_vectorized_jacobian_and_hessian_are_right():
    x, functional = torch.randn(3, 3), torch.autograd.functional
    expected = functional.jacobian(lambda x: x.softmax(-1), x)
    torch.testing.assert_close(functional.jacobian(ops.softmax, x, vectorize=True), expected)
    expected = functional.hessian(lambda x: (x @ x).square().sum(), x)
    torch.testing.assert_close(
        functional.hessian(lambda x: ops.matmul(x, x).square().sum(), x, vectorize=True), expected
    )


def test_a_sparse_gradient_is_taken():
    x, rows = torch.randn(5, 4, requires_grad=True), torch.tensor([3, 1, 3])
    found, expected = (
        torch.autograd.grad(torch.nn.functional.embedding(rows, table, sparse=is_sparse).square().sum(), x)
        for table, is_sparse in ((ops.softmax(x), True), (x.softmax(-1), False))
    )
    torch.testing.assert_close(found, expected)
