"""Lays a text out in sections, one for each kernel, and reads what must be known of them before they are checked."""

from collections.abc import Sequence
from functools import cached_property

from warpforth import limits
from warpforth.errors import ArgumentError
from warpforth.frontend.header.directives import Directive, split_directive
from warpforth.frontend.header.overrides import OVERRIDABLE, overridable_name
from warpforth.frontend.header.syntax import NEW_NAMES, keys_taking
from warpforth.frontend.program.dictionary import names_in
from warpforth.frontend.syntax.lexer import ChunkLayout, TooManyWordsError
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Chunk, Span
from warpforth.ptx_names import entry_name, must_stand_alone
from warpforth.text import listed, printable, quoted

_DECLARING = keys_taking(*NEW_NAMES)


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


def overridable_lines(section: ChunkLayout) -> dict[str, Directive]:
    """Returns the directives that a caller may override in a section, by their names' keys."""
    directives = map(split_directive, section.directives)
    return {name.key: each for each in directives if each.key in OVERRIDABLE for name in each.arguments[:1]}


def overridable_names(section: ChunkLayout) -> dict[str, str]:
    """Returns the names that a caller may override in a section, by their keys."""
    names = map(overridable_name, map(split_directive, section.directives))
    return {name.casefold(): name for name in names if name}


def _clash(section: ChunkLayout, same_name: ChunkLayout, same_entry: ChunkLayout) -> Problem | None:
    """Reports why a kernel's name cannot be one of several. The others are the first with its name, and its entry."""
    line, name = kernel_line(section), kernel_name(section)
    if same_name is not section:
        note = "" if kernel_name(same_name) == name else "names ignore case"
        first = Label(kernel_line(same_name).span, "the first")
        return line.error(f"two kernels are named {quoted(name)}", first, help=note).problem
    if same_entry is not section:
        both = f"{quoted(kernel_name(same_entry))} and {quoted(name)}"
        message = f"{both} would both be the PTX entry {quoted(entry_name(name))}"
        return line.error(message, Label(kernel_line(same_entry).span, "the first"), help="rename one").problem
    if must_stand_alone(entry_name(name)):
        message = f"{quoted(name)} cannot name one of several PTX entries: their calls use that name"
        return line.error(message, help="rename it").problem
    return None


class KernelNames:
    """The names of a file's kernels, as they are written, by which a caller chooses one."""

    def __init__(self, kernels: Sequence[ChunkLayout] = ()) -> None:
        self._kernels = kernels
        self.written = list(map(kernel_name, kernels))
        self.problems: dict[ChunkLayout, Problem] = {}  # of each name that cannot stand beside the others
        self._positions: dict[str, int] = {}  # of two with one name, that of the later, whose error says so
        by_key: dict[str, ChunkLayout] = {}
        by_entry: dict[str, ChunkLayout] = {}
        for position, (name, section) in enumerate(zip(self.written, kernels, strict=True)):
            self._positions[name.casefold()] = position
            if name and len(kernels) > 1:
                firsts = by_key.setdefault(name.casefold(), section), by_entry.setdefault(entry_name(name), section)
                if problem := _clash(section, *firsts):
                    self.problems[section] = problem

    def owner_of(self, key: str, asker: ChunkLayout) -> str | None:
        """Returns the name of a kernel, other than the section that asks, which declares or defines a name."""
        if len(self._kernels) == 1 and asker.starts_kernel:
            return None
        name = key.partition("[]")[0]  # an array's words count as the array
        return next((kernel_name(each) for each in self._owners.get(name, ()) if each is not asker), None)

    @cached_property
    def _owners(self) -> dict[str, list[ChunkLayout]]:
        owners: dict[str, list[ChunkLayout]] = {}
        for section in self._kernels:
            declaring = (each for each in map(split_directive, section.directives) if each.key in _DECLARING)
            declared = (name for each in declaring for name in each.arguments[:1])
            for name in (*declared, *(name for chunk in section.chunks for name in names_in(chunk))):
                owners.setdefault(name.key, []).append(section)
        return owners

    def matching(self, wanted: str) -> list[int]:
        """Returns the position of the kernel with this name, or else of each that has it with `_` for `-`."""
        if (key := wanted.casefold()) in self._positions:
            return [self._positions[key]]
        return [position for name, position in self._positions.items() if name.replace("-", "_") == key]

    def choose(self, wanted: str | None, file: str) -> int:
        """Returns the position of the kernel that a caller means, which with no name is the only one.

        Raises `ArgumentError`, which lists the choices.
        """
        names, file = self.written, printable(file)
        if wanted is None:
            if len(names) > 1:
                raise ArgumentError(f"{file} has {len(names):,} kernels, so name one: {listed(names)}")
            return 0
        found = self.matching(wanted)
        if len(found) > 1:
            raise ArgumentError(f"in {file}, {quoted(wanted)} may mean any of {listed([names[n] for n in found])}")
        if not found:
            raise ArgumentError(f"{file} has no kernel named {quoted(wanted)}: it has {listed(names, wanted)}")
        return found[0]
