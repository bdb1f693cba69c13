"""Random straight-line statements: they compute, move values about the stack and use memory."""

from dataclasses import replace

from tests.oracle.expressions import Expressions
from tests.oracle.scope import Body, Slot
from tests.oracle.words import SHUFFLES
from tests.oracle.world import DRIFT_CELLS, Kind, Level, Number, Region, Sharing, World, scaled

MAX_DEPTH = 7
# The lower-case words are defined by the program, and serve values of any kind.
DIAGRAMS = SHUFFLES | {
    "0 PICK": "a -- a a",
    "3 PICK": "a b c d -- a b c d a",
    "0 ROLL": "a -- a",
    "1 ROLL": "a b -- b a",
    "2 ROLL": "a b c -- b c a",
    "3 ROLL": "a b c d -- b c d a",
    "under": "a b c -- c a b",
    "both": "a b -- a b a b",
    "mirror": "a b c -- c b a",
}


class Statements:
    """Each statement writes to the body and keeps its stack true. One that does not fit writes nothing."""

    def __init__(self, world: World, body: Body) -> None:
        self.world = world
        self.rng = world.rng
        self.body = body
        self.drift = 0  # the most cells by which a pointer can have advanced

    def expressions(self, level: Level, size: int = 2, above: int = 0) -> Expressions:
        return Expressions(self.world, self.body, level, size, above)

    def random_level(self) -> Level:
        return self.rng.choices([Level.UNIFORM, Level.ROW, Level.AFFINE, Level.VARYING], [3, 1, 2, 4])[0]

    def random_slot(self) -> Slot:
        kinds: list[Kind] = [*self.world.numbers]
        if "pointers" in self.world.features:
            kinds.append(self.rng.choice(self.world.regions))
        return Slot(self.rng.choice(kinds), self.random_level())

    def regions(self, *sharings: Sharing) -> list[Region]:
        return [region for region in self.world.regions if region.sharing in sharings]

    def untyped(self, *sharings: Sharing) -> list[Region]:
        return [region for region in self.regions(*sharings) if not region.layout]

    def push(self, slot: Slot, size: int = 1) -> None:
        self.body.write(self.expressions(slot.level, size).value(slot.kind))
        self.body.stack.append(slot)

    def fold(self, slot: Slot) -> None:
        """Consume a slot in such a way that a wrong value shows in the output."""
        code, kind = self.body.take(slot), slot.kind
        if isinstance(kind, Region):
            reader = self.expressions(Level.VARYING, size=0, above=1)
            prefix, width = reader.access(kind)
            code, kind = f"{code} {reader.offset(kind, width)} {prefix}@", kind.element
        self.body.write(code, "ffold" if kind is Number.FLOAT else "fold")

    def reshape(self, target: list[Slot], floor: int) -> None:
        """Give the stack the kinds of `target`, so that this path can meet another."""
        body = self.body
        spare = body.stack[floor:]
        sources = {wanted: wanted for wanted in target[floor:] if wanted.is_counter}
        spare = [slot for slot in spare if slot not in sources]
        for wanted in target[floor:]:
            alike = [slot for slot in spare if slot.kind == wanted.kind]
            if alike and wanted not in sources:
                # Values that trade places on each trip are what breaks a careless parallel copy.
                stays = wanted in alike and self.rng.random() < 0.6
                sources[wanted] = wanted if stays else self.rng.choice(alike)
                spare.remove(sources[wanted])
        for slot in reversed(spare):
            self.fold(slot)
        for wanted in target[floor:]:
            if wanted not in sources:
                sources[wanted] = replace(wanted)
                self.push(sources[wanted])
        order = [sources[wanted] for wanted in target[floor:]]
        in_order = 0
        for slot in body.stack[floor:]:
            in_order += slot is order[in_order]
        body.write(*map(body.lift, order[in_order:]))
        body.stack = list(target)

    def compute(self) -> None:
        if len(self.body.stack) < MAX_DEPTH:
            self.push(self.random_slot(), size=2)

    def observe(self) -> None:
        if self.body.stack:
            self._fold_copy(self.rng.choice(self.body.stack))

    def update(self) -> None:
        if slots := [slot for slot in self.body.changeable() if isinstance(slot.kind, Number)]:
            slot = self.rng.choice(slots)
            code = self.body.take(slot)
            level = slot.level if self.rng.random() < 0.8 else self.random_level()
            self.body.write(code, self.expressions(level).step(slot.kind, slot.level))
            self.body.stack.append(slot)

    def shuffle(self) -> None:
        body = self.body
        word, diagram = self.rng.choice(list(DIAGRAMS.items()))
        before, after = (side.split() for side in diagram.split("--"))
        missing = max(len(before) - len(body.movable()), 0)
        if len(body.stack) + missing + max(len(after) - len(before), 0) > MAX_DEPTH:
            return
        for _ in range(missing):
            self.push(self.random_slot(), size=0)
        slots = dict(zip(before, body.stack[-len(before) :], strict=True))
        if any(slot.is_counter for name, slot in slots.items() if name not in after):
            return
        body.write(word)
        del body.stack[-len(before) :]
        for name in after:
            slot = slots[name]
            body.stack.append(Slot(slot.kind, max(slot.level, Level.UNIFORM)) if slot in body.stack else slot)

    def advance(self) -> None:
        slots = [slot for slot in self.body.changeable() if slot.kind in self.untyped(Sharing.INPUT)]
        drift = self.drift + 2 * self.body.scope.runs
        if slots and drift <= DRIFT_CELLS:
            self.drift = drift
            slot = self.rng.choice(slots)
            self.body.write(self.body.lift(slot), self.expressions(slot.level, size=0).one_to(2), "CELLS +")
            self._fold_copy(slot)

    def _fold_copy(self, slot: Slot) -> None:
        self.body.write(self.body.copy(slot))
        self.body.stack.append(Slot(slot.kind, slot.level))
        self.fold(self.body.stack[-1])

    def stash(self) -> None:
        """Send a pointer through memory, and wipe the cell, since addresses differ between devices."""
        if slots := [slot for slot in self.body.changeable() if slot.kind in self.untyped(*Sharing)]:
            code = self.body.lift(self.rng.choice(slots))
            self.body.write(code, f"{self.world.me} CELLS STASH + TUCK ! DUP @ 0 ROT !")

    def measure(self) -> None:
        """Subtract or compare two addresses in one array."""
        name = self.rng.choice(self.rng.choice(self.untyped(Sharing.INPUT)).names)
        first, second = (self.expressions(self.random_level(), 0, above).index(64) for above in (0, 1))
        word = self.rng.choice(["-", "-", "=", "<"])
        self.body.write(f"{first} CELLS {name} + {second} CELLS {name} + {word} fold")

    def _storable(self, number: Number) -> str:
        code = self.expressions(self.random_level(), size=1).value(number)
        return f"{code} tame" if number is Number.FLOAT else code

    def _push_load(self, region: Region) -> None:
        self.body.write(self.expressions(Level.VARYING, size=1).load(region))
        self._keep(region.element)

    def _keep(self, number: Number) -> None:
        self.body.stack.append(Slot(number, Level.VARYING))
        if len(self.body.stack) > MAX_DEPTH or self.rng.random() < 0.6:
            self.fold(self.body.stack[-1])

    def load(self) -> None:
        self._push_load(self.rng.choice(self.world.regions))

    def guarded_load(self) -> None:
        """The threads that skip this load hold an index outside the array, often far outside."""
        region = self.rng.choice(self.regions(Sharing.INPUT, Sharing.PUBLISHED))
        expressions = self.expressions(Level.VARYING, size=0)
        prefix, width = expressions.access(region)
        index = expressions.fill(
            "[TID-X|GLOBAL-ID] SMALL [-|SWAP -|- 40 *|- $10000000 *|+]",
            "TID-Y SMALL * 1 -",
            f"{self.world.me} CELLS INTS0 + @",
        )
        name, count = self.rng.choice(region.names), region.reach // width
        otherwise = "S>F" if region.element is Number.FLOAT else "NOT"
        self.body.write(index, f"DUP 0 >= OVER {count} < AND")
        self.body.write(f"IF {scaled(width)} {name} + {prefix}@ ELSE {otherwise} THEN")
        self._keep(region.element)

    def store(self) -> None:
        if regions := self.regions(Sharing.OWNED):
            region = self.rng.choice(regions)
            expressions = self.expressions(self.random_level(), size=1, above=1)
            prefix, width = expressions.access(region)
            address = expressions.address(region, width)
            self.body.write(self._storable(region.element), address, f"{prefix}!")
            if region.space or self.rng.random() < 0.5:
                self._push_load(region)

    def round_trip(self) -> None:
        """Round a float by storing it narrow and loading it again."""
        prefix = self.rng.choice(["HF", "BF", "F32"])
        cell = f"{self.world.me} CELLS BITS +"
        self.body.write(self._storable(Number.FLOAT), f"{cell} TUCK {prefix}! {prefix}@")
        self._keep(Number.FLOAT)

    def tally(self) -> None:
        """One thread of each block, always the same one, stores at a uniform address."""
        leader = f"{self.world.tid} SMALL 5 * {self.world.block_size} MOD ="
        value = self._storable(Number.INTEGER)
        self.body.write(f"{leader} IF {value} bid CELLS TALLY + TUCK @ 3 * + SWAP ! THEN")

    def publish(self) -> None:
        """Exchange values through shared memory. Nothing reads it between the two barriers."""
        if not self.body.scope.converged:
            return
        world, (region,) = self.world, self.regions(Sharing.PUBLISHED)
        expressions = self.expressions(self.random_level(), size=1, above=1)
        prefix, width = expressions.access(region)
        if self.rng.random() < 0.25:
            address = expressions.address(region, width)
            writer = self.rng.randrange(world.block_size)
            store = f"{world.tid} {writer} = IF {prefix}! ELSE DROP DROP THEN"
        else:
            address = expressions.value(region)
            stride = self.rng.choice([width, width, 8])
            store = f"{world.permutation(world.tid, world.block_size)} {scaled(stride)} + {prefix}!"
        self.body.write(self._storable(region.element), address)
        self.body.write("BARRIER", store, "BARRIER")
        self._push_load(region)
