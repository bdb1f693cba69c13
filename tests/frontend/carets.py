"""Checker tests as snippets, with `\\ ^^^ code` under each place that should be marked, and nowhere else."""

import re
import textwrap

import warpforth as wf

HEADER = "\\! kernel k\n\\! param DATA i64[4]\n\\! param X f64[64]\n\\! param N i64\n\\! shared TMP i64[4]\n"
_MARK = re.compile(r"\s*\\ +(?P<carets>\^+) (?P<code>[a-z-]+)(?:: (?P<text>.*))?")


def check(snippet, header=HEADER):
    """After `code: ` comes text that the diagnostic's report must contain."""
    lines = (header + textwrap.dedent(snippet).strip("\n")).split("\n")
    expected, texts, marked_line = [], [], 0
    for number, line in enumerate(lines, 1):
        if mark := _MARK.fullmatch(line):
            expected.append((mark["code"], marked_line, mark.start("carets") + 1, mark.end("carets") + 1))
            texts.append(mark["text"] or "")
            lines[number - 1] = ""
        else:
            marked_line = number
    found = wf.check("\n".join(lines))
    if all(code != "unused-values" for code, *_ in expected):
        found = [each for each in found if each.code != "unused-values"]
    report = "\n\n".join(map(str, found))
    assert [(each.code, each.line, each.column, each.end_column) for each in found] == expected, report
    for diagnostic, text in zip(found, texts, strict=True):
        assert text in str(diagnostic)
    return found


def marked(code, header=HEADER):
    """The diagnostics of one line, as (code, the text that each marks)."""
    source = header + code
    lines = source.split("\n")
    found = (each for each in wf.check(source) if each.code != "unused-values")
    return [(each.code, lines[each.line - 1][each.column - 1 : each.end_column - 1]) for each in found]
