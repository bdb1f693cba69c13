"""What the protocol's checks report. A place is a step of some word's outline, so it outlives edits to that word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.tokens import Token
from warpforth.text import quoted


class CallStep(NamedTuple):
    """A call, by its number in the caller's outline."""

    number: int
    callee: UserWord


class Place(NamedTuple):
    """The site of a node in an expansion: a step of the innermost callee, or of the unit itself."""

    text: str  # the word
    number: int
    calls: tuple[CallStep, ...] = ()  # outermost first

    @property
    def path(self) -> tuple[int, ...]:
        """Its step in each word, from the unit inward."""
        return (*(call.number for call in self.calls), self.number)

    @property
    def name(self) -> str:
        return quoted(self.text)


class Note(NamedTuple):
    """Another end of a finding's story."""

    place: Place
    text: str


class Finding(NamedTuple):
    """`complaint` follows the name of the word at `place`."""

    code: str
    place: Place
    complaint: str
    notes: Sequence[Note] = ()
    help: str = ""
    blames_caller: bool = False  # whether the mistake is where the code is called from, rather than in it


class ProtocolError(Exception):
    """Ends the checks of one expansion, at its first mistake."""

    def __init__(
        self, code: str, place: Place, complaint: str, *notes: Note, help: str = "", blames_caller: bool = False
    ) -> None:
        self.finding = Finding(code, place, complaint, notes, help, blames_caller)


@dataclass(frozen=True, slots=True, kw_only=True)
class ProtocolProblem(Problem):
    """A finding, at the unit's own step. `program/protocol_problems.py` finds its places in the callees."""

    finding: Finding
    steps: Sequence[Token]  # the unit's tokens, by their numbers
