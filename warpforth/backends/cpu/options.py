"""Everything but the graph that decides what code the emitter writes."""

from typing import NamedTuple

from warpforth.backends.cpu.processor import Processor
from warpforth.limits import Dim3


class Options(NamedTuple):
    file: str  # the name of the kernel's source, which debugging words print
    block: Dim3
    processor: Processor
    fma: bool = True
    bounds_check: bool = True
    sanitize: bool = False
    is_seeded: bool = False  # whether a launch's `schedule_seed` decides the order
    is_traced: bool = False  # whether the graph has probes. With `sanitize`, only the sanitizer's order is kept.
