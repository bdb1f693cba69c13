"""A call on tensors like an earlier call's skips the executor, and must do and refuse all that the executor would."""

import functools
import sys

import pytest
import torch

import warpforth as wf
from benchmarks.harness import python_calls
from tests.pytorch.calls import NAMES, WITH_BACKWARD, assert_same, sample, with_gradients
from warpforth import ops
from warpforth.ops.pytorch import shortcuts

pytestmark = pytest.mark.torch


def is_short(call):
    call()
    return "LoadedPlan.run" not in python_calls(call)


@pytest.mark.parametrize("name", NAMES)
def test_a_repeated_call_gives_the_executors_bits(name, home):
    (function, first), (_, second) = (sample(name, home=home, requires_grad=name in WITH_BACKWARD) for _ in range(2))
    shortcuts._shortcuts.clear()
    expected = with_gradients(function, second)
    shortcuts._shortcuts.clear()
    with_gradients(function, first)
    assert_same(with_gradients(function, second), expected)
    # On a GPU `spmv` waits for its kernel's checks.
    # A pair as an option may hide a difference from the key.
    has_none = name == "conv2d" or (name == "spmv" and torch.device(home).type != "cpu")
    assert is_short(lambda: function(*second)) != has_none


def test_a_lazily_conjugated_tensor_takes_no_shortcut(home):
    x = torch.randn(3, 8, dtype=torch.complex64, device=home)
    assert is_short(lambda: ops.fft(x))
    with pytest.raises(wf.ArgumentError, match="conj"):
        ops.fft(x.conj())


def test_views_and_scratch_are_found_at_their_new_addresses(home):
    for _ in range(3):
        x, whole = torch.rand(6, 40, device=home), torch.zeros(2, 6, 40, device=home)
        call = lambda: ops.softmax(x[:, 1::2], out=whole[1, :, ::2])  # noqa: B023, E731
        assert is_short(call)
        torch.testing.assert_close(whole[1, :, ::2], x[:, 1::2].softmax(-1))
        assert whole.count_nonzero() == 6 * 20


def test_each_difference_between_calls_is_seen(home):
    whole = torch.rand(65, device=home) + 1
    square = whole[:64].view(8, 8)
    for x in (square, whole[1:].view(8, 8), square.T, square[:4], square.half(), square.bfloat16(), square.cpu()) * 2:
        for eps in (0.5, 2):
            torch.testing.assert_close(ops.rmsnorm(x, None, eps, device=x.device), torch.rms_norm(x, [8], None, eps))
    ops.rmsnorm(square, None, 1)
    with pytest.raises(wf.ArgumentError, match="`eps` must be a finite number"):
        ops.rmsnorm(square, None, True)
    with pytest.raises(wf.ArgumentError, match="negated view"):
        ops.rmsnorm(torch._neg_view(square), None, 1)


def test_an_out_that_comes_to_overlap_an_input_is_refused(home):
    rows = torch.ones(12, 4, device=home)
    for out in (rows[4:8], rows[8:], rows[:4], rows[:4], rows[4:8]):
        ops.softmax(rows[:4], out=out)
        with pytest.raises(wf.ArgumentError, match="`out` overlaps `x`"):
            ops.softmax(rows[:4], out=rows[1:5])


@pytest.mark.parametrize("size", [0, 200])
def test_a_storage_that_was_shrunk_since_is_refused(home, size):
    x = torch.ones(8, 8, device=home)[4:]
    assert is_short(lambda: ops.softmax(x))
    x.untyped_storage().resize_(size)
    with pytest.raises(wf.ArgumentError, match="storage was freed or shrunk"):
        ops.softmax(x)


@pytest.mark.parametrize("wrong", [7, -1])
@pytest.mark.parametrize(("count", "step", "dtype"), [(3, 1, torch.int64), (3, 2, torch.int32), (200, 1, torch.int8)])
def test_each_call_checks_the_indices_on_the_host(wrong, count, step, dtype):
    x = torch.rand(count, 7)
    right, other = (torch.full((count * step,), 6, dtype=dtype)[::step] for _ in range(2))
    other[-1] = wrong
    for call in (
        lambda indices: ops.embedding(x.T, indices, device="cpu"),
        lambda targets: ops.cross_entropy(x, targets, device="cpu"),
    ):
        assert is_short(functools.partial(call, right))
        with pytest.raises(wf.ArgumentError, match=f"has {wrong} at position {count - 1}"):
            call(other)
    assert is_short(lambda: ops.cross_entropy(x, other, wrong, device="cpu"))


def test_each_call_checks_the_starts_on_the_host():
    x, starts = torch.rand(9, 1, 4), torch.tensor([0, 4, 9])
    call = functools.partial(ops.attention_packed, x, x, x, starts, starts, device="cpu")
    assert is_short(call)
    starts[2] = 3
    with pytest.raises(wf.ArgumentError, match="`q_starts` has 3 at position 2"):
        call()


def test_an_option_that_is_a_tensor_is_read_each_time():
    x, eps = torch.ones(4), torch.tensor(3.0)
    assert [ops.rmsnorm(x, None, eps.fill_(each))[0] for each in (3, 15)] == [0.5, 0.25]


def test_recordings_and_the_sanitizer_see_a_repeated_call():
    x, y = torch.ones(4), torch.empty(4)
    assert is_short(lambda: ops.residual_add(x, x, out=y))
    with ops.sanitized() as launches:
        ops.residual_add(x, x, out=y)
    with wf.record() as step:
        ops.residual_add(x, x, out=y)
    assert (len(launches), len(step)) == (1, 1)


@pytest.mark.standin
def test_a_new_default_device_is_seen(monkeypatch):
    x = torch.ones(4)
    assert is_short(lambda: ops.softmax(x))
    monkeypatch.setenv("WARPFORTH_DEVICE", "cuda")
    assert not is_short(lambda: ops.softmax(x))


def test_no_tensor_is_held(home):
    x = torch.ones(4, device=home)
    references = sys.getrefcount(x), sys.getrefcount(x.untyped_storage())
    shortcuts._shortcuts.clear()
    assert is_short(lambda: ops.softmax(x, out=x))
    assert (sys.getrefcount(x), sys.getrefcount(x.untyped_storage())) == references


def test_a_result_in_inference_mode_is_an_inference_tensor(home):
    x = torch.ones(4, device=home)
    assert not ops.softmax(x).is_inference()
    with torch.inference_mode():
        assert ops.softmax(x).is_inference()


@pytest.mark.gpu
def test_a_repeated_call_follows_the_current_stream_and_is_captured():
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    x, graph = torch.zeros(256, device="cuda"), torch.cuda.CUDAGraph()
    assert is_short(lambda: ops.residual_add(x, x))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(20_000_000)
        assert (ops.residual_add(x.fill_(1), x) == 2).all()
    with torch.cuda.graph(graph):
        result = ops.residual_add(x, x)
    x.fill_(4)
    graph.replay()
    assert (result == 8).all()


def test_the_sign_of_a_zero_counts(home):
    x = torch.ones(2, device=home)
    assert [ops.elementwise("F/", x, zero)[0].item() for zero in (0.0, -0.0, 0.0)] == [torch.inf, -torch.inf, torch.inf]
