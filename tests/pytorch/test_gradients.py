"""Each forward and backward against PyTorch's autograd in f64, over random shapes, strides, types and options."""

import os

import pytest
import torch

from tests.pytorch.calls import listed
from tests.pytorch.cases import CASES, Draw
from warpforth import ops

pytestmark = pytest.mark.torch

_TOLERANCES = {torch.float64: 1e-12, torch.float32: 3e-5, torch.float16: 3e-3, torch.bfloat16: 2.4e-2}
_MORE = int(os.environ.get("GRADIENT_SEEDS", "1"))  # times the usual number


def each_op(start, count):
    """Attention takes several times as long to compile as the others, so it has half as many seeds."""
    counts = {name: _MORE * count // (2 if name.startswith("attention") else 1) for name in CASES}
    return pytest.mark.parametrize(("name", "seed"), [(name, start + n) for name in CASES for n in range(counts[name])])


def assert_close(actual, expected, precision, least):
    """To the precision, of each value or of the largest, which counts as at least `least` since terms may cancel."""
    tolerance = max(_TOLERANCES[actual.dtype], _TOLERANCES[precision])
    largest = max(expected.nan_to_num(0, 0, 0).abs().flatten().tolist(), default=0)
    torch.testing.assert_close(actual.double(), expected, rtol=tolerance, atol=tolerance * max(largest, least) / 3)


def check(name, seed, device, home="cpu"):
    draw = Draw(name, seed, home)
    ours, theirs, tensors = CASES[name](draw)
    given = [each for each in tensors if each is not None]
    wanted = draw.sample(given, draw.randint(1, len(given))) if draw.chance() else given
    exact = {id(each): each.to(torch.float64, copy=True).requires_grad_() for each in given}
    expected = listed(theirs(*(exact.get(id(each)) for each in tensors)))
    untracked = listed(ours(*tensors, device=device))
    for each in wanted:
        each.requires_grad_()
    results = listed(ours(*tensors, device=device))
    # Attention rounds its weights to the type of its inputs. The other ops round only their results.
    precision = (given[0].dtype, 1) if name.startswith("attention") else (torch.float64, 0.05)
    for result, plain, reference in zip(results, untracked, expected, strict=True):
        assert_close(result.detach(), reference.detach(), *precision)
        assert_close(plain, reference.detach(), *precision)

    used = draw.choice([[0], [1], [0, 1], [0, 1]]) if len(results) > 1 else [0]
    results, expected = [results[n] for n in used], [expected[n] for n in used]
    # That of `.sum()` repeats one element.
    shapes = [() if draw.chance(5) else each.shape for each in results]
    upstream = [
        draw.floats(*shape, dtype=each.dtype).expand_as(each) for shape, each in zip(shapes, results, strict=True)
    ]
    found, again = (torch.autograd.grad(results, wanted, upstream, retain_graph=True) for _ in range(2))
    inputs = [exact[id(each)] for each in wanted]
    references = torch.autograd.grad(expected, inputs, [each.double() for each in upstream], materialize_grads=True)
    for tensor, gradient, repeated, reference in zip(wanted, found, again, references, strict=True):
        assert gradient.dtype == tensor.dtype
        assert_close(gradient, reference, *precision)
        assert torch.equal(gradient, repeated)


@each_op(0, 6)
def test_on_the_cpu(name, seed):
    check(name, seed, "cpu")


@each_op(1000, 2)
def test_under_the_sanitizer(name, seed):
    with ops.sanitized() as launches:
        check(name, seed, None)
    assert [str(finding) for launch in launches for finding in launch.findings] == []


@pytest.mark.standin
@each_op(2000, 4)
def test_on_the_standin(name, seed):
    check(name, seed, "cuda")


@pytest.mark.gpu
@each_op(3000, 6)
def test_on_cuda_tensors(name, seed):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch sees no GPU")
    check(name, seed, None, "cuda")
