"""Checks a file's own words in order: its definitions, its constants and its hooks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from warpforth import limits
from warpforth.frontend.header.model import Header, HookDeclaration
from warpforth.frontend.program import constants, hooks
from warpforth.frontend.program.constants import ConstantDefinition
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.definitions import CheckSettings, Definition, check_definition
from warpforth.frontend.program.hooks import Hook
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Placeholder
from warpforth.frontend.syntax.tokens import Chunk, Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.text import quoted
from warpforth.words import VOCABULARY, arrays

Bodies = Mapping[tuple[str, str], Definition]  # by each word's identity


@dataclass(eq=False)
class DictionaryEntries:
    """A file's checked words, with their problems and the scope that they make."""

    scope: dict[str, Binding]  # as top-level code sees it
    costs: Costs
    definitions: list[Definition] = field(default_factory=list)
    constants: list[ConstantDefinition] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    names: dict[str, Token] = field(default_factory=dict)  # of the definitions and constants
    redefined: set[str] = field(default_factory=set)  # the keys of `names` that hide an earlier word
    problems: list[Problem] = field(default_factory=list)

    def account_for(self, definition: Definition) -> None:
        """Adds a definition's cost and its problems."""
        self.problems += self.costs.problems_of(definition.unit, definition.problems)


class DictionaryChecker:
    """Checks a file's words, and keeps each result until its text or a name that it uses changes."""

    def __init__(self, settings: CheckSettings) -> None:
        self.settings = settings
        self._definitions: dict[Chunk, Definition] = {}
        self._constants: dict[tuple[Chunk, int], ConstantDefinition] = {}
        self._hooks: dict[HookDeclaration, Hook] = {}

    def read(
        self, chunks: Sequence[Chunk], header: Header, included: Mapping[str, Binding], bodies: Bodies, spent: Costs
    ) -> DictionaryEntries:
        """Checks all of the file's words.

        `included` and `bodies` are the names and the definitions of the included words. `spent` is what the header and
        the included files have cost.
        """
        base = {**included, **_array_words(header), **header.scope}
        # Hooks and definitions see each other, so both are checked in rounds until no hook's summary changes.
        entries = DictionaryEntries(base, spent.copy())
        self._check_hooks(header, entries, skip_mentioning=_names_defined(chunks) if header.hooks else set())
        for _ in range(min(len(header.hooks), limits.HOOK_DEPTH) + 1):
            given = {hook.declaration.name.key: hook.active.word for hook in entries.hooks}
            entries = DictionaryEntries(base | given, spent.copy())
            self._read_chunks(chunks, header, entries, bodies)
            self._check_hooks(header, entries, skip_mentioning=set())
            has_converged = given == {hook.declaration.name.key: hook.active.word for hook in entries.hooks}
            if has_converged or entries.costs.checking.is_exhausted:
                break
        self._hooks = {each: self._hooks[each] for each in header.hooks.values() if each in self._hooks}
        if header.hooks and (problem := hooks.check_calls(entries.hooks, entries.definitions)):
            entries.problems.append(problem)
        return entries

    def _check_hooks(self, header: Header, entries: DictionaryEntries, *, skip_mentioning: set[str]) -> None:
        """Checks each hook in the current scope, except those that mention a name in `skip_mentioning`."""
        for declaration in header.hooks.values():
            if not skip_mentioning or skip_mentioning.isdisjoint(hooks.mentioned_names(declaration)):
                if entries.costs.checking.is_exhausted:
                    hook = hooks.check_hook(declaration, entries.scope, self.settings._replace(max_cost=0))
                elif declaration in self._hooks and self._hooks[declaration].is_valid_in(entries.scope):
                    hook = self._hooks[declaration]
                else:
                    hook = self._hooks[declaration] = hooks.check_hook(declaration, entries.scope, self.settings)
                entries.hooks.append(hook)
                for definition in hook.definitions:
                    entries.account_for(definition)

    def _read_chunks(self, chunks: Sequence[Chunk], header: Header, entries: DictionaryEntries, bodies: Bodies) -> None:
        """Checks the definitions and the constants in order, adding each name to the scope."""
        scope, (checking, evaluation) = entries.scope, entries.costs
        definitions, self._definitions = self._definitions, {}
        known_constants, self._constants = self._constants, {}

        own: dict[tuple[str, str], Definition] = {}
        indexed = 0  # definitions go into `own` only on demand, since few constants call a word

        def graph_of(word: UserWord) -> UnitGraph | None:
            nonlocal indexed
            own.update((each.word.identity, each) for each in entries.definitions[indexed:])
            indexed = len(entries.definitions)
            if word.identity not in own and word.identity in bodies:
                own[word.identity] = bodies[word.identity]
            return own[word.identity].unit.graph if word.identity in own else None

        for chunk in chunks:
            if chunk.is_definition:
                definition = definitions.get(chunk)
                if checking.is_exhausted:
                    definition = check_definition(chunk, scope, self.settings._replace(max_cost=0))
                else:
                    if definition is None or not definition.unit.parse.is_valid_in(scope):
                        definition = check_definition(chunk, scope, self.settings)
                    self._definitions[chunk] = definition
                entries.definitions.append(definition)
                entries.account_for(definition)
                if definition.name:
                    _define(entries, header, definition.name, definition.word)
            elif chunk.needs_checking and "constant" not in scope:
                for position in constants.positions(chunk):
                    constant = known_constants.get((chunk, position))
                    if not evaluation.is_exhausted:
                        if constant is None or not constant.is_valid_in(scope, graph_of):
                            constant = constants.define(chunk, position, scope, self.settings.precision, graph_of)
                        self._constants[chunk, position] = constant
                        evaluation.add(constant.steps)
                    if constant is None or evaluation.is_exhausted:
                        constant = constants.out_of_steps(chunk, position)
                    entries.constants.append(constant)
                    _define(entries, header, constant.name, constant.binding)


def _define(entries: DictionaryEntries, header: Header, name: Token, binding: Binding) -> None:
    """Adds a name to the scope. It hides built-in and included words, but not a name that the header declares."""
    key = name.key
    if (first := entries.names.setdefault(key, name)) is not name:
        note = "" if first.text == name.text else "names ignore case"
        message = f"{quoted(name.text)} is defined twice"
        entries.problems.append(
            Problem("bad-definition", name, message, related=[Label(first, "first here")], help=note)
        )
        binding = binding._replace(summary=None) if isinstance(binding, UserWord) else Placeholder.VALUE
    if key not in header.scope:
        if first is name and (key in entries.scope or key in VOCABULARY):
            entries.redefined.add(key)
        entries.scope[key] = binding


def _array_words(header: Header) -> dict[str, Binding]:
    """Returns `X[]`, `X[]@` and `X[]!` for each array, and placeholders for those of each wrong declaration."""
    placeholders = [key for key, binding in header.scope.items() if binding is Placeholder.VALUE]
    words: dict[str, Binding] = {key + suffix: Placeholder.EFFECT for key in placeholders for suffix in arrays.SUFFIXES}
    return words | {word.name.casefold(): word for array in header.arrays for word in arrays.words_of(array)}


def _names_defined(chunks: Sequence[Chunk]) -> set[str]:
    names = {chunk.tokens[1].key for chunk in chunks if chunk.is_definition and len(chunk.tokens) > 1}
    parts = (chunk for chunk in chunks if chunk.needs_checking and not chunk.is_definition)
    return names | {chunk.tokens[position + 1].key for chunk in parts for position in constants.positions(chunk)}
