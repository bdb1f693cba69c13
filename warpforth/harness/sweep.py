"""Checks and times a kernel in each of several configurations. A configuration gives one value to each swept define."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from warpforth import limits
from warpforth.errors import ArgumentError, CompileError, KernelFault
from warpforth.harness import timing
from warpforth.harness.default_comparison import Comparison, DefaultComparer, Defines
from warpforth.harness.progress import Progress
from warpforth.harness.results import Verdict
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.limits import Dim3
from warpforth.runtime.kernel import Kernel


@dataclass(kw_only=True)
class Measurement:
    """The results for one configuration. The fields that an error kept from being measured are None."""

    defines: Defines
    grid: Dim3 | None = None
    block: Dim3 | None = None
    seconds: list[float] | None = None
    expect: Verdict | None = None
    comparison: Comparison | None = None  # None for the default configuration itself
    error: str | None = None
    has_faulted: bool = False

    @property
    def is_wrong(self) -> bool:
        return self.expect == "failed" or (self.comparison is not None and self.comparison.verdict == "different")

    @property
    def has_failed(self) -> bool:
        """Whether the kernel misbehaved. A configuration that cannot be compiled or launched has not failed."""
        return self.has_faulted if self.error else self.is_wrong

    @property
    def median(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds else None

    @property
    def spread(self) -> float | None:
        """The interquartile range of the times."""
        if not self.seconds or len(self.seconds) < 2:
            return None
        low, _, high = statistics.quantiles(self.seconds, method="inclusive")
        return high - low


def configurations(choices: Mapping[str, Sequence[str]], what: str = "the sweep") -> list[Defines]:
    """Every combination of the values in `choices`, with the last name's changing fastest."""
    if math.prod(map(len, choices.values())) > limits.SWEEP:
        product = " x ".join(f"{len(values):,}" for values in choices.values())
        raise ArgumentError(f"{what} has {product} combinations, and the most is {limits.SWEEP:,}")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


class Sweep:
    """Measures the workload that `make_workload` gives for each configuration, on copies of its arrays.

    Results are always checked with bounds checks, so `options.bounds_check` applies only to the timed launches.
    `faults_are_fatal` says that a fault leaves the device unusable, and so must end the sweep.
    """

    def __init__(
        self,
        make_workload: Callable[[Defines], Workload],
        options: LaunchOptions,
        *,
        runs: int | None = None,
        faults_are_fatal: bool,
    ) -> None:
        self._make_workload = make_workload
        self._timed_options = options
        self._checked_options = replace(options, bounds_check=True)
        self._runs = runs
        self._faults_are_fatal = faults_are_fatal
        self._comparer = DefaultComparer(make_workload, self._checked_options, faults_are_fatal=faults_are_fatal)

    def measure(
        self,
        configurations: Sequence[Defines],
        on_first_kernel: Callable[[Kernel], None] = lambda kernel: None,
        progress: Progress | None = None,
    ) -> list[Measurement]:
        """Measures each configuration. An error is recorded in its measurement, but raised if no configuration runs.

        `on_first_kernel` is given the first configuration's kernel before that runs, to show its warnings.
        """
        measurements = [Measurement(defines=defines) for defines in configurations]
        for measurement in measurements:
            try:
                workload = self._make_workload(measurement.defines).copy()
                if measurement is measurements[0]:
                    on_first_kernel(workload.kernel)
                if progress:
                    progress.start(measurement.defines)
                self._check_and_time(workload, measurement)
            except (ArgumentError, CompileError, KernelFault) as error:
                measurement.error = str(error).partition("\n")[0]
                measurement.has_faulted = isinstance(error, KernelFault)
                has_none_run = measurement is measurements[-1] and not any(each.seconds for each in measurements)
                if has_none_run or (measurement.has_faulted and self._faults_are_fatal):
                    raise
        return measurements

    def _check_and_time(self, workload: Workload, measurement: Measurement) -> None:
        initial_arrays = workload.copy_written_arrays()
        result = workload.run(self._checked_options)
        result.require_threads()
        measurement.expect = None if result.verdict == "skipped" else result.verdict
        measurement.comparison = self._comparer.compare(measurement.defines, workload)

        def launch() -> float:
            for name, array in initial_arrays.items():
                workload.args[name][...] = array
            return workload.launch(self._timed_options).seconds

        measurement.seconds = timing.time_launches(launch, timing.BENCH, self._runs)
        measurement.grid, measurement.block = result.launch.grid, result.launch.block
