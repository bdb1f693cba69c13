"""`warpforth words`: lists the built-in words and those of the standard library."""

from collections.abc import Iterator
from typing import NamedTuple

import click

from warpforth.errors import ArgumentError
from warpforth.ide.descriptions import comment_above, opening_comment
from warpforth.ide.file import File
from warpforth.ide.libraries import standard_library
from warpforth.ide.stacks import effect_of
from warpforth.text import nearest, one_of, quoted
from warpforth.words import GROUPS, arrays, block_tiles, cuda_spellings, unsupported
from warpforth.words.word import Word

_ARRAY_WORDS = [
    Word("X[]", "i.. -- addr", "The address of an element of `X`."),
    Word("X[]@", "i.. -- x", "Loads an element of `X`."),
    Word("X[]!", "x i.. --", "Stores an element of `X`."),
]
_ABOUT_ARRAY_WORDS = "Each array `X` that the header declares has these. They take one index for each dimension."
_BLOCK_TILE_WORDS = [
    Word("X[]LOAD", "i.. panel --", arrays.FILLS_A_PANEL),
    Word("X[]LOAD-BAND", "i.. band panel --", arrays.FILLS_A_BAND),
    Word("X[]STORE", "sum i.. --", arrays.STORES_A_SUM),
]
_ABOUT_BLOCK_TILE_WORDS = "In a kernel with roles, each param or scratch array `X` of two or more dimensions has these."


class _Group(NamedTuple):
    """One section of the listing. `library` names the library that its words need, if any."""

    title: str
    members: list[Word]
    introduction: str = ""
    library: str = ""


# So that `warpforth words -` and the like are names, not options.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, help="Print the reference page.")
def words(name: str | None, markdown: bool) -> None:
    """List the vocabulary, or describe one word."""
    if name is not None:
        word, group = _find(name)
        click.echo(f"{word.name}  ( {word.effect} )\n  {word.description}")
        if note := _include_advice(group) if group.library else group.introduction:
            click.echo(f"  {note}")
    else:
        click.echo("\n".join(_reference_page() if markdown else _listing()))


def _groups() -> Iterator[_Group]:
    for title, members in GROUPS.items():
        yield _Group(title, list(members))
        if members is arrays.WORDS:
            yield _Group("an array's own words", _ARRAY_WORDS, _ABOUT_ARRAY_WORDS)
        if members is block_tiles.WORDS:
            yield _Group("an array's words for block tiles", _BLOCK_TILE_WORDS, _ABOUT_BLOCK_TILE_WORDS)
    for name, file in standard_library().items():
        yield _Group(f"the library `{name}`", list(_words_of(file)), _one_line(opening_comment(file)), name)


def _words_of(library: File) -> Iterator[Word]:
    for name in library.analysis.entries.names.values():
        definition = library.definitions.get(name.chunk)
        effect = str(effect_of(definition)).strip("( )") if definition else "-- x"
        yield Word(name.text, effect, _one_line(comment_above(library, name)))


def _one_line(comment: str) -> str:
    return comment.replace("\n", " ")


def _include_advice(group: _Group) -> str:
    return f"In the standard library: add `\\! include {group.library}` to the header."


def _find(name: str) -> tuple[Word, _Group]:
    known = {word.name.casefold(): (word, group) for group in _groups() for word in group.members}
    key = name.casefold()
    for spelling in (key, *(f"x{suffix}" for suffix in arrays.SUFFIX_KEYS if key.endswith(suffix))):
        if spelling in known:
            return known[spelling]
    if foreign := unsupported.advice_for(name):
        advice = foreign.help
    elif suggestions := nearest(name, (word.name for word, _ in known.values())):
        advice = f"did you mean {one_of(list(map(quoted, suggestions)))}?"
    else:
        advice = "`warpforth words` lists them all"
    raise ArgumentError(f"there is no word {quoted(name)}: {advice}")


def _listing() -> Iterator[str]:
    for group in _groups():
        yield f"\\! include {group.library}" if group.library else group.title
        names = max(10, *(len(word.name) for word in group.members))
        effects = max(len(word.effect) for word in group.members) + len("(  )")
        for word in group.members:
            yield f"  {word.name:<{names}} {f'( {word.effect} )':<{effects}}  {word.description}"


def _reference_page() -> Iterator[str]:
    """The lines of docs/words.md."""
    yield "# Words\n"
    yield "Made by `warpforth words --markdown`. In an effect, `x` is any value, `n` an integer, `f` a float,"
    yield "`addr` an address and `flag` a truth value; the rightmost is the top of the stack."
    yield "After any other name, `:f` marks a float and `:addr` an address."
    for group in _groups():
        yield f"\n## {group.title.capitalize()}\n"
        if introduction := f"{group.introduction} {_include_advice(group)}" if group.library else group.introduction:
            yield f"{introduction}\n"
        yield "| Word | Effect | Meaning |\n|---|---|---|"
        for word in group.members:
            yield _row(f"`{word.name}`", f"`( {word.effect} )`", word.description)
    yield "\n## From CUDA C\n"
    yield "The checker gives this advice for each of these spellings, and an editor offers it as a fix.\n"
    yield "| CUDA C | WarpForth | Note |\n|---|---|---|"
    for names, forth, note in cuda_spellings.SPELLINGS:
        sentence = f"{note[0].upper()}{note[1:]}." if note else ""
        yield _row(f"`{names}`", " or ".join(f"`{each}`" for each in forth), sentence)


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
