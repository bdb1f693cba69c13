"""The wording that all errors for an unsuitable array share."""

from warpforth.errors import ArgumentError
from warpforth.ir.types import Array
from warpforth.text import quoted


def copy_back(is_written: bool) -> str:
    """Ends any advice that makes a copy, since the kernel's results would stay in that."""
    return ", and read the results from that copy" if is_written else ""


def refusal(param: Array, reason: str) -> ArgumentError:
    """The error for an array that does not suit its param."""
    return ArgumentError(f"{quoted(param.name)} is {param.written_type}, but {reason}")
