"""The built-in words, other than control flow, as tables of functions on a thread."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.oracle.cells import BF16, F16, F32, MAX, MIN, NarrowFloat, from_float, to_float, unsigned, wrap
from tests.oracle.faults import Fault
from tests.oracle.memory import Accessor, Memory


@dataclass
class Thread:
    names: dict[str, int]  # what the header's names and the thread words push
    memory: Memory
    who: Accessor
    stack: list[int] = field(default_factory=list)

    def take(self, count: int) -> list[int]:
        """Pop `count` cells, and return them deepest first."""
        start = len(self.stack) - count
        if start < 0:
            raise Fault("stack-underflow")
        cells = self.stack[start:]
        del self.stack[start:]
        return cells


Primitive = Callable[[Thread], None]


def divide(a: int, b: int) -> int:
    if b == 0 or (a, b) == (MIN, -1):
        raise Fault("division-by-zero", f"{a} by {b}")
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def float_divide(a: float, b: float) -> float:
    return a * math.copysign(math.inf, b) if b == 0 else a / b


def exponential(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


def logarithm(x: float) -> float:
    if x == 0:
        return -math.inf
    return math.log(x) if x > 0 else math.nan


def truncate(x: float) -> int:
    return 0 if math.isnan(x) else int(max(MIN, min(MAX, x)))


def passing_nan(choose: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda a, b: math.nan if math.isnan(a) or math.isnan(b) else choose(a, b)


SHUFFLES = {
    "DUP": "a -- a a",
    "DROP": "a --",
    "SWAP": "a b -- b a",
    "OVER": "a b -- a b a",
    "ROT": "a b c -- b c a",
    "NIP": "a b -- b",
    "TUCK": "a b -- b a b",
    "-ROT": "a b c -- c a b",
    "2DUP": "a b -- a b a b",
    "2DROP": "a b --",
    "2SWAP": "a b c d -- c d a b",
    "2OVER": "a b c d -- a b c d a b",
}
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
CELL_UNARY = {
    "NOT": operator.invert,
    "0=": lambda a: -(a == 0),
    "1+": lambda a: a + 1,
    "1-": lambda a: a - 1,
    "2*": lambda a: a * 2,
    "2/": lambda a: a >> 1,
    "NEGATE": operator.neg,
    "ABS": abs,
    "CELLS": lambda a: a * 8,
    "S>F": lambda a: from_float(float(a)),
    "F>S": lambda a: truncate(to_float(a)),
}
CELL_BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "MOD": lambda a, b: a - b * divide(a, b),
    "MIN": min,
    "MAX": max,
    "AND": operator.and_,
    "OR": operator.or_,
    "XOR": operator.xor,
    "LSHIFT": lambda a, b: a << min(unsigned(b), 64),
    "RSHIFT": lambda a, b: unsigned(a) >> min(unsigned(b), 64),
}
FLOAT_UNARY = {
    "FEXP": exponential,
    "FLOG": logarithm,
    "FSQRT": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "FABS": abs,
    "FNEG": operator.neg,
}
FLOAT_BINARY = {
    "F+": operator.add,
    "F-": operator.sub,
    "F*": operator.mul,
    "F/": float_divide,
    "FMAX": passing_nan(max),
    "FMIN": passing_nan(min),
}
ALIASES = {"ADD": "+", "SUB": "-", "MUL": "*", "DIV": "/"}
# The prefix of `@` and `!`: the width in bytes, and the format to convert through.
ACCESSES: dict[str, tuple[int, NarrowFloat | None]] = {
    "": (8, None),
    "F": (8, None),
    "I8": (1, None),
    "I16": (2, None),
    "I32": (4, None),
    "HF": (2, F16),
    "BF": (2, BF16),
    "F32": (4, F32),
}
THREAD_WORDS = ["GLOBAL-ID"] + [f"{name}-{axis}" for name in ("TID", "BID", "BDIM", "GDIM") for axis in "XYZ"]


def shuffle(diagram: str) -> Primitive:
    before, after = (side.split() for side in diagram.split("--"))
    order = [before.index(name) for name in after]

    def run(thread: Thread) -> None:
        cells = thread.take(len(before))
        thread.stack += [cells[index] for index in order]

    return run


def pick(thread: Thread) -> None:
    cells = thread.take(unsigned(*thread.take(1)) + 1)
    thread.stack += [*cells, cells[0]]


def roll(thread: Thread) -> None:
    cells = thread.take(unsigned(*thread.take(1)) + 1)
    thread.stack += [*cells[1:], cells[0]]


def on_cells(inputs: int, function: Callable[..., int]) -> Primitive:
    return lambda thread: thread.stack.append(wrap(function(*thread.take(inputs))))


def on_floats(inputs: int, function: Callable[..., float]) -> Primitive:
    return on_cells(inputs, lambda *cells: from_float(function(*map(to_float, cells))))


def compare(holds: Callable[..., bool], read: Callable[[int], float]) -> Primitive:
    return on_cells(2, lambda a, b: -holds(read(a), read(b)))


def load(width: int, narrow_float: NarrowFloat | None) -> Primitive:
    def run(thread: Thread) -> None:
        array, offset = thread.memory.find(*thread.take(1))
        bits = array.load(offset, width, thread.who)
        thread.stack.append(narrow_float.widen(bits) if narrow_float else bits)

    return run


def store(width: int, narrow_float: NarrowFloat | None) -> Primitive:
    def run(thread: Thread) -> None:
        cell, address = thread.take(2)
        array, offset = thread.memory.find(address)
        array.store(offset, width, thread.who, narrow_float.narrow(cell) if narrow_float else cell)

    return run


PRIMITIVES: dict[str, Primitive] = {
    "PICK": pick,
    "ROLL": roll,
    "SELECT": on_cells(3, lambda a, b, flag: a if flag else b),
    **{name: shuffle(diagram) for name, diagram in SHUFFLES.items()},
    **{name: on_cells(1, function) for name, function in CELL_UNARY.items()},
    **{name: on_cells(2, function) for name, function in CELL_BINARY.items()},
    **{alias: on_cells(2, CELL_BINARY[name]) for alias, name in ALIASES.items()},
    **{name: on_floats(1, function) for name, function in FLOAT_UNARY.items()},
    **{name: on_floats(2, function) for name, function in FLOAT_BINARY.items()},
    **{name: compare(holds, int) for name, holds in COMPARISONS.items()},
    **{f"F{name}": compare(holds, to_float) for name, holds in COMPARISONS.items()},
    # An address decides its own space, so the shared spellings mean the same as the global ones.
    **{f"{space}{name}@": load(*access) for name, access in ACCESSES.items() for space in ("", "S")},
    **{f"{space}{name}!": store(*access) for name, access in ACCESSES.items() for space in ("", "S")},
}
