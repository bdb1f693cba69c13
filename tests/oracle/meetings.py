"""The words at which the threads of a warp or a block meet, and the order in which a block's threads run.

The standard library's reductions are given by what they mean, for integers, and not by their Forth.
"""

import operator
from collections.abc import Callable, Generator
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from tests.oracle.cells import wrap
from tests.oracle.faults import Fault
from tests.oracle.thread import UNSPECIFIED

WARP = 32
# A place in a run: for each call in progress, its position and the trips that its DO loops have made.
Place = tuple[tuple[int, ...], ...]
# Cells for each live thread, by its number in the block.
Cells = dict[int, list[int]]


@dataclass(frozen=True)
class Meeting:
    inputs: int
    answer: Callable[[Cells], Cells]
    spans_block: bool = False
    needs_everyone: bool = False  # not even a thread that took an EXIT is excused


class Stop(NamedTuple):
    place: Place
    meeting: Meeting
    cells: list[int]


# Yields at each meeting, and is sent what to push; returns whether it ended through EXIT.
Run = Generator[Stop, list[int] | None, bool]


def nothing(given: Cells) -> Cells:
    return {thread: [] for thread in given}


def shuffle(source_of: Callable[[int, int], int]) -> Meeting:
    def fetch(given: Cells, thread: int) -> int:
        own, operand = given[thread]
        lane = thread % WARP
        source = source_of(lane, operand)
        return given.get(thread - lane + source, [UNSPECIFIED])[0] if 0 <= source < WARP else own

    return Meeting(2, lambda given: {thread: [fetch(given, thread)] for thread in given})


def ballot(given: Cells) -> Cells:
    mask = sum(1 << thread % WARP for thread, (flag,) in given.items() if flag)
    return {thread: [mask] for thread in given}


def reduction(function: Callable[[list[int]], int]) -> Callable[[Cells], Cells]:
    def answer(given: Cells) -> Cells:
        result = wrap(function([cell for (cell,) in given.values()]))
        return {thread: [result] for thread in given}

    return answer


def scan(given: Cells) -> Cells:
    sums = accumulate(cell for (cell,) in given.values())
    return {thread: [wrap(total)] for thread, total in zip(given, sums, strict=True)}


BARRIER = Meeting(0, nothing, spans_block=True)
REDUCTIONS = {"SUM": reduction(sum), "MAX": reduction(max), "MIN": reduction(min), "SCAN": scan}
MEETINGS = {
    "BARRIER": BARRIER,
    "WARP-SYNC": Meeting(0, nothing),
    "BALLOT": Meeting(1, ballot),
    "SHFL": shuffle(lambda _, source: source),
    "SHFL-UP": shuffle(operator.sub),
    "SHFL-DOWN": shuffle(operator.add),
    "SHFL-XOR": shuffle(operator.xor),
    **{
        f"{group}-{name}": Meeting(1, answer, spans_block=group == "BLOCK", needs_everyone=True)
        for group in ("WARP", "BLOCK")
        for name, answer in REDUCTIONS.items()
    },
}


def run_block(runs: list[Run]) -> None:
    stops: dict[int, Stop | None] = {}  # of the threads that have not taken an EXIT; none for one that reached the end

    def resume(answers: dict[int, list[int] | None]) -> None:
        for thread, cells in answers.items():
            try:
                stops[thread] = runs[thread].send(cells)
            except StopIteration as end:
                stops[thread] = None
                if end.value:
                    del stops[thread]

    def meet(group: range, *, is_block: bool) -> bool:
        """Take a group past its next meeting, unless it has ended or must wait for the rest of the block."""
        live = {thread: stops[thread] for thread in group if thread in stops}
        places = {stop and stop.place for stop in live.values()}
        if len(places) > 1:
            raise Fault("divergent-barrier", f"threads stopped at {places}")
        first = next(iter(live.values()), None)
        if first is None or first.meeting.spans_block != is_block:
            return False
        if first.meeting.needs_everyone and len(live) < len(group):
            raise Fault("divergent-barrier", "a reduction after a thread has ended")
        resume(first.meeting.answer({thread: stop.cells for thread, stop in live.items()}))
        return True

    block = range(len(runs))
    resume(dict.fromkeys(block))
    while True:
        for first_lane in block[::WARP]:
            while meet(block[first_lane : first_lane + WARP], is_block=False):
                pass
        if not meet(block, is_block=True):
            return
