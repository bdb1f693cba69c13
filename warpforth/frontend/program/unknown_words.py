"""Reports the `unknown-word` errors, each with the most useful guess at what was meant."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from warpforth.diagnostics.source_files import has_undecoded_bytes
from warpforth.frontend.header.model import Header
from warpforth.frontend.program import includes
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.typos import is_typo
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.tokens import Span, Token
from warpforth.ir.types import Array
from warpforth.text import nearest, one_of, quoted
from warpforth.words import VOCABULARY, unsupported

_INDEXED = re.compile(r"([^\[]+)\[([\w,-]+)\]([@!]?)")
_MISSING_SPACE = re.compile(r"(?P<left>.+)(?P<right>[;}@!+*])")


def _with_advice(
    token: Token, names: Sequence[str] | None, definitions: Mapping[str, Token], header: Header
) -> Problem:
    """Reports one unknown word.

    `names` are those in scope, or None to skip the costly search for a similar one. `definitions` are all of the file's
    own names.
    """

    def problem(help: str, *fixes: Replacement, related: tuple[Label, ...] = ()) -> Problem:
        return Problem(
            "unknown-word", token, f"unknown word {quoted(token.text)}", related=related, help=help, fixes=fixes
        )

    def fix(text: str) -> Replacement:
        return Replacement(f"Change to {quoted(text)}", token, text)

    if has_undecoded_bytes(token.text):
        return problem("these bytes are not UTF-8: save the file as UTF-8")
    if below := definitions.get(token.key):
        return problem("a definition sees only the definitions above it", related=(Label(below, "defined here"),))
    if token.key in header.types:
        return problem("that is a `type`, which only the header's declarations can use")
    match = _INDEXED.fullmatch(token.text[:80])
    if match and isinstance(array := header.scope.get(match[1].casefold()), Array):
        written = f"{match[2].replace(',', ' ')} {array.name}[]{match[3] or '@'}"
        return problem(f"indices come first, on the stack: write {quoted(written)}", fix(written))
    if advice := unsupported.advice_for(token.text):
        fixes = (fix(each)._replace(is_a_guess=not advice.is_exact) for each in advice.replacements)
        return problem(advice.help, *fixes)
    if is_number(plain := token.text.replace("_", "")):
        return problem(f"a number has no separators: write {quoted(plain)}", fix(plain))
    if is_number(plain.replace(",", "")):  # no fix, since a comma may mean any of three things
        return problem("a number has no commas: a fraction follows a point, and white space separates two numbers")
    if invisible := next((character for character in token.text if not character.isprintable()), None):
        return problem(f"it contains the invisible character U+{ord(invisible):04X}")
    if token.text.startswith("(") and token.text.endswith(")"):
        return problem("a comment starts with `(` and a space", fix(f"( {token.text[1:-1]} )"))
    if token.text.startswith("{"):
        return problem("a list of locals has spaces inside its braces: `{ a b }`")
    if token.text.startswith("\\") and not nearest(token.text, (each for each in names or () if each[0] == "\\")):
        comment = Replacement("Put a space after `\\`", token, f"\\ {token.text[1:]}")
        return problem("a comment starts with `\\` and a space", comment)
    if names is None:
        return problem("")
    known = [*(word.name for word in VOCABULARY.values()), *names]
    if spaced := _with_missing_space(token.text, {name.casefold() for name in known}):
        return problem(f"only white space separates words: write {quoted(spaced)}", fix(spaced))
    meant = nearest(token.text, known)
    if not meant and re.match(r"[-+]?[$%.]?[0-9]", token.text):
        return problem("it is not a number either: those look like `42`, `$FF`, `%101`, `2.5` or `1e-3`")
    provided = (VOCABULARY.keys() | includes.standard_words().keys()) - definitions.keys() - header.scope.keys()
    if likely := [name for name in meant if is_typo(token.text, name, is_user_defined=name.casefold() not in provided)]:
        guesses = (fix(name)._replace(is_a_guess=True) for name in likely)
        return problem(f"did you mean {one_of(list(map(quoted, likely)))}?", *guesses)
    return problem(f"the nearest in spelling is {quoted(meant[0])}, which may do something else" if meant else "")


def _with_missing_space(text: str, keys: set[str]) -> str | None:
    """Splits a text such as `DUP;` into two words, if that is plainly what was meant."""
    match = _MISSING_SPACE.fullmatch(text[:80])
    if match is None:
        return None
    left, right = match.groups()
    if right not in ";}" and not re.search(r"\w", left):  # `**` is not `* *`
        return None
    is_meant = right not in "@!" if is_number(left) else left.casefold() in keys  # nor is `2@` meant as `2 @`
    return f"{left} {right}" if is_meant else None


_MAX_SEARCHES_FOR_NAMES = 50
_MAX_NAMES_SEARCHED = 2000


def unknown_words(analysis: Analysis) -> Iterator[Problem]:
    """Yields a problem for each unknown word in a file, except those that follow from another mistake."""
    entries = analysis.entries
    definitions = (*(each for hook in entries.hooks for each in hook.definitions), *entries.definitions)
    units = [(each.unit, each.is_closed) for each in definitions if each.unit.parse.unknown] + [(analysis.main, True)]
    intended = {token: keys for unit, _ in units for token, keys in unit.parse.intended_names.items()}
    excused, searches, lacking = set[str]().union(*intended.values()), 0, set[str]()
    for unit, is_closed in units:
        for token, local_names in unit.parse.unknown:
            if token.key in excused and token not in intended:
                continue
            if not is_closed and (token.text.endswith(";") or token.key in entries.names):
                continue
            if token.key not in entries.names and (library := includes.standard_words().get(token.key)):
                if library not in lacking:
                    yield _lacks_include(analysis, token, library)
                lacking.add(library)
                continue
            searches += 1
            in_scope = None
            if searches <= _MAX_SEARCHES_FOR_NAMES:
                latest = islice(reversed(entries.scope.items()), _MAX_NAMES_SEARCHED)
                in_scope = [*(getattr(each, "name", key) for key, each in latest), *local_names]
            yield _with_advice(token, in_scope, entries.names, analysis.header)


def _lacks_include(analysis: Analysis, token: Token, library: str) -> Problem:
    """Reports a word of a standard library that the file does not include, with a fix that includes it."""
    first, line = analysis.layout.chunks[0], f"\\! include {library}"
    directives = [each for each in first.directives if each.text[2:].split()[:1] in (["kernel"], ["include"])]
    where = directives[-1].end if directives else 0
    fix = Replacement(f"Add `{line}`", Span(first, where, where), f"\n{line}" if directives else f"{line}\n")
    note = f"it is in the standard library: add `{line}` to the header"
    return Problem("unknown-word", token, f"unknown word {quoted(token.text)}", help=note, fixes=[fix])
