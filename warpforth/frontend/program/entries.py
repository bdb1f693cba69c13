"""A dictionary's checked words, and the batches of them that are reused together."""

from dataclasses import dataclass, field
from functools import cached_property

from warpforth.frontend.program.configuration import HookOverride
from warpforth.frontend.program.constants import ConstantDefinition
from warpforth.frontend.program.costs import Costs, Work
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.hooks import Hook
from warpforth.frontend.summary import Identity
from warpforth.frontend.syntax.parser import Parse, UnknownWord
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Token


@dataclass(eq=False, kw_only=True)
class Entries:
    """The checked words of some chunks. Each table is in the order of the text."""

    scope: dict[str, Binding] = field(default_factory=dict)
    definitions: dict[Chunk, Definition] = field(default_factory=dict)
    constants: dict[tuple[Chunk, int], ConstantDefinition] = field(default_factory=dict)  # by the definer's place
    bodies: dict[Identity, Definition] = field(default_factory=dict)
    names: dict[str, Token] = field(default_factory=dict)  # of the definitions and constants
    redefined: set[str] = field(default_factory=set)  # the keys of `names` that hide an earlier word
    code: list[Chunk] = field(default_factory=list)  # the chunks that hold top-level code
    local_definers: frozenset[str] = frozenset()  # the keys of the defining words that top-level locals hide
    unclosed: list[Definition] = field(default_factory=list)
    unknown: list[UnknownWord] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def extend(self, batch: "Batch") -> None:
        """Adds all of a batch but its names and their meanings, which later chunks need as soon as they are read."""
        self.definitions |= batch.definitions
        self.constants |= batch.constants
        self.redefined |= batch.redefined
        self.code += batch.code
        self.local_definers = batch.local_definers
        self.unclosed += batch.unclosed
        self.unknown += batch.unknown
        self.problems += batch.problems


@dataclass(eq=False, kw_only=True)
class Batch(Entries):
    """The entries of a few neighbouring chunks, with all that they took from the chunks above.

    An edit leaves most batches as they were, and each of those is then validated and added by a few calls into C.
    """

    chunks: list[Chunk]
    found: dict[str, Binding] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)
    local_definers_above: frozenset[str] = frozenset()
    work: Work = (0, 0)
    is_reusable: bool = True  # False if it depends on more than `found` and `missing` say

    def depend_on(self, parse: Parse) -> None:
        self.found.update(item for item in parse.found.items() if item[0] not in self.scope)
        self.missing.update(parse.missing)

    def is_valid_after(self, above: "DictionaryEntries") -> bool:
        """Whether reading the batch's chunks again would give the same entries."""
        return (
            self.is_reusable
            and self.local_definers_above == above.local_definers
            and self.found.items() <= above.scope.items()
            and above.scope.keys().isdisjoint(self.missing)
            and above.costs.can_afford(self.work)
        )


@dataclass(eq=False, kw_only=True)
class DictionaryEntries(Entries):
    """All the checked words of a kernel or a library. `scope` is as top-level code sees it."""

    costs: Costs
    header_names: dict[str, Binding]
    hooks: list[Hook] = field(default_factory=list)
    replacements: dict[HookOverride, Definition] = field(default_factory=dict)  # of its libraries' hooks
    batches: dict[Chunk, Batch] = field(default_factory=dict)  # by the first chunk of each

    @cached_property
    def exports(self) -> dict[str, Binding]:
        """The names that a file gets by including this one, with what each means."""
        return {key: self.scope[key] for key in self.names if key not in self.header_names}
