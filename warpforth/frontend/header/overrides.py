"""Checks the names that a caller overrides against those that the header declares."""

from collections.abc import Iterable, Iterator, Sequence

from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.syntax import OVERRIDABLE_NAMES, keys_taking
from warpforth.text import listed, quoted
from warpforth.words import presence

OVERRIDABLE = keys_taking(*OVERRIDABLE_NAMES)


def overridable_name(directive: Directive) -> str | None:
    """Returns the name that a directive lets a caller override: its own, or an optional param's flag."""
    if directive.has("optional"):
        return directive.arguments[0].text + presence.SUFFIX
    return directive.arguments[0].text if directive.key in OVERRIDABLE and directive.arguments else None


def unknown_name_errors(header: Header, given: Iterable[str], elsewhere: Sequence[str] = ()) -> Iterator[str]:
    """Yields a message for the first of the given names that cannot be overridden, if there is one.

    A name counts even if its directive has an error. `elsewhere` are those of the file's other kernels.
    """
    declared = header.declarations
    own = {name.casefold(): name for name in map(overridable_name, declared.values() if given else ()) if name}
    if (name := next((each for each in given if each.casefold() not in own), None)) is None:
        return
    lacks = f"has no `const`, `type` or `hook` named {quoted(name)}"
    if name.casefold() in map(str.casefold, elsewhere):
        yield f"the kernel {quoted(header.name)} {lacks}: that belongs to another kernel in the file"
        return
    advice = f"it has {listed([*own.values(), *elsewhere], name)}"
    if not all(each.is_standard for each in header.includes):
        pair = quoted(f"{name}={name}")
        advice += f". If it is a library's, declare it here too, and add {pair} to the `include`"
    if other := declared.get(name.casefold()):
        advice = f"that is a `{other.key}`"
    yield f"the file {lacks}: {advice}"
