"""The data that passes between a kernel and its caller."""

from dataclasses import dataclass, field
from typing import Protocol

from warpforth.limits import Dim3
from warpforth.runtime.findings import Counts, Finding


class TorchDevice(Protocol):
    """A `torch.device`, for those who have no PyTorch."""

    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...


DeviceName = str | TorchDevice | None


@dataclass(frozen=True)
class Param:
    name: str
    dtype: str
    # None for a scalar. A dimension is a number, a scalar param's name, or None for `[]`.
    shape: tuple[int | str | None, ...] | None
    is_written: bool
    documentation: str = ""


class Running(Protocol):
    """A kernel that its launch did not wait for."""

    known_seconds: float | None  # None until it is seen to end

    def wait(self) -> float: ...


@dataclass(frozen=True)
class LaunchResult:
    device: str  # "cpu" or "cuda:N"
    device_name: str
    grid: Dim3
    block: Dim3
    _timing: float | Running = field(repr=False)
    # From the sanitizer.
    findings: list[Finding] = field(default_factory=list, hash=False)
    counts: Counts | None = field(default=None, repr=False, hash=False)

    @property
    def seconds(self) -> float:
        """Of the kernel alone, without compiling or copying. Waits for it to end, and raises its fault."""
        return self._timing if isinstance(self._timing, float) else self._timing.wait()

    def __reduce__(self) -> tuple[type["LaunchResult"], tuple[object, ...]]:
        return LaunchResult, (
            self.device,
            self.device_name,
            self.grid,
            self.block,
            self.seconds,
            self.findings,
            self.counts,
        )
