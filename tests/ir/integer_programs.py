"""Small random programs that work at the edges of 32 and 64 bits, with tests and loops that bound their values."""

import random
from typing import NamedTuple

import numpy as np

ROWS, COLUMNS = 5, 7
_EDGES = [edge + off for edge in (0, 2**30, 2**31, -(2**31), 2**32) for off in (-2, -1, 0, 1)] + [2**63 - 1, -(2**63)]
_SMALL = [1, 2, 3, 5, 8, 31, 32, 33]
_COUNTS = [1, 2, 7, 2**30 - 1, 2**30]
_OPERATORS = ["+", "+", "-", "-", "*", "AND", "OR", "XOR", "MIN", "MAX"]
_SHIFTS = ["LSHIFT", "RSHIFT", "ARSHIFT"]
_TESTS = ["<", "<", ">", "<=", ">=", "=", "<>", "U<"]
_HEADER = """\\! kernel edges
\\! param OUT i64[6]
\\! param TABLE i64[ROWS,COLUMNS]
\\! param ROWS i64
\\! param COLUMNS i64
\\! param A i64
\\! param B i32
\\! grid 2
\\! block 3
0 { digest }
"""


class Program(NamedTuple):
    source: str
    scalars: dict[str, int]

    def args(self):
        table = np.arange(1, 1 + ROWS * COLUMNS).reshape(ROWS, COLUMNS) ** 2
        return {"OUT": np.zeros(6, np.int64), "TABLE": table, "ROWS": ROWS, "COLUMNS": COLUMNS, **self.scalars}


def generate(seed):
    writer = _Writer(seed)
    source = f"{_HEADER}{writer.statements(['A', 'B', 'GLOBAL-ID', 'TID-X', 'ROWS'], 3)}\ndigest GLOBAL-ID OUT[]!\n"
    choices = _COUNTS if seed % 2 else _EDGES
    narrow = [each for each in choices if -(2**31) <= each < 2**31]
    return Program(source, {"A": writer.random.choice(choices), "B": writer.random.choice(narrow)})


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._locals = 0

    def local(self):
        self._locals += 1
        return f"v{self._locals}"

    def term(self, names):
        return str(self.random.choice(self.random.choice([names, names[-2:], names[-1:], _EDGES, _SMALL])))

    def expression(self, names, depth=2):
        choice, left = self.random.random(), self.expression(names, depth - 1) if depth else self.term(names)
        if not depth or choice < 0.3:
            return left
        if choice < 0.4:
            return f"{left} {self.random.choice([*_SMALL, 'TID-X', self.term(names)])} {self.random.choice(_SHIFTS)}"
        if choice < 0.5:
            return f"{left} {self.term(names)} 1 MAX {self.random.choice(['/', 'MOD'])}"
        return f"{left} {self.expression(names, depth - 1)} {self.random.choice(_OPERATORS)}"

    def condition(self, names, depth=1):
        choice = self.random.random()
        if depth and choice < 0.4:
            return f"{self.condition(names, 0)} {self.condition(names, 0)} {self.random.choice(['AND', 'OR'])}"
        if depth and choice < 0.55:
            return f"{self.condition(names)} {self.random.choice(['0=', 'NOT'])}"
        return f"{self.random.choice(names)} {self.term(names)} {self.random.choice(_TESTS)}"

    def statements(self, names, depth):
        lines, names = [], list(names)
        for _ in range(3 if depth > 1 else 1):
            names.append(name := self.local())
            value = (
                self.random.choice([*[self.branch, self.counted, self.tested] * 3, self.column, self.guarded])(
                    names[:-1], depth - 1
                )
                if depth
                else self.expression(names[:-1])
            )
            lines.append(f"{value} {{ {name} }}  digest 31 * {name} + TO digest")
        return "\n".join(lines)

    def branch(self, names, depth):
        arms = (f"{self.statements(names, depth)} {self.expression(names, 1)}" for _ in range(2))
        return f"{self.condition(names)} IF {next(arms)} ELSE {next(arms)} THEN"

    def guarded(self, names, _depth):
        return f"{self.condition(names)} IF digest GLOBAL-ID OUT[]! EXIT THEN {self.expression(names)}"

    def counted(self, names, depth):
        index, trips = self.local(), self.local()
        opener, inside = self.random.choice(["DO", "?DO", "+DO", "+DO"]), [*names, index]
        step = f"{self.expression(inside, 1)}{' 1 MAX' * (opener == '+DO')}"
        return (
            f"0 {self.term(names)} {self.term(names)} {opener} 1+ I {{ {trips} {index} }} "
            f"{self.statements(inside, depth)} {trips} DUP 3 = IF LEAVE THEN {step} +LOOP"
        )

    def tested(self, names, depth):
        carried, trips = self.local(), self.local()
        inside = [*names, carried]
        test = f"{carried} {self.term(names)} {self.random.choice(_TESTS)} {self.condition(inside)} AND"
        return (
            f"{self.term(names)} 0 BEGIN 2DUP {{ {carried} {trips} }} {test} {trips} 3 < AND WHILE 2DROP "
            f"{self.statements(inside, depth)} {carried} {self.term(inside)} {self.random.choice(_OPERATORS)} "
            f"{trips} 1+ REPEAT DROP"
        )

    def column(self, names, _depth):
        column = f"{self.term(names)} 3 AND"
        element = self.random.choice(
            [f"I {column} TABLE[]@", f"ROWS 1- I - {column} TABLE[]@", f"I COLUMNS * {column} + CELLS TABLE + @"]
        )
        step = self.random.choice(["1", "2", "TID-X 1+"])
        return f"0 ROWS {self.term(names)} 1 AND +DO 3 * {element} + {step} +LOOP"
