"""Describes each kind of name in prose, for hover, completion, signature help and `warpforth words`."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from warpforth.dtypes import BOOL, F8_TYPES, FORMATS, TF32, DType, Tile, unsigned
from warpforth.frontend.header import strings
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.syntax import usage
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.summary import SHARED
from warpforth.frontend.syntax.resolved_tokens import Constant, NamedAddress, NamedValue, ResolvedToken
from warpforth.frontend.syntax.tokens import Token, TokenKind
from warpforth.ide import block_tiles, records
from warpforth.ide.file import File
from warpforth.ide.libraries import exported_names
from warpforth.ide.markdown import code_span
from warpforth.ide.stacks import effect_of, shown_effect_of
from warpforth.ide.tile_types import ROLES
from warpforth.ir.analysis.ranges import Range
from warpforth.ir.attributes import Member
from warpforth.ir.types import Array, Scalar
from warpforth.limits import WARP
from warpforth.text import count
from warpforth.words import presence, warps
from warpforth.words.arrays import ArrayWord
from warpforth.words.block_tiles import DeclaredWord
from warpforth.words.word import Word

# The words that a whole warp must reach. The rest of `warps.WORDS` only read a register.
_WARP_WORDS = frozenset(word for word in warps.WORDS if word.inputs or not word.outputs)
_OVERRIDABLE = "A caller may override it."
_MAX_NAMES_LISTED = 30
_MAX_RANGES_LISTED = 8
_MAX_CONSTANTS_FOLLOWED = 16
_HUGE = 2**62  # a bound past this says hardly more than that the value is a cell
_HEX_PREFIX = re.compile(r"[+-]?(\$|0x)")


class Description(NamedTuple):
    """What an editor shows about a name.

    `explanation` is our own Markdown. `signature` and `documentation` hold the user's text, and must never be read as
    markup.
    """

    signature: str
    explanation: str = ""
    documentation: str = ""


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def describe_word(word: Word) -> Description:
    note = "Every lane of the warp must reach it." if word in _WARP_WORDS else ""
    return Description(f"{word.name} ( {word.effect} )", _sentences(word.description, note))


def describe_definition(file: File, name: Token, *, is_included: bool = False) -> Description:
    """Describes one of a file's own definitions, `CONSTANT`s or data."""
    if constant := file.constants.get(name):
        signature, notes = name.text, "A constant whose value is unknown until its errors are mended."
        if isinstance(constant.binding, Constant):
            signature, notes = _constant_signature(constant.binding), _value(file, constant.binding)
        elif isinstance(constant.binding, NamedAddress):
            signature = f"{name.text} ( -- addr )"
            notes = f"The address of byte {constant.binding.offset:,} of {code_span(constant.binding.array.name)}."
        elif isinstance(constant.binding, NamedValue):
            signature = f"{name.text} ( -- {'f' if constant.binding.is_float else 'x'} )"
            notes = "A value, which `TO` changes. Each thread has its own."
        elif isinstance(constant.binding, Array):
            signature = f"{name.text} ( -- addr )"
            notes = f"Data: {count(constant.binding.size, 'byte')}. Each thread has a copy, unless nothing writes it."
    else:
        definition = file.definitions[name.chunk]
        signature, notes = _word_signature(file, name, definition), _synchronisation_note(definition)
    if is_included and file.analysis.origin != SHARED:
        notes = _sentences(notes, _origin(file))
    return _documented(file, signature, notes, comment_above(file, name))


def _word_signature(file: File, name: Token, definition: Definition) -> str:
    return f": {name.text} {shown_effect_of(file.analysis, definition) or ''}".rstrip()


def _documented(file: File, signature: str, notes: str, comment: str) -> Description:
    if file.is_standard:  # its comments are our own Markdown
        return Description(signature, _sentences(comment.replace("\n", " "), notes))
    return Description(signature, notes, comment)


def _origin(file: File) -> str:
    path = PurePath(file.analysis.source.name)
    return f"From `\\! include {path.stem}`." if file.is_standard else f"From {code_span(path.name)}."


def _synchronisation_note(definition: Definition) -> str:
    summary = definition.word.summary
    if summary and summary.barrier is not None:
        return "It waits at a barrier, so every thread of the block must reach it."
    if summary and summary.warp_word is not None:
        if summary.warp_word_lanes < WARP:
            return f"It uses a warp word, so every lane of a group of {summary.warp_word_lanes} must reach it."
        return "It uses a warp word, so every lane of the warp must reach it."
    return "" if effect_of(definition) else "Its effect is unknown until its errors are mended."


def _constant_signature(constant: Constant) -> str:
    return f"{constant.name} ( -- {'f' if isinstance(constant.value, float) else 'n'} )"


def _value(file: File, constant: Constant) -> str:
    """Gives a constant's value, in hex too if a number that it is computed from was written so."""
    prefix = _hex_prefix(file, constant) if isinstance(constant.value, int) else None
    in_hex = f"`{prefix}{unsigned(int(constant.value)):X}`, or " if prefix else ""
    return f"The constant {in_hex}`{constant.text}`."


def _hex_prefix(file: File, constant: Constant) -> str | None:
    """Returns the `$` or `0x` of a number in a constant's expression, or in those of the constants that it uses."""
    pending, seen = [constant], {constant}
    while pending and len(seen) <= _MAX_CONSTANTS_FOLLOWED:
        for token, meaning in _expression_of(file, pending.pop().name.casefold()):
            if isinstance(meaning, int) and (match := _HEX_PREFIX.match(token.key)):
                return match[1]
            if isinstance(meaning, Constant) and meaning not in seen:
                pending.append(meaning)
                seen.add(meaning)
    return None


def _expression_of(file: File, key: str) -> Sequence[ResolvedToken]:
    if formula := file.header.formulas.get(key):
        return formula.unit.parse.resolved
    for each in (file, *reversed(file.libraries)):
        if (name := each.analysis.entries.names.get(key)) in each.constants:
            return each.constants[name].parse.resolved
    return ()


def describe_ranges(ranges: Sequence[Range]) -> str:
    """Says what is proven of the integers that a word leaves, or nothing if that is nothing."""
    bounds = list(map(_bounds, ranges))
    if not any(bounds):
        return ""
    if len(bounds) == 1:
        return f"Proven range: {bounds[0]}."
    return f"Proven ranges, with the top last: {'; '.join(each or 'none' for each in bounds[-_MAX_RANGES_LISTED:])}."


def _bounds(known: Range) -> str:
    low, high, zeros = known
    if low == high:
        return f"always {low}"
    if low > -_HUGE and high < _HUGE:
        ends = f"{low} to {high}"
    else:
        ends = f"at least {low}" if abs(low) < _HUGE else f"at most {high}" if abs(high) < _HUGE else ""
    return ", ".join(filter(None, [ends, f"a multiple of {2**zeros}" if zeros else ""]))


def describe_declared(file: File, key: str) -> Description:
    """Describes a name that the header declares."""
    header, directive = file.header, file.header.declarations[key]
    name, binding = directive.arguments[0], header.scope.get(key)
    line = file.header_line_of(name)
    if dtype := header.types.get(key):
        signature, explanation = (
            f"\\! type {name.text} {dtype}",
            f"An element type: {code_span(dtype.name)}. {_OVERRIDABLE}",
        )
    elif record := header.records.get(key):
        signature, explanation = records.listing(record), records.layout_of(record)
    elif line and line.hook:
        signature = _word_signature(file, name, line.hook)
        explanation = _sentences(
            "A hook: a caller may replace it by Forth of the same effect.", _synchronisation_note(line.hook)
        )
    elif isinstance(binding, Constant):
        signature, explanation = _constant_signature(binding), f"{_value(file, binding)} {_OVERRIDABLE}"
    elif isinstance(binding, Scalar):
        signature = f"{name.text} ( -- {'f' if binding.dtype.is_float else 'n'} )"
        note = "It is a dimension, which a caller may leave to the arrays passed." if binding.is_dimension else ""
        explanation = _sentences(f"A scalar param: `{binding.dtype}`.", note)
    elif isinstance(binding, Array):
        signature, explanation = f"{name.text} ( -- addr )", f"An array in {_placement(file, binding)}."
    elif isinstance(binding, DeclaredWord):
        signature, explanation = f"{name.text} ( {binding.effect} )", block_tiles.explanation(binding.declared, header)
    else:
        signature, explanation = name.text, "Its declaration has an error."
    if isinstance(binding, Array) and binding.is_scratch:
        explanation += f" It is scratch: each launch gets its own, {'as zeros' if binding.is_zeroed else 'undefined'}."
    if flag := header.flags.get(key + presence.SUFFIX):
        explanation += f" It is optional: use it only where {code_span(flag.name)} is true."
    return Description(signature, explanation, directive.documentation)


def _placement(file: File, array: Array) -> str:
    """Describes an array's memory space, type and size."""
    element, dimensions, _ = file.header.written_types[array.name.casefold()]
    star = "*" if array.merges_leading else ""
    written = f"{element.text}[{star}{','.join(token.text for token in dimensions)}]" if dimensions is not None else ""
    as_written = (
        f"{code_span(written)}, which is " if written and written.casefold() != array.written_type.casefold() else ""
    )
    size = "" if array.length is None else f", {count(array.size, 'byte')}"
    strides = ", with any strides" if array.is_strided else ""
    return f"{array.space} memory: {as_written}{code_span(array.written_type)}{strides or size}"


def describe_array_word(file: File, word: ArrayWord) -> Description:
    explanation = f"{word.description} {code_span(word.array.name)} is in {_placement(file, word.array)}."
    directive = file.header.declarations[word.array.name.casefold()]
    return Description(f"{word.name} ( {word.effect} )", explanation, directive.documentation)


def describe_field(file: File, word: str, member: Member) -> Description:
    """Describes a field by its word, which starts with the name of its record or of a `type`."""
    declared = records.declaration_of(file, member)
    return Description(
        f"{word} ( addr -- addr )", records.place_of(member), declared[1].documentation if declared else ""
    )


def describe_flag(file: File, flag: presence.PresenceFlag) -> Description:
    directive = file.header.declarations[flag.param.casefold()]
    return describe_word(flag)._replace(documentation=directive.documentation)


def describe_string(text: str) -> Description | None:
    """Says how long a string of sample data is, or nothing if it is malformed."""
    try:
        length = len(strings.bytes_of(text))
    except strings.BadStringError:
        return None
    return Description(f"u8[{length}]", f"A string of {count(length, 'byte')}, in UTF-8.")


def describe_element_type(dtype: DType) -> Description:
    kind, note = "A float", ""
    if dtype == BOOL:
        kind, note = "True or false", " It loads as a flag, and any integer but 0 is stored as true."
    elif not dtype.is_float:
        kind = f"An integer from {dtype.integers[0]:,} to {dtype.integers[-1]:,}"
    elif dtype == TF32:
        note = " Only a panel can have this type. It holds `f32`, and a product ignores the low 13 bits."
    elif dtype in F8_TYPES:
        note = f" A store rounds to nearest even, and saturates at ±{FORMATS[dtype].largest:,.0f}."
    return Description(dtype.name, f"{kind}, in {count(dtype.size, 'byte')}.{note}")


def describe_tile(tile: Tile) -> Description:
    explanation = f"A tile: a 16x16 {ROLES[tile.role]} of `{tile.element}`, which a warp holds."
    return Description(tile.dtype.name, f"{explanation} Each lane has {count(tile.dtype.size, 'byte')} of it.")


def describe_directive(directive: Directive) -> Description | None:
    if directive.syntax is None:
        return None
    return Description(usage(directive.key), directive.syntax.description, directive.documentation)


def describe_library(library: File) -> Description:
    path, names = PurePath(library.analysis.source.name), [name.text for name in exported_names(library)]
    listed = " ".join(names[:_MAX_NAMES_LISTED])
    if len(names) > _MAX_NAMES_LISTED:
        listed += " .."
    signature = f"\\! include {path.stem}" if library.is_standard else path.name
    notes = f"It defines {code_span(listed)}." if names else ""
    if not library.is_standard:  # the search may have found it in any of several places
        notes = _sentences(notes, f"It is in {code_span(str(path.parent))}.")
    return _documented(library, signature, notes, opening_comment(library))


def opening_comment(file: File) -> str:
    """Returns the text of the line comments that start a file."""
    lines: list[str] = []
    for token in (token for chunk in file.analysis.layout.chunks[:1] for token in chunk.tokens):
        if token.kind is not TokenKind.LINE_COMMENT or file.line_of(token.start) != len(lines) + 1:
            break
        lines.append(token.text[1:].strip())
    return "\n".join(lines)


def comment_above(file: File, name: Token) -> str:
    """Returns the text of the whole-line comments directly above a definition or a `CONSTANT`."""
    constant = file.constants.get(name)
    start = file.region(constant.tokens[0] if constant else name.chunk.tokens[0]).start
    return "\n".join(token.text[1:].strip() for token in comments_above(file, start))


def comments_above(file: File, start: int) -> list[Token]:
    """Returns the whole-line comments directly above the line of an offset, in order."""
    line, lines = file.line_of(start), list[Token]()
    for token in file.tokens_before(start - 1):
        offset = file.region(token).start
        is_alone = not file.text[file.line_start(offset) : offset].strip()
        if token.kind is not TokenKind.LINE_COMMENT or file.line_of(offset) != line - len(lines) - 1 or not is_alone:
            break
        lines.append(token)
    return lines[::-1]
