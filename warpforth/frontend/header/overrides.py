"""Checks the names that a caller overrides against those that the header declares."""

from collections.abc import Iterable, Iterator

from warpforth.frontend.header.model import Header
from warpforth.frontend.header.syntax import OVERRIDABLE_NAMES, keys_taking
from warpforth.frontend.syntax.problems import nearest_header_name
from warpforth.text import quoted

OVERRIDABLE = keys_taking(*OVERRIDABLE_NAMES)
_MAX_NAMES_LISTED = 20


def _overridable_keys(header: Header) -> set[str]:
    """Returns the key of each `const`, `type` and `hook`, even if its directive has an error."""
    return {key for key, directive in header.declarations.items() if directive.key in OVERRIDABLE}


def unknown_name_errors(header: Header, given: Iterable[str]) -> Iterator[str]:
    """Yields a message for the first of the given names that cannot be overridden, if there is one."""
    keys = _overridable_keys(header)
    if (name := next((each for each in given if each.casefold() not in keys), None)) is None:
        return
    names = [directive.arguments[0].text for key, directive in header.declarations.items() if key in keys]
    meant = nearest_header_name(name, names) or names
    advice = f"it has {', '.join(map(quoted, meant[:_MAX_NAMES_LISTED])) or 'none'}"
    if len(meant) > _MAX_NAMES_LISTED:
        advice += " and more"
    if other := header.declarations.get(name.casefold()):
        advice = f"that is a `{other.key}`"
    yield f"the file has no `const`, `type` or `hook` named {quoted(name)}: {advice}"
