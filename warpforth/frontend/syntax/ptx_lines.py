"""Reads the `\\! ptx` lines that start a definition, and checks their text against its stack comment."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile
from typing import NamedTuple

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.stack_comments import DeclaredEffect
from warpforth.frontend.syntax.tokens import Span, Token, TokenKind
from warpforth.ir.inline_ptx import InlinePtx, PtxLine, PtxOperand
from warpforth.ir.types import Space
from warpforth.text import one_of, quoted

_INTEGERS = (dtypes.I16, dtypes.U16, dtypes.I32, dtypes.U32, dtypes.I64, dtypes.U64, dtypes.BOOL)
_NUMBERS = {each.name: each for each in (*_INTEGERS, dtypes.F16, dtypes.BF16, dtypes.F32, dtypes.F64)}
_TYPES: dict[str, DType | Space] = {**_NUMBERS, "global": Space.GLOBAL, "shared": Space.SHARED}
_VERSIONS = {f"{each // 10}.{each % 10}": each for each in (*range(60, 66), *range(70, 79), *range(80, 89), 90)}

# The start of a line, up to its text.
HEAD = re.compile(r"\\!\s*ptx(?:\s+(?P<architecture>sm_\S*))?(?:\s+(?P<version>\d+\.\d+)(?!\S))?\s*", re.IGNORECASE)
# The parts of the text that matter here. The rest is for ptxas to judge.
PARTS = re.compile(
    r"""
      (?P<comment>  //[^\n]* | /\*.*?\*/ | (?<!\S)\\(?!\S)[^\n]* )
    | (?P<string>   "[ !\#-\[\]-~]*" )
    | (?P<unclosed> /\*.* | ".* )
    | (?P<register> %[A-Za-z0-9_$]+ )
    | (?P<brace>    [{}] )
    | (?P<ending>   (?<![\w.$])(?:exit|ret)(?:\.uni)?(?=\s*;) )
    | (?P<foreign>  [^\t\n -~] )
    """,
    re.VERBOSE | re.DOTALL,
)
_SPECIAL_REGISTER = re.compile(
    r"%(n?(tid|ctaid|warpid|smid|clusterid)|laneid|gridid|lanemask_\w+|clock(64|_hi)?|pm\d(_64)?|envreg\d+"
    r"|globaltimer(_lo|_hi)?|cluster_\w+|is_explicit_cluster|\w+_smem_\w+|current_graph_exec)"
)
_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_LINE_END = re.compile(r"\r\n?|\n")
_EXAMPLE = "as in `( x:u32 -- y:u32 )`, whose operands are `%x` and `%y`"


class PtxBody(NamedTuple):
    """A definition's PTX, with its first line and each operand's slot in the stack comment."""

    code: InlinePtx
    token: Token
    inputs: Sequence[Token]
    outputs: Sequence[Token]


class _MistakeError(Exception):
    def __init__(self, span: Span, message: str, help: str = "") -> None:
        self.problem = Problem("bad-ptx", span, message, help=help)


def leading_ptx(body: Sequence[Token]) -> list[Token]:
    """Returns the `\\! ptx` lines that stand before a body's first word."""
    start = takewhile(lambda token: token.kind is not TokenKind.WORD, body)
    return [token for token in start if token.kind is TokenKind.PTX]


def misplaced_ptx(line: Token) -> Problem:
    note = "write `: name ( x:u32 -- y:u32 )`, then the PTX, then the Forth that does the same"
    return Problem("bad-ptx", line, "`\\! ptx` must stand in a definition, before its first word", help=note)


def read_ptx(lines: Sequence[Token], declared: DeclaredEffect | None) -> PtxBody | Problem:
    """Returns a definition's PTX, or the first mistake in it."""
    try:
        if declared is None:
            raise _MistakeError(lines[0], "a definition with PTX needs a stack comment with types", _EXAMPLE)
        input_slots, output_slots = _slots(declared)
        inputs, outputs = _operands(input_slots, _TYPES), _operands(output_slots, _NUMBERS)
        operands = {each.name: each for each in inputs}
        for slot, output in zip(output_slots, outputs, strict=True):
            if operands.setdefault(output.name, output) != output:
                raise _MistakeError(slot, f"{quoted(output.name)} is an input too, with another type", "rename one")
        text = _Text(lines)
        code = InlinePtx(inputs, outputs, tuple(text.checked(operands)), *_requirements(lines))
        for slot, output in zip(output_slots, outputs, strict=True):
            if output.name not in text.mentioned:
                raise _MistakeError(slot, f"the PTX never sets the output {quoted(f'%{output.name}')}")
        return PtxBody(code, lines[0], input_slots, output_slots)
    except _MistakeError as mistake:
        return mistake.problem


def _slots(declared: DeclaredEffect) -> tuple[list[Token], list[Token]]:
    """Makes a token of each input and each output in a stack comment."""
    chunk, start, end = declared.comment.chunk, declared.comment.start, declared.comment.end
    found = re.compile(r"\S+").finditer(chunk.text, start + 1, end - 1)
    slots = [Token(chunk, *each.span(), TokenKind.WORD, each[0]) for each in found]
    if [slot.text for slot in slots] != [*declared.inputs, "--", *declared.outputs]:
        raise _MistakeError(declared.comment, "a definition with PTX lists all of its values in one effect", _EXAMPLE)
    return slots[: len(declared.inputs)], slots[len(declared.inputs) + 1 :]


def _operands(slots: Sequence[Token], types: dict[str, DType | Space] | dict[str, DType]) -> tuple[PtxOperand, ...]:
    operands: dict[str, PtxOperand] = {}
    for slot in slots:
        name, _, type = slot.key.partition(":")
        if type not in types:
            note = f"write `name:type`, where the type is {one_of(list(types))}"
            raise _MistakeError(slot, f"{quoted(slot.text)} needs a type that PTX can pass", note)
        if not _NAME.fullmatch(name):
            raise _MistakeError(slot, f"{quoted(name)} cannot name a register", "use letters, digits and `_`")
        if name in operands:
            raise _MistakeError(slot, f"two operands are named {quoted(name)}")
        operands[name] = PtxOperand(name, types[type])
    return tuple(operands.values())


def head_of(line: Token) -> re.Match[str]:
    head = HEAD.match(line.text)
    assert head
    return head


def _requirements(lines: Sequence[Token]) -> tuple[int, int]:
    """Reads the least architecture and the least version of PTX. Each is 0 if it is left out."""
    for line in lines[1:]:
        if any(head_of(line).groups()):
            raise _MistakeError(line, "only the first `\\! ptx` line gives an architecture or a version")
    first, head = lines[0], head_of(lines[0])

    def span(group: str) -> Span:
        return Span(first.chunk, first.start + head.start(group), first.start + head.end(group))

    architecture, version = head.groups()
    if architecture and not re.fullmatch(r"[0-9]{2,3}", architecture[3:]):
        raise _MistakeError(span("architecture"), f"unknown architecture {quoted(architecture)}", "write it as `sm_80`")
    if version and version not in _VERSIONS:
        raise _MistakeError(span("version"), f"unknown version of PTX {quoted(version)}", "they run from 6.0 to 9.0")
    return int(architecture[3:]) if architecture else 0, _VERSIONS.get(version, 0)


class _Text:
    """The text of all the lines, joined."""

    def __init__(self, lines: Sequence[Token]) -> None:
        self.mentioned: set[str] = set()  # the names of the operands that it uses
        self._first = lines[0]
        self._spans = [Span(line.chunk, line.start + head_of(line).end(), line.end) for line in lines]
        self._text = "\n".join(span.source_text for span in self._spans)
        self._starts = [0, *accumulate(span.end - span.start + 1 for span in self._spans)]
        self._open_braces: list[re.Match[str]] = []
        self._bare = PARTS.sub(lambda part: _blank(part[0]) if part["comment"] else part[0], self._text)
        declarations = " ".join(re.findall(r"\.reg\b[^;]*", self._bare))
        self._declared = set(re.findall(r"%[\w$]+", declarations))
        self._numbered = set(re.findall(r"(%[\w$]+)\s*<", declarations))  # as `%t<4>` declares `%t0` to `%t3`

    def checked(self, operands: dict[str, PtxOperand]) -> Iterator[PtxLine]:
        """Yields each line that has code. The text cannot reach past the braces that a back end puts round it."""
        code = PARTS.sub(lambda part: self._translated(part, operands), self._text)
        if self._open_braces:
            raise _MistakeError(self._span(*self._open_braces[-1].span()), "this `{` has no `}`")
        if not (end := len(self._bare.rstrip())):
            raise _MistakeError(self._first, "this `\\! ptx` has no instruction")
        if self._bare[end - 1] not in ";}:":
            raise _MistakeError(self._span(end - 1, end), "the last instruction has no `;`")
        source, below, line_start = self._first.chunk.text, 0, self._first.start
        for span, line in zip(self._spans, code.split("\n"), strict=True):
            for line_end in _LINE_END.finditer(source, line_start, span.start):
                below, line_start = below + 1, line_end.end()
            if line.strip():
                yield PtxLine(line.strip(), span.source_text.rstrip(), below, span.start - line_start)

    def _translated(self, part: re.Match[str], operands: dict[str, PtxOperand]) -> str:
        text, span = part[0], self._span(*part.span())
        match part.lastgroup:
            case "comment":
                return _blank(text)
            case "unclosed":
                raise _MistakeError(span, f"this {'comment' if text[0] == '/' else 'string'} is not closed")
            case "foreign":
                raise _MistakeError(span, f"PTX is written in ASCII, and this is U+{ord(text):04X}")
            case "ending":
                raise _MistakeError(span, f"inline PTX must run to its end, so it cannot {quoted(text)}", "use `EXIT`")
            case "brace" if text == "{":
                self._open_braces.append(part)
            case "brace":
                if not self._open_braces:
                    raise _MistakeError(span, "this `}` has no `{`")
                self._open_braces.pop()
            case "register" if operand := operands.get(text[1:].casefold()):
                if text in self._declared:
                    raise _MistakeError(span, f"{quoted(text)} is an operand, so `.reg` cannot declare it")
                self.mentioned.add(operand.name)
                return operand.register
            case "register" if not self._is_known(text):
                names = [quoted(f"%{name}") for name in list(operands)[:16]]
                note = f"write {one_of(names)}, or declare it with `.reg`" if names else "declare it with `.reg`"
                raise _MistakeError(span, f"{quoted(text)} is not in the stack comment", note)
        return text

    def _is_known(self, register: str) -> bool:
        is_declared = register in self._declared or register.rstrip("0123456789") in self._numbered
        return is_declared or bool(_SPECIAL_REGISTER.fullmatch(register))

    def _span(self, start: int, end: int) -> Span:
        """Finds a range of the joined text in the source, as far as it lies in one line."""
        number = bisect_right(self._starts, start) - 1
        line, shift = self._spans[number], self._spans[number].start - self._starts[number]
        return Span(line.chunk, start + shift, min(end + shift, line.end))


def _blank(comment: str) -> str:
    return re.sub(r"[^\n]", " ", comment)
