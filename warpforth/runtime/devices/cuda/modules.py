"""PTX loaded into the current context."""

import re

from warpforth.errors import ArgumentError, DeviceError
from warpforth.runtime.devices.cuda import driver
from warpforth.runtime.devices.cuda.driver import DriverError, call
from warpforth.text import clipped, printable, quoted

_LOG_BYTES = 16384


class BadPtxError(DeviceError):
    """The driver's compiler refused the text."""


class LoadedKernel:
    """One kernel of a module that is loaded for it."""

    def __init__(self, ptx: str, name: str, dynamic_shared: int) -> None:
        self.name = name
        self.dynamic_shared = dynamic_shared
        self.module = _load(ptx)
        attributes = driver.bindings().CUfunction_attribute
        try:
            self.function = int(call("cuModuleGetFunction", self.module, name.encode(errors="replace")))
            if dynamic_shared:
                opt_in = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                call("cuFuncSetAttribute", self.function, opt_in, dynamic_shared)
            self.most_threads = int(
                call("cuFuncGetAttribute", attributes.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, self.function)
            )
        except DriverError as error:
            call("cuModuleUnload", self.module)
            if error.name == "NOT_FOUND":
                raise ArgumentError(f"the PTX has no kernel named {quoted(name)}") from None
            raise

    def param_sizes(self) -> list[int]:
        sizes: list[int] = []
        while True:
            try:
                sizes.append(int(call("cuFuncGetParamInfo", self.function, len(sizes))[1]))
            except DriverError as error:
                if error.name != "INVALID_VALUE":  # past the last
                    raise
                return sizes


def _refused_lines(ptx: str, log: list[str]) -> list[str]:
    """The first line of the PTX that the log names, if any. One of inline PTX ends with its place in the source."""
    found = re.search(r"\bline ([1-9][0-9]{0,8})\b", "\n".join(log))
    lines = ptx.split("\n")[int(found[1]) - 1 :] if found else []
    return [f"line {found[1]} is: {clipped(line.strip())}" for line in lines[:1] if found]


def _load(ptx: str) -> object:
    option, log = driver.bindings().CUjit_option, bytearray(_LOG_BYTES)
    options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    try:
        return call("cuModuleLoadDataEx", ptx.encode(errors="replace") + b"\0", len(options), options, [log, len(log)])
    except DriverError as error:
        lines = log.partition(b"\0")[0].decode(errors="replace").splitlines()
        lines += _refused_lines(ptx, lines)
        details = "".join(f"\n  {printable(line)}" for line in lines)
        if error.name == "UNSUPPORTED_PTX_VERSION":
            raise DeviceError(
                f"the driver (CUDA {driver.version()}) is too old for this PTX: update it{details}"
            ) from None
        if error.name in ("INVALID_PTX", "INVALID_IMAGE", "INVALID_SOURCE"):
            raise BadPtxError(f"the driver cannot compile the PTX ({error}){details}") from None
        raise DriverError(f"{error}{details}", error.name) from None
