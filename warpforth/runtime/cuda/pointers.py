"""What the driver knows about an address."""

import ctypes

from warpforth.runtime.cuda import driver

_MEMORY_TYPE, _DEVICE_ORDINAL = 2, 9


def gpu_holding(address: int) -> str | None:
    """Such as "cuda:0", or None if the memory is not CUDA's.

    It goes round the bindings, some releases of which give the ordinal 0 for every GPU.
    """
    driver.require()
    kind, ordinal = ctypes.c_uint(), ctypes.c_int()
    attributes = (ctypes.c_int * 2)(_MEMORY_TYPE, _DEVICE_ORDINAL)
    answers = (ctypes.c_void_p * 2)(ctypes.addressof(kind), ctypes.addressof(ordinal))
    if result := driver.library().cuPointerGetAttributes(2, attributes, answers, ctypes.c_uint64(address)):
        raise driver.failure("cuPointerGetAttributes", driver.bindings().CUresult(result))
    return f"cuda:{ordinal.value}" if kind.value else None
