"""The GPU architectures, by the number in `sm_80`."""

import re

from warpforth.errors import ArgumentError
from warpforth.target import LARGEST_LAUNCH, Feature, Target

DEFAULT = "sm_80"
FIRST_WITH_TILES = 80

# The first PTX version to know each architecture. A driver refuses PTX that is newer than itself.
PTX_VERSIONS = {75: 63, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78, 100: 86, 103: 88, 110: 90, 120: 87, 121: 88}
# The most shared memory that one block can have, in KiB.
_SHARED_MEMORY = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 103: 227, 110: 227, 120: 99, 121: 99}


def target(name: str) -> Target:
    """The record of an architecture such as "sm_80". Only a device knows its multiprocessors, so this has one."""
    number = parse(name)
    return Target(
        architecture=f"sm_{number}",
        limits=LARGEST_LAUNCH._replace(shared_bytes=_SHARED_MEMORY[number] * 1024),
        features=frozenset({Feature.TILES, Feature.TENSOR_CORES} if number >= FIRST_WITH_TILES else ()),
        multiprocessors=1,
    )


def default_for(shared_bytes: int) -> str:
    """The architecture to compile for when none is named."""
    return DEFAULT if shared_bytes <= _SHARED_MEMORY[parse(DEFAULT)] * 1024 else "sm_90"


def require_shared_memory(target: Target, size: int) -> None:
    """Refuses a kernel whose `size` bytes of shared memory exceed the target's, and says which architectures fit."""
    if size > (most := target.limits.shared_bytes):
        fitting = ", ".join(f"sm_{each}" for each, kib in _SHARED_MEMORY.items() if size <= kib * 1024)
        raise ArgumentError(
            f"the kernel needs {size:,} bytes of shared memory, and {target.architecture} has {most:,} for a block: "
            f"it fits {fitting or 'no GPU'}"
        )


def parse(name: str) -> int:
    """The number in the name of a known architecture."""
    match = re.fullmatch(r"sm_([0-9]{2,3})", name) if isinstance(name, str) else None
    if match is None or int(match[1]) not in PTX_VERSIONS:
        known = ", ".join(f"sm_{number}" for number in PTX_VERSIONS)
        raise ArgumentError(f"unknown architecture {name!r}: the choices are {known}")
    return int(match[1])
