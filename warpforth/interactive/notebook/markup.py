"""Writes source, reports and tables as HTML. All text is escaped here, and nowhere else.

Styles are inline, since front ends remove a style sheet from a notebook that is not trusted. Each colour is mixed with
that of the page's text and no background is opaque, so that it suits a light theme and a dark one.
"""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.frontend.header.directives import split_directive
from warpforth.frontend.syntax.lexer import tokens_within
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.tokens import Token, TokenKind, detached_span
from warpforth.text import printable
from warpforth.words import VOCABULARY, control

_RED, _AMBER, _GREEN, _TEAL, _BLUE, _PURPLE = "#f03030", "#d07800", "#189838", "#0094a4", "#2f7bff", "#b84dff"
_BOLD = "font-weight:600"


def _colour(hue: str) -> str:
    return f"color:color-mix(in srgb,{hue} 65%,currentColor)"


_STYLES = {
    "error": f"{_colour(_RED)};{_BOLD}",
    "warning": f"{_colour(_AMBER)};{_BOLD}",
    "hint": f"{_colour(_TEAL)};{_BOLD}",
    "good": f"{_colour(_GREEN)};{_BOLD}",
    "margin": _colour(_BLUE),
    "message": _BOLD,
    "keyword": _colour(_PURPLE),
    "built-in": _colour(_BLUE),
    "number": _colour(_GREEN),
    "string": _colour(_AMBER),
    "faint": "opacity:.75",
    "line number": "opacity:.6;user-select:none",
}
_PRE = "margin:.4em 0;padding:.5em .8em;background:#8881;color:inherit;line-height:1.3;white-space:pre;overflow-x:auto"
_KEYWORDS = {word.name.casefold() for word in (*control.WORDS, *control.DEFINING_WORDS, control.UNROLL)}
_PAINTED = re.compile("\x01(error|warning|hint|margin|message)\x02(.*?)\x03", re.DOTALL)
_SOURCE_MARGIN = re.compile(r" *\d+ \|")


def span(text: str, style: str | None = None) -> str:
    escaped = "\n".join(html.escape(printable(line)) for line in text.replace("\t", "    ").split("\n"))
    return f'<span style="{_STYLES[style]}">{escaped}</span>' if style else escaped


def page(parts: Iterable[str]) -> str:
    """Joins the parts of one display. Its classes keep MathJax from reading `$FF .. $00` as a formula."""
    return f'<div class="warpforth tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def paragraph(*spans: str) -> str:
    return f'<div style="margin:.4em 0">{"".join(spans)}</div>'


def preformatted(content: str) -> str:
    return f'<pre style="{_PRE}">{content}</pre>'


def folded(summary: str, content: str, *, is_open: bool) -> str:
    return f'<details{" open" * is_open}><summary style="cursor:pointer">{span(summary)}</summary>{content}</details>'


def table(rows: Sequence[Sequence[str]], alignments: str) -> str:
    """The first row has the headings. `alignments` has a `<` or a `>` for each column."""
    styles = [f"text-align:{'left' if each == '<' else 'right'};padding:.2em .7em" for each in alignments]

    def row(tag: str, cells: Sequence[str]) -> str:
        pairs = zip(styles, cells, strict=True)
        return "<tr>" + "".join(f'<{tag} style="{style}">{span(cell)}</{tag}>' for style, cell in pairs) + "</tr>"

    head, body = row("th", rows[0]), "".join(row("td", each) for each in rows[1:])
    return f'<table style="margin:.4em 0;table-layout:auto"><thead>{head}</thead><tbody>{body}</tbody></table>'


def listing(source: str, first_line: int) -> str:
    """Highlighted source, whose lines end with LF, with their numbers."""
    lines = highlighted(source).split("\n")
    width = max(len(str(first_line + len(lines) - 1)), 3)
    numbered = (span(f"{number:>{width}}  ", "line number") + line for number, line in enumerate(lines, first_line))
    return preformatted("\n".join(numbered))


def report(diagnostic: Diagnostic) -> str:
    """The report that the command line prints, with its source lines highlighted."""
    before, *rest = _PAINTED.split(diagnostic.render(lambda text, style: f"\x01{style}\x02{text}\x03"))
    pieces = [span(before)]
    for style, painted, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        is_source = style == "margin" and _SOURCE_MARGIN.fullmatch(painted)
        pieces += span(painted, style), highlighted(after) if is_source else span(after)
    return preformatted("".join(pieces))


def highlighted(source: str) -> str:
    """Colours Forth by its tokens alone, so that nothing is checked and no file is read. No element spans lines."""
    pieces, done = list[str](), 0
    for start, end, style in _styles(tokens_within(detached_span(source))):
        pieces += span(source[done:start]), "\n".join(span(line, style) for line in source[start:end].split("\n"))
        done = end
    return "".join(pieces) + span(source[done:])


def _styles(tokens: Iterable[Token]) -> Iterator[tuple[int, int, str | None]]:
    previous = ""
    for token in tokens:
        if token.kind is TokenKind.DIRECTIVE:
            directive = split_directive(token)
            yield token.start, directive.keyword.end if directive.keyword else directive.span.end, "keyword"
            yield from ((each.start, each.end, _style_of(each)) for each in directive.words[1:])
            yield directive.span.end, token.end, "faint"
        else:
            yield token.start, token.end, "message" if previous == ":" else _style_of(token)
        previous = token.text


def _style_of(token: Token) -> str | None:
    if token.kind is TokenKind.PTX or (token.kind is TokenKind.WORD and token.text.endswith('"')):
        return "string"
    if token.kind is not TokenKind.WORD:
        return "faint"
    if token.key in VOCABULARY:
        return "keyword" if token.key in _KEYWORDS else "built-in"
    return "number" if is_number(token.text) else None
