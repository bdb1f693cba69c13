"""Random programs in the manner of hashes and of dynamic programming, for the code that computes in 32 bits.

They mask, shift and rotate, in the ways that people write those and in ways that only look alike. Their values pass
through branches, loops, shuffles and a private array, and most are seen only through narrow stores, so that a compiler
which keeps too few bits of one is found out. To read a program, run `python -m tests.oracle.hashes SEED`.
"""

import random
import sys
from typing import NamedTuple

import numpy as np

GRID, BLOCK = (1, 1, 1), (32, 1, 1)
_THREADS, _SLOTS = BLOCK[0], 3
_OUTPUTS = {"BYTES": "u8", "SHORTS": "i16", "INTS": "i32", "WORDS": "u32", "CELLS-OUT": "i64"}
_INPUTS = {"IN8": "i8", "INU8": "u8", "IN32": "i32", "INU32": "u32", "IN64": "i64"}
_EDGES = [edge + off for edge in (0, 2**31, -(2**31), 2**32) for off in (-2, -1, 0, 1)] + [2**63 - 1, -(2**63)]
_NUMBERS = [*_EDGES, 2, 3, 255, 0x9E3779B9, 0x85EBCA6B, 0xEDB88320, 0x100000001B3]
_CUTS = [*["$FFFFFFFF AND", ">U32", ">I32"] * 4, "$FF AND", "$FFFF AND", "$7FFFFFFF AND", "$1FFFFFFFF AND"]
_CUTS += ["$FFFF0000 AND", "$FF00000000 AND", "48 LSHIFT 48 ARSHIFT", "32 RSHIFT", "32 ARSHIFT", "BSWAP32"]
_LOW_OPERATORS = ["+", "+", "-", "*", "XOR", "XOR", "AND", "OR"]
_WHOLE_OPERATORS = ["MIN", "MAX", "UMIN", "UMAX", "<", ">=", "=", "U<", "1 MAX /", "1 MAX MOD"]
_HEADER = "".join(
    f"\\! {line}\n"
    for line in (
        "kernel hashes",
        *(f"param {name} {dtype}[{_THREADS},{_SLOTS}]" for name, dtype in (_OUTPUTS | _INPUTS).items()),
        "param N i32",
        "param STEP i32",
        "param A i64",
        "private KEPT u32[2]",
        f"block {_THREADS}",
    )
)
# The words that the evaluator is given in Forth.
_DEFINITIONS = """
: >U32  $FFFFFFFF AND ;
: >I32  >U32 $80000000 XOR $80000000 - ;
: ROTR32 { x n }  x >U32 $100000001 *  n 31 AND RSHIFT >U32 ;
: ROTL32  NEGATE ROTR32 ;
: BSWAP32 { x }  0  4 0 DO  256 *  x I 8 * RSHIFT 255 AND +  LOOP ;
: UMIN  2DUP U< SELECT ;
: UMAX  2DUP U> SELECT ;
"""


class Program(NamedTuple):
    source: str
    args: dict

    @property
    def for_the_evaluator(self):
        return self.source.replace(_HEADER, _HEADER + _DEFINITIONS)


def generate(seed):
    writer, rng = _Writer(seed), np.random.default_rng(seed)
    names = []
    lines = [writer.declare(names, writer.load()) for _ in range(3)]
    lines += [writer.statement(names, 2, is_uniform=True) for _ in range(3)]
    for slot in range(_SLOTS):
        narrow = [name for name in _OUTPUTS if name != "CELLS-OUT" or writer.chance(0.3)]
        lines.append(f"{names[-1 - slot]} TID-X {slot} {writer.pick(narrow)}[]!")

    def array(dtype):
        cells = rng.integers(-(2**63), 2**63, (_THREADS, _SLOTS))
        cells = np.where(rng.random(cells.shape) < 0.3, rng.choice(_EDGES, cells.shape), cells)
        return cells.astype(f"{dtype[0]}{int(dtype[1:]) // 8}")

    args = {name: array(dtype) for name, dtype in (_OUTPUTS | _INPUTS).items()}
    args |= {"N": writer.pick([1, 3, 4, 5, 9]), "STEP": writer.pick([-256, 2, 256, 257, 2**31 - 1, -(2**31)])}
    return Program(_HEADER + "\n".join(lines) + "\n", args | {"A": writer.pick(_NUMBERS)})


class _Writer:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._locals = 0
        self.pick = self._random.choice

    def chance(self, probability):
        return self._random.random() < probability

    def declare(self, names, code):
        self._locals += 1
        names.append(f"v{self._locals}")
        return f"{code} {{ {names[-1]} }}"

    def load(self):
        return f"TID-X {self.pick(range(_SLOTS))} {self.pick([*_INPUTS, 'INU32'])}[]@"

    def term(self, names):
        others = [self.load(), str(self.pick(_NUMBERS)), "A", "TID-X", f"{self.pick([0, 1])} KEPT[]@"]
        return self.pick(self.pick([names, names[-3:], names[-3:], others]))

    def count(self, names):
        masked = f"{self.term(names)} {self.pick(['31 AND', '31 AND', '7 AND', '63 AND', '63 AND 8 -', '>I32', ''])}"
        return masked if self.chance(0.4) else str(self.pick([0, 1, 5, 8, 13, 24, 25, 31, 32, 33]))

    def expression(self, names, depth=2):
        if not depth:
            return self.term(names)
        first, choice = self.expression(names, depth - 1), self._random.random()
        if choice < 0.2:
            return f"{first} {self.pick(_CUTS)}"
        if choice < 0.35:
            return f"{first} {self.count(names)} {self.pick(['LSHIFT', 'RSHIFT', 'RSHIFT', 'ARSHIFT'])}"
        if choice < 0.5:
            return self.rotation(names)
        if choice < 0.54:
            return f"{first} {self.pick(['ABS', 'NEGATE', 'NOT', '2/', 'POPCOUNT'])}"
        if choice < 0.6:
            return f"{first} {self.term(names)} {self.term(names)} 1 AND SELECT"
        operators = _WHOLE_OPERATORS if choice < 0.7 else _LOW_OPERATORS
        return f"{first} {self.expression(names, depth - 1)} {self.pick(operators)}"

    def rotation(self, names):
        """A rotation, or something that differs from one in a detail."""
        bits, count = f"{self.pick(names)} {self.pick(['>U32', '>U32', '>U32', '>I32', ''])}", self.count(names)
        if self.chance(0.2):
            return f"{bits} {count} {self.pick(['ROTL32', 'ROTR32'])}"
        inside = []
        start = f"{self.declare(inside, bits)} {self.declare(inside, count)}"
        x, n = inside
        rest = self.pick([*[f"32 {n} -"] * 4, f"{n} NEGATE 31 AND", f"32 {n} - 31 AND", f"31 {n} -", f"{n} NEGATE"])
        up, down = self._random.sample([self.pick([n, n, n, f"{n} 31 AND"]), rest], 2)
        left = f"{x} {up} LSHIFT {self.pick(['', '', '$FFFFFFFF AND', '$1FFFFFFFF AND'])}"
        right = f"{x} {self.pick(['', '', '>U32'])} {down} {self.pick(['RSHIFT', 'RSHIFT', 'ARSHIFT'])}"
        halves = " ".join(self._random.sample([left, right], 2))
        return f"{start} {halves} {self.pick(['OR', 'OR', 'XOR', '+'])} {self.pick(['', '>U32'])}"

    def value(self, names):
        return f"{self.expression(names)} {self.pick(_CUTS) if self.chance(0.5) else ''}"

    def statement(self, names, depth, *, is_uniform):
        """Forth that declares a new local. With `is_uniform`, every lane of the warp runs it."""
        kinds = [self.branch, self.loop, self.loop, self.scores, None] if depth else [None]
        if kind := self.pick(kinds):
            return kind(names, depth - 1, is_uniform)
        store = f"{self.value(names)} {self.pick([0, 1])} KEPT[]! " if self.chance(0.2) else ""
        return store + self.declare(names, f"{self.value(names)} {self.shuffle() if is_uniform else ''}")

    def shuffle(self):
        return self.pick(["", "", "1 SHFL-UP", "3 SHFL-XOR", "2 SHFL-DOWN", "5 SHFL", "TID-X 7 * 31 AND SHFL"])

    def branch(self, names, depth, _is_uniform):
        def arm():
            inside = list(names)
            return f"{self.statement(inside, depth, is_uniform=False)} {self.value(inside)}"

        test = f"{self.pick(names)} {self.term(names)} {self.pick(['<', 'U<', '>', 'XOR 1 AND'])}"
        return self.declare(names, f"{test} IF {arm()} ELSE {arm()} THEN")

    def loop(self, names, depth, is_uniform):
        """Carries two values, which change places."""
        starts, inside = f"{self.value(names)} {self.value(names)}", list(names)
        limit = self.pick(["N", "N", "3", "TID-X 3 AND 1+"])
        taken = " ".join(self.declare(inside, "") for _ in range(2))
        body = self.statement(inside, depth, is_uniform=is_uniform and "TID" not in limit)
        left = f"{inside[-self.pick([1, 2, 3])]} {self.value([*inside, 'I'])}"
        loop = f"{starts} {limit} 0 {self.pick(['DO', '+DO', 'UNROLL DO'])} {taken}\n  {body}\n  {left} LOOP"
        return f"{self.declare(names, loop)} {self.declare(names, '')}"

    def scores(self, names, _depth, is_uniform):
        """Carries two values that grow by bounded steps, and may start just short of what 32 bits hold."""
        limit = self.pick(["N", "N", "N 3 +", "4"])

        def start():
            edge = self.pick([2**31 - 1, 2**32 - 1]) - self.pick(range(24))
            return self.pick(["0", "TID-X", "TID-X 1 IN8[]@", str(edge), str(~edge)])

        def step():
            addend = self.pick(
                ["1", "2", "5", "STEP", "TID-X 0 IN8[]@", f"2 -1 {self.pick(names)} I RSHIFT 1 AND SELECT"]
            )
            return f"{self.pick(inside)} {self.shuffle() if is_uniform else ''} {addend} {self.pick('++-')}"

        inside = []
        taken = " ".join(self.declare(inside, "") for _ in range(2))
        choose = self.pick(["MAX", "MIN", "MAX 0 MAX", "2DUP < IF SWAP THEN DROP"])
        loop = (
            f"{start()} {start()} {limit} 0 DO {taken} {step()} {step()} {choose} {self.pick([step(), *inside])} LOOP"
        )
        return f"{self.declare(names, loop)} {self.declare(names, '')}"


if __name__ == "__main__":
    print(generate(int(sys.argv[1])).source)
