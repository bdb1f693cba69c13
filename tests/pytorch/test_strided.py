"""Operators whose params are `strided`, merge axes, or have expressions as dimensions."""

import pytest

import warpforth as wf
from tests.pytorch.test_custom_op import kernel, register

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch

# Y is X with a last column of -1.
WIDEN = kernel(
    "X i64[*M,N] strided, Y i64[*M,N 1+] strided, M i64, N i64",
    "N 0 ?DO BID-X I X[]@ BID-X I Y[]! LOOP  -1 BID-X N Y[]!",
    "grid M",
)


def widened(x):
    return torch.cat([x, x.new_full((*x.shape[:-1], 1), -1)], -1)


def test_tensors_are_used_in_place(home, monkeypatch):
    x, y = torch.arange(24, device=home).reshape(4, 6).T[::2], torch.zeros(5, 6, dtype=torch.int64, device=home)
    operator = register(WIDEN)
    monkeypatch.setattr(torch.Tensor, "clone", None)
    WIDEN(x, y.T[:3])
    operator(x, y.T[3:])
    assert torch.equal(y.T, widened(x).repeat(2, 1))


@pytest.mark.parametrize("view", [lambda x: x[0, 0], lambda x: x[..., ::2], lambda x: x.transpose(0, 1)])
def test_an_output_has_its_inputs_leading_axes(home, view):
    x, operator = view(torch.arange(24, device=home).reshape(2, 3, 4)), register(WIDEN, outputs="Y")
    assert torch.equal(operator(x), widened(x))
    torch.library.opcheck(operator, (x,), test_utils=["test_schema", "test_faketensor"])


def test_a_linear_expression_stays_symbolic():
    code = "BID-X 1+ S[]@ BID-X S[]@ - BID-X D[]!"
    operator = register(kernel("S i64[E 1+], D i64[E], E i64", code, "grid E"), outputs="D")
    graphs = []
    compiled = torch.compile(operator, dynamic=True, fullgraph=True, backend=lambda g, _: graphs.append(g) or g)
    for length in 5, 9:
        assert torch.equal(compiled(starts := torch.arange(length) ** 2), starts.diff())
    assert len(graphs) == 1


def test_an_expanded_tensor_cannot_be_written():
    with pytest.raises(wf.ArgumentError, match="`Y` is written, but its elements share memory"):
        register(WIDEN)(torch.zeros(2, 2, dtype=torch.int64), torch.zeros(3, dtype=torch.int64).expand(2, 3))
