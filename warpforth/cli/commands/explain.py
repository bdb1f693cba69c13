"""`warpforth explain`: prints the manual's section on a diagnostic."""

import re
import textwrap
from collections.abc import Iterator

import click

from warpforth import manual
from warpforth.cli import console
from warpforth.errors import ArgumentError
from warpforth.text import nearest, one_of, quoted

_WIDTH = 80
_ROLES_IN_A_DIFF = {"-": "error", "+": "good"}


@click.command()
@click.argument("code", required=False)
def explain(code: str | None) -> None:
    """Explain a diagnostic's code, with an example and its fix, or list the codes."""
    sections = manual.explanations()
    if code is None:
        click.echo("\n".join(sections))
        return
    # A code may be pasted as it is printed: `error[stack-underflow]:`.
    key = re.sub(r"^\w*\[(.*)\]:?$", r"\1", code.strip().casefold())
    if key not in sections:
        suggestions = [each for each in sections if key and key in each] or nearest(key, sections)
        advice = (
            f"did you mean {one_of(list(map(quoted, suggestions)))}?"
            if suggestions
            else "`warpforth explain` lists them all"
        )
        raise ArgumentError(f"there is no diagnostic {quoted(code)}: {advice}")
    click.echo("\n\n".join([console.paint(key, "message"), *_paragraphs(sections[key]), manual.link(key)]))


def _paragraphs(markdown: str) -> Iterator[str]:
    """Renders a section of the manual for a terminal."""
    for language, listing, prose in re.findall(r"```(\w+)[^\n]*\n(.*?)```|(\S.*?)(?=\n\n|\Z)", markdown, re.DOTALL):
        if prose:
            yield textwrap.fill(re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", prose), _WIDTH, break_on_hyphens=False)
        elif language == "diff":
            yield "The fix:"
            yield "\n".join(map(_line_of_a_diff, listing.splitlines()))
        else:
            yield textwrap.indent(listing.rstrip(), "    ")


def _line_of_a_diff(line: str) -> str:
    text = f"  {line}"
    return console.paint(text, _ROLES_IN_A_DIFF[line[0]]) if line[0] in _ROLES_IN_A_DIFF else text
