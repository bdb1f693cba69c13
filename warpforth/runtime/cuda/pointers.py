"""What the driver knows about an address."""

from warpforth.runtime.cuda import driver
from warpforth.runtime.cuda.driver import DriverError, call


def gpu_holding(address: int) -> str | None:
    """Such as "cuda:0", or None if the memory is not CUDA's."""
    driver.require()
    ordinal = driver.bindings().CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    try:
        return f"cuda:{int(call('cuPointerGetAttribute', ordinal, address))}"
    except DriverError as error:
        if error.name != "INVALID_VALUE":
            raise
        return None
