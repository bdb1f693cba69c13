"""The plain data that a kernel gives its caller."""

from dataclasses import dataclass

from warpforth.limits import Dim3


@dataclass(frozen=True)
class Param:
    name: str
    dtype: str
    shape: tuple[int, ...] | None  # None for a scalar
    is_written: bool
    documentation: str = ""


@dataclass(frozen=True)
class LaunchResult:
    device: str  # "cpu" or "cuda:N"
    device_name: str
    grid: Dim3
    block: Dim3
    seconds: float  # of the kernel alone, without compiling or copying


@dataclass
class Stats:
    compile_seconds: float = 0.0
    cache_hits: int = 0  # requests for code that was compiled already, by this kernel, this process or another
    code_bytes: int = 0  # of all the PTX and CPU code made so far
    launches: int = 0
    total_seconds: float = 0.0  # the sum of the launches' `seconds`
