"""The little of PyTorch and CuPy that a launch on a GPU uses, for machines where neither can reach one."""

import sys
from contextlib import nullcontext
from types import ModuleType, SimpleNamespace

from tests.runtime.producers import CUDA, Exporter


def module(name, **members):
    made = ModuleType(name)
    vars(made).update(members)
    return made


def install(monkeypatch):
    class Tensor(Exporter):
        requires_grad, itemsize, __torch_dispatch__ = False, 8, None

        @classmethod
        def of(cls, memory):
            tensor = super().of(memory)
            tensor.numel, tensor.storage_offset, tensor.is_contiguous = lambda: memory.shape[0], lambda: 0, lambda: True
            storage = SimpleNamespace(data_ptr=lambda: memory.address, nbytes=lambda: 8 * memory.shape[0])
            tensor.untyped_storage, tensor.detach = lambda: storage, lambda: tensor
            vars(tensor).update(layout="strided", is_cpu=False, is_cuda=True, dtype="torch.int64", shape=memory.shape)
            tensor.get_device, tensor.data_ptr = lambda: memory.gpu, lambda: memory.address
            tensor.nbytes = 8 * memory.shape[0]
            return tensor

        def is_neg(self):
            return False

        is_conj = is_neg

    class SubclassTensor(Tensor):
        """Only DLPack is trusted to describe one."""

    class CupyArray(Exporter):
        device = property(lambda self: nullcontext(), lambda self, device: None)

        def __dlpack_device__(self):
            return CUDA, 0

    current = {"torch": 0, "cupy": 0}
    torch_cuda = SimpleNamespace(
        _initialized=True,
        device=nullcontext,
        current_stream=lambda gpu=None: SimpleNamespace(cuda_stream=current["torch"]),
    )
    cupy_cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=current["cupy"]))
    autograd = SimpleNamespace(graph=SimpleNamespace(increment_version=lambda tensor: None))
    torch = module("torch", Tensor=Tensor, cuda=torch_cuda, autograd=autograd, strided="strided", dtype=())
    torch.version = SimpleNamespace(hip=None)
    torch._C = SimpleNamespace(_cuda_getCurrentRawStream=lambda gpu: current["torch"])
    torch._C._is_tracing = torch._C._len_torch_dispatch_stack = torch._C._len_torch_function_stack = lambda: 0
    autograd.forward_ad = SimpleNamespace(_current_level=-1)
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=CupyArray, cuda=cupy_cuda))
    return SimpleNamespace(current=current, torch=SubclassTensor.of, plain=Tensor.of, cupy=CupyArray.of)
