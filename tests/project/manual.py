"""Reads the manual as a user who types it in would.

A `forth` block is a file named after its kernel, or by a comment on its first line, and a `diff` block edits the latest
such file. One that is marked `wrong` has a mistake on purpose.
"""

import re
from typing import NamedTuple

import warpforth as wf
from tests.support import ROOT
from warpforth.frontend.program.checker import check_file
from warpforth.harness import samples
from warpforth.runtime.kernel import kernel_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^```(\w*)( wrong)?\n(.*?)^```", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    line: int
    language: str
    is_wrong: bool
    text: str  # of a diff, the whole file after it
    files: dict[str, str]  # as they stand by then


def blocks(markdown):
    files, latest = {}, None
    for match in _FENCE.finditer(markdown):
        language, wrong, text = match.groups()
        if language == "diff":
            text = patched(files[latest], text)
        if language in ("forth", "diff"):
            name = re.match(r"\\! kernel (\S+)", text) or re.match(r"\\ (\S+)\.forth\n", text)
            latest = f"{name[1] if name else 'library'}.forth"
            files = files | {latest: text}
        yield Block(markdown.count("\n", 0, match.start()) + 1, language, bool(wrong), text, files)


def patched(text, diff):
    """A space follows each line's sign, which would otherwise read as part of a number."""
    lines = diff.splitlines()
    old, new = ("".join(f"{line[2:]}\n" for line in lines if line[0] != other) for other in "+-")
    assert text.count(old) == 1, f"this diff does not fit its listing:\n{diff}"
    return text.replace(old, new)


def prose(markdown):
    return _FENCE.sub("", markdown)


def anchors(markdown):
    """As GitHub and VS Code make them."""
    titles = re.findall(r"^#+ (.*)", prose(markdown), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def codes_when_checked(source):
    return [each.code for each in wf.check(source)]


def codes_when_run(source, timeout=60):
    """Of each kernel on its sample data, under the sanitizer, though the checker may have proved it wrong."""
    codes = []
    for each in check_file(source).programs:
        args = samples.arguments(each.header)
        findings = kernel_of(each.leniently()).launch(args, sanitize=True, timeout=timeout).findings
        mismatches = ["expect-failed" for _ in samples.mismatches(each.header, args)]
        codes += [finding.code for finding in findings] or mismatches[:1]
    return codes
