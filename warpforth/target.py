"""What the compiler and the kernel library may know about the hardware that will run a kernel."""

from enum import StrEnum
from typing import NamedTuple

from warpforth.limits import WARP, Dim3


class LaunchLimits(NamedTuple):
    """The largest grid and block along each axis, and the most threads and shared memory in one block."""

    grid: Dim3
    block: Dim3
    threads: int
    shared_bytes: int


# No target allows more, so the checker and the range analysis assume these. The CPU has them too.
LARGEST_LAUNCH = LaunchLimits(
    grid=(2**31 - 1, 65535, 65535), block=(1024, 1024, 64), threads=1024, shared_bytes=227 * 1024
)


class Feature(StrEnum):
    """Something that only some targets have. Code asks for a feature, and never for the kind of device."""

    TILES = "tiles"  # the tile words run
    TENSOR_CORES = "tensor cores"  # they run in hardware, whose products round once for sixteen terms
    WARPGROUPS = "warpgroups"  # block tiles run on `wgmma` and the copy engine, as sm_90a has them
    # A warp is one SIMD vector on a core with caches, so a kernel gains nothing from wide accesses or many blocks.
    VECTOR_WARPS = "vector warps"
    BOUNDS_CHECKS = "bounds checks"  # accesses are checked, so the kernel is told each array's length
    # A block that has started keeps running while others spin, so a block may wait for one with an earlier ticket.
    BLOCK_PROGRESS = "block progress"


TARGETS_WITH_TILES = "sm_80 or later, or the CPU"  # for messages


class Target(NamedTuple):
    """One kind of hardware. It is plain data, and equal targets get equal code and equal plans."""

    architecture: str  # such as "sm_90", or "cpu"
    limits: LaunchLimits
    features: frozenset[Feature]
    multiprocessors: int  # that run blocks at the same time
    warp_size: int = WARP
    # With vector warps, a register's bytes. There are 32 registers of 64 bytes, or else at least 16.
    vector_bytes: int = 32

    @property
    def ptx_architecture(self) -> int | None:
        """The number in a name such as "sm_90", or None for a target that runs no PTX."""
        return int(self.architecture[3:].removesuffix("a")) if self.architecture.startswith("sm_") else None

    def __repr__(self) -> str:
        """All that can change generated code, spelt alike in every process, since it keys the compile cache."""
        features = sorted(feature.value for feature in self.features)
        return f"Target({self.architecture!r}, {self.limits!r}, features={features}, warp_size={self.warp_size})"
