"""Checks that the roles' traffic matches: that a pipe's two ends have equal counts, and that no role waits for ever.

It reports only what is wrong whenever the code runs. Anything else is left for the CPU to find.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from warpforth.frontend.checks.protocol.expansion import Expansion
from warpforth.frontend.checks.protocol.findings import Note, ProtocolError
from warpforth.frontend.checks.protocol.terms import Terms
from warpforth.frontend.checks.protocol.traffic import (
    ONE,
    Event,
    Item,
    Polynomial,
    Variables,
    added,
    events_in,
    multiplied,
    traffic_of,
)
from warpforth.frontend.checks.provable_errors import collectives_of
from warpforth.ir import opcodes
from warpforth.ir.block_tiles import BlockRole, Pipe, PipeEnd
from warpforth.ir.nodes import Exit, Op
from warpforth.text import count, quoted

_MOST_NOTES = 4
_LENGTHS_TRIED = 3  # for each loop, from its shortest
_MOST_TRIALS = 1000
_MOST_EVENTS = 2000  # in one trial
_EVERY_STAGE = "every stage that is sent must be received, and no other can be"
Counted = list[tuple[Event, Polynomial]]


def check_pipes(expansions: Mapping[BlockRole, Expansion], pipes: Sequence[Pipe], terms: Terms) -> None:
    """Raises `ProtocolError`."""
    variables = Variables(terms)
    traffic = {role: traffic_of(expansion, variables) for role, expansion in expansions.items()}
    counted = {role: list(events_in(items)) for role, items in traffic.items()}
    waits: dict[PipeEnd, Counted] = {}
    for pipe in pipes:
        for end in (PipeEnd(pipe, True), PipeEnd(pipe, False)):
            waits[end] = [(event, times) for event, times in counted[end.role] if event.end == end and event.waits]
        _require_both_ends(pipe, waits)
    excesses = {
        pipe: added(_total(waits[PipeEnd(pipe, True)]), _total(waits[PipeEnd(pipe, False)]), -1) for pipe in pipes
    }
    _compare_counts({pipe: excess for pipe, excess in excesses.items() if waits[PipeEnd(pipe, True)]}, waits, variables)
    _compare_barriers(counted, expansions)
    _find_deadlock(traffic, list(excesses.values()), variables)


def _total(counted: Counted) -> Polynomial:
    total: Polynomial = {}
    for _, times in counted:
        total = added(total, times)
    return total


def _require_both_ends(pipe: Pipe, waits: Mapping[PipeEnd, Counted]) -> None:
    sent, received, name = waits[PipeEnd(pipe, True)], waits[PipeEnd(pipe, False)], quoted(pipe.name)
    if sent and not received:
        complaint = f"takes a stage of {name}, from which {quoted(pipe.receiver.name)} never receives"
        raise ProtocolError("unmatched-pipe", sent[0][0].node.site, complaint, help=_EVERY_STAGE, blames_caller=True)
    if received and not sent:
        complaint = f"would wait for ever, since {quoted(pipe.sender.name)} never sends on {name}"
        raise ProtocolError(
            "unmatched-pipe", received[0][0].node.site, complaint, help=_EVERY_STAGE, blames_caller=True
        )


def _sign(polynomial: Polynomial, variables: Variables) -> tuple[int, Polynomial]:
    """1 or -1 if a polynomial has that sign whenever its code runs, and otherwise 0; and the form that shows it."""
    positive = {*variables.conditions, *(each for each, least in variables.least.items() if least > 0)}
    expanded: Polynomial = {}
    for product, coefficient in polynomial.items():
        factors = ONE
        for variable in product:
            factors = multiplied(factors, variables.linear.get(variable, {(variable,): 1}))
        expanded = added(expanded, factors, coefficient)
    for variable in positive & variables.linear.keys():
        (product, factor), *others = variables.linear[variable].items()
        positive.update(product if factor > 0 and not others else ())
    for form in (polynomial, expanded):
        signs = {1 if coefficient > 0 else -1 for coefficient in form.values()}
        if len(signs) == 1 and all(map(positive.issuperset, form)):
            return signs.pop(), form
    return 0, polynomial


def _compare_counts(
    excesses: Mapping[Pipe, Polynomial], waits: Mapping[PipeEnd, Counted], variables: Variables
) -> None:
    """`excesses` has the stages that are sent on each pipe, less those that are received."""
    for pipe, difference in excesses.items():
        sign, excess = _sign(difference, variables)
        if sign:
            more, fewer = PipeEnd(pipe, sign > 0), PipeEnd(pipe, sign < 0)
            amount = count(abs(excess[()]), "more stage") if excess.keys() == {()} else "more stages"
            complaint = f"cannot be matched: {_doing(more)} {amount} of {quoted(pipe.name)} than {_doing(fewer)}"
            raise _unmatched(complaint, excess, waits, more, fewer)
    # Two pipes may be out of step with each other, though neither's own counts can be compared.
    for (pipe, excess), (other, others_excess) in itertools.permutations(excesses.items(), 2):
        sign, difference = _sign(added(excess, others_excess, -1), variables)
        if sign > 0:
            first, second = PipeEnd(pipe, True), PipeEnd(other, True)
            if not added(_total(waits[first]), _total(waits[second]), -1):  # the sender keeps them in step
                first, second = PipeEnd(other, False), PipeEnd(pipe, False)
            pair = f"{quoted(first.pipe.name)} and {quoted(second.pipe.name)}"
            complaint = f"cannot be matched: the roles do not use {pair} in the same proportion"
            raise _unmatched(complaint, difference, waits, first, second)


def _doing(end: PipeEnd) -> str:
    return f"{quoted(end.role.name)} {'sends' if end.is_sending else 'receives'}"


def _unmatched(
    complaint: str, excess: Polynomial, waits: Mapping[PipeEnd, Counted], more: PipeEnd, fewer: PipeEnd
) -> ProtocolError:
    """Marks the wait that is most likely the extra one, and notes the others."""
    sizes = {product: abs(coefficient) for product, coefficient in excess.items()}
    extra = next((event for event, times in reversed(waits[more]) if times == sizes), waits[more][-1][0])
    notes = [
        Note(event.node.site, f"{_doing(end)} on {quoted(end.pipe.name)} here{', once' * (times == ONE)}")
        for end in (more, fewer)
        for event, times in waits[end][:_MOST_NOTES]
        if event is not extra
    ]
    return ProtocolError("unmatched-pipe", extra.node.site, complaint, *notes, help=_EVERY_STAGE)


def _compare_barriers(counted: Mapping[BlockRole, Counted], expansions: Mapping[BlockRole, Expansion]) -> None:
    barriers = {role: [each for each in events if each[0].end is None] for role, events in counted.items()}
    for role, other in itertools.permutations(barriers, 2):
        if any(isinstance(node, Exit) for node in expansions[other].graph.nodes):
            continue
        shared = {event.node.site.path for event, _ in barriers[other]}
        own = [event for event, _ in barriers[role] if event.node.site.path not in shared]
        sure = [each for each in own if isinstance(each.node, Op) or opcodes.BARRIER in collectives_of(each.node)]
        # A word may have any number of barriers, so only a role with no barrier of its own is sure to lack one.
        if sure and len(barriers[role]) - len(own) == len(barriers[other]):
            complaint = f"needs the whole block, but {quoted(other.name)} does not reach it"
            note = f"move it to code that every role runs, or end {quoted(other.name)} first with a top-level `EXIT`"
            raise ProtocolError("wrong-role", sure[0].node.site, complaint, help=note, blames_caller=True)


def _find_deadlock(
    traffic: Mapping[BlockRole, list[Item]], excesses: Sequence[Polynomial], variables: Variables
) -> None:
    """Runs the roles with several lengths of their loops. It is a deadlock only if every run whose counts match is."""
    used = {variable for items in traffic.values() for variable in _variables_in(items)}
    if not used.isdisjoint({*variables.uneven, *(variables.conditions.get(each) for each in used)}):
        return
    choices = [
        range(least, least + _LENGTHS_TRIED) if (least := variables.least.get(each)) is not None else [1]
        for each in used
    ]
    if math.prod(map(len, choices)) > _MOST_TRIALS:
        return
    first = None
    for numbers in itertools.product(*choices):
        values = dict(zip(used, numbers, strict=True))
        if not any(_evaluated(excess, values) for excess in excesses):
            if not (stuck := _stuck_events(traffic, values)):
                return
            first = first or stuck
    if first:
        (role, event), *others = first.items()
        notes = [Note(other.node.site, f"meanwhile {_waiting(name, other)}") for name, other in others]
        note = "send and receive in the same order, finish with each stage sooner, or give a pipe more stages"
        raise ProtocolError(
            "unmatched-pipe", event.node.site, f"never ends: {_waiting(role, event)}", *notes, help=note
        )


def _waiting(role: BlockRole, event: Event) -> str:
    assert event.end
    what = "to be released" if event.end.is_sending else "to be sent"
    return f"{quoted(role.name)} waits for a stage of {quoted(event.end.pipe.name)} {what}"


def _variables_in(items: Sequence[Item]) -> Iterator[int]:
    for times, what in items:
        inner = [] if isinstance(what, Event) else list(_variables_in(what))
        if inner or _has_pipes(what):
            yield from (*inner, *itertools.chain(*times))


def _has_pipes(what: Event | list[Item]) -> bool:
    return what.end is not None if isinstance(what, Event) else any(_has_pipes(item.what) for item in what)


def _evaluated(polynomial: Polynomial, values: Mapping[int, int]) -> int:
    return sum(coefficient * math.prod(map(values.__getitem__, product)) for product, coefficient in polynomial.items())


def _run(items: Sequence[Item], values: Mapping[int, int]) -> Iterator[Event]:
    for times, what in items:
        for _ in range(_evaluated(times, values) if _has_pipes(what) else 0):
            yield from [what] if isinstance(what, Event) else _run(what, values)


def _stuck_events(traffic: Mapping[BlockRole, list[Item]], values: Mapping[int, int]) -> dict[BlockRole, Event]:
    """Runs each role as far as it can go. The order in which they take their turns does not change where they end."""
    runs = {role: _run(items, values) for role, items in traffic.items()}
    following = {role: event for role, run in runs.items() if (event := next(run, None))}
    done: Counter[tuple[str, bool, bool]] = Counter()  # by the pipe, whether it is sending, and whether it waits
    for _ in range(_MOST_EVENTS):
        for role, event in following.items():
            assert event.end
            pipe, is_sending = event.end
            available = done[pipe.name, not is_sending, False] + pipe.stages * is_sending
            if not event.waits or done[pipe.name, is_sending, True] < available:
                done[pipe.name, is_sending, event.waits] += 1
                if after := next(runs[role], None):
                    following[role] = after
                else:
                    del following[role]
                break
        else:
            return following
    return {}
