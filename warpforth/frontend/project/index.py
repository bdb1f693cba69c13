"""A light index of one file: what it declares, includes and mentions. No code is checked to make it."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.header.declarations import fields_in
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.reader import FileContext, header_lines, read_header
from warpforth.frontend.header.records import lines_of_records
from warpforth.frontend.program import constants, sections
from warpforth.frontend.program.dictionary import array_words, names_in
from warpforth.frontend.program.included_constants import undeclared_in
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.parser import parse, why_not_a_name
from warpforth.frontend.syntax.resolved_tokens import (
    Assignment,
    Binding,
    Local,
    LocalList,
    Placeholder,
    ValueAssignment,
)
from warpforth.frontend.syntax.tokens import Chunk, Span, Token, TokenKind
from warpforth.garbage_collection import paused_collector
from warpforth.ir.float_mode import default_float_mode
from warpforth.words import HIDING_CONSTANTS, control, data
from warpforth.words.records import SEPARATOR


class Declaration(NamedTuple):
    """A kernel, a word, a `CONSTANT`, data or a name in a header."""

    name: str
    kind: str  # "word", "constant", "variable", "array", or else the keyword of its directive
    start: int  # of the name
    whole: Region  # for a kernel, its section
    kernel: str  # the name of the kernel that it belongs to, if any

    @property
    def name_region(self) -> Region:
        return Region(self.start, self.start + len(self.name))


class IndexedPart(NamedTuple):
    """What a kernel, a library or a shared part needs from other files."""

    includes: Sequence[tuple[str, bool]]  # each target, and whether it is a standard library
    # The offsets of the words that the file itself gives no meaning, by key. A library may, or they are built in.
    free_words: Mapping[str, tuple[int, ...]]
    overridden: Sequence[tuple[int, str, int]]  # for each override: its include's position, its name's key and offset


class FileIndex(NamedTuple):
    declarations: Sequence[Declaration]
    parts: Sequence[IndexedPart]
    has_shared_part: bool  # which is then the first
    has_kernel: bool
    exports: frozenset[str]  # the keys that a library gives its includers
    constants: frozenset[str]  # of its `const`s, records and fields' words, which they get if nothing else has the name


def name_at(text: str, start: int, key: str) -> Region:
    """Returns the region of a name that the index has found. It may be shorter than its key, which is casefolded."""
    return next(Region(start, end) for end in range(start + len(key), start, -1) if text[start:end].casefold() == key)


def index_of(text: str) -> FileIndex:
    """Indexes any text. Its offsets, like the checker's, start after a byte-order mark."""
    with paused_collector(), default_float_mode():
        layout, _ = sections.lay_out(text.removeprefix("\ufeff"))
        first, *_ = layout.sections
        shared = None
        if layout.kernels and not layout.starts_kernel:
            shared = _Indexer(first, FileContext({}, is_shared=True), set())
        context, above = FileContext({}, shared=shared.header if shared else None), shared.words if shared else set()
        programs = [_Indexer(section, context, above) for section in layout.kernels or [first]]
        first_keys = (
            key
            for key, line in programs[0].header.declarations.items()
            if line.key == "const" and key not in HIDING_CONSTANTS
        )
        return FileIndex(
            declarations=[each for part in filter(None, (shared, *programs)) for each in part.declarations()],
            parts=[each.part for each in filter(None, (shared, *programs))],
            has_shared_part=shared is not None,
            has_kernel=bool(layout.kernels),
            exports=frozenset(() if layout.kernels else programs[0].words - programs[0].header.scope.keys()),
            constants=frozenset(() if layout.kernels else (*first_keys, *_record_keys(programs[0].header))),
        )


def _record_keys(header: Header) -> Iterator[str]:
    """Yields the keys of the records and their fields' words, from the text: a layout may need another library."""
    for lines in lines_of_records(header.directives):
        if record := lines[0].new_name:
            yield record.key
            yield from (f"{record.key}{SEPARATOR}{name.key}" for line in lines for name, _ in fields_in(line))


class _Indexer:
    """Indexes one section. `above` has the keys of the shared words."""

    def __init__(self, section: ChunkLayout, context: FileContext, above: set[str]) -> None:
        self._section = section
        self.header: Header = read_header(header_lines(section), context)
        self.words: set[str] = set()
        self._outer = above | self.header.scope.keys() | array_words(self.header).keys()
        self._free: defaultdict[str, list[int]] = defaultdict(list)
        self._names: dict[Chunk, list[Token]] = {}
        code: list[Token] = []
        local_definers: set[str] = set()
        for chunk in section.chunks:
            if chunk.is_definition:
                self._add_free_words(chunk.tokens[2:])
            else:
                code += chunk.tokens
            names = names_in(chunk, lambda key: key in self.words or key in self._outer or key in local_definers)
            self._names[chunk] = names
            self.words.update(name.key for name in names)
            if chunk.needs_checking and not chunk.is_definition:
                local_definers.update(constants.hidden_by_locals(chunk))
        for tokens in (code, *(hook.code for hook in self.header.hooks.values())):
            self._add_free_words(tokens)
        overrides = [
            (n, each) for n, include in enumerate(self.header.includes) for each in include.directive.overrides
        ]
        for _, override in overrides:
            self._add_free_words(override.code)
        if self.header.problems:  # as it has if it uses a library's constant or record
            in_overrides = {token for _, each in overrides for token in each.code}
            self._add_free_words([token for token in undeclared_in(self.header) if token not in in_overrides])
        self.part = IndexedPart(
            [(each.target, each.is_standard) for each in self.header.includes],
            {sys.intern(key): tuple(sorted(starts)) for key, starts in self._free.items() if not is_number(key)},
            [(position, each.name.key, self._start(each.name)) for position, each in overrides],
        )

    def _add_free_words(self, tokens: Sequence[Token]) -> None:
        if any(token.text in control.LOCALS for token in tokens):  # only the parser knows how far a local reaches
            resolved = parse(tokens, dict[str, Binding].fromkeys(self._hiding(tokens), Placeholder.VALUE)).resolved
            named = (each.name for _, each in resolved if isinstance(each, ValueAssignment))
            others = (token for token, meaning in resolved if not isinstance(meaning, (Local, LocalList, Assignment)))
            tokens = [*others, *named]
        for token in tokens:
            if token.kind is TokenKind.WORD and (key := token.key) not in self.words and key not in self._outer:
                self._free[key].append(self._start(token))

    def _hiding(self, tokens: Sequence[Token]) -> set[str]:
        """Returns the file's own names among some tokens, which may hide control words."""
        return {token.key for token in tokens if token.key in self.words or token.key in self._outer}

    def _start(self, span: Span) -> int:
        return self._section.offsets[span.chunk] + span.start

    def _region(self, span: Span) -> Region:
        return Region(self._start(span), self._start(span) + span.end - span.start)

    def declarations(self) -> Iterator[Declaration]:
        section, header = self._section, self.header

        def declared(name: Token, kind: str, whole: Region) -> Declaration:
            return Declaration(name.text, kind, self._start(name), whole, "" if kind == "kernel" else header.name)

        if header.kernel and header.name:
            end = section.starts[-1] + len(section.chunks[-1].text)
            yield declared(header.kernel.arguments[0], "kernel", Region(self._start(header.kernel.span), end))
        arrays = {array.name.casefold() for array in header.arrays}
        for key, directive in header.declarations.items():
            if directive.span.chunk in section.offsets:
                kind = "array" if key in arrays else directive.key
                yield declared(directive.arguments[0], kind, self._region(directive.span))
        for chunk, names in self._names.items():
            definers = (
                {} if chunk.is_definition or not names else dict(zip(chunk.tokens[1:], chunk.tokens, strict=False))
            )
            for name in names:
                if name.kind is TokenKind.WORD and not why_not_a_name(name.text):
                    whole = chunk.tokens[0].to(chunk.tokens[-1]) if chunk.is_definition else name
                    is_constant = name in definers and data.DEFINERS[definers[name].key] in data.CONSTANT_DEFINERS
                    kind = "word" if chunk.is_definition else "constant" if is_constant else "variable"
                    yield declared(name, kind, self._region(whole))
