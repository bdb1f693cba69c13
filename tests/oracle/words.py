"""The built-in words, other than control flow, as tables of functions on a thread."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction

from tests.oracle.accesses import ACCESSES
from tests.oracle.cells import F32, MAX, MIN, from_float, nearest, to_float, unsigned, wrap
from tests.oracle.faults import Fault
from tests.oracle.thread import Primitive, Thread


def divide(a: int, b: int) -> int:
    if b == 0 or (a, b) == (MIN, -1):
        raise Fault("division-by-zero", f"{a} by {b}")
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


def divide_upward(a: int, b: int) -> int:
    quotient = divide(a, b)
    return quotient + (quotient < Fraction(a, b))


def signed_bytes(cell: int) -> list[int]:
    return [(cell >> shift & 0xFF ^ 0x80) - 0x80 for shift in (0, 8, 16, 24)]


def to_whole(choose: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(choose(x), x) if math.isfinite(x) else x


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
    "0<": lambda a: -(a < 0),
    "0>": lambda a: -(a > 0),
    "POPCOUNT": lambda a: unsigned(a).bit_count(),
    "CLZ": lambda a: 64 - unsigned(a).bit_length(),
    "BREV": lambda a: int(f"{unsigned(a):064b}"[::-1], 2),
    "F>S": lambda a: truncate(to_float(a)),
}
CELL_BINARY = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": divide,
    "MOD": lambda a, b: a - b * divide(a, b),
    "CEIL/": divide_upward,
    "UMULHI": lambda a, b: unsigned(a) * unsigned(b) >> 64,
    "U<": lambda a, b: -(unsigned(a) < unsigned(b)),
    "U>": lambda a, b: -(unsigned(a) > unsigned(b)),
    "ARSHIFT": lambda a, b: a >> min(unsigned(b), 64),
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
    "FLOOR": to_whole(math.floor),
    "FROUND": to_whole(round),
    "FTRUNC": to_whole(math.trunc),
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
THREAD_WORDS = ["GLOBAL-ID", "LANE", "WARP-ID"]
THREAD_WORDS += [f"{name}-{axis}" for name in ("TID", "BID", "BDIM", "GDIM") for axis in "XYZ"]


def shuffle(diagram: str) -> Primitive:
    before, after = (side.split() for side in diagram.split("--"))
    order = [before.index(name) for name in after]

    def run(thread: Thread) -> None:
        cells = thread.lift(len(before))
        thread.stack += [cells[index] for index in order]

    return run


def pick(thread: Thread) -> None:
    cells = thread.lift(unsigned(*thread.take(1)) + 1)
    thread.stack += [*cells, cells[0]]


def roll(thread: Thread) -> None:
    cells = thread.lift(unsigned(*thread.take(1)) + 1)
    thread.stack += [*cells[1:], cells[0]]


def on_cells(inputs: int, function: Callable[..., int]) -> Primitive:
    return lambda thread: thread.stack.append(wrap(function(*thread.take(inputs))))


def on_floats(inputs: int, function: Callable[..., float]) -> Primitive:
    return lambda thread: thread.push_float(from_float(function(*map(to_float, thread.take(inputs)))))


def compare(holds: Callable[..., bool], read: Callable[[int], float]) -> Primitive:
    return on_cells(2, lambda a, b: -holds(read(a), read(b)))


def select(thread: Thread) -> None:
    (flag,) = thread.take(1)
    a, b = thread.lift(2)
    thread.stack.append(a if flag else b)


def integer_to_float(thread: Thread) -> None:
    thread.push_float(from_float(nearest(Fraction(*thread.take(1)), to_odd=thread.is_single)))


def fused_multiply_add(thread: Thread) -> None:
    a, b, c = map(to_float, thread.take(3))
    if not (math.isfinite(a) and math.isfinite(b)):
        result = a * b + c
    elif not math.isfinite(c):
        result = c
    else:
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        result = nearest(exact, to_odd=thread.is_single) if exact else a * b + c  # which gives a zero its sign
    thread.push_float(from_float(result))


def float_to_bits(thread: Thread) -> None:
    (cell,) = thread.take(1)
    thread.stack.append(F32.narrow(cell) if thread.is_single else cell)


def bits_to_float(thread: Thread) -> None:
    (cell,) = thread.take(1)
    thread.stack.append(F32.widen(cell) if thread.is_single else cell)


PRIMITIVES: dict[str, Primitive] = {
    "PICK": pick,
    "ROLL": roll,
    "SELECT": select,
    "S>F": integer_to_float,
    "FMA": fused_multiply_add,
    "F>BITS": float_to_bits,
    "BITS>F": bits_to_float,
    "WITHIN": on_cells(3, lambda n, low, end: -(unsigned(n - low) < unsigned(end - low))),
    "DP4A": on_cells(3, lambda a, b, total: total + sum(map(operator.mul, signed_bytes(a), signed_bytes(b)))),
    **{name: shuffle(diagram) for name, diagram in SHUFFLES.items()},
    **{name: on_cells(1, function) for name, function in CELL_UNARY.items()},
    **{name: on_cells(2, function) for name, function in CELL_BINARY.items()},
    **{alias: on_cells(2, CELL_BINARY[name]) for alias, name in ALIASES.items()},
    **{name: on_floats(1, function) for name, function in FLOAT_UNARY.items()},
    **{name: on_floats(2, function) for name, function in FLOAT_BINARY.items()},
    **{name: compare(holds, int) for name, holds in COMPARISONS.items()},
    **{f"F{name}": compare(holds, to_float) for name, holds in COMPARISONS.items()},
    **ACCESSES,
}
