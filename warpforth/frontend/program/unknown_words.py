"""Decides which unknown words to report, and works out the most useful guess at what one of them meant."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from warpforth import dtypes
from warpforth.diagnostics.source_files import has_undecoded_bytes
from warpforth.dtypes import Field
from warpforth.frontend.checks import record_rules
from warpforth.frontend.header.model import Header
from warpforth.frontend.program import includes
from warpforth.frontend.program.entries import DictionaryEntries
from warpforth.frontend.program.typos import is_typo
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.parser import UnknownWord
from warpforth.frontend.syntax.problems import Label, Problem, Replacement
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.frontend.syntax.tokens import Chunk, Span, Token
from warpforth.ir.types import Array, Scalar
from warpforth.text import listed, nearest, one_of, quoted
from warpforth.words import VOCABULARY, presence, unsupported
from warpforth.words.records import SEPARATOR

_INDEXED = re.compile(r"([^\[]+)\[([\w,-]+)\]([@!]?)")
_WINDOW = re.compile(r"(.+)\[\](?:load|load-band|store)")
_AFTER_A_FIELD = re.compile(r"[.\[@!]")
_INDEX_AND_ACCESS = re.compile(r"(?:\[([\w-]*)\])?([@!]?)")
_HEX_DIGITS = re.compile(r"(?=.*\d)[\dA-F]{4,16}|F{2,16}", re.ASCII | re.IGNORECASE)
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
    if record := header.records.get(token.key):
        return problem(f"that is a `record`: {record_rules.advice(record)}")
    if found := _meant_field(token, header):
        return problem(found[0], *(fix(each)._replace(is_a_guess=True) for each in found[1]))
    param = header.scope.get(token.key.removesuffix(presence.SUFFIX))
    if isinstance(param, (Scalar, Array)) and param in header.params:
        return problem(f"only an optional param has a flag: declare {quoted(param.name)} `optional`")
    window = _WINDOW.fullmatch(token.key[:80])
    if window and isinstance(array := header.scope.get(window[1]), Array):
        having = "a param or scratch array of two or more dimensions, in a kernel with roles"
        return problem(f"{quoted(array.name)} has no `[]LOAD` or `[]STORE`: those belong to {having}")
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
    if len(token.text) == 2 and is_number(closed := token.text + "'"):
        return problem(f"a character stands between two quotes: write {quoted(closed)}", fix(closed))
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
    provided = (VOCABULARY.keys() | includes.standard_words().keys()) - definitions.keys() - header.scope.keys()
    if likely := [name for name in meant if is_typo(token.text, name, is_user_defined=name.casefold() not in provided)]:
        guesses = (fix(name)._replace(is_a_guess=True) for name in likely)
        return problem(f"did you mean {one_of(list(map(quoted, likely)))}?", *guesses)
    if _looks_like_hex(token) and provided.issuperset(map(str.casefold, meant)):  # and like none of the file's names
        guess = fix(f"${token.text}")._replace(is_a_guess=True)
        return problem(f"a number in hex starts with `$`: write {quoted(guess.text)}", guess)
    if not meant and re.match(r"[-+]?[$%.]?[0-9]", token.text):
        return problem("it is not a number either: those look like `42`, `$FF`, `%101`, `2.5` or `1e-3`")
    return problem(f"the nearest in spelling is {quoted(meant[0])}, which may do something else" if meant else "")


def _meant_field(token: Token, header: Header) -> tuple[str, list[str]] | None:
    """Returns the help and the likely spellings for a word that starts with the name of a record, or of its array."""
    prefix, dot, rest = token.text[:600].partition(SEPARATOR)
    array = header.scope.get(prefix.casefold().removesuffix("[]"))
    if dot and isinstance(array, Array) and array.dtype.is_record:
        word = (
            f"{array.dtype}{SEPARATOR}{next(iter(nearest(rest, (each.name for each in array.dtype.fields))), 'FIELD')}"
        )
        return f"a field's word has its record's name, and takes an address: {quoted(f'i {array.name}[] {word}')}", []
    record = header.named_types.get(prefix.casefold())
    fields = [field.name for field in record.fields] if record else []
    if not dot or not fields:
        return None
    first = _AFTER_A_FIELD.split(rest)[0]
    suffix = rest[len(first) :]
    field = next((each for each in record.fields if each.name.casefold() == first.casefold()), None) if record else None
    if field and (written := _in_separate_words(f"{prefix}{dot}{field.name}", field, suffix)):
        return f"each step is a word of its own: write {quoted(written)}", [written]
    meant = nearest(first, fields, 1)
    guess = f"did you mean {quoted(f'{prefix}{dot}{meant[0]}')}? " if meant else ""
    spellings = [f"{prefix}{dot}{each}" for each in meant if not suffix]
    return f"{guess}{quoted(prefix)} has the fields {listed(fields, first)}", spellings


def _in_separate_words(word: str, field: Field, suffix: str) -> str | None:
    """Writes as Forth a field's word with something of C's after it, such as `[1]` or `.x`."""
    if suffix[:1] == SEPARATOR and field.dtype.is_record:
        return f"{word} {field.dtype}{suffix}"
    if (match := _INDEX_AND_ACCESS.fullmatch(suffix)) is None:
        return None
    return " ".join(filter(None, (word, match[1] and f"{match[1]} []+", match[2] and f"[]{match[2]}")))


def is_of_a_wrong_record(word: Problem, header: Header) -> bool:
    """Whether an unknown word may be a field of a record whose declaration has been reported."""
    return (
        isinstance(word, UnknownWord)
        and not header.named_types.get(word.key.partition(SEPARATOR)[0], True)
        and SEPARATOR in word.key
    )


def _looks_like_hex(token: Token) -> bool:
    is_a_float_of_c = is_number(token.text[:-1])  # as `1000f` is
    return bool(_HEX_DIGITS.fullmatch(token.text)) and not is_a_float_of_c and token.key not in dtypes.ELEMENTS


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


_MAX_NAMES_SEARCHED = 2000


def explained(
    word: UnknownWord, entries: DictionaryEntries, header: Header, scopes: Iterable[dict[str, Binding]] | None
) -> Problem:
    """Gives an unknown word its help and its fixes. With `scopes`, that includes their names that are spelt like it."""
    in_scope = None
    if scopes is not None:
        latest = islice((item for scope in scopes for item in reversed(scope.items())), _MAX_NAMES_SEARCHED)
        in_scope = [*(getattr(each, "name", key) for key, each in latest), *word.local_names]
    return _with_advice(word.span, in_scope, entries.names, header)


def of_another_kernel(word: UnknownWord, kernel: str, *, is_shared: bool) -> Problem:
    """Explains an unknown word that a kernel elsewhere in the file has."""
    advice = "declare it here too, or share it by moving it above the first kernel"
    if is_shared:
        advice = "shared code sees only what is above the first kernel, so move it there or pass it on the stack"
    return Problem(word.code, word.span, word.message, help=f"it belongs to the kernel {quoted(kernel)}: {advice}")


def reported(entries: DictionaryEntries, in_main: Sequence[UnknownWord], first_chunk: Chunk) -> Iterator[Problem]:
    """Yields the unknown words of a kernel or a library, except those that follow from another mistake."""
    names, standard, lacking = entries.names, includes.standard_words(), set[str]()
    in_unclosed = (word for definition in entries.unclosed for word in definition.unit.parse.unknown)
    words = [
        *entries.unknown,
        *(word for word in in_unclosed if not (word.key.endswith(";") or word.key in names)),
        *in_main,
    ]
    excused = {name for word in words if word.intended_names for name in word.intended_names}
    for word in words:
        if word.key in excused and not word.intended_names:
            continue
        if word.key not in standard or word.key in names:
            yield word
        elif (library := standard[word.key]) not in lacking:
            lacking.add(library)
            note = f"it is in the standard library: add `\\! include {library}` to the header"
            yield Problem(word.code, word.span, word.message, help=note, fixes=[add_include(first_chunk, library)])


def add_include(first_chunk: Chunk, target: str) -> Replacement:
    """Makes the fix that adds an `include` line to a header. `target` is as the line will have it."""
    line = f"\\! include {target}"
    above = [each for each in first_chunk.directives if each.key[2:].split()[:1] in (["kernel"], ["include"])]
    where = above[-1].end if above else 0
    return Replacement(
        f"Add {quoted(line, 200)}", Span(first_chunk, where, where), f"\n{line}" if above else f"{line}\n"
    )
