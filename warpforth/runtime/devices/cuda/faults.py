"""The errors after which a context refuses every call, and how they are worded."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.errors import KernelFault
from warpforth.text import printable, quoted

# CUDA calls these errors sticky. Each is given with the fault that it stands for.
STICKY = {
    "ILLEGAL_ADDRESS": "out-of-bounds",
    "INVALID_ADDRESS_SPACE": "out-of-bounds",
    "MISALIGNED_ADDRESS": "misaligned",
    "LAUNCH_TIMEOUT": "timeout",
    "ASSERT": "assertion",
    **dict.fromkeys(("LAUNCH_FAILED", "ILLEGAL_INSTRUCTION", "INVALID_PC", "HARDWARE_STACK_ERROR"), "gpu-fault"),
    **dict.fromkeys(("CONTAINED", "TENSOR_MEMORY_LEAK", "MPS_CLIENT_TERMINATED", "EXTERNAL_DEVICE"), "gpu-fault"),
}
_RESTART = "CUDA cannot recover from that, so restart the process to use the GPU again"
_HOW_TO_LOCATE = "To find the place, copy the arrays to the host before the launch, and run it with `device='cpu'`"


class Fault(NamedTuple):
    code: str
    message: str
    placed: KernelFault | None = None  # if the kernel has recorded where it was

    def error(self) -> KernelFault:
        return dataclasses.replace(self.placed) if self.placed else KernelFault(self.code, self.message)


def with_place(recorded: KernelFault, device: str) -> Fault:
    """The fault of a kernel that has recorded its place."""
    assert recorded.diagnostic
    place = f"{printable(recorded.diagnostic.file)}:{recorded.line}:{recorded.column}"
    help = "; ".join(filter(None, (recorded.diagnostic.help, _RESTART)))
    placed = dataclasses.replace(recorded, diagnostic=dataclasses.replace(recorded.diagnostic, help=help))
    return Fault(
        recorded.code, f"a kernel trapped on {device} at {place}, where {recorded.message}. {_RESTART}", placed
    )


def describe(error: str, device: str, awaited: Sequence[str], unawaited: Sequence[str], *, can_locate: bool) -> Fault:
    """Words a fault. CUDA does not say whose it was, so every kernel that was not seen to end is named."""
    where = f"faulted on {device} (CUDA_ERROR_{error})"
    suspects = ", ".join(map(quoted, dict.fromkeys([*unawaited, *awaited])))
    if unawaited or len(awaited) > 1:
        message = f"work {where} before these kernels were seen to end: {suspects}. {_RESTART}. {_HOW_TO_LOCATE}"
    elif awaited:
        message = f"the kernel {suspects} {where}. {_RESTART}" + ("" if can_locate else f". {_HOW_TO_LOCATE}")
    else:
        message = f"earlier work in this process {where}. {_RESTART}"
    return Fault(STICKY[error], message)
