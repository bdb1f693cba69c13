"""Finds the names that nothing uses, which an editor dims."""

from collections.abc import Iterator, Sequence

from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.summary import SHARED
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File
from warpforth.ide.unit_index import index_of
from warpforth.ir.types import Array, Scalar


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
    """Returns the name of each param, shared array and private array that no code, expression or dimension uses."""
    header = file.header
    unused = {
        binding: key
        for key, binding in header.scope.items()
        if isinstance(binding, Array) or (isinstance(binding, Scalar) and not binding.is_dimension)
    }
    for unit in (*(each.unit for each in header.expressions), *reversed(_code(file))):
        if not unused:
            break
        for binding in index_of(unit).params if unit.parse.found else ():
            unused.pop(binding, None)
    return [header.declarations[key].arguments[0] for key in unused.values()]


def unused_locals(file: File) -> Iterator[Token]:
    """Yields the name of each local that is never read."""
    for unit in _code(file):
        if unit.graph.locals:
            yield from (local.token for local in index_of(unit).unused_locals)


def _code(file: File) -> list[CheckedUnit]:
    return [*(hook.default.unit for hook in file.analysis.entries.hooks), *file.analysis.units]
