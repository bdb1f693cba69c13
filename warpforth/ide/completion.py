"""Completion in code. `header_completion` handles the directives."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice

from warpforth.diagnostics.source import Region
from warpforth.frontend.checks.checked_unit import CheckedUnit
from warpforth.frontend.header.syntax import Form
from warpforth.frontend.program.definitions import Definition
from warpforth.frontend.program.dictionary import field_words
from warpforth.frontend.project.project import Project
from warpforth.frontend.syntax.literals import is_number
from warpforth.frontend.syntax.resolved_tokens import Local
from warpforth.frontend.syntax.tokens import Token, TokenKind, is_unclosed_comment
from warpforth.ide.candidates import Candidate, CandidateKind, Completions, declared_candidate, flag_candidate
from warpforth.ide.descriptions import (
    Description,
    describe_array_word,
    describe_definition,
    describe_field,
    describe_word,
)
from warpforth.ide.file import Edit, File
from warpforth.ide.header_completion import complete_directive
from warpforth.ide.header_lines import HeaderLine
from warpforth.ide.hover import describe
from warpforth.ide.libraries import exported_names, standard_library
from warpforth.ide.unit_index import index_of
from warpforth.words import VOCABULARY, arrays, control, cuda_spellings, data, unsupported
from warpforth.words.records import FieldWord
from warpforth.words.word import Word

# In the snippet syntax that editors share.
SNIPPETS = {
    "IF .. THEN": "IF\n\t$0\nTHEN",
    "IF .. ELSE .. THEN": "IF\n\t$1\nELSE\n\t$0\nTHEN",
    "DO .. LOOP": "DO\n\t$0\nLOOP",
    "DO .. +LOOP": "DO\n\t$0\n${1:step} +LOOP",
    "+DO .. +LOOP": "+DO\n\t$0\n${1:step} +LOOP",
    "CASE .. ENDCASE": "CASE\n\t${1:1} OF $0 ENDOF\nENDCASE",
    "BEGIN .. UNTIL": "BEGIN\n\t$0\n${1:flag} UNTIL",
    "BEGIN .. WHILE .. REPEAT": "BEGIN ${1:flag} WHILE\n\t$0\nREPEAT",
    ": .. ;": ": ${1:name} ( ${2:in} -- ${3:out} )\n\t$0 ;",
    "{ .. }": "{ ${1:name} }",
}
BLOCK_TILE_SNIPPETS = {
    "RESERVE .. SEND": "RESERVE { ${1:stage} }\n$0\n$1 SEND",
    "RECEIVE .. RELEASE": "RECEIVE { ${1:stage} }\n$0\n$1 RELEASE",
    "EACH .. ENDEACH": "EACH\n\t$0\nENDEACH",
}
_SO_FAR = re.compile(r"\S*\Z")
_MAX_CHOICES = 2000
_LONGEST_NAME = 200
_SHORTEST_CUDA_PREFIX = 3
_LONGEST_LIST_OF_LOCALS = 100

_LazyCandidate = Callable[[], Candidate]  # describing a name takes time, and not every name is offered


def complete(file: File, offset: int, project: Project | None = None) -> Completions | None:
    """Returns the candidates at an offset, or None in a comment or where a new name is being declared."""
    if file.is_in_comment(offset):
        return None
    typed = _SO_FAR.search(file.text[max(offset - _LONGEST_NAME, 0) : offset])
    replaced = Region(offset - len(typed[0] if typed else ""), offset)
    token = file.outer_token_at(offset)
    if token and token.kind is TokenKind.DIRECTIVE and offset > file.region(token).start:
        return _in_directive(file, file.header_lines[token], replaced, project)
    if token and token.kind is not TokenKind.WORD and file.region(token).start < offset:
        return None  # no space separates the cursor from a comment
    if _is_declaring(file, file.tokens_before(replaced.start - 1), replaced.start):
        return None
    current = file.definition_at(offset)
    may_have_roles = file.header.roles or not file.header.kernel
    offered = SNIPPETS | BLOCK_TILE_SNIPPETS if may_have_roles else SNIPPETS
    snippets = [Candidate(label, CandidateKind.SNIPPET, snippet=snippet) for label, snippet in offered.items()]
    return _in_code(file, replaced, current.unit if current else file.analysis.main, current, snippets)


def is_in_a_type_or_path(file: File, offset: int) -> bool:
    """Whether an offset is in a directive that holds a type or a path."""
    token = file.outer_token_at(offset)
    line = file.header_lines.get(token) if token else None
    return line is not None and line.directive.takes(Form.TYPE, Form.FIELDS, Form.LIBRARY)


def _in_directive(file: File, line: HeaderLine, replaced: Region, project: Project | None) -> Completions | None:
    start, end = file.region(line.directive.span)
    if replaced.end < start + len("\\!") or file.text[end : replaced.start].strip():
        return None
    if not (line.hook and line.hook.name and file.region(line.hook.name).end < replaced.start):
        return complete_directive(file, line.directive, replaced, project)
    before = [token for token in reversed(line.roles) if file.region(token).start < replaced.start]
    last = before[0]
    is_in_comment = is_unclosed_comment(last) or file.region(last).end > replaced.start
    if is_in_comment or _is_declaring(file, before, replaced.start):
        return None
    return _in_code(file, replaced, line.hook.unit, None, [])


def _in_code(
    file: File, replaced: Region, unit: CheckedUnit, current: Definition | None, snippets: list[Candidate]
) -> Completions | None:
    word = file.text[slice(*replaced)]
    if word.startswith(":") or is_number(word):
        return None
    in_scope: dict[str, _LazyCandidate] = {}
    for name, make in _names_in_scope(file, unit, current, replaced.end):
        if len(name) <= _LONGEST_NAME:
            in_scope.setdefault(name.casefold(), make)
    keys = list(in_scope)
    if is_partial := len(keys) > _MAX_CHOICES:
        keys = [key for key in keys if key.startswith(word.casefold())][:_MAX_CHOICES]
    candidates = {key: in_scope[key]() for key in keys}
    for candidate in (*_not_included(file, replaced), *snippets, *_from_cuda(word)):
        if candidate.label.casefold() not in in_scope:
            candidates.setdefault(candidate.label.casefold(), candidate)
    # An editor closes the bracket of `X[` by itself.
    is_closed = word.endswith("[") and file.text.startswith("]", replaced.end)
    end = replaced.end + 1 if is_closed else replaced.end
    return Completions(Region(replaced.start, end), list(candidates.values()), is_partial)


def _is_declaring(file: File, before: Iterable[Token], start: int) -> bool:
    """Whether the word at `start` is a new name: after `:` or a word such as `CONSTANT`, or in a list of locals."""
    for distance, token in enumerate(islice(before, _LONGEST_LIST_OF_LOCALS)):
        if distance == 0 and token.key in data.DEFINERS and token.key not in file.analysis.entries.scope:
            return True
        if token.text == ":":
            return distance == 0
        if token.text in control.LOCALS:
            is_closed = any(
                each.text == control.LOCALS[token.text] and each.start > token.start for each in token.chunk.tokens
            )
            return is_closed or file.line_of(file.region(token).start) == file.line_of(start)
        if token.text in (*control.LOCALS.values(), ";"):
            break
    return False


def _names_in_scope(
    file: File, unit: CheckedUnit, current: Definition | None, offset: int
) -> Iterator[tuple[str, _LazyCandidate]]:
    """Yields every name in scope, in the order of look-up, so that one that hides another comes first."""
    header = file.header
    for local in reversed(_locals_in_scope(file, unit, offset)):
        yield local.token.text, partial(_local, file, local.token)
    yield from ((key, partial(declared_candidate, file, key)) for key in header.declarations if key in header.scope)
    for name in file.analysis.entries.names.values():
        if current and name.chunk is current.chunk:
            break
        yield name.text, partial(_defined, file, name, is_included=False)
    for array_word in (word for array in header.arrays for word in arrays.words_of(array)):
        yield array_word.name, partial(_array_word, file, array_word)
    yield from ((flag.name, partial(flag_candidate, file, flag)) for flag in header.flags.values())
    for library in reversed(file.libraries):
        yield from ((name.text, partial(_defined, library, name, is_included=True)) for name in exported_names(library))
    for table in (
        field_words(header, header.named_types),
        *(each.analysis.offered_fields for each in file.libraries[::-1]),
    ):
        yield from ((word.name, partial(_field, file, word)) for word in table.values() if isinstance(word, FieldWord))
    yield from ((word.name, partial(_built_in, word)) for word in VOCABULARY.values() if word not in control.SYNTAX)
    for library in reversed(file.libraries):
        for key in library.analysis.offered_constants:
            yield library.header.constants[key].name, partial(declared_candidate, library, key)


def _local(file: File, name: Token) -> Candidate:
    return Candidate(name.text, CandidateKind.LOCAL, describe(file, name))


def _array_word(file: File, word: arrays.ArrayWord) -> Candidate:
    return Candidate(word.name, CandidateKind.PARAM, describe_array_word(file, word))


def _field(file: File, word: FieldWord) -> Candidate:
    return Candidate(word.name, CandidateKind.PARAM, describe_field(file, word.name, word.member))


@cache
def _built_in(word: Word) -> Candidate:
    return Candidate(
        word.name, CandidateKind.KEYWORD if word in control.WORDS else CandidateKind.BUILT_IN, describe_word(word)
    )


def _defined(library: File, name: Token, *, is_included: bool) -> Candidate:
    kind = CandidateKind.WORD
    if declared := library.constants.get(name):
        kind = CandidateKind.VARIABLE if declared.is_data else CandidateKind.CONSTANT
    return Candidate(name.text, kind, describe_definition(library, name, is_included=is_included))


def _from_cuda(typed: str) -> Iterator[Candidate]:
    """Yields the Forth for each of CUDA C's names that the text plainly begins. The names would clutter every list."""
    if len(typed) < _SHORTEST_CUDA_PREFIX and not typed.startswith("_"):
        return
    for spelling in cuda_spellings.SPELLINGS:
        for name in spelling.names.split() if len(spelling.forth) == 1 else ():
            if name.casefold().startswith(typed.casefold()) and (advice := unsupported.advice_for(name)):
                description = Description(spelling.forth[0], f"From CUDA C: {advice.help}.")
                yield Candidate(name, CandidateKind.FROM_CUDA, description, text=spelling.forth[0])


def _not_included(file: File, replaced: Region) -> Iterator[Candidate]:
    """Yields the standard library's words that are not in scope, each with the edit that adds its `include`."""
    opening = ("kernel", "precision", "include")
    above = [whole for whole, line in file.header_lines.items() if line.directive.key in opening]
    end = file.region(above[-1]).end if above else 0
    for name, library in standard_library().items():
        line = f"\\! include {name}"
        edit = Edit(Region(end, end), file.line_end + line if above else line + file.line_end)
        # At the very start of the text the two edits would meet, and an editor need not keep their order.
        extra_edit, prefix = (None, edit.text) if edit.region.touches(replaced) else (edit, "")
        for candidate in _standard_candidates(name) if library.path != file.path else ():
            if not file.analysis.sees(candidate.label.casefold()):
                yield candidate._replace(extra_edit=extra_edit, prefix=prefix)


@cache
def _standard_candidates(name: str) -> list[Candidate]:
    library = standard_library()[name]
    candidates = (_defined(library, word, is_included=True) for word in exported_names(library))
    return [candidate._replace(kind=CandidateKind.NOT_INCLUDED) for candidate in candidates]


def _locals_in_scope(file: File, unit: CheckedUnit, offset: int) -> list[Local]:
    hidden = []  # the parts of structures that have ended
    for words in unit.parse.structures:
        for word in words[1:]:
            if word.key != "while" and file.region(word).end < offset:
                hidden.append(Region(file.region(words[0]).start, file.region(word).start))
    declared = (local for local in index_of(unit).locals if file.region(local.token).end < offset)
    return [local for local in declared if not any(part.touches(file.region(local.token)) for part in hidden)]
