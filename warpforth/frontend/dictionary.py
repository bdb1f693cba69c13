"""A file's own words, in order: its definitions, its constants and its hooks. It reuses what an edit has spared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from warpforth.frontend import constants, hooks
from warpforth.frontend.constants import ConstantDefinition
from warpforth.frontend.definitions import Definition, Setting, check_definition
from warpforth.frontend.events import Trace
from warpforth.frontend.header import Header, HookText
from warpforth.frontend.hooks import Hook
from warpforth.frontend.lexer import Chunk, Token
from warpforth.frontend.problems import Label, Problem
from warpforth.frontend.source import quoted
from warpforth.frontend.steps import Binding, Gap
from warpforth.frontend.summary import UserWord
from warpforth.ir.evaluate import EvaluationError
from warpforth.words import arrays

Bodies = Mapping[tuple[str, str], Definition]  # by each word's identity


@dataclass(eq=False)
class Entries:
    scope: dict[str, Binding]  # as top-level code sees it
    definitions: list[Definition] = field(default_factory=list)
    constants: list[ConstantDefinition] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    names: dict[str, Token] = field(default_factory=dict)  # of the definitions and constants
    problems: list[Problem] = field(default_factory=list)


class Dictionary:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._definitions: dict[Chunk, Definition] = {}
        self._constants: dict[tuple[Chunk, int], ConstantDefinition] = {}
        self._hooks: dict[HookText, Hook] = {}

    def read(self, chunks: Sequence[Chunk], header: Header, included: Mapping[str, Binding], bodies: Bodies) -> Entries:
        base = {**included, **_array_words(header), **header.scope}
        # Hooks and definitions see each other. A round in which no hook's summary changes has got them all right.
        known = self._check_hooks(header, base, only_without=_names_defined(chunks) if header.hooks else set())
        for _ in range(len(header.hooks) + 1):
            given = {hook.text.name.key: hook.active.word for hook in known}
            entries = self._read_chunks(chunks, header, base | given, bodies)
            known = entries.hooks = self._check_hooks(header, entries.scope, only_without=set())
            if given == {hook.text.name.key: hook.active.word for hook in known}:
                break
        self._hooks = {hook.text: hook for hook in known}
        entries.problems += [problem for hook in known for each in hook.definitions for problem in each.problems]
        entries.problems += hooks.recursions(known, entries.definitions) if known else ()
        return entries

    def _check_hooks(self, header: Header, scope: Mapping[str, Binding], *, only_without: set[str]) -> list[Hook]:
        checked = []
        for text in header.hooks.values():
            if not only_without or only_without.isdisjoint(hooks.mentions(text)):
                if text not in self._hooks or not self._hooks[text].holds_in(scope):
                    self._hooks[text] = hooks.check_hook(text, scope, self.setting)
                checked.append(self._hooks[text])
        return checked

    def _read_chunks(
        self, chunks: Sequence[Chunk], header: Header, scope: dict[str, Binding], bodies: Bodies
    ) -> Entries:
        entries = Entries(scope)
        definitions, self._definitions = self._definitions, {}
        known_constants, self._constants = self._constants, {}

        own: dict[tuple[str, str], Definition] = {}
        indexed = 0  # only as a constant needs them, since most files have none that calls a word

        def trace_of(word: UserWord) -> Trace:
            nonlocal indexed
            own.update((each.word.identity, each) for each in entries.definitions[indexed:])
            indexed = len(entries.definitions)
            if (found := bodies.get(word.identity) or own.get(word.identity)) is None:
                raise EvaluationError(f"uses the hook {quoted(word.name)}")
            return found.unit.trace

        for chunk in chunks:
            if chunk.is_definition:
                definition = definitions.get(chunk)
                if definition is None or not definition.unit.parse.holds_in(scope):
                    definition = check_definition(chunk, scope, self.setting)
                self._definitions[chunk] = definition
                entries.definitions.append(definition)
                entries.problems += definition.problems
                if definition.name:
                    _enter(entries, header, definition.name, definition.word)
            elif chunk.needs_checking and "constant" not in scope:
                for position in constants.positions(chunk):
                    constant = known_constants.get((chunk, position))
                    if constant is None or not constant.holds_in(scope):
                        constant = constants.define(chunk, position, scope, self.setting.precision, trace_of)
                    self._constants[chunk, position] = constant
                    entries.constants.append(constant)
                    _enter(entries, header, constant.name, constant.binding)
        return entries


def _enter(entries: Entries, header: Header, name: Token, binding: Binding) -> None:
    """Below the header's names, and above everything else."""
    if (first := entries.names.setdefault(name.key, name)) is not name:
        note = "" if first.text == name.text else "names ignore case"
        message = f"{quoted(name.text)} is defined twice"
        entries.problems.append(Problem("bad-definition", name, message, "", [Label(first, "first here")], note))
        binding = binding._replace(summary=None) if isinstance(binding, UserWord) else Gap.VALUE
    if name.key not in header.scope:
        entries.scope[name.key] = binding


def _array_words(header: Header) -> dict[str, Binding]:
    gaps = [key for key, binding in header.scope.items() if binding is Gap.VALUE]
    words: dict[str, Binding] = {key + suffix: Gap.EFFECT for key in gaps for suffix in arrays.SUFFIXES}
    return words | {word.name.casefold(): word for array in header.arrays for word in arrays.words_of(array)}


def _names_defined(chunks: Sequence[Chunk]) -> set[str]:
    names = {chunk.tokens[1].key for chunk in chunks if chunk.is_definition and len(chunk.tokens) > 1}
    parts = (chunk for chunk in chunks if chunk.needs_checking and not chunk.is_definition)
    return names | {chunk.tokens[position + 1].key for chunk in parts for position in constants.positions(chunk)}
