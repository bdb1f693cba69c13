"""Finds the names that nothing uses, which an editor dims."""

from collections.abc import Iterator

from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.syntax.tokens import Token
from warpforth.ide.file import File
from warpforth.ide.unit_index import index_of
from warpforth.ir.types import Array, Scalar


def unused_words(file: File) -> set[str]:
    """Returns the keys of the kernel's own words and constants that no code uses."""
    if file.header.kernel is None:
        return set()  # a library's words are for other files to use
    units = _code(file)
    used = {token.key for unit in units for token, word, _ in unit.parse.calls if not word.origin}
    constants = {name.key for name in file.constants}
    found = {key for unit in units for key in constants & unit.parse.found.keys()}
    return file.analysis.entries.names.keys() - used - found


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
