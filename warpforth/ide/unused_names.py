"""Finds the names that nothing uses, which an editor dims."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.program.entries import Batch
from warpforth.frontend.summary import SHARED
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File
from warpforth.ide.unit_index import index_of
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.types import Array, Scalar
from warpforth.words import presence
from warpforth.words.block_tiles import DeclaredWord


def unused_words(file: File, parts: Sequence[File]) -> set[str]:
    """Returns the keys of a part's own words and constants that no code uses. `parts` are all of its file's."""
    if file.is_library:
        return set()  # its words are for other files to use
    origin, constants = file.analysis.origin, {name.key for name in file.constants}
    unused = set(file.analysis.entries.names)
    for user in parts if origin == SHARED else [file]:
        visible = constants if user is file else constants - user.analysis.entries.names.keys()
        for unit in _code(user):
            unused.difference_update(token.key for token, word, _ in unit.parse.calls if word.origin == origin)
            unused -= visible & unit.parse.found.keys()
    return unused


def unused_params(file: File) -> list[Token]:
    """Returns the name of each param, array, pipe and panel that no code, expression or dimension uses."""
    header, used = file.header, set[object]().union(*(each.params for each in _usage_in(file)))
    return [
        header.declarations[key].arguments[0]
        for key, binding in header.scope.items()
        if _needs_a_use(binding) and used.isdisjoint([binding, header.flags.get(key + presence.SUFFIX)])
    ]


def _needs_a_use(binding: Binding) -> bool:
    if isinstance(binding, DeclaredWord):
        return not isinstance(binding.declared, BlockRole)  # its threads run the kernel, whether or not code names it
    return isinstance(binding, Array) or (isinstance(binding, Scalar) and not binding.is_dimension)


def unused_locals(file: File) -> list[Token]:
    """Returns the name of each local that is never read."""
    return [name for each in _usage_in(file) for name in each.unread_locals]


class _Usage(NamedTuple):
    """The params that some units name, and the locals that they never read."""

    params: set[Scalar | Array | presence.PresenceFlag | DeclaredWord]
    unread_locals: list[Token]

    @classmethod
    def of(cls, units: Iterable[CheckedUnit]) -> "_Usage":
        indexes = list(map(index_of, units))
        params = {param for index in indexes for param in index.params}
        return cls(params, [local.token for index in indexes for local in index.unused_locals])


_by_batch: WeakKeyDictionary[Batch, _Usage] = WeakKeyDictionary()


def _usage_in(file: File) -> Iterator[_Usage]:
    """Covers all of a part's code. This runs after every edit, so the definitions' share is kept by batch."""
    entries = file.analysis.entries
    yield _Usage.of([*(each.unit for each in file.header.expressions), *(hook.default.unit for hook in entries.hooks)])
    for batch in entries.batches.values():
        if batch not in _by_batch:
            _by_batch[batch] = _Usage.of(each.unit for each in batch.definitions.values())
        yield _by_batch[batch]
    yield _Usage.of([file.analysis.main])


def _code(file: File) -> list[CheckedUnit]:
    return [*(hook.default.unit for hook in file.analysis.entries.hooks), *file.analysis.units]
