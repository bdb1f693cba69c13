"""Breakpoints, and the search for the next step at which one of them stops a thread, in either direction."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from warpforth import cancellation
from warpforth.debugger.placement import Placement
from warpforth.debugger.point_table import Mask, PointTable, numbers_in
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.watches import Watch, WatchError
from warpforth.errors import ArgumentError
from warpforth.text import quoted

_HIT_TESTS: dict[str, Callable[[int, int], bool]] = {
    **dict.fromkeys(("", "=", "=="), operator.eq),
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "%": lambda hit, period: hit % period == 0,
}
_PHRASE = re.compile(r"\{([^{}]*)\}")
_FIRST_STRETCH, _LONGEST_STRETCH = 64, 2**16  # steps that are searched at once


def hit_test(text: str) -> Callable[[int], bool]:
    """Reads a test of a hit's number, such as `5`, `>= 5` or `% 5`. Raises `ArgumentError`."""
    match = re.fullmatch(r"([<>=%]*)\s*([0-9]{1,20})", text.strip())
    if not match or match[1] not in _HIT_TESTS or (match[1] == "%" and not int(match[2])):
        raise ArgumentError(f"a hit count is a number, or a test such as `>= 5` or `% 5`, not {quoted(text)}")
    test, limit = _HIT_TESTS[match[1]], int(match[2])
    return lambda hit: test(hit, limit)


@dataclass(frozen=True)
class Behaviour:
    """What a breakpoint does when a thread reaches it. With no fields, it stops."""

    condition: str = ""  # a Forth phrase
    hits: Callable[[int], bool] | None = None  # of the times that the condition has held in this thread, from 1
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
        steps = arrivals(trace, [self.trigger], min(known, number), max(known, number))
        between = sum(self._counts(trace, step) for step, _ in steps)
        return hits + (between if number > known else -between)

    def _counts(self, trace: Trace, number: int) -> bool:
        try:
            return self.holds(trace, number)
        except WatchError:
            return False

    def remember(self, trace: Trace, number: int, hits_before: int) -> None:
        self._counted[trace.thread] = number, hits_before


Arrival = tuple[int, list[int]]  # a step, and the positions in a list of the triggers that it sets off


def arrivals(trace: Trace, triggers: Sequence[Trigger], start: int, end: int | None = None) -> Iterator[Arrival]:
    """The steps from `start`, and before `end`, that set off any of the triggers."""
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
        for index in np.flatnonzero(fired.any(axis=0)).tolist():
            cancellation.checkpoint()
            yield first + index, fired[:, index].nonzero()[0].tolist()
        cancellation.checkpoint()
        start, length = first + len(numbers), min(2 * length, _LONGEST_STRETCH)


def arrivals_backward(trace: Trace, triggers: Sequence[Trigger], start: int, end: int) -> Iterator[Arrival]:
    """The same steps, the last first."""
    wanted, length = _points_of(triggers), _FIRST_STRETCH
    while end > start and (last := trace.find(wanted, end - 1, backward=True)) is not None and last >= start:
        end = max(last + 1 - length, start)
        yield from reversed(list(arrivals(trace, triggers, end, last + 1)))
        length = min(2 * length, _LONGEST_STRETCH)


def _points_of(triggers: Sequence[Trigger]) -> list[int]:
    return numbers_in(np.logical_or.reduce([each.at for each in triggers]))


@dataclass
class Hit:
    """A step at which a search ends."""

    step: int
    is_target: bool = False
    breakpoints: list[int] = field(default_factory=list)  # the numbers of those that stop there
    error: str = ""  # of a condition that could not be evaluated, which stops too


class Search:
    """A search along one thread. If it is cancelled, `run` goes on from where it was."""

    def __init__(self, trace: Trace, position: int, log: Callable[[int, str], None], *, backward: bool) -> None:
        self._trace, self._log, self._backward = trace, log, backward
        self.position = position  # the steps before it have been searched, or going backwards, those from it on
        self._recorded = trace.recorded  # when the position last moved, or -1 once nothing is left to find

    @property
    def reached(self) -> int:
        """The step that the search has got to. If it has had to run the kernel on, that is the newest."""
        if self._backward:
            return self.position
        return self._trace.recorded - 1 if self._trace.recorded > self._recorded else max(self.position - 1, 0)

    def run(self, breakpoints: Sequence[Breakpoint], targets: Mask | None, limit: int | None) -> Hit | None:
        """The next step that is a target or stops at a breakpoint. The search goes up to the step `limit`, if any."""
        trace = self._trace
        triggers = [each.trigger for each in breakpoints] + ([] if targets is None else [Trigger.at_each(targets)])
        if not triggers:
            self._recorded = -1
            return None
        counts = {each: each.hits_before(trace, self.position) for each in breakpoints if each.behaviour.hits}
        if self._backward:
            steps = arrivals_backward(trace, triggers, limit or 0, self.position)
        else:
            steps = arrivals(trace, triggers, self.position, None if limit is None else limit + 1)
        try:
            for step, fired in steps:
                hit = Hit(step, is_target=fired[-1] == len(breakpoints))
                self._try(hit, [breakpoints[each] for each in fired if each < len(breakpoints)], counts)
                if hit.is_target or hit.breakpoints:
                    return hit
        finally:
            for each, count in counts.items():
                each.remember(trace, self.position, count)
        self._recorded = -1
        return None

    def _try(self, hit: Hit, breakpoints: Sequence[Breakpoint], counts: dict[Breakpoint, int]) -> None:
        """Tries the breakpoints at a step. All that may be cancelled comes before any change."""
        counted, messages = {}, []
        for each in breakpoints:
            try:
                if not each.holds(self._trace, hit.step):
                    continue
            except WatchError as error:
                hit.error = f"cannot evaluate the condition {quoted(each.behaviour.condition)}: {error}"
                hit.breakpoints.append(each.number)
                continue
            if each.behaviour.hits:
                counted[each] = counts[each] + (-1 if self._backward else 1)
                if not each.behaviour.hits(max(counts[each], counted[each])):
                    continue
            if not each.behaviour.message:
                hit.breakpoints.append(each.number)
            elif not self._backward:
                messages.append(each.message(self._trace, hit.step))
        for message in messages:
            self._log(hit.step, message)
        counts |= counted
        self.position = hit.step if self._backward else hit.step + 1
        self._recorded = self._trace.recorded
