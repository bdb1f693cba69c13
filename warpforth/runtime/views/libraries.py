"""PyTorch and CuPy, whose current streams only they can name. Whoever has one's array has imported it."""

import sys
from typing import Any

from warpforth.runtime.devices.cuda import streams
from warpforth.runtime.views import dlpack, tensors
from warpforth.runtime.views.view import ArrayRecord, UnusableArrayError

_NEEDS_GRADIENT = "the tensor requires grad (pass `tensor.detach()` to change it behind autograd's back)"


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_cupy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def describe_torch(tensor: Any) -> ArrayRecord:
    if tensor.requires_grad:
        return describe_torch(tensor.detach())._replace(why_unwritable=_NEEDS_GRADIENT)
    if tensor.is_neg():  # DLPack would drop the sign
        raise UnusableArrayError(
            "the tensor is a negated view: `tensor.resolve_neg()` gives a copy that a kernel can read"
        )
    if tensor.is_conj():
        raise UnusableArrayError(
            "the tensor is a conjugated view: `tensor.resolve_conj()` gives a copy that a kernel can read"
        )
    torch = sys.modules["torch"]
    if record := tensors.describe(tensor, torch):
        return record
    if (gpu := dlpack.gpu_number(tensor)) is None:
        record = dlpack.describe(tensor, None)
    else:
        with torch.cuda.device(gpu):  # PyTorch exports only from its current device
            record = _on_stream(tensor, torch.cuda.current_stream())
    owner = record.owner, tensor.untyped_storage()  # a capsule holds the tensor, which can be given other memory
    return record._replace(owner=owner, announce_write=tensors.announcement(tensor, torch))


def describe_cupy(array: Any) -> ArrayRecord:
    with array.device:  # each device has a current stream of its own
        return _on_stream(array, sys.modules["cupy"].cuda.get_current_stream())


def _on_stream(array: object, current: object) -> ArrayRecord:
    """Holding such an array would stop its library reusing the memory, as it does behind its own kernels."""
    record = dlpack.describe(array, dlpack.UNORDERED)
    owner = record.owner, current  # for a recording, since CuPy destroys a stream with its object
    return record._replace(owner=owner, stream=streams.handle_of(current), is_freed_in_stream_order=True)
