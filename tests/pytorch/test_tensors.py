"""Kernels, `ops` and device arrays, with PyTorch's tensors, devices and streams."""

import numpy as np
import pytest

import warpforth as wf
from tests.runtime.launch.test_inference import KERNEL as SCALE
from warpforth import ops

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.torch
on_a_gpu = pytest.mark.parametrize("home", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)

TOLERANCES = {torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_a_kernel_writes_a_tensor(home, dtype):
    x, w, y = (torch.randint(9, shape, device=home).to(dtype) for shape in ((3, 4), (4,), (3, 4)))
    assert SCALE(x, w, y, 0.5, device=home).device == str(home)
    assert torch.equal(y, x * w + 0.5)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_attention_takes_views_and_gives_a_tensor(home, dtype):
    q, k, v = (torch.randn(2, 19, heads, 16, device=home).to(dtype).transpose(1, 2) for heads in (4, 2, 2))
    expected = torch.nn.functional.scaled_dot_product_attention(
        q.double(), k.double(), v.double(), is_causal=True, enable_gqa=True
    )
    attended = ops.attention(q.requires_grad_(), k, v, causal=True, device=home)
    torch.testing.assert_close(attended, expected.to(dtype), rtol=TOLERANCES[dtype], atol=TOLERANCES[dtype])
    assert attended.requires_grad


def test_a_device_array_goes_by_pytorchs_device(home):
    tensor = torch.arange(6, device=home).bfloat16()
    array = wf.to_device(tensor, home)
    assert array.device == wf.empty(1, device=home).device == str(home)
    assert torch.equal(torch.from_dlpack(array), tensor)


def test_pytorchs_name_for_a_gpu_is_understood_without_its_cuda(cuda):
    array = wf.to_device(wf.to_device(torch.arange(3), torch.device(cuda)), torch.device(cuda, 0))
    moved = wf.to_device(array, torch.device("cpu"))
    assert (array.device, moved.device, moved.numpy().tolist()) == ("cuda:0", "cpu", [0, 1, 2])


@pytest.mark.parametrize("hold", ["array", "recording"])
@pytest.mark.parametrize("is_parameter", [False, True])
def test_memory_is_held_when_its_tensor_is_given_other(home, is_parameter, hold):
    tensor = torch.ones(4, device=home)
    tensor = torch.nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor
    storage = torch.multiprocessing.reductions.StorageWeakRef(tensor.untyped_storage())
    if hold == "array":
        holder = wf.to_device(tensor, home, copy=False)
    else:
        with wf.record() as holder:
            ops.softmax(tensor, device=home)
    tensor.data = torch.ones(1, device=home)
    assert not storage.expired()
    del holder
    assert storage.expired()


def test_other_devices_are_refused():
    with pytest.raises(wf.ArgumentError, match=r"unknown device device\(type='meta'\)"):
        wf.empty(1, device=torch.device("meta"))
    with pytest.raises(wf.ArgumentError, match=r"`x` cannot be used: .*meta"):
        ops.softmax(torch.empty(3, device="meta"), out=np.empty(3, np.float32))


@on_a_gpu
@pytest.mark.parametrize("launcher", ["kernel", "ops"])
def test_launches_go_on_the_current_stream(home, launcher):
    """PyTorch's own streams do not wait for the default one, so a launch on any other would read the zeros."""
    x, y, w = (torch.zeros(shape, dtype=torch.bfloat16, device=home) for shape in ((3, 4), (3, 4), (4,)))
    launch = {"kernel": lambda: SCALE(x, w, y, 0), "ops": lambda: ops.residual_add(x, x, out=y)}[launcher]
    w.fill_(2)
    launch()  # loading it may wait for the whole GPU
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        x.fill_(3)
        launch()
        assert not stream.query()
        assert y.tolist() == [[6] * 4] * 3
