"""A compiled kernel, as the compile cache keeps it."""

from collections.abc import Iterable
from dataclasses import dataclass

from warpforth.backends.cpu.abi.places import HostCall, Print, Trap
from warpforth.backends.cpu.abi.sanitizer import AccessSite
from warpforth.backends.cpu.abi.tracing import TracingLayout
from warpforth.backends.cpu.math import libmvec
from warpforth.backends.cpu.processor import Processor
from warpforth.diagnostics.sites import Site
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.types import Array, Scalar


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CpuCode:
    """An object file, with all that loading it, explaining its faults, printing and the sanitizer need."""

    # The calls that lead to the sites below, the outermost first. Pickle meets each before whatever refers to it,
    # and so never recurses along a chain of callers, which may be thousands long.
    callers: tuple[Site, ...]

    image: bytes
    processor: Processor
    vector_functions: frozenset[str]  # the symbols that libmvec had when this was compiled
    is_sanitized: bool

    params: tuple[Scalar | Array, ...]
    shared: tuple[Array, ...]
    written: frozenset[Array]
    roles: tuple[BlockRole, ...]
    has_spins: bool  # loops that may wait for other blocks
    pipe_slots: int  # at both ends of all its pipes
    is_scheduled: bool  # and not run by the block loop
    is_seeded: bool  # a launch's `schedule_seed` decides the order
    site: Site  # of the kernel as a whole

    lanes: int  # in a warp's vectors
    scratch_size: int  # in bytes, for each resident block
    scratch_offsets: dict[Array, int]  # of each shared and private array
    stack_size: int  # in bytes
    max_operations: int | None  # that one thread executes, where that is known

    traps: tuple[Trap, ...]
    host_calls: tuple[HostCall, ...]
    access_sites: tuple[AccessSite, ...]  # none unless it is sanitized
    tracing: TracingLayout | None = None

    @property
    def size(self) -> int:
        return len(self.image)

    def is_current(self) -> bool:
        return self.vector_functions == libmvec.addresses(self.processor).keys()

    @property
    def prints(self) -> bool:
        return any(isinstance(call, Print) for call in self.host_calls)


def callers_of(sites: Iterable[Site]) -> tuple[Site, ...]:
    """Every call that leads to one of these sites, the outermost first."""
    found: dict[int, Site] = {}
    for site in sites:
        caller = site.caller
        while caller and id(caller) not in found:
            found[id(caller)] = caller
            caller = caller.caller
    return tuple(sorted(found.values(), key=lambda caller: caller.depth))
