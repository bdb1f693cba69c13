"""The GPU architectures, by the number in `sm_80`."""

import re
from typing import NamedTuple

from warpforth.errors import ArgumentError
from warpforth.target import LARGEST_LAUNCH, Feature, Target

DEFAULT = "sm_80"
FIRST_WITH_TILES = 80
# The one architecture that has `wgmma`. Code that uses it names it with an `a`, and runs on no other.
WITH_WARPGROUPS = "sm_90a"
PTX_FOR_WARPGROUPS = 80

# The first PTX version to know each architecture. A driver refuses PTX that is newer than itself.
PTX_VERSIONS = {75: 63, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78, 100: 86, 103: 88, 110: 90, 120: 87, 121: 88}
NAMES = tuple(name for n in PTX_VERSIONS for name in (f"sm_{n}", f"sm_{n}a") if name in (f"sm_{n}", WITH_WARPGROUPS))


class Multiprocessor(NamedTuple):
    """What the blocks that are resident on one multiprocessor share. Sizes are in bytes."""

    warps: int
    blocks: int
    shared_bytes: int
    reserved_shared_bytes: int = 1024  # that the driver takes for each block
    shared_granularity: int = 128

    @property
    def block_shared_bytes(self) -> int:
        """The most shared memory that one block can have."""
        return self.shared_bytes - self.reserved_shared_bytes


MULTIPROCESSORS = {
    75: Multiprocessor(32, 16, 64 * 1024, reserved_shared_bytes=0, shared_granularity=256),
    80: Multiprocessor(64, 32, 164 * 1024),
    86: Multiprocessor(48, 16, 100 * 1024),
    87: Multiprocessor(48, 16, 164 * 1024),
    89: Multiprocessor(48, 24, 100 * 1024),
    90: Multiprocessor(64, 32, 228 * 1024),
    100: Multiprocessor(64, 32, 228 * 1024),
    103: Multiprocessor(64, 32, 228 * 1024),
    110: Multiprocessor(48, 24, 228 * 1024),
    120: Multiprocessor(48, 24, 100 * 1024),
    121: Multiprocessor(48, 24, 100 * 1024),
}


def target(name: str) -> Target:
    """The record of an architecture such as "sm_80". Only a device knows its multiprocessors, so this has one."""
    number = parse(name)
    features = {Feature.BLOCK_PROGRESS}
    if number >= FIRST_WITH_TILES:
        features |= {Feature.TILES, Feature.TENSOR_CORES}
    if number == parse(WITH_WARPGROUPS):
        features.add(Feature.WARPGROUPS)
    return Target(
        architecture=name if name == WITH_WARPGROUPS else f"sm_{number}",
        limits=LARGEST_LAUNCH._replace(shared_bytes=MULTIPROCESSORS[number].block_shared_bytes),
        features=frozenset(features),
        multiprocessors=1,
    )


def default_for(shared_bytes: int) -> str:
    """The architecture to compile for when none is named."""
    return DEFAULT if shared_bytes <= MULTIPROCESSORS[parse(DEFAULT)].block_shared_bytes else "sm_90"


def require_shared_memory(target: Target, size: int) -> None:
    """Refuses a kernel whose `size` bytes of shared memory exceed the target's, and says which architectures fit."""
    if size > (most := target.limits.shared_bytes):
        fitting = ", ".join(f"sm_{n}" for n, each in MULTIPROCESSORS.items() if size <= each.block_shared_bytes)
        raise ArgumentError(
            f"the kernel needs {size:,} bytes of shared memory, and {target.architecture} has {most:,} for a block: "
            f"it fits {fitting or 'no GPU'}"
        )


def parse(name: str) -> int:
    """The number in the name of a known architecture."""
    match = re.fullmatch(r"sm_([0-9]{2,3})a?", name) if name in NAMES else None
    if match is None:
        raise ArgumentError(f"unknown architecture {name!r}: the choices are {', '.join(NAMES)}")
    return int(match[1])
