"""Turns source text into threaded code. It trusts its input to be well formed: it is not a checker."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from tests.oracle.cells import from_float, wrap
from tests.oracle.faults import Fault
from tests.oracle.words import PRIMITIVES, THREAD_WORDS

DECLARATION = re.compile(r"^\s*\\!\s*(PARAM|SHARED)\s+(\S+)\s+([IF]64)(?:\[(\d+)\])?", re.MULTILINE)
COMMENT_OR_TOKEN = re.compile(r"\\(?:!|(?!\S)).*|\((?!\S)[^)]*\)|(:|\S+)")
INTEGER = re.compile(r"([+-]?)(\$|0X|%|)([0-9A-F]+)")
FLOAT = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:E([+-]?\d+)?)?")
BASES = {"": 10, "$": 16, "0X": 16, "%": 2}


@dataclass
class Instruction:
    operation: str
    operand: Any = None


Code = list[Instruction]


@dataclass
class Declaration:
    name: str
    is_shared: bool
    is_float: bool
    length: int | None


def read(source: str) -> tuple[list[Declaration], Code]:
    """The header's params and shared arrays, and the top-level code. Every name is in capitals."""
    text = source.removeprefix("\ufeff").replace("\r", "\n").upper()
    declarations = [
        Declaration(name, directive == "SHARED", element == "F64", int(length) if length else None)
        for directive, name, element, length in DECLARATION.findall(text)
    ]
    header_names = {declaration.name for declaration in declarations}
    words: dict[str, Code] = {}
    top_level = []
    remaining = iter(tokens(text))
    for token in remaining:
        if token == ":":
            name, *body = up_to(";", remaining)
            words[name] = Assembler(body, header_names, words).assemble()
        else:
            top_level.append(token)
    return declarations, Assembler(top_level, header_names, words).assemble()


def tokens(text: str) -> list[str]:
    return [token for token in COMMENT_OR_TOKEN.findall(text) if token]


def up_to(end: str, remaining: Iterator[str]) -> list[str]:
    return list(takewhile(lambda token: token != end, remaining))


def literal(token: str) -> int:
    integer = INTEGER.fullmatch(token)
    if integer and (integer[2] or integer[3].isdigit()):
        return wrap(int(integer[1] + integer[3], BASES[integer[2]]))
    if number := FLOAT.fullmatch(token):
        return from_float(float(f"{number[1]}E{number[2] or 0}"))
    raise Fault("unknown-word", token)


class Assembler:
    """Compiles one body as Forth 2012 does, with a control-flow stack of places in the code."""

    def __init__(self, body: list[str], header_names: set[str], words: dict[str, Code]) -> None:
        self.remaining = iter(body)
        self.header_names = header_names
        self.words = words
        self.locals: list[str] = []
        self.code: Code = []
        self.control: list[int] = []
        self.leaves: list[list[int]] = []

    def assemble(self) -> Code:
        for token in self.remaining:
            if token in self.locals:
                self.emit("local", token)
            elif token in self.header_names:
                self.emit("name", token)
            elif token in self.words:
                self.emit("call", self.words[token])
            elif token in CONTROL_WORDS:
                CONTROL_WORDS[token](self)
            elif token in PRIMITIVES:
                self.emit("primitive", PRIMITIVES[token])
            elif token in THREAD_WORDS:
                self.emit("name", token)
            else:
                self.emit("literal", literal(token))
        if self.control:
            raise Fault("bad-control-flow")
        return self.code

    def emit(self, operation: str, operand: Any = None) -> int:
        self.code.append(Instruction(operation, operand))
        return len(self.code) - 1

    def land(self, jump: int) -> None:
        self.code[jump].operand = len(self.code)

    def else_(self) -> None:
        over_else = self.emit("jump")
        self.land(self.control.pop())
        self.control.append(over_else)

    def repeat(self) -> None:
        self.emit("jump", self.control.pop())
        self.land(self.control.pop())

    def do(self) -> None:
        self.control.append(self.emit("do") + 1)
        self.leaves.append([])

    def plus_loop(self) -> None:
        self.emit("+loop", self.control.pop())
        for leave in self.leaves.pop():
            self.land(leave)
        self.emit("end-loop")

    def loop(self) -> None:
        self.emit("literal", 1)
        self.plus_loop()

    def declare_locals(self) -> None:
        names = up_to("--", iter(up_to("}", self.remaining)))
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
    "DO": Assembler.do,
    "LOOP": Assembler.loop,
    "+LOOP": Assembler.plus_loop,
    "I": lambda a: a.emit("index", -1),
    "J": lambda a: a.emit("index", -2),
    "K": lambda a: a.emit("index", -3),
    "LEAVE": lambda a: a.leaves[-1].append(a.emit("jump")),
    "UNLOOP": lambda a: None,
    "EXIT": lambda a: a.emit("exit"),
    "BARRIER": lambda a: a.emit("barrier"),
    "{": Assembler.declare_locals,
}
