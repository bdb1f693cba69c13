"""Finds the right results of a call, and then checks and times every combination against them."""

import statistics
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from warpforth.errors import DeviceError
from warpforth.harness import timing
from warpforth.harness.default_comparison import Defines
from warpforth.harness.elements import Data, chunks
from warpforth.harness.progress import Progress, spelt
from warpforth.harness.tuning.snapshot import Snapshot
from warpforth.harness.tuning.trials import Call, Outcome, Request, TrialRunner
from warpforth.harness.tuning.worker import Worker, WorkerLostError

# A launch counts as hung after this many times the fastest one's time, but never before `_LEAST_TIMEOUT` seconds.
_HUNG_FACTOR = 100
_LEAST_TIMEOUT = 2.0
_FIRST_TIMEOUT = 60.0  # while nothing has run
# The best few are timed again in turns, since a machine's speed drifts during a sweep.
_FINALISTS, _FINAL_ROUNDS, _FINALIST_FACTOR = 3, 2, 1.25


class Verdict(NamedTuple):
    """A combination's median time, or else why it was dropped."""

    seconds: float | None
    failure: str | None


class Search:
    """One call's trials. With `isolates`, they run in a worker, which is replaced whenever one spoils it."""

    def __init__(
        self, call: Call, initial: Snapshot, outputs: Collection[str], timeout: float | None, *, isolates: bool
    ) -> None:
        self.notes: list[str] = []  # for the caller to give as warnings
        self._call = call
        self._initial = initial
        self._expected: Snapshot | None = None
        self._outputs = outputs
        self._timeout = timeout
        self._isolates = isolates
        self._fastest: float | None = None
        self._worker: Worker | None = None
        self._runner: Worker | TrialRunner | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_worker()

    def run(
        self, combinations: Sequence[Defines], reference: Callable[[Snapshot], Snapshot] | None, progress: Progress
    ) -> list[Verdict]:
        if reference:
            self._expect(reference(self._initial))
        default = self._try({}, wants_results=not reference)
        if default.results:
            self._expect(default.results)
        if not default.failure:
            self._disguise_stale_outputs()
        outcomes = []
        for defines in combinations:
            progress.start(defines)
            outcome = self._try(defines, timing.TRIAL, wants_results=not self._expected)
            if outcome.results:
                self._expect(outcome.results)
                self.notes.append(
                    f"results are compared with those of {spelt(defines)}, "
                    f"since there is no `reference`, and the file's default configuration {default.failure}"
                )
            outcomes.append(outcome._replace(results=None))
        self._time_finalists(combinations, outcomes)
        return [Verdict(None if each.failure else statistics.median(each.seconds), each.failure) for each in outcomes]

    def _disguise_stale_outputs(self) -> None:
        """Changes the outputs that already hold their results, in which a combination that skips work would look right.

        The change is kept only if the defaults still give those results, and so do not depend on the old contents.
        """
        initial, expected = self._initial, self._expected
        assert expected
        blocks = [place.block for place in initial.places.values()]

        def is_stale(name: str) -> bool:
            arrays = initial.numbers(name)
            is_alone = blocks.count(initial.places[name].block) == 1
            # Integers that are all 0 may be locks, on which a kernel would wait for ever.
            may_be_locks = any(array.dtype.kind in "iub" and not array.any() for array in arrays)
            return is_alone and not may_be_locks and all(map(_are_close, arrays, expected.numbers(name)))

        if stale := list(filter(is_stale, self._outputs)):
            self._initial, self._runner = initial.copy(stale), None
            for array in (each for name in stale for each in self._initial.numbers(name)):
                array[...] = array == 0
            if self._try({}).failure:
                self._initial, self._runner = initial, None

    def _time_finalists(self, combinations: Sequence[Defines], outcomes: list[Outcome]) -> None:
        medians = {n: statistics.median(each.seconds) for n, each in enumerate(outcomes) if not each.failure}
        ranked = sorted(medians, key=medians.__getitem__)[:_FINALISTS]
        finalists = [n for n in ranked if medians[n] <= _FINALIST_FACTOR * medians[ranked[0]]]
        for n in finalists * _FINAL_ROUNDS if len(finalists) > 1 else ():
            if not outcomes[n].failure:
                again = self._try(combinations[n], timing.TRIAL)
                outcomes[n] = again._replace(seconds=outcomes[n].seconds + again.seconds)

    def _expect(self, results: Snapshot) -> None:
        """Keeps the blocks of the outputs alone, since a reference has a copy of every array."""
        written = results.blocks_of(self._outputs)
        blocks = [(results if n in written else self._initial).blocks[n] for n in range(len(results.blocks))]
        self._expected, self._runner = Snapshot(blocks, results.places), None

    def _try(self, defines: Defines, budget: timing.Budget | None = None, *, wants_results: bool = False) -> Outcome:
        limit = _FIRST_TIMEOUT if self._fastest is None else max(_LEAST_TIMEOUT, _HUNG_FACTOR * self._fastest)
        runner = self._runner = self._runner or self._start()
        try:
            outcome: Outcome = runner.run(Request(defines, self._timeout or limit, budget, wants_results))
        except WorkerLostError as error:
            outcome = Outcome(failure=f"stopped the process that tried it: {error}", spoils_device=True)
        if outcome.spoils_device:
            if not self._worker:
                culprit = spelt(defines) or "the file's default configuration"
                raise DeviceError(f"{culprit} {outcome.failure}, so restart the process to use the GPU again")
            self._stop_worker()
        if outcome.seconds:
            self._fastest = min(*outcome.seconds, self._fastest or outcome.seconds[0])
        return outcome

    def _start(self) -> Worker | TrialRunner:
        arguments = self._call, self._initial, self._expected, self._outputs
        if self._isolates:
            try:
                self._worker = self._worker or Worker()
                self._worker.hold(TrialRunner, *arguments)
                return self._worker
            except (WorkerLostError, DeviceError) as error:  # as when a GPU serves only one process
                self._stop_worker()
                self._isolates = False
                self.notes.append(f"the trials ran in this process, since another could not run them: {error}")
        return TrialRunner(*arguments)

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.stop()
        self._worker = self._runner = None


def _are_close(one: Data, other: Data) -> bool:
    """Whether most elements, all through the arrays, are alike to within the loosest rounding."""
    pairs = zip(chunks(one), chunks(other), strict=True)
    with np.errstate(all="ignore"):
        return all(np.isclose(a.astype(float), b.astype(float), 0.02, equal_nan=True).mean() > 0.5 for a, b in pairs)
