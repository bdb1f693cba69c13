"""Turns source text into threaded code. It trusts its input to be well formed: it is not a checker."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from tests.oracle.accesses import COMMUTING, contribute, locate
from tests.oracle.cells import from_float, wrap
from tests.oracle.faults import Fault
from tests.oracle.header import Header, read_header
from tests.oracle.meetings import MEETINGS
from tests.oracle.words import PRIMITIVES, THREAD_WORDS

ARRAY_WORD = re.compile(r"(.+)\[\]([@!]?)")
COMMENT_OR_TOKEN = re.compile(r"\\(?:!|(?!\S)).*|\((?!\S)[^)]*\)|(:(?!})|\S+)")
INTEGER = re.compile(r"([+-]?)(\$|0X|%|)([0-9A-F]+)")
FLOAT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:E([+-]?\d+)?)?")
BASES = {"": 10, "$": 16, "0X": 16, "%": 2}


@dataclass
class Instruction:
    operation: str
    operand: Any = None


Code = list[Instruction]


class Token(str):
    """A word of a definition or of the top-level code, with its place."""

    line: int
    starts_line: bool


def read(source: str, *, marks_lines: bool = False) -> tuple[Header, Code, Code]:
    """The header, code that names the value of each `const`, and the top-level code. Every name is in capitals.

    With `marks_lines`, a "word" instruction comes before the code of each token.
    """
    text = source.removeprefix("\ufeff").replace("\r", "\n").upper()
    header = read_header(text)
    names = {*header.constants, *(declaration.name for declaration in header.declarations)}
    # A hook may use every word of the file, and every word may use it, so its code is filled in last.
    words: dict[str, Code] = {name: [] for name in header.hooks}
    top_level = []
    remaining = iter(placed_tokens(text) if marks_lines else tokens(text))
    for token in remaining:
        if token == ":":
            name, body = next(remaining), [next(remaining)]
            while body[-1] != ";":
                body.append(next(remaining))
            words[name] = Assembler(body, names, words).assemble()
        else:
            if top_level[-1:] == ["CONSTANT"]:
                names.add(token)
            top_level.append(token)
    for name, code in header.hooks.items():
        words[name] += Assembler(tokens(code), names, words).assemble()
    constants = tokens(" ".join(f"{code} CONSTANT {name}" for name, code in header.constants.items()))
    return header, Assembler(constants, names, {}).assemble(), Assembler(top_level, names, words).assemble()


def tokens(text: str) -> list[str]:
    return [token for token in COMMENT_OR_TOKEN.findall(text) if token]


def placed_tokens(text: str) -> list[Token]:
    placed = []
    for match in COMMENT_OR_TOKEN.finditer(text):
        if match[1]:
            token = Token(match[1])
            token.line = text.count("\n", 0, match.start()) + 1
            token.starts_line = not placed or placed[-1].line != token.line
            placed.append(token)
    return placed


def up_to(end: str, remaining: Iterator[str]) -> list[str]:
    return list(takewhile(lambda token: token != end, remaining))


def literal(token: str) -> Instruction:
    integer = INTEGER.fullmatch(token)
    if integer and (integer[2] or integer[3].isdigit()):
        return Instruction("literal", wrap(int(integer[1] + integer[3], BASES[integer[2]])))
    if number := FLOAT.fullmatch(token):
        return Instruction("float", from_float(float(f"{number[1]}E{number[2] or 0}")))
    raise Fault("unknown-word", token)


class Assembler:
    """Compiles one body as Forth 2012 does, with a control-flow stack of places in the code."""

    def __init__(self, body: list[str], header_names: set[str], words: dict[str, Code]) -> None:
        self.body = deque(body)
        self.remaining = iter(lambda: self.body.popleft() if self.body else None, None)
        self.header_names = header_names
        self.words = words
        self.locals: list[str] = []
        self.code: Code = []
        self.control: list[int] = []
        self.leaves: list[list[int]] = []
        self.endofs: list[list[int]] = []

    def assemble(self) -> Code:
        for token in self.remaining:
            if isinstance(token, Token):
                self.emit("word", token)
            if token == ";":
                break
            if token in self.locals:
                self.emit("local", token)
            elif token in self.header_names:
                self.emit("name", token)
            elif token in self.words:
                self.emit("call", self.words[token])
            elif token in CONTROL_WORDS:
                CONTROL_WORDS[token](self)
            elif token in MEETINGS:
                self.emit("meet", MEETINGS[token])
            elif token in COMMUTING and self.body and self.body[0] == "DROP":
                self.body.popleft()
                self.emit("primitive", contribute(token))
            elif array_word := ARRAY_WORD.fullmatch(token):
                self.emit("primitive", locate(array_word[1]))
                if array_word[2]:
                    self.primitives(f"[]{array_word[2]}")
            elif token in PRIMITIVES:
                self.emit("primitive", PRIMITIVES[token])
            elif token in THREAD_WORDS:
                self.emit("name", token)
            else:
                self.code.append(literal(token))
        if self.control or self.endofs:
            raise Fault("bad-control-flow")
        return self.code

    def emit(self, operation: str, operand: Any = None) -> int:
        self.code.append(Instruction(operation, operand))
        return len(self.code) - 1

    def primitives(self, *names: str) -> None:
        for name in names:
            self.emit("primitive", PRIMITIVES[name])

    def land(self, jump: int) -> None:
        self.code[jump].operand = len(self.code)

    def else_(self) -> None:
        over_else = self.emit("jump")
        self.land(self.control.pop())
        self.control.append(over_else)

    def repeat(self) -> None:
        self.emit("jump", self.control.pop())
        self.land(self.control.pop())

    def of(self) -> None:
        self.primitives("OVER", "=")
        self.control.append(self.emit("jump-if-zero"))
        self.primitives("DROP")

    def endof(self) -> None:
        self.else_()
        self.endofs[-1].append(self.control.pop())

    def endcase(self) -> None:
        self.primitives("DROP")
        for endof in self.endofs.pop():
            self.land(endof)

    def do(self, enter_if: str | None = None) -> None:
        """`enter_if` compares the limit with the start.

        +DO needs nothing more: from below the limit, a positive step crosses it just when it stops being below.
        """
        if enter_if:
            self.primitives("2DUP", enter_if, "-ROT")
        self.emit("do")
        self.leaves.append([self.emit("jump-if-zero")] if enter_if else [])
        self.control.append(len(self.code))

    def plus_loop(self) -> None:
        self.emit("+loop", self.control.pop())
        for leave in self.leaves.pop():
            self.land(leave)
        self.emit("end-loop")

    def loop(self) -> None:
        self.emit("literal", 1)
        self.plus_loop()

    def declare_locals(self, closer: str) -> None:
        declared = iter(up_to("--", iter(up_to(closer, self.remaining))))
        names = up_to("|", declared)
        for zeroed in declared:
            self.emit("literal", 0)
            names.append(zeroed)
        self.locals += names
        self.emit("bind", names)


CONTROL_WORDS: dict[str, Callable[[Assembler], object]] = {
    "IF": lambda a: a.control.append(a.emit("jump-if-zero")),
    "ELSE": Assembler.else_,
    "THEN": lambda a: a.land(a.control.pop()),
    "BEGIN": lambda a: a.control.append(len(a.code)),
    "UNTIL": lambda a: a.emit("jump-if-zero", a.control.pop()),
    "WHILE": lambda a: a.control.insert(-1, a.emit("jump-if-zero")),
    "REPEAT": Assembler.repeat,
    "AGAIN": lambda a: a.emit("jump", a.control.pop()),
    "CASE": lambda a: a.endofs.append([]),
    "OF": Assembler.of,
    "ENDOF": Assembler.endof,
    "ENDCASE": Assembler.endcase,
    "DO": Assembler.do,
    "?DO": lambda a: a.do(enter_if="<>"),
    "+DO": lambda a: a.do(enter_if=">"),
    "LOOP": Assembler.loop,
    "+LOOP": Assembler.plus_loop,
    "I": lambda a: a.emit("index", -1),
    "J": lambda a: a.emit("index", -2),
    "K": lambda a: a.emit("index", -3),
    "LEAVE": lambda a: a.leaves[-1].append(a.emit("jump")),
    "UNLOOP": lambda a: None,
    "EXIT": lambda a: a.emit("exit"),
    "UNROLL": lambda a: None,
    "CONSTANT": lambda a: a.emit("constant", next(a.remaining)),
    "{": lambda a: a.declare_locals("}"),
    "{:": lambda a: a.declare_locals(":}"),
    "TO": lambda a: a.emit("bind", [next(a.remaining)]),
}
