"""The records that a kernel gives its caller."""

from dataclasses import dataclass, field
from typing import Protocol

from warpforth.limits import Dim3
from warpforth.runtime.findings import Counts, Finding


@dataclass(frozen=True)
class Param:
    name: str
    dtype: str
    # None for a scalar. A dimension is a number, a scalar param's name, an expression, `"*M"`, or None for `[]`.
    shape: tuple[int | str | None, ...] | None
    is_written: bool
    documentation: str = ""
    is_optional: bool = False


class PendingTime(Protocol):
    """The time of a kernel that its launch did not wait for."""

    @property
    def known_seconds(self) -> float | None:
        """None until the kernel is seen to end."""

    def wait(self) -> float: ...


@dataclass(frozen=True, init=False)
class LaunchResult:
    device: str  # "cpu" or "cuda:N"
    device_name: str
    grid: Dim3
    block: Dim3
    _time: float | PendingTime = field(repr=False)
    # From the sanitizer.
    findings: list[Finding] = field(default_factory=list, hash=False)
    counts: Counts | None = field(default=None, repr=False, hash=False)

    def __init__(
        self,
        device: str,
        device_name: str,
        grid: Dim3,
        block: Dim3,
        _time: float | PendingTime,
        findings: list[Finding] | None = None,
        counts: Counts | None = None,
    ) -> None:
        # Every launch makes one, and a frozen class's own method takes several times as long.
        fields = self.__dict__
        fields["device"], fields["device_name"], fields["grid"], fields["block"] = device, device_name, grid, block
        fields["_time"], fields["findings"], fields["counts"] = _time, findings or [], counts

    @property
    def seconds(self) -> float:
        """The time of the kernel alone, without compiling or copying. It waits for the kernel, and raises its fault."""
        return self._time if isinstance(self._time, float) else self._time.wait()

    def __reduce__(self) -> tuple[type["LaunchResult"], tuple[object, ...]]:
        fields = self.device, self.device_name, self.grid, self.block, self.seconds, self.findings, self.counts
        return LaunchResult, fields
