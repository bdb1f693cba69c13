"""A file's symbols, and the parts of it that can be folded away."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from warpforth.frontend.lexer import Token, TokenKind
from warpforth.frontend.source import Region
from warpforth.frontend.unit import Unit
from warpforth.ide.file import File
from warpforth.ide.stacks import effect_of
from warpforth.ide.units import index_of


class Role(StrEnum):
    KERNEL = "kernel"
    SCALAR = "scalar"
    ARRAY = "array"
    WORD = "word"
    LOCAL = "local"


class Entry(NamedTuple):
    name: Token
    role: Role
    whole: Region
    detail: str = ""
    children: Sequence["Entry"] = ()


class Fold(NamedTuple):
    first_line: int  # from 1
    last_line: int
    is_comment: bool = False


def entries(file: File) -> list[Entry]:
    header, found = file.header, _locals(file, file.analysis.main)
    if header.kernel and header.name:
        found.append(Entry(header.kernel.arguments[0], Role.KERNEL, file.region(header.kernel.span), "kernel"))
    for directive in header.declarations.values():
        name, *type = directive.arguments
        detail = f"{directive.key} {''.join(token.text for token in type)}"
        role = Role.ARRAY if "[" in detail or directive.key == "shared" else Role.SCALAR
        found.append(Entry(name, role, file.region(directive.span), detail))
    for definition in file.analysis.definitions:
        if definition.name:
            tokens, effect = definition.chunk.tokens, str(effect_of(definition) or "")
            whole = file.region(tokens[0].to(tokens[-1]))
            found.append(Entry(definition.name, Role.WORD, whole, effect, _locals(file, definition.unit)))
    return sorted(found, key=lambda entry: entry.whole)


def _locals(file: File, unit: Unit) -> list[Entry]:
    return [Entry(local.token, Role.LOCAL, file.region(local.token)) for local in index_of(unit).locals]


def folds(file: File) -> list[Fold]:
    found = {fold.first_line: fold for fold in reversed(list(_folds(file))) if fold.last_line > fold.first_line}
    return sorted(found.values())


def _folds(file: File) -> Iterator[Fold]:
    def line(token: Token) -> int:
        return file.analysis.position(token)[0]

    for definition in file.analysis.definitions:
        yield Fold(line(definition.chunk.tokens[0]), line(definition.chunk.tokens[-1]))
    for unit in file.analysis.units:
        for words in unit.parse.structures:
            # The closing word stays in sight.
            yield from (Fold(line(opener), line(closer) - 1) for opener, closer in pairwise(words))
    for chunk in file.analysis.layout.chunks:
        whole_lines = []
        for token in chunk.tokens:
            start, end = file.region(token)
            if token.kind is TokenKind.COMMENT:
                yield Fold(line(token), file.line_of(end - 1), is_comment=True)
            elif token.kind is not TokenKind.WORD and not file.text[file.line_start(start) : start].strip():
                whole_lines.append(token)
        for (kind, _), pairs in groupby(enumerate(whole_lines), lambda pair: (pair[1].kind, line(pair[1]) - pair[0])):
            run = [token for _, token in pairs]
            yield Fold(line(run[0]), line(run[-1]), kind is not TokenKind.DIRECTIVE)
