"""Words the faults of pipes: a deadlock, with where each role stands, and a stage that does not go round."""

from collections.abc import Iterator
from typing import NamedTuple

from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.abi.places import Cause, Trap
from warpforth.backends.cpu.code import CpuCode
from warpforth.diagnostics.diagnostic import Related
from warpforth.diagnostics.sites import describe_site, related_places
from warpforth.ir.block_tiles import BlockRole, PipeEnd
from warpforth.text import quoted


class _Standing(NamedTuple):
    role: BlockRole
    place: Trap | None  # None if it has ended
    stage: int

    def __str__(self) -> str:
        role = quoted(self.role.name)
        if self.place is None:
            return f"{role} has ended"
        if not isinstance(end := self.place.subject, PipeEnd):
            return f"{role} waits for the whole block"
        pipe, number = quoted(end.pipe.name), self.stage + 1
        if end.is_sending:
            freed = number - end.pipe.stages
            return f"{role} waits for {quoted(end.pipe.receiver.name)} to release stage {freed:,} of {pipe}"
        return f"{role} waits for {quoted(end.pipe.sender.name)} to send stage {number:,} of {pipe}"


def _standings(code: CpuCode, report: Report) -> Iterator[_Standing]:
    for role, place, stage in zip(code.roles, report.role_places, report.role_stages, strict=False):
        yield _Standing(role, code.traps[place - 1] if place else None, stage)


def describe_deadlock(trap: Trap, code: CpuCode, report: Report) -> tuple[str, list[Related]]:
    """The message, and the place of each role that waits elsewhere than at the trap."""
    standings, related = list(_standings(code, report)), list[Related]()
    for each in standings:
        if each.place and each.place.site != trap.site:
            related += related_places(each.place.site, trap.site, str(each), f"called here by {quoted(each.role.name)}")
    return f"nothing can end the wait of {describe_site(trap.site)}: {'; '.join(map(str, standings))}", related


def describe_stage_fault(trap: Trap, end: PipeEnd) -> str:
    word, pipe = describe_site(trap.site), quoted(end.pipe.name)
    taken, given = ("reserved", "sent") if end.is_sending else ("received", "released")
    if trap.cause is Cause.STAGE_NOT_HELD:
        return f"{word} is given a stage of {pipe} that this warp does not hold: it has been {given} already"
    if trap.cause is Cause.STAGE_KEPT:
        return f"the block has ended, but the stage of {pipe} that {word} {taken} here was never {given}"
    return (
        f"the block has ended, but {quoted(end.pipe.receiver.name)} never received a stage that {word} sent to {pipe}"
    )
