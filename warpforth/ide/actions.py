"""The edits on offer at a place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from warpforth.frontend.problems import Problem
from warpforth.frontend.source import Region, quoted
from warpforth.ide.file import Edit, File
from warpforth.ide.hints import missing_stack_comment


class Action(NamedTuple):
    title: str
    edit: Edit
    mends: Problem | None = None
    is_preferred: bool = False


def actions(file: File, region: Region) -> Iterator[Action]:
    line_end = match[0] if (match := re.search(r"\r\n?|\n", file.text)) else "\n"
    for problem in file.analysis.problems:
        if problem.fixes and file.region(problem.span).touches(region):
            for position, fix in enumerate(problem.fixes):
                edit = Edit(file.region(fix.span), fix.text.replace("\n", line_end))
                yield Action(fix.title, edit, problem, is_preferred=position == 0 and not fix.is_a_guess)
    for chunk in file.chunks_in(region):
        definition = file.definitions.get(chunk)
        is_inside = definition and file.region(chunk.tokens[0].to(chunk.tokens[-1])).touches(region)
        if definition and is_inside and (comment := missing_stack_comment(file, definition)):
            yield Action(f"Insert the stack comment {quoted(comment.text.strip())}", comment)
