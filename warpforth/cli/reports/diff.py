"""Prints what `warpforth fmt` would change, as a unified diff that `git apply` and `patch -p1` take."""

import difflib
import io
import itertools
import operator
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from warpforth.cli import console, files
from warpforth.diagnostics.source_files import decode
from warpforth.text import printable

_NO_LAST_LINE_END = b"\\ No newline at end of file\n"
_ROLES = {"-": "error", "+": "good", "@": "hint"}  # for their colours


class _LineByLine(difflib.SequenceMatcher[bytes]):
    """Compares each line with the one of the same number, since the formatter moves no line break.

    difflib's own search takes quadratic time, and would pair a `THEN` with any other that is indented alike.
    """

    def __init__(self, before: list[bytes], after: list[bytes]) -> None:
        super().__init__(None, before, after)
        self._blocks, start = list[difflib.Match](), 0
        for are_equal, run in itertools.groupby(map(operator.eq, before, after)):
            length = len(list(run))
            if are_equal:
                self._blocks.append(difflib.Match(start, start, length))
            start += length
        self._blocks.append(difflib.Match(len(before), len(after), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks


def patched_name(path: str) -> str:
    """A file's name in a diff: its path from the current folder or, if it is not below that, from the root.

    The tools that apply a diff refuse links, `.` and `..`.
    """
    if path == files.STANDARD_STREAM:
        return files.display_name(path)
    real, here = Path(os.path.realpath(path)), Path.cwd()  # `resolve` raises for a loop of links
    return real.relative_to(here if real.is_relative_to(here) else real.anchor).as_posix()


def print_diff(name: str, before: bytes, after: bytes) -> None:
    """A terminal gets text in colour. Anything else gets the file's own bytes, which the tools must match."""
    heading = [b"--- %b\n" % _quoted(f"a/{name}"), b"+++ %b\n" % _quoted(f"b/{name}")]
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(itertools.chain(heading, _hunks(before, after)))
        sys.stdout.buffer.flush()
        return
    for line in heading:
        click.echo(console.paint(_readable(line), "message"))
    for text in map(_readable, _hunks(*(decode(each).encode(errors="replace") for each in (before, after)))):
        click.echo(console.paint(text, _ROLES[text[0]]) if text[0] in _ROLES else text)


def _hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    old, new = list(io.BytesIO(before)), list(io.BytesIO(after))  # to the tools, only LF ends a line
    for group in _LineByLine(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_stop, _, new_stop) = group[0], group[-1]
        yield b"@@ -%b +%b @@\n" % (_range(old_start, old_stop), _range(new_start, new_stop))
        for tag, old_start, old_stop, new_start, new_stop in group:
            yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_stop])
            if tag != "equal":
                yield from _marked(b"+", new[new_start:new_stop])


def _range(start: int, stop: int) -> bytes:
    """A hunk's first line and length. An empty range names the line before it."""
    return b"%d" % stop if stop - start == 1 else b"%d,%d" % (min(start + 1, stop), stop - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield from [mark + line] if line.endswith(b"\n") else [mark + line + b"\n", _NO_LAST_LINE_END]


def _quoted(name: str) -> bytes:
    """A name as it is or, if the tools could misread it, as a string of C's."""
    if name.isprintable() and not re.search(r'[ "\\]', name):
        return os.fsencode(name)
    return b'"%b"' % re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % ord(match[0]), os.fsencode(name))


def _readable(line: bytes) -> str:
    return printable(line.decode(errors="replace").rstrip("\r\n").expandtabs())
