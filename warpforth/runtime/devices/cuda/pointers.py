"""What the driver knows about an address."""

import ctypes
from typing import NamedTuple

from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.device import open_device

_CONTEXT, _MEMORY_TYPE, _HOST_POINTER, _DEVICE_ORDINAL = 1, 2, 4, 9
_HOST_MEMORY = 1
_ATTRIBUTES = (ctypes.c_int * 4)(_CONTEXT, _MEMORY_TYPE, _HOST_POINTER, _DEVICE_ORDINAL)


class Memory(NamedTuple):
    gpu: int  # the one that holds it, or that it was pinned for
    host_address: int | None  # for pinned memory, which the host may know by another address than a GPU does
    is_reachable: bool  # by our kernels, which run in the primary context


def memory_at(address: int) -> Memory | None:
    """Where an address lies, or None if it is not CUDA's.

    This goes round the bindings, some releases of which give the ordinal 0 for every GPU.
    """
    driver.require()
    answers = context, kind, on_host, ordinal = ctypes.c_void_p(), ctypes.c_uint(), ctypes.c_void_p(), ctypes.c_int()
    table = (ctypes.c_void_p * len(answers))(*map(ctypes.addressof, answers))
    if result := driver.library().cuPointerGetAttributes(len(answers), _ATTRIBUTES, table, ctypes.c_uint64(address)):
        raise driver.failure("cuPointerGetAttributes", result)
    if not kind.value:
        return None
    if kind.value == _HOST_MEMORY:
        return Memory(ordinal.value, on_host.value or address, is_reachable=True)
    return Memory(ordinal.value, None, _is_reachable(address, ordinal.value, context.value))


def _is_reachable(address: int, ordinal: int, context: int | None) -> bool:
    """Whether our context can use an address. Pool memory has no context, and another's may be mapped in ours too."""
    gpu, bindings = open_device(ordinal), driver.bindings()
    if context in (None, gpu.context.handle):
        return True
    with gpu.context.current():
        attribute = bindings.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        result, ours = bindings.cuPointerGetAttribute(attribute, address)
    return not result and int(ours) == address
