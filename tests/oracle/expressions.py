"""Random Forth that pushes one value, changes nothing else and cannot fault."""

import re
from dataclasses import dataclass, replace

from tests.oracle import samples
from tests.oracle.cells import MAX, MIN
from tests.oracle.scope import Body
from tests.oracle.world import START_CELLS, WIDTHS, Kind, Level, Number, Region, Sharing, World, scaled

# In a template, `[a|b]` is a random choice, and `{integer 2}` is a hole that the method `integer`
# fills, at a point where the template has two values of its own on the stack.
CHOICE = re.compile(r"\[([^]]*)\]")
HOLE = re.compile(r"\{(\w+) (\d)\}")

COMPARE = "[=|<>|<|>|<=|>=]"
# Each step replaces the value on top of the stack.
AFFINE_STEPS = [
    "{uniform 1} [+|-]",
    "{uniform 1} SWAP -",
    "[2|3|-1|8|$40000001] *",
    "[1|2|31] LSHIFT",
    "CELLS",
    "[1+|1-|2*|NEGATE]",
]
INTEGER_STEPS = [
    "{integer 1} [+|-|XOR|ADD|SUB]",
    "{integer 1} [+|-|XOR]",
    "{integer 1} [*|MUL|AND|OR]",
    "{divisor 1} [/|MOD|DIV]",
    "{integer 1} 3 AND DUP IF [/|MOD] ELSE DROP THEN",
    "{shift 1} [LSHIFT|RSHIFT]",
    "[NOT|CELLS|DUP *|1 RSHIFT -1 /]",
    "{flag 1} [+|XOR]",
    "[1+|1-|2*|2/|2/|NEGATE|ABS|ABS]",
    "{integer 1} [MIN|MAX]",
]
FLOAT_STEPS = [
    "{real 1} [F+|F-|F*|F/]",
    "{real 1} [F+|F-|F*|F/]",
    "{real 1} F* {real 1} [F+|F-]",
    "[FSQRT|FABS FSQRT|FABS|FNEG]",
    # Adding zero makes a negative zero positive; which of two zeros is the greater is unspecified.
    "0.0 F+ {real 1} 0.0 F+ [FMAX|FMIN]",
]
NUMERIC_STEPS = {
    Number.INTEGER: [
        "[POPCOUNT|CLZ|BREV|0<|0>]",
        "{integer 1} [UMULHI|U<|U>]",
        "{divisor 1} CEIL/",
        "{shift 1} ARSHIFT",
        "{integer 1} {integer 2} [DP4A|WITHIN]",
    ],
    Number.FLOAT: ["[FLOOR|FROUND|FTRUNC]", "{real 1} {real 2} FMA", "tame F>BITS [1|$400000|$7F000001] XOR BITS>F"],
}
INTEGER_FLAGS = [
    "{integer 0} {integer 1} " + COMPARE,
    "{integer 0} 3 AND [1|2] " + COMPARE,
    "{integer 0} 3 MOD 0=",
]
FLOAT_FLAGS = ["{real 0} {real 1} F" + COMPARE, "{real 0} DUP [FABS|F>S S>F] F" + COMPARE]
SELECTIONS = ["{condition 0} IF {same 0} ELSE {same 0} THEN", "{same 0} {same 1} {condition 2} [choose|SELECT|SELECT]"]
DIVISORS = [
    f"[1|2|3|7|8|-2|-5|10|$100000000|{MAX}|{MIN}]",
    "{integer 0} 255 AND 1 +",
    "{integer 0} -2 AND 2 OR",
]
SHIFTS = ["[0|1|5|31|32|33|63|64|65]", "{integer 0} [7|63|127] AND", "{integer 0} $100000007 AND"]
SOURCES = {
    Level.PROVEN: ["N", "SMALL", "[N|SMALL|EDGE]", "BID-[X|X|Y|Z]", "[BDIM|GDIM]-[X|Y|Z]"],
    Level.ROW: ["TID-[Y|Y|Z]"],
    Level.AFFINE: ["TID-X", "GLOBAL-ID"],
}


@dataclass(frozen=True)
class Expressions:
    world: World
    body: Body
    level: Level
    size: int = 2  # how deep the expression may nest
    above: int = 0  # values on the stack that `body` does not list
    kind: Kind = Number.INTEGER  # what the hole `same` gives

    def chance(self, probability: float) -> bool:
        return self.world.rng.random() < probability

    def fill(self, *templates: str) -> str:
        """Expand one of the templates. Its first hole has this level; the others may vary less."""
        rng = self.world.rng
        text = CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), rng.choice(templates))
        level = self.level
        while hole := HOLE.search(text):
            inner = replace(self, level=level, size=self.size - 1, above=self.above + int(hole[2]))
            text = text[: hole.start()] + getattr(inner, hole[1])() + text[hole.end() :]
            level = self._no_more_varying()
        return text

    def _no_more_varying(self) -> Level:
        if self.level <= Level.UNIFORM:
            return self.level
        return self.world.rng.choice([self.level, Level.UNIFORM, Level(self.level - 1)])

    def value(self, kind: Kind) -> str:
        if self.size > 0 and self.chance(0.3 if isinstance(kind, Region) else 0.08):
            return replace(self, kind=kind).fill(*SELECTIONS)
        if isinstance(kind, Region):
            return self._existing(kind, 0.8) or self._new_pointer(kind)
        if self.size > 0 and self.chance(0.55):
            start = replace(self, size=self.size - 1).value(kind)
            return f"{start} {replace(self, level=self._no_more_varying()).step(kind, self.level)}"
        return self._existing(kind, 0.5) or self._load(kind) or self._new_number(kind)

    def step(self, number: Number, level: Level) -> str:
        """Forth that replaces the number on top, which has the given level."""
        if "numeric" in self.world.features and self.chance(0.3):
            return self.fill(*NUMERIC_STEPS[number])
        if number is Number.FLOAT:
            return self.fill(*FLOAT_STEPS)
        return self.fill(*(AFFINE_STEPS if level is Level.AFFINE else INTEGER_STEPS))

    def same(self) -> str:
        return self.value(self.kind)

    def integer(self) -> str:
        return self.value(Number.INTEGER)

    def real(self) -> str:
        return self.value(Number.FLOAT)

    def uniform(self) -> str:
        return replace(self, level=min(self.level, Level.UNIFORM)).integer()

    def divisor(self) -> str:
        return self.fill(*DIVISORS)

    def shift(self) -> str:
        return self.fill(*SHIFTS)

    def flag(self) -> str:
        if self.level is Level.AFFINE:
            bound = self.world.rng.randint(0, self.world.block[0])
            return self.fill(f"[TID-X|GLOBAL-ID] [{bound}|{bound}|SMALL] {COMPARE}")
        use_floats = Number.FLOAT in self.world.numbers and self.chance(0.5)
        return self.fill(*(FLOAT_FLAGS if use_floats else INTEGER_FLAGS))

    def condition(self) -> str:
        """True about half the time, and not always a well-formed flag."""
        return self.fill("{integer 0} [1|2|5|$100000001] AND") if self.chance(0.3) else self.flag()

    def likely(self) -> str:
        return self.fill("{integer 0} [1|2|3] + [3|7] AND", "{flag 0} {flag 1} OR")

    def unlikely(self) -> str:
        return self.fill("{integer 0} 3 AND [1|2|3] =", "{flag 0} {flag 1} AND")

    def one_to(self, most: int) -> str:
        if self.level <= Level.UNIFORM and self.chance(0.4):
            return str(self.world.rng.randint(min(2, most), most))
        return f"{self._below(most)} 1 +"

    def zero_to(self, most: int) -> str:
        return self._below(most + 1)

    def _below(self, count: int) -> str:
        is_power_of_two = count & (count - 1) == 0
        return f"{self.integer()} {count - 1} AND" if is_power_of_two else f"{self.integer()} 1 RSHIFT {count} MOD"

    def _existing(self, kind: Kind, probability: float) -> str | None:
        """A copy of a slot, a local or a loop index."""
        body, scope = self.body, self.body.scope
        found = [(body.copy(slot, self.above), slot.level) for slot in body.stack if slot.kind == kind]
        found += [(name, slot.level) for name, slot in scope.locals.items() if slot.kind == kind] * 2
        if kind is Number.INTEGER:
            found += list(zip("IJK", scope.indices, strict=False)) * 2
        codes = [code for code, level in found if level <= self.level]
        return self.world.rng.choice(codes) if codes and self.chance(probability) else None

    def _new_number(self, number: Number) -> str:
        rng = self.world.rng
        if number is Number.FLOAT:
            if self.level > Level.UNIFORM or self.chance(0.2):
                return f"{replace(self, size=0).integer()} S>F"
            return "X" if self.chance(0.3) else samples.float_literal(rng, is_single=self.world.is_single)
        if self.size >= 0 and Number.FLOAT in self.world.numbers and self.chance(0.15):
            return self.fill("{real 0} F>S")
        if self.level <= Level.UNIFORM and self.world.uniform_names and self.chance(0.35):
            return rng.choice(self.world.uniform_names)
        if self.level is Level.VARYING and "warps" in self.world.features and self.chance(0.25):
            return self.fill("[LANE|LANE|WARP-ID]")
        if self.level <= Level.UNIFORM:
            return samples.integer_literal(rng) if self.chance(0.5) else self.fill(*SOURCES[Level.PROVEN])
        if self.level is Level.VARYING:
            return f"{self.world.me} CELLS {self.fill('INTS[0|1]')} + @"
        return self.fill(*SOURCES[self.level])

    def _new_pointer(self, region: Region) -> str:
        name = self.world.rng.choice(region.names)
        if region.sharing is Sharing.OWNED:
            return region.own_start(name)
        if region.sharing is Sharing.INPUT and not region.layout and self.size > 0 and self.chance(0.5):
            return f"{replace(self, size=0).index(START_CELLS)} CELLS {name} +"
        return name

    def _load(self, number: Number) -> str | None:
        readable = {
            Sharing.INPUT: Level.PROVEN,
            Sharing.PUBLISHED: Level.UNIFORM,
            Sharing.OWNED: Level.VARYING,
        }
        regions = [r for r in self.world.regions if r.element is number and readable[r.sharing] <= self.level]
        if self.size < 0 or self.level is Level.AFFINE or not regions or self.chance(0.65):
            return None
        return self.load(self.world.rng.choice(regions))

    def load(self, region: Region) -> str:
        if region.layout and self.chance(0.6):
            return f"{self.element_place(region)}@"
        prefix, width = self.access(region)
        if region.layout and region.element is Number.INTEGER and width < 8 and self.chance(0.3):
            prefix = f"U{8 * width}"
        return f"{self.address(region, width)} {prefix}@"

    def access(self, region: Region) -> tuple[str, int]:
        """The prefix of a memory word that suits the region, and its width."""
        if region.layout and ("narrow" not in self.world.features or self.chance(0.5)):
            return "[]", region.layout.element.width
        accesses = [access for access in WIDTHS[region.element].items() if access[1] <= region.reach]
        prefix, width = self.world.rng.choice(accesses) if "narrow" in self.world.features else accesses[0]
        return ("C" if region.layout and width == 1 and self.chance(0.5) else region.space + prefix), width

    def element_address(self, region: Region) -> str:
        return self.element_place(region).removesuffix(" []")

    def element_place(self, region: Region) -> str:
        """Forth for an element of a typed array, which `@` or `!` completes."""
        if self.chance(0.4):
            return f"{self.address(region, region.layout.element.width)} []"
        indices = [region.own_offset] if region.own_offset else []
        for spelling, extent in region.layout.dimensions[len(indices) :]:
            inner = replace(self, size=self.size - 1, above=self.above + len(indices))
            if spelling in self.world.dimensions and self.chance(0.4):
                indices.append(inner.fill(f"{{integer 0}} 1 RSHIFT {spelling} MOD", f"{spelling} 1-"))
            else:
                indices.append(inner._index_into(region, extent))
        return f"{' '.join(indices)} {self.world.rng.choice(region.names)}[]"

    def _index_into(self, region: Region, count: int) -> str:
        """One run-time index keeps a whole private array out of registers, so some programs have none."""
        if region.layout and region.layout.storage == "private" and "registers" in self.world.features:
            return str(self.world.rng.randrange(count))
        return self.index(count)

    def address(self, region: Region, width: int) -> str:
        inner = replace(self, size=self.size - 1)
        return f"{inner.value(region)} {replace(inner, above=self.above + 1).offset(region, width)}"

    def offset(self, region: Region, width: int) -> str:
        """Forth that moves the pointer on top to an element within its reach. `above` counts the pointer."""
        count = region.reach // width
        if region.layout and width == region.layout.element.width:
            return f"{self._index_into(region, count)} []+"
        return f"{self._index_into(region, count)} {scaled(width)} +" if count > 1 else ""

    def index(self, count: int) -> str:
        world, rng = self.world, self.world.rng
        if self.level >= Level.AFFINE and self.chance(0.65):
            threads = {"TID-X": world.block[0], "GLOBAL-ID": world.block[0] * world.grid[0]}
            thread, size = rng.choice([*threads.items(), (world.tid, world.block_size)])
            stride = rng.choice([1, 1, 2, 3])
            spare = count - 1 - stride * (size - 1)
            if spare >= 0:
                code = thread if stride == 1 else f"{thread} {stride} *"
                return rng.choice([code, f"{code} {rng.randint(0, spare)} +", f"{count - 1} {code} -"])
        if self.chance(0.25):
            return str(rng.randrange(count))
        return replace(self, level=self._no_more_varying())._below(count)
