"""PyTorch's own CUDA graphs, which need a real GPU."""

import pytest

import warpforth as wf
from warpforth import ops

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.torch, pytest.mark.gpu]

INCREMENT = """\\! kernel increment
\\! precision f32
\\! param X f32[256]
\\! param Y f32[256]
\\! block 256
TID-X X[]@ 1.0 F+ TID-X Y[]!"""


def test_launches_and_ops_are_captured():
    kernel, x = wf.compile(INCREMENT), torch.zeros(256, device="cuda")
    y, graph = torch.zeros_like(x), torch.cuda.CUDAGraph()
    kernel(x, y)
    with torch.cuda.graph(graph):
        kernel(x, y)
        result = ops.softmax(y)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(result, (x + 1).softmax(0))


def test_an_operator_runs_under_reduce_overhead():
    from warpforth.pytorch import custom_op

    increment = custom_op("graphs::increment", wf.compile(INCREMENT), outputs="Y")
    compiled = torch.compile(lambda x: increment(increment(x * 2)), fullgraph=True, mode="reduce-overhead")
    for step in range(4):
        assert compiled(torch.full((256,), float(step), device="cuda")).tolist() == [2.0 * step + 2] * 256
