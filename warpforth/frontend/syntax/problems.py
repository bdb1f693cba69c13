"""Problems: diagnostics as the checker holds them, placed by span so that they can be kept across edits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from warpforth.diagnostics.diagnostic import Severity
from warpforth.frontend.syntax.tokens import Span
from warpforth.text import nearest

# How many names a misspelt one is compared with, so that the work does not grow as mistakes times names.
MAX_GUESSES = 100


# Errors that do not prevent code generation. The original WarpForth's commands take them as warnings.
COMPILABLE_ERRORS = ("type-mismatch", "out-of-bounds", "misaligned", "runaway-loop", "late-redefinition")
SEVERITIES = {
    "stack-underflow": Severity.ERROR,
    "unbalanced-branches": Severity.ERROR,
    "unbalanced-loop": Severity.ERROR,
    "unbalanced-return-stack": Severity.ERROR,
    "dynamic-index": Severity.ERROR,
    "effect-mismatch": Severity.ERROR,
    "unknown-word": Severity.ERROR,
    "bad-control-flow": Severity.ERROR,
    "bad-definition": Severity.ERROR,
    "bad-ptx": Severity.ERROR,
    "unknown-array": Severity.ERROR,
    "unguarded-optional": Severity.ERROR,
    "tile-mismatch": Severity.ERROR,
    "record-mismatch": Severity.ERROR,
    "bad-each": Severity.ERROR,
    "bad-stage": Severity.ERROR,
    "pending-sum": Severity.ERROR,
    "wrong-role": Severity.ERROR,
    "unmatched-pipe": Severity.ERROR,
    "bad-header": Severity.ERROR,
    "bad-literal": Severity.ERROR,
    "limit-exceeded": Severity.ERROR,
    **dict.fromkeys(COMPILABLE_ERRORS, Severity.ERROR),
    "address-space": Severity.WARNING,
    "divergent-barrier": Severity.WARNING,
    "shadowed-name": Severity.WARNING,
    "constant-test": Severity.WARNING,
    "unread-local": Severity.WARNING,
    "unused-values": Severity.HINT,
}


class Label(NamedTuple):
    """A note at another span that helps to explain a problem."""

    span: Span
    text: str


class Replacement(NamedTuple):
    """An edit that would fix a problem."""

    title: str
    span: Span
    text: str
    is_a_guess: bool = False


@dataclass(frozen=True, slots=True)
class Problem:
    """An error, a warning or a hint. `Analysis.diagnostic` gives it lines and columns."""

    code: str
    span: Span
    message: str
    label: str = ""
    related: Sequence[Label] = ()
    help: str = ""
    fixes: Sequence[Replacement] = ()

    @property
    def is_error(self) -> bool:
        return SEVERITIES[self.code] is Severity.ERROR

    @property
    def is_fatal(self) -> bool:
        """Whether the problem prevents code from being generated, even leniently."""
        return self.is_error and self.code not in COMPILABLE_ERRORS

    @property
    def severity_rank(self) -> tuple[bool, bool]:
        """A sort key that puts fatal errors first, and warnings last."""
        return not self.is_fatal, not self.is_error


def nearest_header_name(text: str, names: Iterable[str]) -> list[str]:
    """Suggests at most one name for a misspelt one, from the first `MAX_GUESSES` of a header's names."""
    return nearest(text, islice(names, MAX_GUESSES), 1)
