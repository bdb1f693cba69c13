"""PyTorch's ordinary tensors, read directly: DLPack takes several times as long as the rest of a launch."""

import functools
from collections.abc import Callable
from typing import Any

from warpforth.dtypes import DType
from warpforth.runtime.arrays.record import HOST, ArrayRecord, element_type
from warpforth.runtime.cuda.streams import LEGACY_DEFAULT


def describe(tensor: Any, torch: Any) -> ArrayRecord | None:
    """None unless it is plain memory, on the CPU or an NVIDIA GPU, of a type that a kernel can take."""
    if type(tensor) is not torch.Tensor or tensor.layout is not torch.strided:
        return None
    device, stream = HOST, None
    if not tensor.is_cpu:
        if not tensor.is_cuda or torch.version.hip:
            return None
        gpu = tensor.get_device()
        try:  # as PyTorch's own compiler does: `current_stream` takes microseconds to make an object
            handle = torch._C._cuda_getCurrentRawStream(gpu)
        except (AttributeError, TypeError):  # it is private, so any release may drop it or change it
            handle = torch.cuda.current_stream(gpu).cuda_stream
        device, stream = f"cuda:{gpu}", handle or LEGACY_DEFAULT
    dtype = element_of(tensor.dtype)
    if isinstance(dtype, str) or not (address := tensor.data_ptr()):
        return None
    shape, is_contiguous, announce = tuple(tensor.shape), tensor.is_contiguous(), announcement(tensor, torch)
    owner = tensor.untyped_storage()  # not the tensor, which can be given other memory
    return ArrayRecord(address, shape, dtype, is_contiguous, None, device, owner, stream, bool(stream), announce)


def announcement(tensor: Any, torch: Any) -> Callable[[], None]:
    """Without it, a backward pass that had saved the tensor would quietly use its new values."""
    return functools.partial(torch.autograd.graph.increment_version, tensor)


@functools.cache
def element_of(dtype: object) -> DType | str:
    return element_type(str(dtype).removeprefix("torch."))
