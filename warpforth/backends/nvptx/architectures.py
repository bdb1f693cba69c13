"""The GPU architectures, by the number in `sm_80`."""

import re

from warpforth.errors import ArgumentError

DEFAULT = "sm_80"
FIRST_WITH_TILES = 80

# The first PTX version to know each. A driver refuses PTX that is newer than itself.
PTX_VERSIONS = {75: 63, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78, 100: 86, 103: 88, 110: 90, 120: 87, 121: 88}
# The most that one block can have, in KiB.
_SHARED_MEMORY = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 110: 227, 120: 99, 121: 99}


def default_for(shared_bytes: int) -> str:
    return DEFAULT if shared_bytes <= _SHARED_MEMORY[parse(DEFAULT)] * 1024 else "sm_90"


def require_shared_memory(number: int, size: int) -> None:
    if size > (most := _SHARED_MEMORY[number] * 1024):
        roomy = ", ".join(f"sm_{each}" for each, kib in _SHARED_MEMORY.items() if size <= kib * 1024)
        raise ArgumentError(
            f"the kernel needs {size:,} bytes of shared memory, and sm_{number} has {most:,} for a block: "
            f"it fits {roomy or 'no GPU'}"
        )


def parse(name: str) -> int:
    match = re.fullmatch(r"sm_([0-9]{2,3})", name) if isinstance(name, str) else None
    if match is None or int(match[1]) not in PTX_VERSIONS:
        known = ", ".join(f"sm_{number}" for number in PTX_VERSIONS)
        raise ArgumentError(f"unknown architecture {name!r}: the choices are {known}")
    return int(match[1])
