"""What a kernel has cost so far. The rest of the runtime adds to it."""

from collections import deque
from contextlib import suppress

from warpforth import forks
from warpforth.errors import WarpForthError
from warpforth.runtime.results import LaunchResult, PendingTime


class Stats:
    """A kernel's counters of compilations and launches."""

    def __init__(self) -> None:
        self.compile_seconds = 0.0
        self.cache_hits = 0  # requests for code that was compiled already, by this kernel, this process or another
        self.code_bytes = 0  # of all the PTX and CPU code made so far
        self.launches = 0
        self._counted_seconds = 0.0
        self._uncounted: deque[PendingTime] = deque()
        self._lock = forks.new_lock()

    def __repr__(self) -> str:
        names = ("compile_seconds", "cache_hits", "code_bytes", "launches", "total_seconds")
        return f"Stats({', '.join(f'{name}={getattr(self, name)}' for name in names)})"

    def __getstate__(self) -> dict[str, object]:
        """A copy is a snapshot."""
        counters = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return counters | {"_counted_seconds": self.total_seconds}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(vars(Stats()) | state)

    @property
    def total_seconds(self) -> float:
        """The sum of the launches' `seconds`. Waits for those still running; one that faults adds nothing."""
        with self._lock:
            total, uncounted = self._counted_seconds, list(self._uncounted)
        for pending in uncounted:
            with suppress(WarpForthError):
                total += pending.wait()
        return total

    def _add_compilation(self, seconds: float, code_bytes: int = 0) -> None:
        with self._lock:
            self.compile_seconds += seconds
            self.code_bytes += code_bytes

    def _add_cache_hit(self) -> None:
        with self._lock:
            self.cache_hits += 1

    def _add_launch(self, result: LaunchResult, *, reused_code: bool) -> None:
        with self._lock:
            self.launches += 1
            self.cache_hits += reused_code
            if isinstance(result._time, float):
                self._counted_seconds += result._time
            else:
                self._uncounted.append(result._time)
            while self._uncounted and (seconds := self._uncounted[0].known_seconds) is not None:
                self._counted_seconds += seconds
                self._uncounted.popleft()
