"""Random integer arithmetic whose bounds lie on, just inside or just outside those of 32 bits.

A compiler that narrows what it can bound goes wrong only there, and only if the data reach the bounds.
The bounds kept here merely steer: nothing faults or runs long if they are wrong.
"""

import operator
from typing import NamedTuple

from tests.oracle.world import World

LIMITS = [2**31 - 1, 2**31 - 1, 2**31 - 1, 2**32 - 1, 0]
LITERALS = [0, 1, -1, 2, 3, 255, 2**15, 2**16, 46341, 2**30, 2**31 - 2, 2**31 - 1, 2**31, -(2**31), 2**32 - 1, 2**32]
MASKS = [1, 3, 255, 2**15 - 1, 2**16 - 1, 2**30 - 1, 2**30, 2**31 - 1, 2**31 - 8, 2**31, 2**32 - 1]
MONOTONIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "MIN": min, "MAX": max}
COMPARISONS = ["=", "<>", "<", ">", "<=", ">=", "U<", "U>"]
LOADS = {"I8": (-(2**7), 2**7), "I16": (-(2**15), 2**15), "I32": (-(2**31), 2**31)}
LOADS |= {"C": (0, 2**8), "U8": (0, 2**8), "U16": (0, 2**16), "U32": (0, 2**32)}


class Bounded(NamedTuple):
    code: str
    low: int
    high: int


def exactly(number: int) -> Bounded:
    return Bounded(str(number), number, number)


def apply(a: Bounded, b: Bounded, word: str) -> Bounded:
    corners = [MONOTONIC[word](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    return Bounded(f"{a.code} {b.code} {word}", min(corners), max(corners))


class Edges:
    def __init__(self, world: World, *known: Bounded) -> None:
        self.world = world
        self.rng = world.rng
        self.known = known

    def leaf(self) -> Bounded:
        """A value from -2^31 to 2^32."""
        rng, world = self.rng, self.world
        prefix, (low, end) = rng.choice(list(LOADS.items()))
        cell = f"{world.me} CELLS RIMS +"
        mask = rng.choice(MASKS)
        threads = [Bounded("TID-X", 0, world.block[0] - 1), Bounded("LANE", 0, 31), Bounded("BID-X", 0, 2**31 - 2)]
        leaves = [
            Bounded(rng.choice(["NARROW0", "NARROW1"]), -(2**31), 2**31 - 1),
            Bounded(rng.choice(["VAST0", "VAST1"]), 0, 2**31 - 1),
            Bounded(f"{cell} {rng.choice(['', '4 +'])} {prefix}@", low, end - 1),
            Bounded(f"{cell} @ {mask} AND", 0, mask),
            rng.choice(threads),
            exactly(rng.choice(LITERALS)),
        ]
        return rng.choice(leaves)

    def value(self, size: int) -> Bounded:
        rng = self.rng
        if size <= 0:
            return rng.choice(self.known) if self.known and rng.random() < 0.7 else self.leaf()
        first = self.value(size - 1)
        ways = [self._arithmetic, self._onto_a_limit, self._quotient, self._bits, self._choice]
        result = rng.choices(ways, [4, 4, 2, 2, 2])[0](first, self.value(rng.randint(0, size - 1)))
        return result if max(-result.low, result.high) < 2**62 else first

    def probe(self) -> Bounded:
        """Uses a value at a limit in a way that needs its sign. A sum alone has the right low bits in any width."""
        rng = self.rng
        at_limit, other = self._onto_a_limit(self.value(rng.choice([0, 0, 1])), exactly(0)), self.leaf()
        uses = [f"{other.code} {rng.choice(COMPARISONS)}", rng.choice(["0 <", "1 >=", "3 /", "7 MOD", "2/", "-1 +"])]
        return at_limit._replace(code=f"{at_limit.code} DUP {rng.choice(uses)} 5 * +")

    def _arithmetic(self, a: Bounded, b: Bounded) -> Bounded:
        return apply(a, b, self.rng.choice(list(MONOTONIC)))

    def _onto_a_limit(self, a: Bounded, _: Bounded) -> Bounded:
        limit, miss = self.rng.choice(LIMITS), self.rng.choice([-1, 0, 0, 1, 1])
        ways = [(limit + miss - a.high, "+"), (a.low + limit + 1 + miss, "-"), (limit // max(a.high, 1) + miss, "*")]
        number, word = self.rng.choice(ways)
        return apply(a, exactly(number), word)

    def _quotient(self, a: Bounded, b: Bounded) -> Bounded:
        rng = self.rng
        if rng.random() < 0.5:
            a = apply(a, exactly(rng.choice([0, 0, -1])), "MAX")
        divisor = rng.choice([f"{b.code} 1 MAX", f"{b.code} 1 MAX", f"{b.code} -2 MIN", "1", "3", str(2**31 - 1)])
        if rng.random() < 0.1:  # -2^31 by -1 overflows 32 bits, but not 64
            return Bounded(f"NARROW0 {b.code} -1 MIN {rng.choice(['/', 'MOD'])}", -(2**31), 2**31)
        return Bounded(f"{a.code} {divisor} {rng.choice(['/', '/', 'MOD', 'MOD', 'CEIL/'])}", min(a.low, 0), a.high)

    def _bits(self, a: Bounded, b: Bounded) -> Bounded:
        mask, by = self.rng.choice(MASKS), self.rng.choice([1, 2, 15, 16, 23, 31, 32])
        ways = [
            Bounded(f"{a.code} {mask} AND", 0, mask),
            Bounded(f"{a.code} {b.code} {self.rng.choice(['AND', 'AND', 'OR', 'XOR'])}", a.low, a.high),
            Bounded(f"{a.code} {by} LSHIFT", a.low << by, a.high << by),
            Bounded(f"{a.code} {by} {self.rng.choice(['RSHIFT', 'ARSHIFT'])}", a.low >> by, a.high >> by),
            Bounded(f"{a.code} {b.code} 33 AND RSHIFT", 0, a.high),
            Bounded(f"{a.code} NEGATE", -a.high, -a.low),
            Bounded(f"{a.code} ABS", 0, max(a.high, -a.low)),
        ]
        return self.rng.choice(ways)

    def _choice(self, a: Bounded, b: Bounded) -> Bounded:
        compare, low, high = self.rng.choice(COMPARISONS), min(a.low, b.low), max(a.high, b.high)
        ways = [
            Bounded(f"{a.code} {b.code} {compare}", -1, 0),
            Bounded(f"{a.code} {b.code} 2DUP {compare} SELECT", low, high),
            Bounded(f"{a.code} {b.code} 2DUP {compare} IF DROP ELSE NIP THEN", low, high),
        ]
        return self.rng.choice(ways)

    def loop(self) -> str:
        """A loop of a few trips that leaves a digest of its indices."""
        rng = self.rng
        limit, start, step = self.leaf(), self.leaf(), self.value(rng.randint(0, 1))
        opener, brake = "+DO", ""
        match rng.choice(["strides", "last few", "31 bits", "any"]):
            case "strides":
                step = apply(step, exactly(rng.choice([2**30 - 1, 2**30, 2**31 - 1])), "MAX")
            case "last few":
                start = apply(limit, Bounded("TID-X 3 AND", 0, 3), "-")
                start = rng.choice([start, apply(start, exactly(0), "MAX")])
                step = rng.choice([exactly(1), apply(step, exactly(1), "MAX"), Bounded("BDIM-X", 1, 1024)])
            case "31 bits":  # the limit, the index and the step each fit, but the last two together may not
                limit = Bounded(rng.choice(["VAST0", "VAST1", "NARROW0"]), 0, 2**31 - 1)
                step = Bounded(f"{step.code} {2**31 - 1} AND {rng.choice([1, 2, 2**30])} MAX", 1, 2**31 - 1)
                start = Bounded(f"{limit.code} TID-X 3 AND - 0 MAX", 0, 2**31 - 1)
            case "any":
                opener = rng.choice(["DO", "DO", "?DO", "+DO"])
                limit, start = self.value(rng.randint(0, 1)), self.value(rng.randint(0, 1))
                floors = [(1, "MAX")] if opener == "+DO" else [(0, "MAX"), (1, "MAX"), (-1, "MIN"), (0, "+")]
                number, word = rng.choice(floors)
                step = apply(step, exactly(number), word)
                brake = "SWAP 1+ TUCK 4 = IF LEAVE THEN"
        index = Bounded("I", start.low, max(limit.high - 1, start.low))
        inner = Edges(self.world, index)
        derived = inner.probe() if rng.random() < 0.5 else inner.value(rng.randint(1, 2))
        unroll = "UNROLL" * (rng.random() < 0.2)
        body = f"33 * I + 33 * {derived.code} + {brake}"
        return f"0 0 {limit.code} {start.code} {unroll} {opener} {body} {step.code} +LOOP +"
