"""The gradient of `cumsum` is PyTorch's."""

import pytest
import torch

from warpforth import ops

pytestmark = pytest.mark.torch


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("length", [0, 1, 17, 1000, 20_011])
def test_the_gradient(home, length, dtype):
    x = torch.randn(3, length, dtype=dtype, device=home, requires_grad=True)
    for gradient in torch.randn_like(x), x.new_ones(()).expand_as(x), x.new_ones(length, 3).normal_().T:
        ours, theirs = (torch.autograd.grad(y, x, gradient) for y in (ops.cumsum(x), x.cumsum(-1)))
        torch.testing.assert_close(ours, theirs)
