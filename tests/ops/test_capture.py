"""Ops in CUDA graphs: another library's capture, and a recording. The stand-in refuses what would ruin a capture."""

import contextlib
import functools
import gc
from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.ops.calls import CALLS, NAMES
from tests.ops.conftest import random
from tests.ops.support import assert_same_bits
from warpforth import ops
from warpforth.ops import kernels

pytestmark = pytest.mark.standin


def on_gpu(*arrays):
    return [wf.to_device(each, "cuda") for each in arrays]


def overwrite(arrays, values):
    for array, value in zip(arrays, values, strict=True):
        array.copy_from(value)


@pytest.fixture
def capturing(libraries):
    """`with capturing() as graph:` captures a library's current stream, as `torch.cuda.graph` does."""

    @contextlib.contextmanager
    def capturing(library="torch", *, blocking=False):
        with standin.capturing(blocking=blocking) as capture:
            libraries.current[library] = capture.stream
            yield capture
        libraries.current[library] = 0

    return capturing


def assert_one_graph_launch(graph):
    with standin.activity() as counts:
        graph.replay()
    assert (counts["graph_launches"], counts["synchronisations"], counts["copies_to_device"]) == (1, 0, 0)


@pytest.mark.parametrize("name", NAMES)
def test_each_op_replays_as_one_graph_on_new_values(capturing, monkeypatch, name):
    op, make = CALLS[name]
    arrays = on_gpu(*make(0))
    monkeypatch.setattr(kernels, "load", functools.cache(kernels.load.__wrapped__))
    with standin.activity() as counts, capturing() as cold:
        result = op(*arrays)
    assert counts["module_loads"] and set(cold.nodes) == {"kernel"}
    outs = on_gpu(*[np.zeros(result.shape, result.dtype)] * 2)
    op(*arrays, out=outs[0])
    with capturing("cupy", blocking=True) as warm:
        op(*arrays, out=outs[0])
    with wf.record() as recorded:
        op(*arrays, out=outs[1])
        recorded_result = op(*arrays)
    first_values = recorded_result.numpy()
    gc.collect()  # only the graphs hold the scratch
    overwrite(arrays, make(1))
    expected = op(*arrays).numpy()
    assert expected.tobytes() != first_values.tobytes()
    for graph in cold, warm, recorded:
        assert_one_graph_launch(graph)
    for actual in result, *outs, recorded_result:
        assert_same_bits(actual.numpy(), expected)


def layer(x, position, length, keys, values, *weights):
    """A decoding step of a Llama layer with two heads, one KV head and four features, at the cache's last slot."""
    attention_norm, wq, wk, wv, wo, mlp_norm, gate, up, down = weights
    normed = ops.rmsnorm(x, attention_norm)
    q = ops.rope(ops.linear(normed, wq).reshape(1, 2, 4), position, layout="half")
    ops.rope(ops.linear(normed, wk).reshape(1, 1, 4), position, layout="half", out=keys[-1:])
    ops.linear(normed, wv, out=values[-1])
    cache = (each.reshape(1, 1, -1, 4) for each in (keys, values))
    attended = ops.attention(q.reshape(1, 2, 1, 4), *cache, kv_len=length, kv_splits=2)
    x = ops.residual_add(x, ops.linear(attended.reshape(1, 8), wo))
    normed = ops.rmsnorm(x, mlp_norm)
    return ops.residual_add(x, ops.linear(ops.swiglu(ops.linear(normed, gate), ops.linear(normed, up)), down))


def layer_inputs(seed):
    shapes = [(6, 1, 4), (6, 1, 4), (8,), (8, 8), (4, 8), (4, 8), (8, 8), (8,), (8, 8), (8, 8), (8, 8)]
    step = random(1, 8, seed=seed), np.int32([3 + seed]), np.int32([6 - seed % 2])
    return [*step, *(random(*shape, seed=10 * n + seed) for n, shape in enumerate(shapes))]


@pytest.mark.parametrize("is_recorded", [False, True], ids=["captured", "recorded"])
def test_a_transformer_layer_is_one_graph(capturing, is_recorded):
    arrays = on_gpu(*layer_inputs(0))
    with wf.record() if is_recorded else capturing() as graph:
        result = layer(*arrays)
    assert len(graph if is_recorded else graph.nodes) == 16
    for seed in 1, 2:
        overwrite(arrays, layer_inputs(seed))
        assert_one_graph_launch(graph)
        assert_same_bits(result.numpy(), layer(*on_gpu(*layer_inputs(seed))).numpy())


@pytest.mark.parametrize(
    ("complaint", "attempt"),
    [
        ("`eps` cannot be an array inside a graph capture", lambda x: ops.rmsnorm(x, x[0][0][0], np.array(0.5))),
        ("`scale` cannot be an array inside a graph capture", lambda x: ops.attention(x, x, x, scale=x[0][0][0][0])),
        ("`kv_len` cannot be an array inside a graph capture", lambda x: ops.attention(x, x, x, kv_len=np.array(1))),
        ("`kv_len` is in the host's memory", lambda x: ops.attention(x, x, x, kv_len=np.array([1]))),
        ("`indices` is in the host's memory", lambda x: ops.embedding(x[0][0], np.array([1]))),
        ("`out` is in the host's memory", lambda x: ops.softmax(x, out=random(1, 1, 2, 4))),
    ],
)
def test_a_value_that_a_graph_would_not_read_again_is_refused(capturing, complaint, attempt):
    (x,) = on_gpu(random(1, 1, 2, 4))
    with capturing() as graph, pytest.raises(wf.ArgumentError, match=complaint):
        attempt(x)
    assert graph.nodes == []


def test_the_copy_of_an_input_is_captured(capturing):
    (x,) = on_gpu(random(4, 8))
    with capturing() as graph:
        result = ops.softmax(x.T)
    x.copy_from(later := random(4, 8, seed=1))
    graph.replay()
    assert graph.nodes == ["kernel", "kernel"]
    assert_same_bits(result.numpy(), ops.softmax(*on_gpu(later.T.copy())).numpy())


def test_an_array_on_the_captured_stream_takes_the_op_into_the_capture():
    x, weight = on_gpu(random(9), random(8, 8))
    with standin.capturing() as graph:
        interface = weight.__cuda_array_interface__ | {"stream": graph.stream}
        foreign = SimpleNamespace(__cuda_array_interface__=interface)
        result = ops.linear(x[1:], foreign)
    x.copy_from(random(9, seed=1))
    graph.replay()
    assert_same_bits(result.numpy(), ops.linear(x[1:], weight).numpy())
