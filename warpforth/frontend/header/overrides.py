"""The names that a caller may override."""

from collections.abc import Iterable, Iterator

from warpforth.frontend.header.model import Header
from warpforth.frontend.syntax.problems import nearest_header_name
from warpforth.text import quoted

_MAX_NAMES_LISTED = 20


def keys_in(header: Header) -> set[str]:
    """Those whose directives are wrong too."""
    return {key for key, directive in header.declarations.items() if directive.key in ("const", "type", "hook")}


def complaints(header: Header, given: Iterable[str]) -> Iterator[str]:
    """About the first name that is not one of them."""
    keys = keys_in(header)
    if (name := next((each for each in given if each.casefold() not in keys), None)) is None:
        return
    names = [directive.arguments[0].text for key, directive in header.declarations.items() if key in keys]
    meant = nearest_header_name(name, names) or names
    advice = f"it has {', '.join(map(quoted, meant[:_MAX_NAMES_LISTED])) or 'none'}"
    advice += " and more" * (len(meant) > _MAX_NAMES_LISTED)
    if other := header.declarations.get(name.casefold()):
        advice = f"that is a `{other.key}`"
    yield f"the file has no `const`, `type` or `hook` named {quoted(name)}: {advice}"
