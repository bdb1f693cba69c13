"""Breakpoints, and the search for the next step at which one of them stops a thread, in either direction."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from warpforth import cancellation
from warpforth.debugger.placement import Placement
from warpforth.debugger.point_table import Mask, PointTable, numbers_in
from warpforth.debugger.replays import Words
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.watches import Watch, WatchError
from warpforth.errors import ArgumentError
from warpforth.text import quoted

_HIT_TESTS: dict[str, Callable[[Words, int], Any]] = {
    **dict.fromkeys(("", "=", "=="), operator.eq),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "%": lambda hit, period: hit % period == 0,
}
_PHRASE = re.compile(r"\{([^{}]*)\}")
_FIRST_STRETCH, _LONGEST_STRETCH = 64, 2**16  # steps that are searched at once
_SPAN_GROWTH = 8


def hit_test(text: str) -> Callable[[Words], Mask]:
    """Reads a test of hits' numbers, such as `5`, `>= 5` or `% 5`. Raises `ArgumentError`."""
    match = re.fullmatch(r"([<>=%]*)\s*([0-9]{1,20})", text.strip())
    if not match or match[1] not in _HIT_TESTS or (match[1] == "%" and not int(match[2])):
        raise ArgumentError(f"a hit count is a number, or a test such as `>= 5` or `% 5`, not {quoted(text)}")
    test, limit = _HIT_TESTS[match[1]], min(int(match[2]), np.iinfo(np.int64).max)
    return lambda hits: test(hits, limit)


@dataclass(frozen=True)
class Behaviour:
    """What a breakpoint does when a thread reaches it. With no fields, it stops."""

    condition: str = ""  # a Forth phrase
    hits: Callable[[Words], Mask] | None = None  # of the times that the condition has held in this thread, from 1
    message: str = ""  # is logged in place of stopping, with the values of each `{phrase}`


class Trigger(NamedTuple):
    """The steps that are at some points, but for those that only go on with a line."""

    at: Mask
    within: Mask  # a step that follows one of these goes on with the line
    restarts: Mask  # unless it is one of these

    @classmethod
    def at_each(cls, mask: Mask) -> "Trigger":
        return cls(mask, mask, mask)

    @classmethod
    def of(cls, table: PointTable, placement: Placement) -> "Trigger":
        mask = table.mask(placement.points)
        return cls(mask, table.with_callees(mask), table.restarts) if placement.is_line else cls.at_each(mask)


class Breakpoint:
    """A breakpoint in one kernel."""

    def __init__(self, number: int, kernel: TracedKernel, trigger: Trigger, behaviour: Behaviour) -> None:
        self.number, self.trigger, self.behaviour = number, trigger, behaviour
        self._condition = Watch(kernel, behaviour.condition) if behaviour.condition.strip() else None
        self._watches = {phrase: Watch(kernel, phrase) for phrase in _PHRASE.findall(behaviour.message)}
        self._counted: dict[int, tuple[int, int]] = {}  # by thread: a step, and the hits before it

    def holds(self, trace: Trace, number: int) -> bool:
        """Whether the condition holds at a step. Raises `WatchError`."""
        step = self._condition and trace.step(number)
        return self._condition.holds(trace, step) if self._condition and step else True

    def holds_at_each(self, trace: Trace, numbers: Words) -> Mask | None:
        """The same for some steps of one stretch, or None if they must be tried one at a time."""
        return self._condition.holds_at_each(trace, numbers) if self._condition else np.ones(len(numbers), np.bool_)

    def message(self, trace: Trace, number: int) -> str:
        step = trace.step(number)
        assert step

        def evaluate(match: re.Match[str]) -> str:
            try:
                return " ".join(value.text for value in self._watches[match[1]].values(trace, step))
            except WatchError as error:
                return f"<{error}>"

        return _PHRASE.sub(evaluate, self.behaviour.message)

    def hits_before(self, trace: Trace, number: int) -> int:
        """Counts from the thread's start, so that a hit has the same number from whichever side it is reached."""
        known, hits = self._counted.get(trace.thread, (0, 0))
        if number <= known - number:
            known = hits = 0
        batches = _batches(trace, [self], [self.trigger], min(known, number), max(known, number))
        between = sum(int(each.held.sum()) for each in batches)
        self.remember(trace, number, hits := hits + (between if number > known else -between))
        return hits

    def remember(self, trace: Trace, number: int, hits_before: int) -> None:
        self._counted[trace.thread] = number, hits_before


def _stretches(trace: Trace, triggers: Sequence[Trigger], start: int, end: int | None) -> Iterator[tuple[Words, Mask]]:
    """The steps from `start`, and before `end`, that set off any triggers, and a row for each of which do."""
    wanted, length = _points_of(triggers), _FIRST_STRETCH
    while end is None or start < end:
        # A search for a point has no limit, and would not return from an endless loop that lies past `end`.
        first = trace.find(wanted, start) if end is None else start
        if first is None or not len(numbers := trace.point_numbers(first)):
            return
        numbers = numbers[: length if end is None else min(length, end - first)]
        previous = trace.point(first - 1) if first else None
        before = np.concatenate([[previous.number if previous else 0], numbers[:-1]])
        is_first_step = np.arange(first, first + len(numbers)) == 0
        fired = np.array(
            [each.at[numbers] & (each.restarts[numbers] | ~each.within[before] | is_first_step) for each in triggers]
        )
        if len(indices := np.flatnonzero(fired.any(axis=0))):
            yield first + indices, fired[:, indices]
        cancellation.checkpoint()
        start, length = first + len(numbers), min(2 * length, _LONGEST_STRETCH)


class _Batch(NamedTuple):
    """Some steps that set off triggers. Each mask has a column for each step."""

    steps: Words
    fired: Mask  # with a row for each trigger
    held: Mask  # with a row for each breakpoint: where it is reached and its condition holds
    errors: dict[int, str]  # by the row, for conditions that have no value at the last step


def _batches(
    trace: Trace, breakpoints: Sequence[Breakpoint], triggers: Sequence[Trigger], start: int, end: int | None
) -> Iterator[_Batch]:
    """Evaluates conditions for a stretch at once, or else step by step. The breakpoints' triggers come first."""
    for steps, fired in _stretches(trace, triggers, start, end):
        held, singly = fired[: len(breakpoints)].copy(), []
        for row, each in enumerate(breakpoints):
            if (holds := each.holds_at_each(trace, steps[fired[row]])) is None:
                singly.append(row)
            else:
                held[row, fired[row]] = holds
        if not singly:
            yield _Batch(steps, fired, held, {})
            continue
        first = 0
        for index, step in enumerate(steps.tolist()):
            cancellation.checkpoint()
            errors = {}
            for row in singly:
                try:
                    held[row, index] = fired[row, index] and breakpoints[row].holds(trace, step)
                except WatchError as error:
                    condition = quoted(breakpoints[row].behaviour.condition)
                    held[row, index], errors[row] = False, f"cannot evaluate the condition {condition}: {error}"
            is_target = len(fired) > len(held) and fired[-1, index]
            if errors or is_target or step == steps[-1] or any(held[:, index].tolist()):
                yield _Batch(steps[first : index + 1], fired[:, first : index + 1], held[:, first : index + 1], errors)
                first = index + 1


def _points_of(triggers: Sequence[Trigger]) -> list[int]:
    return numbers_in(np.logical_or.reduce([each.at for each in triggers]))


@dataclass
class Hit:
    """A step at which a search ends."""

    step: int
    is_target: bool
    breakpoints: list[int]  # the numbers of those that stop there
    error: str  # of a condition that could not be evaluated, which stops too


class Search:
    """A search along one thread. If it is cancelled, `run` goes on from where it was."""

    def __init__(self, trace: Trace, position: int, log: Callable[[int, str], None], *, backward: bool) -> None:
        self._trace, self._log, self._backward = trace, log, backward
        self.position = position  # the steps before it have been searched, or going backwards, those from it on
        self._recorded = trace.recorded  # when the position last moved, or -1 once nothing is left to find
        self._span = 1  # how many steps to search next, going backwards

    @property
    def reached(self) -> int:
        """The step that the search has got to. If it has had to run the kernel on, that is the newest."""
        if self._backward:
            return self.position
        return self._trace.recorded - 1 if self._trace.recorded > self._recorded else max(self.position - 1, 0)

    def run(self, breakpoints: Sequence[Breakpoint], targets: Mask | None, limit: int | None) -> Hit | None:
        """The next step that is a target or stops at a breakpoint. The search goes up to the step `limit`, if any."""
        triggers = [each.trigger for each in breakpoints] + ([] if targets is None else [Trigger.at_each(targets)])
        search = self._run_backward if self._backward else self._run_forward
        if triggers and (hit := search(breakpoints, triggers, limit)):
            return hit
        self._recorded = -1
        return None

    def _run_forward(
        self, breakpoints: Sequence[Breakpoint], triggers: Sequence[Trigger], limit: int | None
    ) -> Hit | None:
        for batch in self._counted(breakpoints, triggers, self.position, None if limit is None else limit + 1):
            for index in _columns_that_act(batch):
                cancellation.checkpoint()
                hit = _hit_at(batch, index, breakpoints)
                logging = (each for row, each in enumerate(breakpoints) if batch.held[row, index])
                # All that may be cancelled comes before any change.
                for message in [each.message(self._trace, hit.step) for each in logging if each.behaviour.message]:
                    self._log(hit.step, message)
                self._pass(hit.step)
                if hit.is_target or hit.breakpoints:
                    return hit
            self._pass(int(batch.steps[-1]))
        return None

    def _pass(self, step: int) -> None:
        self.position, self._recorded = step + 1, self._trace.recorded

    def _run_backward(
        self, breakpoints: Sequence[Breakpoint], triggers: Sequence[Trigger], limit: int | None
    ) -> Hit | None:
        """Searches ever longer spans, each of them forwards, because each step back may run the kernel again."""
        wanted, first = _points_of(triggers), limit or 0
        logging = [row for row, each in enumerate(breakpoints) if each.behaviour.message]
        while self.position > first:
            if (last := self._trace.find(wanted, self.position - 1, backward=True)) is None or last < first:
                break
            start, hit = max(last + 1 - self._span, first), None
            for batch in self._counted(breakpoints, triggers, start, last + 1):
                batch.held[logging] = False
                if len(columns := _columns_that_act(batch)):
                    hit = _hit_at(batch, columns[-1], breakpoints)
            self.position, self._span = hit.step if hit else start, self._span * _SPAN_GROWTH
            if hit:
                return hit
        return None

    def _counted(
        self, breakpoints: Sequence[Breakpoint], triggers: Sequence[Trigger], start: int, end: int | None
    ) -> Iterator[_Batch]:
        """The batches, in which a breakpoint has `held` only where its hit count passes too."""
        trace = self._trace
        counts = {row: each.hits_before(trace, start) for row, each in enumerate(breakpoints) if each.behaviour.hits}
        for batch in _batches(trace, breakpoints, triggers, start, end):
            for row, each in enumerate(breakpoints):
                if each.behaviour.hits:
                    numbers = counts[row] + np.cumsum(batch.held[row])
                    batch.held[row] &= each.behaviour.hits(numbers)
                    counts[row] = int(numbers[-1])
                    each.remember(trace, int(batch.steps[-1]) + 1, counts[row])
            yield batch


def _columns_that_act(batch: _Batch) -> Words:
    """Those of the steps that stop or log."""
    acts: Mask = np.logical_or.reduce([*batch.held, *batch.fired[len(batch.held) :]])
    acts[-1] |= bool(batch.errors)
    return np.flatnonzero(acts)


def _hit_at(batch: _Batch, column: int, breakpoints: Sequence[Breakpoint]) -> Hit:
    errors = batch.errors if column == len(batch.steps) - 1 else {}
    stopping = [
        each.number
        for row, each in enumerate(breakpoints)
        if row in errors or (batch.held[row, column] and not each.behaviour.message)
    ]
    is_target = len(batch.fired) > len(breakpoints) and bool(batch.fired[-1, column])
    return Hit(int(batch.steps[column]), is_target, stopping, errors[max(errors)] if errors else "")
