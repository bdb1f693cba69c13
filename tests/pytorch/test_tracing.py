"""Traces, which cannot hold a launch, and tensors with no memory for one."""

import numpy as np
import pytest

import warpforth as wf
from tests.pytorch.test_custom_op import kernel, register
from warpforth import ops

torch = pytest.importorskip("torch")
make_fx = pytest.importorskip("torch.fx.experimental.proxy_tensor").make_fx
pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:`torch.jit.:DeprecationWarning")]

DOUBLE = kernel("X f32[N], Y f32[N], N i32", "N 0 +DO  I X[]@ 2.0 F* I Y[]!  LOOP")


def launched(x):
    DOUBLE(x, y := torch.empty_like(x))
    return y


def exported(function, x):
    module = type("Wrapped", (torch.nn.Module,), {"forward": lambda _, x: function(x)})()
    return torch.export.export(module, (x,)).module()


TRACERS = {
    "make_fx": lambda function, x: make_fx(function)(x),
    "pre_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
    "fake": lambda function, x: make_fx(function, tracing_mode="fake")(x),
    "jit": torch.jit.trace,
    "export": exported,
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_trace_of_a_launch_raises(tracer):
    with pytest.raises(wf.ArgumentError, match="PyTorch is tracing"):
        TRACERS[tracer](launched, torch.ones(3))


@pytest.mark.parametrize("tracer", TRACERS)
def test_an_operator_is_traced(tracer):
    double = register(DOUBLE, outputs="Y")
    traced = TRACERS[tracer](lambda x: ops.residual_add(double(x), x) + 1, torch.ones(3))
    assert traced(torch.arange(3.0)).tolist() == [1, 4, 7]


@pytest.mark.parametrize("tracer", ["make_fx", "jit"])
def test_a_trace_of_a_replay_raises(tracer):
    x, y = torch.ones(3), torch.empty(3)
    with wf.record() as step:
        DOUBLE(x, y)
    with pytest.raises(wf.ArgumentError, match="PyTorch is tracing"):
        TRACERS[tracer](lambda a: (x.copy_(a), step.replay(), y + 0)[-1], torch.ones(3))


def test_the_compiler_runs_a_launch_between_its_graphs():
    def doubled(x):
        DOUBLE(x + 1, y := torch.empty_like(x), x.shape[0])
        return y - 1

    compiled = torch.compile(doubled, backend="aot_eager", dynamic=True)
    assert [compiled(torch.arange(n).float()).tolist() for n in (2, 3)] == [[1, 3], [1, 3, 5]]


def test_a_mode_that_only_watches_is_no_trace():
    from torch.utils.flop_counter import FlopCounterMode

    with torch.device("cpu"), FlopCounterMode(display=False):
        assert launched(torch.ones(2)).tolist() == [2, 2]


@pytest.mark.parametrize("size", [0, 200])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[1:], lambda x: x[:, 1], torch.nn.Parameter])
def test_a_storage_that_was_shrunk_is_refused(view, size):
    whole = torch.ones(8, 8)
    x = view(whole)
    whole.untyped_storage().resize_(size)
    for use in (ops.softmax, wf.to_device, register(DOUBLE, outputs="Y"), lambda x: DOUBLE(x, torch.ones(64))):
        with pytest.raises(wf.ArgumentError, match=f"storage was freed or shrunk: it has {size} bytes"):
            use(x)


class Wrapper(torch.Tensor):
    """As DTensor is made."""

    @classmethod
    def __torch_dispatch__(cls, *args, **options):
        raise NotImplementedError


def read(x):
    DOUBLE(x, np.empty(4, np.float32))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (
            lambda: read(torch.Tensor._make_wrapper_subclass(Wrapper, (4,), (1,), storage_offset=4)),
            "a Wrapper has no",
        ),
        (lambda: read(torch.ones(2, 4, device="meta")[1]), "on the meta device"),
        (lambda: ops.softmax(torch.ones(2, 4).to_sparse()), "not dense"),
        (lambda: torch.func.functionalize(lambda x: read(x[1]))(torch.ones(2, 4)), "`torch.func` transform"),
        (lambda: torch.vmap(read)(torch.ones(2, 4)), "`torch.func` transform"),
        (lambda: torch.func.grad(read)(torch.ones(4)), "`torch.func` transform"),
    ],
)
def test_a_tensor_with_no_memory_is_refused(attempt, message):
    with pytest.raises(wf.ArgumentError, match=message):
        attempt()
