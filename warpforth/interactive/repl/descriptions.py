"""Describes the session's words, for `SEE`, `WORDS` and completion."""

import itertools
import textwrap
from collections.abc import Iterator

from warpforth.dtypes import CELL_BYTES
from warpforth.frontend.program import includes
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant, NamedAddress, NamedValue
from warpforth.interactive.repl import output
from warpforth.interactive.repl.dictionary import Dictionary
from warpforth.ir.types import Array, Scalar
from warpforth.words import VOCABULARY, data
from warpforth.words.word import Word

# The words that the session runs itself, outside any definition or control structure.
COMMANDS = {
    word.name.casefold(): word
    for word in (
        Word(".S", "--", "Prints the whole stack, its top last."),
        Word("DEPTH", "-- n", "The number of values on the stack."),
        Word("CLEARSTACK", "x1 .. xn --", "Empties the stack."),
        Word("SEE", "--", "`SEE name` shows a word's definition."),
        Word("WORDS", "--", "Lists the words, the latest first."),
        Word("INCLUDE", "--", "`INCLUDE name` brings in a standard library, or the words of a file."),
        Word(
            "LANES", "n --", "From now on runs in so many lanes of a warp, 1 to 32, each with its own stack and data."
        ),
        Word(".(", "--", "`.( text)` prints the text."),
        Word("HELP", "--", "Lists these commands."),
        Word("BYE", "--", "Ends the session."),
    )
}
_WIDTH = 80


def look_up(dictionary: Dictionary, key: str) -> Binding | Word | None:
    return dictionary.scope.get(key) or COMMANDS.get(key) or VOCABULARY.get(key)


def names(dictionary: Dictionary) -> dict[str, str]:
    """Every name as it is spelt, by its key. The latest come first, and the built-in words last."""
    own = {key: getattr(each, "name", key) for key, each in reversed(list(dictionary.scope.items()))}
    return own | {key: word.name for key, word in (COMMANDS | VOCABULARY).items() if key not in own}


def listing(dictionary: Dictionary) -> str:
    return textwrap.fill(" ".join(names(dictionary).values()), _WIDTH, break_long_words=False, break_on_hyphens=False)


def help_text() -> str:
    rows = [(word.name, f"( {word.effect} )", word.description) for word in COMMANDS.values()]
    return "\n".join(f"{name:<11}{effect:<17}{description}" for name, effect, description in rows)


def effect(dictionary: Dictionary, meaning: Binding | Word | None) -> str:
    """A word's stack comment."""
    if isinstance(meaning, Word):
        return f"( {meaning.effect} )"
    if isinstance(meaning, UserWord):
        from warpforth.ide.stacks import effect_of  # which most lines never need

        return str(effect_of(dictionary.bodies[meaning.identity]))
    if isinstance(meaning, (Array, NamedAddress)):
        return "( -- addr )"
    if isinstance(meaning, Constant):
        return f"( -- {output.cell_text(meaning.value, dictionary.precision)} )"
    return "( -- f )" if isinstance(meaning, NamedValue) and meaning.is_float else "( -- x )"


def definition(dictionary: Dictionary, meaning: Binding | Word) -> str:
    """What `SEE` shows: a definition's text, a name's declaration, or a built-in word's description."""
    match meaning:
        case UserWord():
            body = dictionary.bodies[meaning.identity]
            words = [token for token, _ in body.unit.parse.resolved]
            code = words[0].to(words[-1]).source_text if words else ""
            text = f"\\! hook {meaning.name} {code}" if meaning.is_hook else body.chunk.text
            return text if body.declared else f"{text}  \\ {effect(dictionary, meaning)}"
        case Word():
            return f"{meaning.name} {effect(dictionary, meaning)}  \\ {meaning.description}"
        case Constant():
            return f"{meaning.text} CONSTANT {meaning.name}"
        case NamedAddress():
            return f"{meaning.array.name} {meaning.offset} + CONSTANT {meaning.name}"
        case Array() if meaning.is_data:
            definer = _definer_of(dictionary, meaning)
            more = meaning.size - data.INITIAL_CELLS[definer] * CELL_BYTES
            return f"{definer.name} {meaning.name}" + (f"  {more} ALLOT" if more else "")
        case Array():
            return f"\\! {'param' if meaning.space == 'global' else meaning.space} {meaning} {meaning.written_type}"
        case Scalar():
            return f"\\! param {meaning} {meaning.dtype}"
    assert isinstance(meaning, NamedValue)
    return f"{'FVALUE' if meaning.is_float else 'VALUE'} {meaning.name}"


def _definer_of(dictionary: Dictionary, array: Array) -> Word:
    """The word, such as `VARIABLE`, that last declared some data, or `CREATE` if its size does not fit that."""
    pairs = (pair for chunk in dictionary.places for pair in itertools.pairwise(chunk.tokens))
    found = [data.DEFINERS[word.key] for word, name in pairs if name.text == array.name and word.key in data.DEFINERS]
    fits = found and found[-1] in data.INITIAL_CELLS and data.INITIAL_CELLS[found[-1]] * CELL_BYTES <= array.size
    return found[-1] if fits else data.CREATE


def candidates(dictionary: Dictionary, start: str) -> Iterator[tuple[str, str]]:
    """Yields each name that starts so, with its effect. The standard library's words come last."""
    prefix, known = start.casefold(), names(dictionary)
    for key, name in known.items():
        if key.startswith(prefix):
            yield name, effect(dictionary, look_up(dictionary, key))
    for key, library in includes.standard_words().items():
        if key.startswith(prefix) and key not in known:
            yield _standard_word(library, key)


def _standard_word(library: str, key: str) -> tuple[str, str]:
    from warpforth.ide.libraries import standard_library
    from warpforth.ide.stacks import effect_of

    analysis = standard_library()[library].analysis
    word = analysis.exports[key]
    assert isinstance(word, UserWord)
    return word.name, str(effect_of(analysis.bodies[word.identity]))
