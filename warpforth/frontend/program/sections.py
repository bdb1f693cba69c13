"""Lays a text out in sections, one for each kernel, and reads what must be known of them before they are checked."""

from collections.abc import Sequence

from warpforth import limits
from warpforth.errors import ArgumentError
from warpforth.frontend.header.directives import Directive, split_directive
from warpforth.frontend.header.overrides import OVERRIDABLE
from warpforth.frontend.syntax.lexer import ChunkLayout, TooManyWordsError
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Chunk, Span
from warpforth.text import printable, quoted

_MAX_NAMES_LISTED = 20


def lay_out(text: str, previous: ChunkLayout | None = None) -> tuple[ChunkLayout, Problem | None]:
    """Splits a text into chunks. A text that cannot be read gives an empty layout, and a problem that says why."""

    def refused(code: str, message: str, help: str = "") -> tuple[ChunkLayout, Problem]:
        return ChunkLayout(), Problem(code, Span(Chunk(), 0, 1), message, help=help)

    if "\0" in text[:2]:  # the high bytes of a first character in ASCII, or of UTF-32's byte-order mark
        guess = "it may be UTF-32, or UTF-16 with no byte-order mark: save it as UTF-8"
        return refused("unknown-word", "the file is not in an encoding that WarpForth reads", guess)
    if len(text) > limits.SOURCE_CHARACTERS:
        message = f"the file has {len(text):,} characters, and the most is {limits.SOURCE_CHARACTERS:,}"
        return refused("limit-exceeded", message)
    try:
        layout = (previous or ChunkLayout()).edited(text)
    except TooManyWordsError:
        return refused("limit-exceeded", f"the file has more than {limits.SOURCE_WORDS:,} words")
    chunks = layout.chunks
    if len(chunks) > limits.DEFINITIONS and sum(chunk.is_definition for chunk in chunks) > limits.DEFINITIONS:
        return refused("limit-exceeded", f"the file has more than {limits.DEFINITIONS:,} definitions")
    if len(chunks) > limits.KERNELS and len(layout.kernels) > limits.KERNELS:
        return refused("limit-exceeded", f"the file has more than {limits.KERNELS:,} kernels")
    return layout, None


def kernel_line(section: ChunkLayout) -> Directive:
    return split_directive(section.chunks[0].directives[0])


def kernel_name(section: ChunkLayout) -> str:
    """Returns the name on a section's `kernel` line, or an empty string if it has none."""
    return "".join(token.text for token in kernel_line(section).arguments[:1]) if section.starts_kernel else ""


def overridable_keys(section: ChunkLayout) -> set[str]:
    """Returns the casefolded names that a caller may override in a section."""
    directives = map(split_directive, section.directives)
    return {each.arguments[0].key for each in directives if each.key in OVERRIDABLE and each.arguments}


def repeated_names(kernels: Sequence[ChunkLayout]) -> dict[ChunkLayout, Problem]:
    """Reports each kernel that has the name of an earlier one."""
    firsts: dict[str, ChunkLayout] = {}
    problems = {}
    for section in kernels if len(kernels) > 1 else ():
        if (name := kernel_name(section)) and (first := firsts.setdefault(name.casefold(), section)) is not section:
            note = "" if kernel_name(first) == name else "names ignore case"
            label = Label(kernel_line(first).span, "the first")
            problems[section] = (
                kernel_line(section).error(f"two kernels are named {quoted(name)}", label, help=note).problem
            )
    return problems


def choose(names: Sequence[str], wanted: str | None, file: str) -> int:
    """Returns the position of the kernel that a caller means. Raises `ArgumentError`, which lists the choices.

    With no name it is the only one. Of two with one name it is the later, which has the error that says so.
    """
    if wanted is None and len(names) <= 1:
        return 0
    for position in reversed(range(len(names))):
        if wanted is not None and names[position].casefold() == wanted.casefold():
            return position
    choices = ", ".join(map(quoted, names[:_MAX_NAMES_LISTED])) + " and more" * (len(names) > _MAX_NAMES_LISTED)
    if wanted is None:
        raise ArgumentError(f"{printable(file)} has {len(names):,} kernels, so name one: {choices}")
    raise ArgumentError(f"{printable(file)} has no kernel named {quoted(wanted)}: it has {choices or 'none'}")
