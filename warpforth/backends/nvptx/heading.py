"""Reads the comments at the top of our PTX, which say how to launch each entry."""

import re

# A comment names its entry only in a module that has several.
_NEED = re.compile(r"^// Launch (?:(\S+) )?with (.*)", re.MULTILINE)
_DYNAMIC_SHARED = re.compile(r"([0-9]{1,9}) bytes of dynamic shared memory")

TRAP_ARGUMENTS = "two more 64-bit arguments, which may be 0"
TENSOR_MAP = "one more argument, a tensor map"


def _needs(ptx: str, entry: str) -> list[str]:
    return [need for name, need in _NEED.findall(ptx) if name in ("", entry)]


def dynamic_shared_bytes(ptx: str, entry: str) -> int:
    return next((int(found[1]) for need in _needs(ptx, entry) if (found := _DYNAMIC_SHARED.match(need))), 0)


def takes(ptx: str, entry: str, arguments: str) -> bool:
    """Whether an entry takes `TRAP_ARGUMENTS`, or a `TENSOR_MAP`."""
    return any(need.startswith(arguments) for need in _needs(ptx, entry))
