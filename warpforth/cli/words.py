"""`warpforth words`."""

from collections.abc import Iterator

import click

from warpforth.errors import ArgumentError
from warpforth.frontend.problems import nearest, one_of
from warpforth.frontend.source import quoted
from warpforth.words import GROUPS, VOCABULARY, absent
from warpforth.words.entry import Word


# So that `warpforth words -` and the like are names, not options.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("name", required=False)
@click.option("--markdown", is_flag=True, help="Print the reference page.")
def words(name: str | None, markdown: bool) -> None:
    """List the vocabulary, or describe one word."""
    if name is not None:
        word = _find(name)
        click.echo(f"{word.name}  ( {word.effect} )\n  {word.description}")
    else:
        click.echo("\n".join(reference() if markdown else _listing()))


def _find(name: str) -> Word:
    key = name.casefold()
    if key in VOCABULARY:
        return VOCABULARY[key]
    if key in absent.REPLACEMENTS:
        replacement, reason = absent.REPLACEMENTS[key]
        advice = f"{reason}: write `{replacement}`"
    elif meant := key not in absent.ADVICE and nearest(name, (word.name for word in VOCABULARY.values())):
        advice = f"did you mean {one_of(list(map(quoted, meant)))}?"
    else:
        advice = absent.ADVICE.get(key, "`warpforth words` lists them all")
    raise ArgumentError(f"there is no word {quoted(name)}: {advice}")


def _listing() -> Iterator[str]:
    for group, members in GROUPS.items():
        yield group
        width = max(len(word.effect) for word in members) + len("(  )")
        yield from (f"  {word.name:<10} {f'( {word.effect} )':<{width}}  {word.description}" for word in members)


def reference() -> Iterator[str]:
    yield "# Words\n"
    yield "Made by `warpforth words --markdown`. In an effect, `x` is any value, `n` an integer, `f` a float,"
    yield "`addr` an address and `flag` a truth value; the rightmost is the top of the stack."
    for group, members in GROUPS.items():
        yield f"\n## {group.capitalize()}\n\n| Word | Effect | Meaning |\n|---|---|---|"
        yield from (f"| `{word.name}` | `( {word.effect} )` | {word.description} |" for word in members)
