"""Code actions: the fixes and other edits that an editor offers for a region."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.syntax.parser import why_not_a_name
from warpforth.frontend.syntax.problems import Problem
from warpforth.ide.file import Edit, File
from warpforth.ide.hints import definitions_near, missing_stack_comment
from warpforth.text import quoted


class Action(NamedTuple):
    """An edit to offer, with the problem that it fixes, if any."""

    title: str
    edit: Edit
    problem: Problem | None = None
    is_preferred: bool = False


def actions(file: File, region: Region) -> Iterator[Action]:
    for problem in file.analysis.problems:
        if file.region(problem.span).touches(region):
            problem = file.analysis.explained(problem)
            for position, fix in enumerate(problem.fixes):
                edit = Edit(file.region(fix.span), fix.text.replace("\n", file.line_end))
                yield Action(fix.title, edit, problem, is_preferred=position == 0 and not fix.is_a_guess)
    yield from _missing_declarations(file, region)
    for definition in definitions_near(file, region):
        line, tokens = definition.name and file.header_line_of(definition.name), definition.chunk.tokens
        whole = line.directive.span if line else tokens[0].to(tokens[-1])
        if file.region(whole).touches(region) and (comment := missing_stack_comment(file, definition)):
            yield Action(f"Insert the stack comment {quoted(comment.text.strip())}", comment)


def _missing_declarations(file: File, region: Region) -> Iterator[Action]:
    """Offers to declare an unknown dimension. A new param goes last, so that the others keep their order."""
    header = file.header
    for key, written in header.written_types.items():
        directive = header.declarations[key]
        problem = next((each for each in header.problems if each.span is directive.span), None)
        if problem is None or not file.region(directive.span).touches(region):
            continue
        last = next(whole for whole, line in reversed(file.header_lines.items()) if line.directive.key == directive.key)
        start, end = file.line_start(file.region(directive.span).start), file.region(last).end
        for name in written.dimensions or ():
            if name.key in header.declarations or why_not_a_name(name.text) or re.search(r"[\s*+/]", name.text):
                continue
            if directive.key == "param":
                text = f"\\! param {name.text} i64"
                yield Action(f"Add {quoted(text)}", Edit(Region(end, end), file.line_end + text), problem)
            text = f"\\! const {name.text} 1"
            yield Action(f"Add {quoted(text)}", Edit(Region(start, start), text + file.line_end), problem)
