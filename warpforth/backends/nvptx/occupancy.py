"""How many of a kernel's blocks a multiprocessor can hold at a time, and what limits that."""

from collections.abc import Mapping
from typing import NamedTuple

from warpforth.backends.llvm.shared_memory import round_up
from warpforth.backends.nvptx import architectures
from warpforth.limits import WARP

# On every architecture the register file is four equal parts, and all of a warp's registers lie in one.
_PARTITIONS = 4
_PARTITION_REGISTERS = 16_384
_REGISTER_GRANULARITY = 256  # for a warp


class Occupancy(NamedTuple):
    blocks_allowed_by: Mapping[str, int]  # each resource that the kernel uses, as a report names it
    warps_in_block: int
    most_warps: int

    @property
    def blocks(self) -> int:
        return min(self.blocks_allowed_by.values())

    @property
    def warps(self) -> int:
        return self.blocks * self.warps_in_block

    @property
    def limited_by(self) -> list[str]:
        return [resource for resource, blocks in self.blocks_allowed_by.items() if blocks == self.blocks]


def occupancy_of(arch: str, threads: int, registers: int, shared_bytes: int) -> Occupancy:
    """For blocks of so many `threads`, each with so many `registers`. With 0 of those, it is an upper bound."""
    multiprocessor = architectures.MULTIPROCESSORS[architectures.parse(arch)]
    warps, allowed = round_up(threads, WARP) // WARP, {}
    if registers:
        warps_in_partition = _PARTITION_REGISTERS // round_up(registers * WARP, _REGISTER_GRANULARITY)
        allowed["registers"] = _PARTITIONS * warps_in_partition // warps
    if shared := round_up(shared_bytes + multiprocessor.reserved_shared_bytes, multiprocessor.shared_granularity):
        allowed["shared memory"] = multiprocessor.shared_bytes // shared
    allowed |= {"warps": multiprocessor.warps // warps, "blocks": multiprocessor.blocks}
    return Occupancy(allowed, warps, multiprocessor.warps)
