"""Completion in a directive, except in a hook's code."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePath

from warpforth import dtypes
from warpforth.diagnostics.source import Region
from warpforth.diagnostics.source_files import SUFFIXES
from warpforth.frontend.header.directives import SYNTAX, Directive, usage
from warpforth.frontend.header.expressions import is_allowed_in
from warpforth.frontend.header.samples import PATTERNS
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.ide import tile_types
from warpforth.ide.candidates import Candidate, CandidateKind, Completions, declared_candidate
from warpforth.ide.descriptions import (
    Description,
    describe_element_type,
    describe_library,
    describe_tile,
    describe_word,
)
from warpforth.ide.file import File
from warpforth.ide.header_lines import WITH_A_TYPE, WITH_AN_EXPRESSION
from warpforth.ide.libraries import standard_library
from warpforth.ir.types import Array, Scalar
from warpforth.words import VOCABULARY
from warpforth.words.word import Primitive, Shuffle

_DIMENSION_SO_FAR = re.compile(r"\[(?:[^\[\]]*,)?\s*([^\s\[\],]*)\Z")
_PATH_SO_FAR = re.compile(r'\s*("[^"]*)?\Z')
_REST_OF_A_PATH = re.compile(r'[^"\r\n]*"')
_MAX_ENTRIES_OF_A_FOLDER = 5000


def complete_directive(file: File, directive: Directive, replaced: Region) -> Completions | None:
    cursor, after_mark = replaced.end, file.region(directive.span).start + len("\\!")
    position = sum(file.region(word).end < cursor for word in directive.words)
    if position == 0:
        space = " " if replaced.start < after_mark else ""
        described = {key: Description(usage(key), each.description) for key, each in SYNTAX.items()}
        candidates = [
            Candidate(key, CandidateKind.KEYWORD, description, prefix=space) for key, description in described.items()
        ]
        return Completions(Region(max(replaced.start, after_mark), cursor), candidates)
    if directive.key == "include":
        return _includes(file, directive, replaced, position)
    if directive.key in WITH_A_TYPE and position > 1:
        name_end = file.region(directive.arguments[0]).end
        if match := _DIMENSION_SO_FAR.search(file.text, name_end, cursor):
            return Completions(Region(*match.span(1)), list(_dimensions(file, directive)))
        if "]" in file.text[name_end:cursor]:
            return None
    return Completions(replaced, list(_arguments(file, directive, position)))


def _arguments(file: File, directive: Directive, position: int) -> Iterator[Candidate]:
    """Yields the candidates for the argument at `position`, where the keyword is at 0."""
    key = directive.key
    if key in (*WITH_A_TYPE, "type") and position == 2:
        yield from _types(file, directive)
    elif key == "precision" and position == 1:
        yield from (Candidate(word, CandidateKind.KEYWORD) for word in ("f32", "f64"))
    elif key == "precision" and position == 2 and directive.arguments[0].key == "f32":
        yield Candidate("fast", CandidateKind.KEYWORD)
    elif key == "input" and position == 2 and isinstance(file.meaning_of(directive.arguments[0]), Array):
        yield from (Candidate(pattern, CandidateKind.KEYWORD) for pattern in PATTERNS)
    elif key in ("input", "expect") and position == 1:
        params = (each for each in file.header.params if key == "input" or isinstance(each, Array))
        yield from (declared_candidate(file, param.name.casefold()) for param in params)
    elif key in WITH_AN_EXPRESSION and (key != "const" or position > 1):
        yield from _in_expression(file, directive)


def _types(file: File, directive: Directive) -> Iterator[Candidate]:
    named = (key for key in file.header.types if file.header.declarations[key] is not directive)
    built_in = (
        Candidate(name, CandidateKind.TYPE, describe_element_type(dtype)) for name, dtype in dtypes.ELEMENTS.items()
    )
    all_names = tile_types.all_names(file.header) if directive.key == "private" else ()
    tiles = (Candidate(name, CandidateKind.TYPE, describe_tile(tile)) for name, tile in all_names)
    for candidate in (*(declared_candidate(file, key) for key in named), *built_in, *tiles):
        yield candidate
        if directive.key != "type":
            escaped = re.sub(r"[$}\\]", r"\\\g<0>", candidate.label)
            yield candidate._replace(label=f"{candidate.label}[N]", snippet=f"{escaped}[${{1:N}}]")


def _dimensions(file: File, directive: Directive) -> Iterator[Candidate]:
    for key, binding in file.header.scope.items():
        if (isinstance(binding, Constant) and isinstance(binding.value, int)) or (
            isinstance(binding, Scalar) and not binding.dtype.is_float and directive.key == "param"
        ):
            yield declared_candidate(file, key)


def _in_expression(file: File, directive: Directive) -> Iterator[Candidate]:
    is_constant = directive.key == "const"
    for key, declaration in file.header.declarations.items():
        if is_constant and declaration is directive:
            break
        if isinstance(file.header.scope.get(key), Constant if is_constant else (Constant, Scalar)):
            yield declared_candidate(file, key)
    for word in VOCABULARY.values():
        if isinstance(word, Shuffle) or (isinstance(word, Primitive) and is_allowed_in(directive, word)):
            yield Candidate(word.name, CandidateKind.BUILT_IN, describe_word(word))
    if directive.key == "block":
        yield Candidate("fixed", CandidateKind.KEYWORD)


def _includes(file: File, directive: Directive, replaced: Region, position: int) -> Completions | None:
    cursor = replaced.end
    match = _PATH_SO_FAR.match(file.text, file.region(directive.rest).start, cursor)
    if match and match[1]:
        rest = _REST_OF_A_PATH.match(file.text, cursor)
        folder = match[1][1 : match[1].rfind("/") + 1]
        return Completions(Region(match.start(1), rest.end() if rest else cursor), list(_paths(file, folder)))
    if position > 1 or '"' in file.text[slice(*replaced)]:
        return None
    standard = [
        Candidate(name, CandidateKind.LIBRARY, describe_library(each)) for name, each in standard_library().items()
    ]
    return Completions(replaced, [*standard, *_paths(file, "")])


def _paths(file: File, folder: str) -> Iterator[Candidate]:
    """Yields the source files and the folders in a folder that is relative to this file."""
    own = PurePath(file.analysis.source.name)
    if not own.is_absolute():  # the buffer has no file, and so nothing is beside it
        return
    with suppress(OSError, ValueError), os.scandir(own.parent / folder) as entries:
        for entry in islice(entries, _MAX_ENTRIES_OF_A_FOLDER):
            if entry.name.startswith(".") or '"' in entry.name or not entry.name.isprintable():
                continue
            if entry.is_dir():
                yield Candidate(f'"{folder}{entry.name}/', CandidateKind.FOLDER)
            elif entry.name.lower().endswith(SUFFIXES) and os.path.realpath(entry.path) != file.path:
                yield Candidate(f'"{folder}{entry.name}"', CandidateKind.FILE)
