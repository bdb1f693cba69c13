"""The refactorings that an editor offers for a cursor or a selection."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide.file import Edit
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.extract import extract
from warpforth.ide.refactor.inline import inline_call, inline_everywhere, mention_in
from warpforth.ide.refactor.lines import formatted_edits
from warpforth.ide.refactor.rewrite import Rewrite
from warpforth.ide.refactor.verifier import verify
from warpforth.text import quoted

_MANY_CALLS = 100


class RefactoringKind(StrEnum):
    EXTRACT = "extract"
    INLINE = "inline"


class Refactoring(NamedTuple):
    """A refactoring of which nothing has been worked out yet. `plan` checks no text, and raises `RefusedError`."""

    title: str
    kind: RefactoringKind
    plan: Callable[[], Rewrite]
    is_large: bool = False  # whether even planning it is too slow for each move of the cursor


def refactorings(parts: Parts, region: Region) -> Iterator[Refactoring]:
    if parts[0].is_standard:
        return
    yield Refactoring("Extract a word", RefactoringKind.EXTRACT, partial(extract, parts, region))
    if mention := mention_in(parts, region):
        name = quoted(mention.symbol.declaration.text)
        if mention.is_a_call:
            yield Refactoring(f"Inline {name} here", RefactoringKind.INLINE, partial(inline_call, parts, mention))
        if mention.is_in_own_file:
            everywhere = partial(inline_everywhere, parts, mention.symbol)
            is_large = mention.file.text.casefold().split().count(mention.token.key) > _MANY_CALLS
            yield Refactoring(f"Inline {name} everywhere, and remove it", RefactoringKind.INLINE, everywhere, is_large)


def finished(workspace: Workspace, checked: CheckedFile, plan: Rewrite) -> list[Edit]:
    """Verifies a refactoring's plan, and returns its edits, formatted. Raises `RefusedError`."""
    return formatted_edits(plan, verify(workspace, checked, [plan]))
