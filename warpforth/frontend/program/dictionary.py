"""Checks the words of a kernel or a library in order: its definitions, its constants and its hooks."""

from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import pairwise

from warpforth import limits
from warpforth.frontend.header.model import Header
from warpforth.frontend.program import constants, data_space, hooks
from warpforth.frontend.program.configuration import HookOverride
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.definitions import CheckSettings, Definition, check_definition
from warpforth.frontend.program.entries import Batch, DictionaryEntries, Entries
from warpforth.frontend.summary import Identity, UserWord
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.resolved_tokens import Binding, Placeholder
from warpforth.frontend.syntax.tokens import Chunk, Token
from warpforth.frontend.walk.graph import UnitGraph
from warpforth.text import quoted
from warpforth.words import VOCABULARY, arrays, data, records

Bodies = ChainMap[Identity, Definition]

_CHUNKS_IN_A_BATCH = 48


class DictionaryChecker:
    """Checks one version of the words. It keeps each earlier result whose text and names have not changed.

    `included_bodies` are the definitions of the included words. `previous` must have the same `settings`.
    """

    def __init__(
        self, header: Header, settings: CheckSettings, included_bodies: Bodies, previous: DictionaryEntries | None
    ) -> None:
        self._header = header
        self._settings = settings
        self._included_bodies = included_bodies
        self._previous = previous or DictionaryEntries(costs=Costs.none(), header_names={})
        self._hooks = {hook.declaration: hook for hook in self._previous.hooks}

    def read(
        self, chunks: list[Chunk], included: Mapping[str, Binding], overrides: Sequence[HookOverride], spent: Costs
    ) -> DictionaryEntries:
        """Checks all the words. `included` has the included names, and `spent` is the cost of what came before."""
        header = self._header
        base = {**included, **array_words(header), **header.scope}
        # Hooks and definitions see each other, so both are checked in rounds until no hook's summary changes.
        entries = DictionaryEntries(scope=base, costs=spent.copy(), header_names=header.scope)
        self._check_hooks(entries, skip_mentioning=_names_defined(chunks) if header.hooks else set())
        for _ in range(min(len(header.hooks), limits.HOOK_DEPTH) + 1):
            given = {hook.declaration.name.key: hook.active.word for hook in entries.hooks}
            entries = DictionaryEntries(scope=base | given, costs=spent.copy(), header_names=header.scope)
            self._read_chunks(chunks, entries)
            self._check_hooks(entries, skip_mentioning=set())
            has_converged = given == {hook.declaration.name.key: hook.active.word for hook in entries.hooks}
            if has_converged or entries.costs.checking.is_exhausted:
                break
            self._previous = entries
        for each in overrides:
            self._check_override(each, entries)
        active = [*(hook.active for hook in entries.hooks), *entries.replacements.values()]
        entries.bodies.update((each.word.identity, each) for each in active)
        # A library that is given code for a hook can call back into this file.
        bodies = ChainMap(entries.bodies, *self._included_bodies.maps) if overrides else entries.bodies
        if problem := hooks.check_calls(active, bodies):
            entries.problems.append(problem)
        return entries

    def _check_override(self, hook: HookOverride, entries: DictionaryEntries) -> None:
        """Checks this file's code for a library's hook, which sees all that a hook of its own would."""
        definition, (name, value, code) = self._previous.replacements.get(hook), hook.override
        is_exhausted = entries.costs.checking.is_exhausted
        if is_exhausted or not (definition and definition.is_valid_in(entries.scope)):
            settings = self._settings._replace(max_cost=0) if is_exhausted else self._settings
            definition = hooks.check_replacement(hook.default, name, value, code, entries.scope, settings)
            definition.word = definition.word._replace(name=hook.name)
        entries.replacements[hook] = definition
        _account_for(definition, entries, entries.costs)

    def _check_hooks(self, entries: DictionaryEntries, *, skip_mentioning: set[str]) -> None:
        """Checks each hook in the current scope, except those that mention a name in `skip_mentioning`."""
        for declaration in self._header.hooks.values():
            if not skip_mentioning or skip_mentioning.isdisjoint(hooks.mentioned_names(declaration)):
                if entries.costs.checking.is_exhausted:
                    hook = hooks.check_hook(declaration, entries.scope, self._settings._replace(max_cost=0))
                elif declaration in self._hooks and self._hooks[declaration].is_valid_in(entries.scope):
                    hook = self._hooks[declaration]
                else:
                    hook = self._hooks[declaration] = hooks.check_hook(declaration, entries.scope, self._settings)
                entries.hooks.append(hook)
                for definition in hook.definitions:
                    _account_for(definition, entries, entries.costs)

    def _read_chunks(self, chunks: list[Chunk], entries: DictionaryEntries) -> None:
        known, position = self._previous.batches, 0
        while position < len(chunks):
            batch = known.get(chunks[position])
            if (
                batch
                and batch.chunks == chunks[position : position + len(batch.chunks)]
                and batch.is_valid_after(entries)
            ):
                entries.scope |= batch.scope
                entries.names |= batch.names
                entries.bodies |= batch.bodies
                entries.costs.add(batch.work)
            else:
                following = chunks[position : position + _CHUNKS_IN_A_BATCH]
                end = next((n for n, chunk in enumerate(following) if n and chunk in known), None)
                batch = self._read_batch(following[:end], entries)
            entries.extend(batch)
            entries.batches[chunks[position]] = batch
            position += len(batch.chunks)

    def _read_batch(self, chunks: list[Chunk], entries: DictionaryEntries) -> Batch:
        """Checks the definitions and the constants of some chunks, adding each name to the scope."""
        hidden, before = entries.local_definers, entries.costs.spent
        batch = Batch(chunks=chunks, local_definers=hidden, local_definers_above=hidden)
        for chunk in chunks:
            if chunk.is_definition:
                self._read_definition(chunk, batch, entries)
            elif chunk.needs_checking:
                batch.code.append(chunk)
                self._read_declarations(chunk, batch, entries)
        batch.work = entries.costs.since(before)
        batch.is_reusable &= not entries.costs.is_exhausted
        return batch

    def _read_definition(self, chunk: Chunk, batch: Batch, entries: DictionaryEntries) -> None:
        definition = self._previous.definitions.get(chunk)
        if entries.costs.checking.is_exhausted:
            definition = check_definition(chunk, entries.scope, self._settings._replace(max_cost=0))
        elif not (definition and definition.is_valid_in(entries.scope)):
            definition = check_definition(chunk, entries.scope, self._settings)
        identity = definition.word.identity
        batch.definitions[chunk] = batch.bodies[identity] = entries.bodies[identity] = definition
        batch.depend_on(definition.unit.parse)
        _account_for(definition, batch, entries.costs)
        if definition.name:
            _define(definition.name, definition.word, batch, entries)

    def _read_declarations(self, chunk: Chunk, batch: Batch, entries: DictionaryEntries) -> None:
        positions = list(
            constants.positions(chunk, lambda key: key in batch.local_definers or _look_up(key, batch, entries))
        )
        names = {position + 1 for position in positions}
        for position, end in pairwise([*positions, len(chunk.tokens)]):
            self._read_declaration(chunk, range(position, end), names, batch, entries)
        batch.local_definers |= constants.hidden_by_locals(chunk)

    def _read_declaration(
        self, chunk: Chunk, extent: range, names: Container[int], batch: Batch, entries: DictionaryEntries
    ) -> None:
        """Checks the declaration that starts `extent`, which runs to the next. `names` are all the names' positions."""
        position = extent.start

        def graph_of(word: UserWord) -> UnitGraph | None:
            body = entries.bodies.get(word.identity) or self._included_bodies.get(word.identity)
            return body.unit.graph if body else None

        constant, steps = self._previous.constants.get((chunk, position)), entries.costs.evaluation
        if not steps.is_exhausted:
            if not (constant and constant.extent == extent and constant.is_valid_in(entries.scope, graph_of)):
                evaluation = constants.Evaluation(entries.scope, self._settings.precision, graph_of)
                if data.DEFINERS[chunk.tokens[position].key] in data.CONSTANT_DEFINERS:
                    constant = constants.define(chunk, position, names, evaluation)
                else:
                    constant = data_space.define(chunk, position, extent.stop, names, evaluation, self._settings.origin)
                constant.extent = extent
            steps.add(constant.steps)
        if constant is None or steps.is_exhausted:
            constant = constants.out_of_steps(chunk, position)
        batch.constants[chunk, position] = constant
        batch.depend_on(constant.parse)
        batch.is_reusable &= not (constant.problem or constant.callees)  # a summary does not say what a word computes
        _define(constant.name, constant.binding, batch, entries)


def _account_for(definition: Definition, entries: Entries, costs: Costs) -> None:
    """Adds a definition's cost and its problems."""
    entries.problems += costs.problems_of(definition.unit, definition.problems)
    if definition.is_closed:
        entries.unknown += definition.unit.parse.unknown
    else:
        entries.unclosed.append(definition)


def _look_up(key: str, batch: Batch, entries: DictionaryEntries) -> Binding | None:
    """Looks a name up in the scope, and records that the batch depends on the answer."""
    binding = entries.scope.get(key)
    if binding is None:
        batch.missing.add(key)
    elif key not in batch.scope:
        batch.found[key] = binding
    return binding


def _define(name: Token, binding: Binding, batch: Batch, entries: DictionaryEntries) -> None:
    """Adds a name to the scope. It hides built-in and included words, but not a name that the header declares."""
    key = name.key
    hidden = _look_up(key, batch, entries)
    batch.is_reusable &= hidden is None  # the scope does not tell an included word from one of the file's own
    if (first := entries.names.setdefault(key, name)) is name:
        batch.names[key] = name
    else:
        note = "" if first.text == name.text else "names ignore case"
        message = f"{quoted(name.text)} is defined twice"
        batch.problems.append(Problem("bad-definition", name, message, related=[Label(first, "first here")], help=note))
        binding = binding._replace(summary=None) if isinstance(binding, UserWord) else Placeholder.VALUE
    if key not in entries.header_names:
        if first is name and (hidden is not None or key in VOCABULARY):
            batch.redefined.add(key)
        entries.scope[key] = batch.scope[key] = binding


def array_words(header: Header) -> dict[str, Binding]:
    """Returns `X[]`, `X[]@` and `X[]!` for each array, `B?` for each optional param, and the fields' words.

    A wrong declaration gets placeholders.
    """
    placeholders = [key for key, binding in header.scope.items() if binding is Placeholder.VALUE]
    words: dict[str, Binding] = {
        key + suffix: Placeholder.EFFECT for key in placeholders for suffix in arrays.SUFFIX_KEYS
    }
    words |= header.flags
    words |= field_words(header, header.named_types)
    return words | {word.name.casefold(): word for array in header.arrays for word in arrays.words_of(array)}


def field_words(header: Header, keys: Iterable[str]) -> dict[str, Binding]:
    """Returns the words of the fields, for each of these names of a header's types that stands for a record."""
    words: dict[str, Binding] = {}
    for key in keys:
        if (dtype := header.named_types[key]) and dtype.is_record:
            words |= records.words_of(
                header.declarations[key].arguments[0].text if key in header.types else dtype.name, dtype
            )
    return words


def names_in(chunk: Chunk, is_hidden: Callable[[str], object] = lambda key: False) -> list[Token]:
    """Returns the names that a chunk declares, without checking it. `is_hidden` is as for `constants.positions`."""
    if chunk.is_definition:
        return chunk.tokens[1:2]
    return (
        [chunk.tokens[position + 1] for position in constants.positions(chunk, is_hidden)]
        if chunk.needs_checking
        else []
    )


def _names_defined(chunks: Sequence[Chunk]) -> set[str]:
    return {name.key for chunk in chunks for name in names_in(chunk)}
