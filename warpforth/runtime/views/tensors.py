"""PyTorch's tensors: which ones a kernel can use, and the ordinary ones' records, since DLPack is slow."""

import functools
from collections.abc import Callable
from typing import Any

from warpforth.dtypes import DType
from warpforth.runtime.devices.cuda.streams import LEGACY_DEFAULT
from warpforth.runtime.views.view import HOST, ArrayRecord, UnusableArrayError, element_type

_USE_AN_OPERATOR = "call it through a custom operator, such as `warpforth.pytorch.custom_op` makes"
TRACING = f"PyTorch is tracing, and its trace would leave out the kernel: {_USE_AN_OPERATOR}"
_HAS_TANGENT = "the tensor has a forward-mode tangent, which would be left as it was"


def describe(tensor: Any, torch: Any) -> ArrayRecord | None:
    """None unless it is plain memory, on the CPU or an NVIDIA GPU, of a type that a kernel can take."""
    if is_traced(torch):
        raise UnusableArrayError(TRACING)
    owner = storage_of(tensor, torch)  # not the tensor, which can be given other memory
    if type(tensor) is not torch.Tensor:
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
    why_unwritable = _HAS_TANGENT if has_tangent(tensor, torch) else None
    return ArrayRecord(
        address, shape, dtype, is_contiguous, why_unwritable, device, owner, stream, bool(stream), announce
    )


def storage_of(tensor: Any, torch: Any) -> Any:
    """The storage that holds all of its elements. A view has an address even where there is none, so this refuses."""
    kind = type(tensor)
    if kind is not torch.Tensor and kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise UnusableArrayError(f"a {kind.__name__} has no memory of its own that holds its values")
    try:
        storage = tensor.untyped_storage()
        size = storage.nbytes() if storage.data_ptr() else 0
        needed = reach(tensor)
    except RuntimeError:
        raise _no_memory(tensor, torch) from None
    if needed and size < (needed := needed + tensor.storage_offset() * tensor.itemsize):
        if storage.nbytes() >= needed:
            raise _no_memory(tensor, torch)
        raise UnusableArrayError(
            f"the tensor's storage was freed or shrunk: it has {size:,} bytes, and the tensor reaches {needed:,}"
        )
    return storage


def reach(tensor: Any) -> int:
    """The bytes from its first element to the end of its last."""
    if tensor.is_contiguous():  # as is every empty one
        return int(tensor.numel() * tensor.itemsize)
    last = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.itemsize)


def has_tangent(tensor: Any, torch: Any) -> bool:
    """Whether forward-mode autograd is following it."""
    forward_ad = torch.autograd.forward_ad
    return bool(forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None)


def announcement(tensor: Any, torch: Any) -> Callable[[], None]:
    """Without it, a backward pass that had saved the tensor would quietly use its new values."""
    return functools.partial(torch.autograd.graph.increment_version, tensor)


@functools.cache
def element_of(dtype: object) -> DType | str:
    return element_type(str(dtype).removeprefix("torch."))


def is_traced(torch: Any) -> bool:
    """By `torch.jit.trace`, or by `make_fx` and what is built on it. Inside a custom operator, tracing is suspended."""
    core = torch._C
    if core._is_tracing():
        return True
    # `make_fx` with `pre_dispatch` keeps its mode apart, and shows only among the function modes.
    if not (core._len_torch_dispatch_stack() or core._len_torch_function_stack()):
        return False
    keys = core._TorchDispatchModeKey
    return any(core._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FAKE)) or (
        torch._ops._get_dispatch_mode_pre_dispatch(keys.PROXY) is not None
    )


def _no_memory(tensor: Any, torch: Any) -> UnusableArrayError:
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return UnusableArrayError("the tensor has no memory of its own inside `vmap` or another `torch.func` transform")
    if tensor.is_nested or tensor.layout is not torch.strided:
        return UnusableArrayError(f"the tensor is {'nested' if tensor.is_nested else tensor.layout}, and not dense")
    return UnusableArrayError(f"the tensor has no memory behind it{': it is on the meta device' * tensor.is_meta}")
