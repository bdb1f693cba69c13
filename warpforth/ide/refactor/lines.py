"""Finds where a definition's lines begin and end, and formats the lines that an edit has touched."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import takewhile

from warpforth.diagnostics.source import Region
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.ide import formatter
from warpforth.ide.descriptions import comments_above
from warpforth.ide.file import Edit, File
from warpforth.ide.refactor.rewrite import Rewrite, edited

_REST_OF_A_LINE = re.compile(r"[^\S\r\n]*(?:\\(?!\S)[^\r\n]*)?(?:\r\n?|\n|\Z)")
_BLANK_LINE = re.compile(r"[^\S\r\n]*(?:\r\n?|\n|\Z)")


def start_with_comments(file: File, offset: int) -> int | None:
    """Returns the start of the comment lines directly above some code, or else of its own line.

    It is None if something stands before the code on its line.
    """
    if file.text[file.line_start(offset) : offset].strip():
        return None
    comments = comments_above(file, offset)
    return file.line_start(file.region(comments[0]).start if comments else offset)


def end_with_comment(file: File, offset: int) -> int | None:
    """Returns the start of the next line, or None if more than a `\\` comment follows an offset on its own."""
    return match.end() if (match := _REST_OF_A_LINE.match(file.text, offset)) else None


def blank_line_at(file: File, offset: int) -> Region | None:
    """Returns the line that starts at an offset, with its line end, if it is blank."""
    return Region(*match.span()) if (match := _BLANK_LINE.match(file.text, offset)) else None


def follows_a_blank_line(file: File, line_start: int) -> bool:
    """Whether the line above is blank, or there is none."""
    return not line_start or blank_line_at(file, file.line_start(line_start - 1)) is not None


def formatted_edits(rewrite: Rewrite, after: CheckedFile) -> list[Edit]:
    """Returns a rewrite's edits, with the lines that they write indented as the formatter would have them."""
    old, new, runs = rewrite.source.text, after.source.text, _runs_of_lines(rewrite, after)
    try:
        layout = formatter.edits(_as_far_as_needed(after.layout, [lines for _, lines in runs]))
    except formatter.NotFormattableError:
        return rewrite.edits
    starts, edits = [edit.region.start for edit in layout], []
    for replaced, (start, end) in runs:
        inside = layout[bisect_right(starts, start - 1) : bisect_right(starts, end)]
        moved = (Edit(Region(first - start, last - start), text) for (first, last), text in inside)
        edits.append(_shortest(old, replaced, edited(new[start:end], moved)))
    return edits


def _runs_of_lines(rewrite: Rewrite, after: CheckedFile) -> list[tuple[Region, Region]]:
    """Returns each run of whole lines that a rewrite touches, in the old text and in the new."""
    source, runs = after.source, list[tuple[Region, Region]]()
    for ((old_start, old_end), _), (start, end) in zip(rewrite.edits, rewrite.new_regions, strict=True):
        last = source.position(end)[0]
        lines = Region(source.line_starts[source.position(start)[0] - 1], source.line_starts[last - 1])
        lines = lines._replace(end=max(lines.end + len(source.line(last)), end))
        replaced = Region(old_start - (start - lines.start), old_end + (lines.end - end))
        if runs and lines.start <= runs[-1][1].end:
            earlier = runs.pop()
            replaced, lines = replaced._replace(start=earlier[0].start), lines._replace(start=earlier[1].start)
        runs.append((replaced, lines))
    return runs


def _as_far_as_needed(layout: ChunkLayout, regions: Sequence[Region]) -> ChunkLayout:
    """Leaves out the definitions that the indentation of some regions does not depend on."""
    touched = {
        position
        for start, end in regions
        for position in range(max(bisect_right(layout.starts, start - 1) - 1, 0), bisect_right(layout.starts, end))
    }
    keys = {token.key for position in touched for token in layout.chunks[position].tokens}
    kept = [
        position
        for position, chunk in enumerate(layout.chunks)
        if position in touched
        or (chunk.tokens[1:] and chunk.tokens[1].key in keys if chunk.is_definition else chunk.tokens)
    ]
    return ChunkLayout(layout.text, [layout.chunks[each] for each in kept], [layout.starts[each] for each in kept])


def _shortest(text: str, region: Region, replacement: str) -> Edit:
    """Trims the whole words and lines that an edit would leave the same, so that the cursor stays near."""
    old = text[region.start : region.end]
    prefix = _common_words(old, replacement, " \n")
    suffix = _common_words(old[prefix:][::-1], replacement[prefix:][::-1], " ")
    return Edit(Region(region.start + prefix, region.end - suffix), replacement[prefix : len(replacement) - suffix])


def _common_words(one: str, other: str, ends: str) -> int:
    """Measures the common prefix of two texts, as far as the last of `ends` in it."""
    same = "".join(a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
    return max(map(same.rfind, ends)) + 1
