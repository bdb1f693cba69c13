"""The ops inside `torch.compile`."""

import functools

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import warpforth as wf
from tests.pytorch.calls import NAMES, WITH_BACKWARD, assert_same, listed, sample, with_gradients
from tests.pytorch.cases import attended, rotated
from tests.support import python
from warpforth import ops

pytestmark = [pytest.mark.torch, pytest.mark.filterwarnings("ignore:`torch.jit.:DeprecationWarning")]


@pytest.fixture(autouse=True)
def _a_fresh_compiler():
    """PyTorch's caches on disk do not know when a backward or a fake implementation has changed."""
    torch.compiler.reset()
    with torch._inductor.config.patch(fx_graph_cache=False), torch._functorch.config.patch(enable_autograd_cache=False):
        yield


@pytest.fixture
def one_graph():
    with torch._dynamo.config.patch(error_on_recompile=True):
        yield


def compiled(function, **options):
    return torch.compile(function, **{"fullgraph": True, "backend": "aot_eager", **options})


@pytest.mark.parametrize("name", NAMES)
def test_one_graph_serves_every_size(name, one_graph):
    function, _ = sample(name)

    def with_shapes(*tensors):
        """A size that the compiler wrongly took to be constant would show in the zeros."""
        results = listed(function(*tensors))
        return *results, *(torch.zeros(each.shape) for each in results)

    graph = compiled(with_shapes, dynamic=True)
    for n in (19, 3):  # the first has no sizes that are equal by chance
        _, tensors = sample(name, n, requires_grad=name in WITH_BACKWARD)
        assert_same(with_gradients(graph, tensors), with_gradients(with_shapes, tensors))


@pytest.mark.parametrize("order", ["torch; from warpforth import ops", "warpforth.ops as ops; import torch"])
def test_the_first_call_may_be_in_the_compiler(order):
    code = f"""if True:
        import {order}
        torch._dynamo.config.error_on_recompile = True
        double = torch.compile(lambda x: ops.residual_add(x, x), fullgraph=True, backend="aot_eager")
        x = torch.ones(2, requires_grad=True)
        for _ in range(2):
            double(x).sum().backward()
            ops.residual_add(x, x)
        print(x.grad.tolist())
    """
    assert python(code).stdout == "[4.0, 4.0]\n"


def test_an_integer_that_changes_is_compiled_once_more():
    q, k = torch.rand(1, 2, 1, 8), torch.rand(1, 2, 600, 8)
    step = compiled(lambda length: ops.attention(q, k, k, kv_len=length))
    step(2), step(3)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in (4, 300, 600):
            assert_same(step(length), ops.attention(q, k, k, kv_len=length))
        with pytest.raises(wf.ArgumentError, match="`kv_len` must be an integer from 0 to 600"):
            step(601)


@pytest.mark.parametrize(
    "options",
    [
        lambda q: {"scale": q.shape[-1] ** -0.5, "device": q.device},
        lambda q: {"scale": 1 / np.sqrt(8), "device": "cpu"},
        lambda q: {"scale": q.detach().mean(), "kv_len": torch.tensor(3)},
        lambda q: {"kv_len": torch.tensor([4]), "causal": 1},
    ],
    ids=["symbolic", "numpy", "tensors", "lengths"],
)
def test_options_of_every_kind_are_in_the_graph(options):
    def attend(q):
        return ops.attention(q, q, q, **options(q))

    q = [torch.rand(1, 2, 5, 8, requires_grad=True)]
    assert_same(with_gradients(compiled(attend, dynamic=True), q), with_gradients(attend, q))


def test_numpys_integers_are_read_by_each_call(one_graph):
    def loss(q, number):
        attended = ops.attention(q, q, q, causal=True, window=number, kv_splits=number)
        return ops.cross_entropy(attended[0, 0], torch.arange(5), number)

    q, graph = [torch.rand(1, 1, 5, 8, requires_grad=True)], compiled(loss)
    for number in (2, 3):
        found = with_gradients(functools.partial(graph, number=np.int64(number)), q)
        assert_same(found, with_gradients(functools.partial(loss, number=number), q))


def test_an_argument_that_ends_the_graph_is_explained():
    def total(x, axis):
        return ops.reduce(x, "sum", axis) + 1

    with pytest.raises(torch._dynamo.exc.Unsupported, match=r"ops\.reduce cannot be part of a graph .* an axis"):
        compiled(total)(torch.ones(2, 3), np.int64(1))
    assert compiled(total, fullgraph=False)(torch.ones(2, 3), np.int64(1)).tolist() == [4, 4]


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_number_that_follows_from_a_size_needs_no_new_graph(backend, one_graph):
    def normalize(x):
        return ops.rmsnorm(x, None, eps=x.shape[0] ** -0.5)

    graph = compiled(normalize, dynamic=True, backend=backend)
    for rows in (2, 3, 4):
        x = [torch.rand(rows, 5, requires_grad=True)]
        torch.testing.assert_close(with_gradients(graph, x), with_gradients(normalize, x))


def test_a_type_is_in_the_graph():
    x = torch.rand(4, 4)
    assert compiled(lambda x: ops.matmul(x, x, out_dtype=torch.bfloat16))(x).dtype == torch.bfloat16


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_out_is_written(backend, home):
    def step(x, cache):
        assert ops.softmax(x, out=x) is x
        scratch = x.clone()  # which the compiler would like to drop
        ops.matmul(x, x, out=scratch)
        ops.residual_add(x, scratch, out=cache[:, 1])

    given, expected = ([torch.eye(4, device=home), torch.zeros(4, 3, 4, device=home)] for _ in range(2))
    compiled(step, backend=backend)(*given)
    step(*expected)
    assert_same(given, expected)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (lambda x: ops.softmax(x.detach(), out=torch.empty(2, 4)), "softmax: `out` "),
        (lambda x: ops.softmax(x.detach(), out=torch.empty(4).half()), "softmax: `out` "),
        (lambda x: ops.softmax(x, out=torch.empty(4)), "`out` cannot be used where a gradient is needed"),
        (lambda x: ops.rmsnorm(x, x, eps="small"), "`eps` must be a finite number"),
        (lambda x: ops.rmsnorm(x, x[1:]), "`weight` has the shape"),
    ],
)
def test_a_wrong_argument_is_named(wrong, message):
    with pytest.raises(Exception, match=message):
        compiled(wrong, fullgraph=False)(torch.ones(4, requires_grad=True))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_missing_gradient_raises_only_when_it_is_reached(backend):
    both = compiled(lambda x: (ops.reduce(x, "max"), ops.residual_add(x, x)), backend=backend)
    x = torch.ones(4, requires_grad=True)
    both(x)[1].sum().backward()
    assert x.grad.tolist() == [2] * 4
    with pytest.raises(RuntimeError, match=r"ops\.reduce has no backward"):
        both(x)[0].backward()


def test_a_tangent_is_not_dropped():
    forward_ad, function = torch.autograd.forward_ad, compiled(lambda x: ops.softmax(x), fullgraph=False)
    function(x := torch.ones(4))
    with forward_ad.dual_level(), pytest.raises(wf.ArgumentError, match="forward-mode tangent"):
        function(forward_ad.make_dual(x, x))


@pytest.mark.parametrize("convert", [torch.Tensor.numpy, lambda tensor: wf.to_device(tensor.numpy(), "cpu")])
def test_other_arrays_run_between_the_graphs(convert, one_graph):
    for function, tensors in map(sample, ["softmax", "swiglu", "rope"]):
        arrays = [*map(convert, tensors)]
        found = torch.compile(function, backend="eager")(*arrays)
        assert type(found) is type(arrays[0])
        assert_same(torch.from_dlpack(found), function(*tensors))


class PyTorchsOps:
    """Those that the Llama calls, in PyTorch's own operations."""

    functional = torch.nn.functional
    embedding = staticmethod(lambda table, indices: table[indices])
    rmsnorm = staticmethod(lambda x, weight: torch.rms_norm(x, weight.shape, weight, 1e-5))
    linear, residual_add = staticmethod(functional.linear), staticmethod(torch.add)
    rope = staticmethod(lambda x, positions, layout: rotated(x, positions, layout, 1e4).to(x.dtype))
    attention = staticmethod(lambda *qkv, causal: attended(*qkv, causal=causal)[0])
    swiglu = staticmethod(lambda gate, up: torch.nn.functional.silu(gate) * up)
    cross_entropy = staticmethod(lambda x, targets: -x.log_softmax(-1).gather(-1, targets[..., None]))


class Llama(torch.nn.Module):
    """Two layers, of which the second is checkpointed, with grouped heads, fused projections and a tied table."""

    def __init__(self, library):
        super().__init__()
        self.library, generator = library, torch.Generator().manual_seed(0)
        shapes = [(50, 32), (32,), *[(32,), (64, 32), (32, 32), (32,), (96, 32), (32, 48)] * 2]
        self.weights = torch.nn.ParameterList(torch.randn(each, generator=generator) / 4 for each in shapes)

    def layer(self, x, norm, qkv, output, second_norm, gate_up, down):
        on, positions = self.library, torch.arange(x.shape[1], device=x.device)
        q, k, v = on.linear(on.rmsnorm(x, norm), qkv).unflatten(-1, (8, 8)).split([4, 2, 2], 2)
        q, k = (on.rope(each, positions, layout="half") for each in (q, k))
        heads = on.attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), causal=True)
        x = on.residual_add(x, on.linear(heads.transpose(1, 2).flatten(2), output))
        gated = on.swiglu(*on.linear(on.rmsnorm(x, second_norm), gate_up).chunk(2, -1))
        return on.residual_add(x, on.linear(gated, down))

    def forward(self, tokens):
        on, (table, norm, *weights) = self.library, self.weights
        x = self.layer(on.embedding(table, tokens[:, :-1]), *weights[:6])
        x = checkpoint(self.layer, x, *weights[6:], use_reentrant=False)
        return on.cross_entropy(on.linear(on.rmsnorm(x, norm), table), tokens[:, 1:]).mean()


def assert_trains_alike(model, run, tokens, tolerance, *, autocast=False):
    reference = Llama(PyTorchsOps).to(tokens.device, torch.float64)
    with torch.autocast(tokens.device.type, torch.bfloat16, enabled=autocast):
        loss = run(tokens)
    found = [loss, *torch.autograd.grad(loss, [*model.parameters()])]
    expected = [loss := reference(tokens), *torch.autograd.grad(loss, [*reference.parameters()])]
    for one, other in zip(found, expected, strict=True):
        assert (one - other).norm() <= tolerance * other.norm()


@pytest.mark.parametrize("autocast", [False, True])
def test_a_llama_trains(home, autocast):
    model, tokens = Llama(ops).to(home), torch.randint(50, (3, 12), device=home)
    assert_trains_alike(model, model, tokens, 0.05 if autocast else 1e-5, autocast=autocast)


@pytest.mark.parametrize(("backend", "autocast"), [("inductor", False), ("aot_eager", True)])
def test_a_llama_compiles_whole_for_any_length(home, backend, autocast, one_graph):
    model = Llama(ops).to(home)
    run = compiled(model, backend=backend)
    for shape in ((3, 12), (5, 40)):
        tokens = torch.randint(50, shape, device=home)
        torch._dynamo.mark_dynamic(tokens, [0, 1])
        assert_trains_alike(model, run, tokens, 0.05 if autocast else 1e-5, autocast=autocast)


@pytest.mark.gpu
def test_a_llama_trains_in_cuda_graphs():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    model, counters = Llama(ops).cuda(), torch._dynamo.utils.counters["inductor"]
    run, skipped = torch.compile(model, fullgraph=True, mode="reduce-overhead"), counters["cudagraph_skips"]
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        assert_trains_alike(model, run, torch.randint(50, (3, 12), device="cuda"), 1e-5)
    assert counters["cudagraph_skips"] == skipped


def test_a_size_that_depends_on_values_may_equal_another():
    logits, targets = torch.randn(3, 8), torch.tensor([1, -1, 2, 3])
    losses = torch.compile(lambda x, t: ops.cross_entropy(x, t[t >= 0]), fullgraph=True, backend="aot_eager")
    expected = torch.nn.functional.cross_entropy(logits, targets[targets >= 0], reduction="none")
    torch.testing.assert_close(losses(logits, targets), expected)


@pytest.mark.parametrize("rows", [(1, 4), (4, 1), (4, 4)])
def test_a_size_that_depends_on_values_may_be_broadcast(rows):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def mean(x, y):
        product = ops.elementwise("F*", x, y)
        return product.sum() / product.numel()

    x, y = (torch.randn(each, 8) for each in rows)
    for each in x, y:
        torch._dynamo.decorators.mark_unbacked(each, 0)
    torch.testing.assert_close(mean(x, y), (x * y).mean())


def test_a_cached_graph_serves_only_the_version_that_made_it(monkeypatch, tmp_path):
    from warpforth.ops.pytorch import graph_caches

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    counters, misses = torch._dynamo.utils.counters, []
    for version in "+one", "+one", "+two":
        monkeypatch.setattr(graph_caches, "_tag", lambda version=version: version)
        torch._dynamo.reset()
        counters.clear()
        with torch.compiler.config.patch(cache_key_tag="the user's"), torch._inductor.config.patch(fx_graph_cache=True):
            torch.compile(lambda x: ops.softmax(x), fullgraph=True)(torch.ones(2, 3))
            assert torch.compiler.config.cache_key_tag == f"the user's{version}"
        misses.append(counters["inductor"]["fxgraph_cache_miss"])
    assert misses == [1, 0, 1]
