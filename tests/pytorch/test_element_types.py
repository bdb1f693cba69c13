"""PyTorch's bool, uint64 and 8-bit floats."""

import pytest

import warpforth as wf
from tests.support import directives

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch


@pytest.mark.parametrize("name", ["bool", "uint64", "float8_e4m3fn", "float8_e5m2"])
def test_tensors_operators_and_dlpack(name):
    from warpforth.pytorch import custom_op

    params = ["param X T[N]", "param Y T[N]", "param N i64", "param REVERSES bool", "param SEED u64"]
    head = directives("kernel k", "type T f32", *params, "block N", "assert SEED -1 =")
    kernel = wf.compile(head + "REVERSES IF N 1- TID-X - ELSE TID-X THEN X[]@ TID-X Y[]!")
    x = torch.tensor([0.0, 1.0, 6.0]).to(getattr(torch, name))
    operator = custom_op(f"element_types::{name}", kernel, outputs="Y")
    assert operator(x, True, -1).tolist() == x.tolist()[::-1]
    y = wf.empty(3, x.dtype)
    kernel(torch.nn.Parameter(x, requires_grad=False), y, False, 2**64 - 1)  # which goes through DLPack
    lent = torch.from_dlpack(y)
    assert (lent.dtype, lent.tolist()) == (x.dtype, x.tolist())
