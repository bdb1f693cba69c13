import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import BF16, assert_close, assert_lean, exact, gpu_kernels, lean_sass, poisoned, random
from tests.ops.normalization.drawn_rows import draw, run, scattered
from tests.ops.support import H100, assert_same_bits, misaligned, plan_of, sanitized_as_for_a_gpu
from warpforth.ops import call_checks
from warpforth.ops.executor import execute
from warpforth.ops.losses.cross_entropy import CROSS_ENTROPY, cross_entropy, cross_entropy_backward


def both_passes(gradient, logits, targets, ignored=-100, *, out=None, device=None):
    """The loss, and the gradient of the logits."""
    loss, lse = execute(CROSS_ENTROPY, {"logits": logits, "targets": targets}, {"ignore_index": ignored}, out, device)
    return loss, cross_entropy_backward(gradient, logits, targets, lse, ignored, device=device)


def reference(gradient, logits, targets, ignored=-100):
    is_target, is_kept = np.arange(logits.shape[-1]) == targets[..., None], targets != ignored
    with np.errstate(invalid="ignore"):
        shifted = exact(logits) - exact(logits).max(-1, keepdims=True)
        logs = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
        dlogits = (np.exp(logs) - is_target) * exact(gradient)[..., None]
    return np.where(is_kept, -logs.sum(-1, where=is_target), 0), np.where(is_kept[..., None], dlogits, 0)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", [10, 0, 3, 5, 9, 21])
def test_values(device, seed):
    rng, shape, dtype = draw(seed)
    kind, ignored = [(np.int64, -100), (np.int32, 0), (np.uint16, 65_535), (np.int64, 2**40)][seed % 4]
    targets = np.where(rng.random(shape[:-1]) < 0.25, ignored, rng.integers(shape[-1], size=shape[:-1])).astype(kind)
    gradient, logits = np.asarray(random(*shape[:-1])), random(*shape, dtype=dtype) * dtype(4)
    logits[targets == ignored] = np.nan
    args = [scattered(each, rng) for each in (gradient, logits, targets)]
    out = scattered(poisoned(shape[:-1], np.float32), rng)
    loss, dlogits = run(device, seed, both_passes, *args, ignored, out=out)
    wanted_loss, wanted_dlogits = reference(*args, ignored)
    np.testing.assert_allclose(loss, wanted_loss, rtol=2e-6, atol=1e-6)
    assert dlogits.dtype == dtype
    assert_close(dlogits, wanted_dlogits)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("classes", [101, 17_001])
def test_extremes(device, classes):
    logits, targets = random(11, classes), np.full(11, 50)
    logits[0] *= 1e30
    logits[1] += 1e6
    logits[2, :50] = logits[2, 52:] = logits[3, 50] = logits[4] = -np.inf
    logits[5, 7], logits[6, 7], logits[7] = np.nan, np.inf, np.finfo(np.float32).min
    logits[8], logits[9], logits[10], targets[8:] = np.nan, np.inf, -np.inf, -100
    gradient = np.float32([1] * 9 + [np.nan, np.inf])
    loss, dlogits = both_passes(gradient, logits, targets, device=device)
    wanted_loss, wanted_dlogits = reference(gradient, logits, targets)
    np.testing.assert_allclose(loss, wanted_loss, rtol=2e-6)
    np.testing.assert_allclose(dlogits, wanted_dlogits, rtol=1e-5)
    assert loss[3] == np.inf and np.isnan(loss[4:7]).all() and not loss[8:].any()


def test_a_long_row_of_equal_terms():
    logits = np.full(2**22 + 3, 0.1, np.float32)
    logits[::3] = 1.3
    wanted, _ = reference(np.float32(1), logits, np.array(5))
    np.testing.assert_allclose(cross_entropy(logits, np.array(5)), wanted, rtol=3e-7)


@pytest.mark.sweep
@pytest.mark.parametrize("classes", [1536, 8200])
def test_a_row_has_the_same_bits_alone_and_misaligned(device, classes):
    logits, targets = random(5, classes), np.arange(5) * 300
    batch = cross_entropy(logits, targets, device=device)
    assert_same_bits(cross_entropy(logits[3], targets[3, ...], device=device), batch[3, ...])
    assert_same_bits(cross_entropy(misaligned(logits), targets, device=device), batch)


def test_shifted_logits_are_read_once_where_they_lie():
    logits, labels = random(2, 4, 17_001), np.int64([[0, 1, -100, 3], [4, 5, 6, 17_000]])
    args = logits[:, :-1], labels[:, 1:]
    loss, launches = sanitized_as_for_a_gpu(cross_entropy, *args)
    assert_close(loss, reference(loss, *args)[0])
    assert sum(each.counts.bytes_read["LOGITS"] for each in launches) == 5 * (17_001 + 1) * 4
    plan = plan_of(H100, cross_entropy, *args)
    assert plan.copies == () and sum(each.length for each in plan.scratch) < logits.size / 1000


def test_more_rows_than_the_grid_has():
    args = random(65_540), random(65_540, 3), np.arange(65_540) % 3
    for actual, expected in zip(both_passes(*args), reference(*args), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0)])
def test_nothing(device, shape):
    loss, dlogits = both_passes(random(shape[0]), random(*shape), np.full(shape[0], -100), device=device)
    assert (loss.tolist(), dlogits.shape) == ([0] * shape[0], shape)


@pytest.mark.parametrize("target", [-1, 3, 2**32])
def test_a_target_out_of_range_is_named(device, target):
    with pytest.raises(wf.ArgumentError, match=rf"`targets` has {target:,} at position \[1, 0\], but `logits` has 3 "):
        cross_entropy(random(2, 2, 3), np.array([[-100, 2], [target, 0]]), device=device)


@pytest.mark.parametrize(("classes", "target"), [(101, -1), (101, 2**32), (17_001, 17_001), (0, 0)])
def test_the_kernels_check_the_targets_that_the_host_cannot(monkeypatch, classes, target):
    monkeypatch.setattr(call_checks, "check_values", lambda *_: None)
    logits, targets = random(2, classes), np.array([-100, target])
    with pytest.raises(wf.KernelFault, match="assertion"):
        cross_entropy(logits, targets, device="cpu")
    if classes:
        with pytest.raises(wf.KernelFault, match="assertion"):
            cross_entropy_backward(random(2), logits, targets, random(2, 2), -100, device="cpu")


@pytest.mark.parametrize(
    ("name", "mistake"),
    [
        ("logits", lambda x, t: cross_entropy(x.astype(np.float64), t)),
        ("logits", lambda x, t: cross_entropy(x[0, 0, ...], t)),
        ("targets", lambda x, t: cross_entropy(x, t[:1])),
        ("targets", lambda x, t: cross_entropy(x, x[:, 0])),
        ("ignore_index", lambda x, t: cross_entropy(x, t, 1.5)),
        ("out", lambda x, t: cross_entropy(x, t, out=x[:, 0])),
        ("lse", lambda x, t: cross_entropy_backward(x[:, 0], x, t, x, -100)),
        ("gradient", lambda x, t: cross_entropy_backward(x, x, t, x[:, :2], -100)),
    ],
)
def test_mistakes(name, mistake):
    with pytest.raises(wf.ArgumentError, match=f"`{name}`"):
        mistake(random(2, 3), np.array([0, 1]))


@pytest.mark.sweep
@pytest.mark.standin
def test_lean_and_wide():
    def kernels(classes):
        args = random(2, classes, dtype=BF16), np.array([0, 1])
        return gpu_kernels(cross_entropy, *args) + gpu_kernels(
            cross_entropy_backward, random(2), *args, random(2, 2), -1
        )

    sass = lean_sass(kernels(32_000), "sm_90")
    assert "LDG.E.128" in sass and "STG.E.128" in sass
    assert_lean(kernels(50_257), "sm_90")
