"""Views of PyTorch's tensors, and which tensors a kernel can use. Whoever passes one has imported PyTorch."""

import functools
import sys
from typing import Any

from warpforth.dtypes import DType
from warpforth.runtime.views import dlpack, streams
from warpforth.runtime.views.view import COMPLEX_PARTS, HOST, ArrayView, Lifetime, UnusableArrayError, element_type

_USE_AN_OPERATOR = "call it through a custom operator, such as `warpforth.pytorch.custom_op` makes"
TRACING = f"PyTorch is tracing, and its trace would leave out the kernel: {_USE_AN_OPERATOR}"
_HAS_TANGENT = "the tensor has a forward-mode tangent, which would be left as it was"
_NEEDS_GRADIENT = "the tensor requires grad (pass `tensor.detach()` to change it behind autograd's back)"


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def view_of(tensor: Any, torch: Any) -> ArrayView:
    """The caller must first see that PyTorch is not tracing. Plain tensors are read directly, since DLPack is slow."""
    why_unwritable = None
    if tensor.requires_grad:
        tensor, why_unwritable = tensor.detach(), _NEEDS_GRADIENT
    elif torch.autograd.forward_ad._current_level >= 0 and has_tangent(tensor, torch):
        why_unwritable = _HAS_TANGENT
    if tensor.is_neg() or tensor.is_conj():  # its memory has the other sign
        kind, method = ("negated", "resolve_neg") if tensor.is_neg() else ("conjugated", "resolve_conj")
        raise UnusableArrayError(
            f"the tensor is a {kind} view: `tensor.{method}()` gives a copy that a kernel can read"
        )
    storage = storage_of(tensor, torch)  # the owner is not the tensor, which can be given other memory
    # Without this, a backward pass that had saved the tensor would quietly use its new values.
    announce_write = functools.partial(torch.autograd.graph.increment_version, tensor)
    dtype, address, is_on_host = element_of(tensor.dtype), tensor.data_ptr(), tensor.is_cpu
    is_on_known_device = is_on_host or (tensor.is_cuda and not torch.version.hip)
    is_known_type = type(dtype) is not str or dtype in COMPLEX_PARTS
    if type(tensor) is not torch.Tensor or not is_known_type or not address or not is_on_known_device:
        view = _borrow(tensor, torch)
        return view.replace(owner=(view.owner, storage), why_unwritable=why_unwritable, announce_write=announce_write)
    device, stream = HOST, None
    if not is_on_host:
        number = tensor.get_device()
        device, stream = f"cuda:{number}", streams.torch_stream_reader(torch)(number) or streams.LEGACY_DEFAULT
    return ArrayView(
        address,
        tuple(tensor.shape),
        None if tensor.is_contiguous() else tuple(stride * tensor.itemsize for stride in tensor.stride()),
        dtype,
        device=device,
        owner=storage,
        why_unwritable=why_unwritable,
        stream=stream,
        lifetime=Lifetime.GRAPH_AWARE,
        announce_write=announce_write,
    )


def _borrow(tensor: Any, torch: Any) -> ArrayView:
    if dlpack.is_on_host(tensor):
        return dlpack.borrow(tensor, None)
    with torch.cuda.device(dlpack.gpu_number(tensor)):  # PyTorch exports only from its current device
        return dlpack.borrow_on_stream(tensor, torch.cuda.current_stream(), Lifetime.GRAPH_AWARE)


def storage_of(tensor: Any, torch: Any) -> Any:
    """The storage that holds all of a tensor's elements. A view has an address even without one, so this refuses."""
    if has_own_dispatch(tensor, torch):
        raise UnusableArrayError(f"a {type(tensor).__name__} has no memory of its own that holds its values")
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


def has_own_dispatch(tensor: Any, torch: Any) -> bool:
    """Whether a tensor is of a subclass that decides what operators do with it, as a `DTensor` or a fake one is."""
    kind = type(tensor)
    return kind is not torch.Tensor and kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def reach(tensor: Any) -> int:
    """The bytes from a tensor's first element to the end of its last."""
    if tensor.is_contiguous():  # as an empty one is
        return int(tensor.nbytes)
    last = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.itemsize)


def has_tangent(tensor: Any, torch: Any) -> bool:
    """Whether forward-mode autograd is following the tensor."""
    forward_ad = torch.autograd.forward_ad
    return bool(forward_ad._current_level >= 0 and forward_ad.unpack_dual(tensor).tangent is not None)


@functools.cache
def element_of(dtype: object) -> DType | str:
    return element_type(str(dtype).removeprefix("torch."))


def is_tracing(torch: Any) -> bool:
    """Whether `torch.jit.trace`, `make_fx` or a user of theirs is at work. A custom operator suspends them."""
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
    reason = ": it is on the meta device" if tensor.is_meta else ""
    return UnusableArrayError(f"the tensor has no memory behind it{reason}")
