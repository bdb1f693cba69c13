"""A file's outline of symbols, and its folding ranges."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.roles import TokenRole
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.project.index import Declaration
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide import block_tiles, records
from warpforth.ide.file import File
from warpforth.ide.header_lines import HeaderLine
from warpforth.ide.parts import Parts
from warpforth.ide.stacks import shown_effect_of
from warpforth.ide.unit_index import index_of
from warpforth.ir.types import Array
from warpforth.text import count
from warpforth.words.block_tiles import DeclaredWord


class ItemKind(StrEnum):
    KERNEL = "kernel"
    SCALAR = "scalar"
    ARRAY = "array"
    LIBRARY = "library"
    CONSTANT = "constant"
    VARIABLE = "variable"
    TYPE = "type"
    RECORD = "record"
    FIELD = "field"
    WORD = "word"
    LOCAL = "local"
    ROLE = "role"
    PIPE = "pipe"
    PANEL = "panel"


_KINDS_BY_NAME = {kind.value: kind for kind in ItemKind}


class OutlineItem(NamedTuple):
    """A symbol in the outline. `whole` covers its whole declaration."""

    name: Token
    kind: ItemKind
    whole: Region
    detail: str = ""
    children: Sequence["OutlineItem"] = ()


class Fold(NamedTuple):
    """A range of lines that an editor can fold away."""

    first_line: int  # from 1
    last_line: int
    is_comment: bool = False


def kind_of(declaration: Declaration) -> ItemKind:
    """Returns the kind that a name from the index has in an outline."""
    kinds = {"param": ItemKind.SCALAR, "const": ItemKind.CONSTANT, "hook": ItemKind.WORD}
    return kinds.get(declaration.kind) or _KINDS_BY_NAME.get(declaration.kind, ItemKind.ARRAY)


def items(parts: Parts) -> list[OutlineItem]:
    """Returns a file's outline, in the order of the text. Where it has several kernels, each holds its own names."""
    found: list[OutlineItem] = []
    for part in parts:
        own = _items_of(part)
        if len(parts.checked.programs) > 1 and own and own[0].kind is ItemKind.KERNEL:
            own = [own[0]._replace(whole=_kernel_region(part), children=own[1:])]
        found += own
    return found


def _kernel_region(file: File) -> Region:
    """Returns the region from a `kernel` line to the last word of that kernel."""
    chunks = file.analysis.layout.chunks
    tokens = (token for chunk in reversed(chunks) for token in reversed(chunk.tokens))
    last = next(token for token in tokens if token.kind in (TokenKind.WORD, TokenKind.DIRECTIVE))
    return Region(file.region(chunks[0].directives[0]).start, file.region(last).end)


def _items_of(file: File) -> list[OutlineItem]:
    header, found = file.header, _locals(file, file.analysis.main)
    if header.kernel and header.name:
        found.append(
            OutlineItem(header.kernel.arguments[0], ItemKind.KERNEL, file.region(header.kernel.span), "kernel")
        )
    found += filter(None, (_declared(file, line) for line in file.header_lines.values()))
    for name, constant in file.constants.items():
        value = constant.binding.text if isinstance(constant.binding, Constant) else ""
        whole = file.region(constant.tokens[0].to(max(name, constant.tokens[-1], key=lambda token: token.end)))
        if isinstance(constant.binding, Array):
            value = count(constant.binding.size, "byte")
        found.append(OutlineItem(name, ItemKind.VARIABLE if constant.is_data else ItemKind.CONSTANT, whole, value))
    for definition in file.analysis.definitions:
        if definition.name:
            tokens, effect = definition.chunk.tokens, str(shown_effect_of(file.analysis, definition) or "")
            whole = file.region(tokens[0].to(tokens[-1]))
            found.append(OutlineItem(definition.name, ItemKind.WORD, whole, effect, _locals(file, definition.unit)))
    return sorted(found, key=lambda item: item.whole)


def _declared(file: File, line: HeaderLine) -> OutlineItem | None:
    directive, whole = line.directive, file.region(line.directive.span)
    name = next((token for token, role in line.roles.items() if role in (TokenRole.NEW_NAME, TokenRole.LIBRARY)), None)
    if name and directive.takes(Form.LIBRARY):
        return OutlineItem(name, ItemKind.LIBRARY, whole, "include")
    if name is None or file.header.declarations.get(name.key) is not directive:
        return None
    if line.hook:
        return OutlineItem(
            name,
            ItemKind.WORD,
            whole,
            f"hook {shown_effect_of(file.analysis, line.hook) or ''}".strip(),
            _locals(file, line.hook.unit),
        )
    if directive.takes(Form.CONSTANT_NAME):
        constant = file.header.constants.get(name.key)
        return OutlineItem(name, ItemKind.CONSTANT, whole, f"const {constant.text}" if constant else "const")
    if directive.takes(Form.RECORD_NAME):
        return _record(file, name, whole)
    if directive.takes(Form.BLOCK_TILE_NAME):
        word = file.header.scope.get(name.key)
        summary = block_tiles.summary(word.declared) if isinstance(word, DeclaredWord) else ""
        return OutlineItem(name, ItemKind(directive.key), whole, f"{directive.key} {summary}".rstrip())
    detail = f"{directive.key} {''.join(token.text for token in directive.arguments[1:])}"
    kind = ItemKind.SCALAR if directive.key == "param" and "[" not in detail else ItemKind.ARRAY
    return OutlineItem(name, ItemKind.TYPE if directive.takes(Form.TYPE_NAME) else kind, whole, detail)


def _record(file: File, name: Token, line: Region) -> OutlineItem:
    record, fields = file.header.records.get(name.key), []
    for each in (each for each in records.fields_of(file) if each.record is name):
        detail = member.field.written_type if (member := records.member_of(file, each)) else ""
        fields.append(OutlineItem(each.name, ItemKind.FIELD, file.region(each.name.to(each.last)), detail))
    whole = Region(line.start, max([line.end, *(each.whole.end for each in fields)]))
    return OutlineItem(
        name, ItemKind.RECORD, whole, f"record, {count(record.size, 'byte')}" if record else "record", fields
    )


def _locals(file: File, unit: CheckedUnit) -> list[OutlineItem]:
    return [OutlineItem(local.token, ItemKind.LOCAL, file.region(local.token)) for local in index_of(unit).locals]


def folds(parts: Parts) -> list[Fold]:
    """Returns the file's folding ranges, with at most one for each first line."""
    kernels = (part for part in parts if len(parts.checked.programs) > 1 and part.analysis.layout.starts_kernel)
    regions = ((part, _kernel_region(part)) for part in kernels)
    every = [Fold(part.line_of(start), part.line_of(end)) for part, (start, end) in regions]
    every += (fold for part in parts for fold in _folds(part))
    found = {fold.first_line: fold for fold in reversed(every) if fold.last_line > fold.first_line}
    return sorted(found.values())


def _folds(file: File) -> Iterator[Fold]:
    def line(token: Token) -> int:
        return file.analysis.position(token)[0]

    for definition in file.analysis.definitions:
        yield Fold(line(definition.chunk.tokens[0]), line(definition.chunk.tokens[-1]))
    for unit in file.analysis.units:
        for words in unit.parse.structures:
            # The closing word stays visible.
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
