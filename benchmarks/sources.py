"""Sources of any size, each of a shape that is hard on a different part of a compiler."""

from collections.abc import Callable
from typing import NamedTuple

BLOCK = 32, 1, 1
_HEADER = "\\! kernel grown\n\\! param X i64[]\n\\! param N i64\n\\! block 32\n"
_LOAD, _STORE = "GLOBAL-ID X[]@", "GLOBAL-ID X[]!"


class Shape(NamedTuple):
    source_of_size: Callable[[int], str]
    size: int  # the smaller of the two that are compared
    compiles: bool = True
    can_grow: bool = True  # False if ten times its size is near a limit of the language


def _lines(template: str, n: int) -> str:
    return "".join(template.format(i=i, next=i + 1) + "\n" for i in range(n))


def _repeated(template: str, *, before: str = "", after: str = "") -> Callable[[int], str]:
    """Each line takes a value and leaves one."""
    return lambda n: f"{_HEADER}{before}{_LOAD}\n{_lines(template, n)}{after}{_STORE}\n"


def _definitions(n: int) -> str:
    words = _lines(": STEP{i} ( x -- x ) DUP {i} + * DUP 7 RSHIFT XOR ;", n)
    return _repeated("STEP{i}", before=words)(n)


def _call_chain(n: int) -> str:
    return f"{_HEADER}: W0 ;\n{_lines(': W{next} ( x -- x ) W{i} DUP {i} + * ;', n)}{_LOAD} W{n} {_STORE}\n"


def _case(n: int) -> str:
    return f"{_HEADER}{_LOAD} CASE\n{_lines('{i} OF N {i} + N * ENDOF', n)}0 SWAP ENDCASE {_STORE}\n"


def _early_exits(n: int) -> str:
    body = _lines("DUP {i} + * DUP N = IF {i} + EXIT THEN", n)
    return f"{_HEADER}: SEARCH ( x -- x )\n{body};\n{_LOAD} SEARCH {_STORE}\n"


def _locals(n: int) -> str:
    return f"{_HEADER}{_LOAD} {{ v0 }}\n{_lines('v{i} DUP {i} + * {{ v{next} }}', n)}v{n} {_STORE}\n"


def _assigned_locals(n: int) -> str:
    step = "v{i} {{ v{next} }} v{i} N < IF v{i} DUP {i} + * TO v{next} THEN"
    return f"{_HEADER}{_LOAD} {{ v0 }}\n{_lines(step, n)}v{n} {_STORE}\n"


def _leaves(n: int) -> str:
    return f"{_HEADER}N 0 +DO\n{_lines('TID-X I + {i} = IF LEAVE THEN', n)}LOOP 1 {_STORE}\n"


def _carried(n: int) -> str:
    """Each iteration moves every local to the next, so what is known of the first takes `n` to reach the last."""
    shifts = _lines("v{next} TO v{i}", n)
    return f"{_HEADER}{_lines('0 {{ v{i} }}', n + 1)}N 0 +DO {shifts}{_LOAD} TO v{n} LOOP v0 {_STORE}\n"


def _declared(directives: str, use: str) -> Callable[[int], str]:
    return lambda n: _repeated(use, before=_lines(directives, n))(n)


SHAPES = {
    "definitions": Shape(_definitions, 100),
    "call chain": Shape(_call_chain, 200),
    "straight line": Shape(_repeated("DUP {i} + * DUP 7 RSHIFT XOR"), 150),
    "loads and stores": Shape(_repeated("GLOBAL-ID {i} + N * X[]@ + DUP GLOBAL-ID {i} + X[]!"), 50),
    "branches": Shape(_repeated("DUP N < IF DUP {i} + * ELSE DUP {i} X[]! THEN"), 50),
    "case": Shape(_case, 50),
    "early exits": Shape(_early_exits, 50),
    "loops": Shape(_repeated("N 0 +DO DUP I + * {i} XOR LOOP"), 20),
    "leaves": Shape(_leaves, 100),
    "nested loops": Shape(
        lambda n: f"{_HEADER}{_LOAD} {'N 0 DO I + 3 * ' * n}{'LOOP ' * n}{_STORE}\n", 25, can_grow=False
    ),
    "unrolled loops": Shape(_repeated("N 0 UNROLL DO N 0 UNROLL DO I + 3 * LOOP LOOP"), 20),
    "carried values": Shape(_carried, 100),
    "clamps": Shape(_repeated("N + {i} MAX 9999 MIN"), 100),
    "divisions": Shape(_repeated("{next} + N /"), 100),
    "maths": Shape(_repeated("S>F FSIN FEXP F>S"), 100),
    "moves": Shape(_repeated("X P 16 []MOVE P X 16 []MOVE", before="\\! private P f32[16]\n"), 10),
    "shuffles": Shape(_repeated("1 SHFL-XOR {i} +"), 200),
    "atomics": Shape(_repeated("X ATOMIC+"), 100),
    "barriers": Shape(
        _repeated("TID-X S[]! BARRIER TID-X 1 XOR S[]@ {i} + BARRIER", before="\\! shared S i64[32]\n"), 20
    ),
    "locals": Shape(_locals, 200),
    "assigned locals": Shape(_assigned_locals, 100),
    "params": Shape(
        _declared("\\! param A{i} i64[L{i}]\n\\! param L{i} i64", "GLOBAL-ID A{i}[]@ +"), 25, can_grow=False
    ),
    "shared arrays": Shape(_declared("\\! shared S{i} i64[32]", "TID-X S{i}[]! N 31 AND S{i}[]@"), 80, can_grow=False),
    "constants": Shape(_declared("\\! const C{i} {i} 3 *", "DUP C{i} + *"), 200),
    "hooks": Shape(_declared("\\! hook H{i} DUP {i} + *", "H{i}"), 50),
    "unknown words": Shape(lambda n: _HEADER + _lines(": WORD{i} DUP WROD{i} + ;", n), 100, compiles=False),
    "stack errors": Shape(_repeated("N IF DUP THEN DROP DROP 1.5 {i} +"), 100, compiles=False),
}
