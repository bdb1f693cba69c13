"""The operators in `torch.ops.warpforth`, and the tensors, modes and transforms that reach an op through them."""

import inspect
import io

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import warpforth as wf
from tests.pytorch.calls import NAMES, WITH_BACKWARD, assert_same, listed, sample, with_gradients
from tests.support import python
from warpforth import ops
from warpforth.ops.definition import DEFINED

pytestmark = pytest.mark.torch


class OperatorCalls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "warpforth":
            self.seen.append((operator, args))
        return operator(*args, **(kwargs or {}))


def operator_calls(name, home):
    with OperatorCalls() as mode:
        with_gradients(*sample(name, home=home, requires_grad=name in WITH_BACKWARD))
    return mode.seen


@pytest.mark.parametrize("name", NAMES)
def test_opcheck_passes_forward_and_backward(name, home):
    for operator, args in dict(operator_calls(name, home)).items():
        is_differentiable = operator.name() == f"warpforth::{name}" and name in WITH_BACKWARD
        leaves = [
            each.detach().requires_grad_(is_differentiable and each.requires_grad) if torch.is_tensor(each) else each
            for each in args
        ]
        torch.library.opcheck(operator, leaves)


def test_those_calls_reach_every_operator():
    reached = {operator.name() for name in NAMES for operator, _ in operator_calls(name, "meta")}
    assert reached == {f"warpforth::{op.name}" for op in DEFINED.values() if op.plan.__module__.startswith("warpforth")}


def test_opcheck_passes_for_the_operator_that_stands_for_a_missing_gradient():
    import warpforth.ops.pytorch  # noqa: F401

    arguments = [torch.zeros(3)], [2, 4], torch.float16, torch.device("cpu"), "none"
    torch.library.opcheck(torch.ops.warpforth.missing_gradient.default, arguments)


@pytest.mark.parametrize("name", NAMES)
def test_meta_tensors_give_the_results_shapes_and_types(name):
    function, tensors = sample(name, requires_grad=name in WITH_BACKWARD)
    on_meta = [each.detach().to("meta").requires_grad_(each.requires_grad) for each in tensors]
    real, shaped = (
        [(each.shape, each.dtype) for each in with_gradients(function, given)] for given in (tensors, on_meta)
    )
    assert shaped == real


def test_a_fake_call_is_checked_by_the_plan():
    with pytest.raises(wf.ArgumentError, match=r"rmsnorm: `weight` has the shape \(5,\), but needs \(4,\)"):
        ops.rmsnorm(torch.empty(3, 4, device="meta"), torch.empty(5, device="meta"))


def test_a_fake_result_is_on_the_gpu_if_any_input_is():
    with torch._subclasses.FakeTensorMode():
        assert ops.embedding(torch.empty(3, 4, device="cuda"), torch.zeros(2, dtype=torch.int64)).is_cuda


class Wrapped(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, tensors):
        return self.function(*tensors)


@pytest.mark.parametrize("name", NAMES)
def test_an_exported_op_takes_other_sizes(name):
    function, tensors = sample(name)
    dynamic = [dict.fromkeys(range(each.ndim), torch.export.Dim.AUTO) for each in tensors]
    program = torch.export.export(Wrapped(function), (tensors,), dynamic_shapes=(dynamic,))
    assert f"torch.ops.warpforth.{name}" in program.graph_module.code
    _, others = sample(name, 19, requires_grad=name in WITH_BACKWARD)
    assert_same(with_gradients(lambda *each: program.module()(list(each)), others), with_gradients(function, others))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_is_saved_and_loaded(strict):
    function, tensors = sample("attention")
    torch.export.save(torch.export.export(Wrapped(function), (tensors,), strict=strict), file := io.BytesIO())
    assert_same(torch.export.load(file).module()(tensors), function(*tensors))


def test_a_size_that_depends_on_data_is_exported():
    x = torch.randn(9, 4)
    program = torch.export.export(Wrapped(lambda x: ops.softmax(x[x[:, 0] > 0])), ([x],))
    assert_same(program.module()([-x]), ops.softmax(-x[x[:, 0] < 0]))


def test_a_mode_sees_numpys_numbers_and_types_as_plain_ones():
    x = torch.rand(4, 4)
    with OperatorCalls() as mode:
        result = ops.matmul(x, x, scale=np.float32(0.5), out_dtype=np.float16)
    assert len(mode.seen) == 1
    assert_same(result, ops.matmul(x, x, scale=0.5, out_dtype=torch.float16))


@pytest.mark.parametrize("name", ["layer_norm", "cross_entropy", "attention"])
def test_the_transforms_give_a_gradient_for_each_sample(name):
    function, (first, *others) = sample(name)
    batch = torch.stack([first, first * 2], 1)
    found = torch.vmap(torch.func.grad(lambda x: listed(function(x, *others))[0].sin().sum()), 1)(batch)
    for gradient, x in zip(found, batch.unbind(1), strict=True):
        torch.testing.assert_close(gradient, with_gradients(function, [x.clone().requires_grad_(), *others])[-1])


def test_nested_transforms_reach_every_level():
    x = torch.rand(3, 3)
    gradient, expected = (torch.func.grad(lambda x, f=f: f(x, x).sum()) for f in (ops.matmul, torch.matmul))
    torch.testing.assert_close(torch.func.jacrev(gradient)(x), torch.func.jacrev(expected)(x))
    for function in (ops.softmax, gradient):
        with pytest.raises(wf.ArgumentError, match="forward-mode tangent"):
            torch.func.jvp(function, (x,), (x,))


def test_the_package_leaves_pytorch_alone_until_it_is_given_a_tensor():
    code = """if True:
        import sys, numpy as np
        from warpforth import ops
        ops.softmax(np.ones(2, np.float32))
        print("torch" in sys.modules)
        import torch
        ops.softmax(np.ones(2, np.float32))
        print("warpforth.ops.pytorch" in sys.modules)
        ops.softmax(torch.ones(2, requires_grad=True)).sum().backward()
        print("torch._dynamo" in sys.modules, torch.ops.warpforth.softmax(torch.ones(2)).tolist())
    """
    assert python(code).stdout.split("\n")[:3] == ["False", "False", "False [0.5, 0.5]"]


def test_an_operator_has_its_functions_defaults():
    x, weight = torch.randn(3, 8) / 300, torch.randn(8)
    expected = torch.nn.functional.rms_norm(x, (8,), weight, 1e-5)
    ops.rmsnorm(x, weight)
    torch.testing.assert_close(torch.ops.warpforth.rmsnorm(x, weight), expected)
    with pytest.raises(wf.ArgumentError, match="`eps` must be a finite number"):
        torch.compile(ops.rmsnorm, backend="eager")(x, weight, None)


def test_vmap_takes_an_empty_batch():
    assert torch.vmap(ops.softmax)(torch.randn(0, 4)).shape == (0, 4)


def test_each_op_has_the_function_that_gives_its_operator_the_defaults():
    assert [name for name, op in DEFINED.items() if not hasattr(inspect.getmodule(op.plan), name)] == []
