"""Random control flow: branches, loops that always end, early ways out, and definitions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tests.oracle.arrays import ArrayStatements
from tests.oracle.edges import Edges
from tests.oracle.scope import Body, Scope, Slot, Target
from tests.oracle.statements import MAX_DEPTH
from tests.oracle.variables import Variables
from tests.oracle.warps import WarpStatements
from tests.oracle.world import DRIFT_CELLS, Level, Number, World

MAX_NESTING = 4
MAX_THREAD_RUNS = 900  # of one statement, summed over the launch; it bounds the evaluator's time
BLOCK_STRIDE = "BDIM-X"


@dataclass(frozen=True)
class Word:
    name: str
    inputs: list[Slot]
    outputs: list[Slot]
    synchronises: bool
    runs: int  # how often its first call may run, and how far that may advance a pointer
    drift: int


class Writer(Variables, ArrayStatements, WarpStatements):
    def __init__(self, world: World, tokens: int) -> None:
        meets = bool(world.features & {"barriers", "warps", "reductions", "atomics"})
        scope = Scope(converged=meets, exit=Target([], 0, synchronises=False))
        super().__init__(world, Body(scope))
        self.tokens = tokens
        self.bodies = [self.body]
        self.words: list[Word] = []
        self.definitions: list[str] = []
        self.hooks: dict[str, str] = {}

    def has_room(self) -> bool:
        return sum(len(line.split()) for body in self.bodies for line in body.lines) < self.tokens

    def statement(self) -> None:
        """Write one statement, trying until one fits."""
        may_nest = self.body.scope.nesting < MAX_NESTING and self.has_room()
        # Control flow is favoured at the outermost level, or straight-line code would use up the tokens.
        table = SIMPLE + NESTING * (may_nest * (1 if self.body.scope.nesting else 3))
        rows = [(write, weight) for write, feature, weight in table if feature in {"", *self.world.features}]
        written = len(self.body.lines)
        while len(self.body.lines) == written:
            self.rng.choices(*zip(*rows, strict=True))[0](self)

    def statements(self, least: int = 1) -> None:
        for count in range(self.rng.randint(least, least + 2)):
            if count < least or self.has_room():
                self.statement()

    @contextmanager
    def _inside(self, **changes: Any) -> Iterator[None]:
        outer = self.body.scope
        self.body.scope = replace(outer, nesting=outer.nesting + 1, **{"warp_converged": False} | changes)
        yield
        self.body.scope = outer

    @contextmanager
    def _indented(self) -> Iterator[None]:
        """A stretch between two control words. Locals declared in it end with it."""
        outer = self.body.scope
        self.body.indent += 1
        yield
        self.observe_locals(but=outer.locals)
        self.body.scope = outer
        self.body.indent -= 1

    def _balanced_block(self, least: int = 1) -> None:
        start = list(self.body.stack)
        with self._indented():
            self.statements(least)
            self.reshape(start, self.body.scope.floor)

    def _control_level(self) -> Level:
        """PROVEN, which keeps barriers legal inside, only where they are legal outside."""
        return Level.PROVEN if self.body.scope.converged and self.rng.random() < 0.55 else self.random_level()

    def _inner_floor(self) -> int:
        return max(self.body.scope.floor, len(self.body.stack) - self.rng.randint(2, 4))

    def _trips(self) -> int:
        """How many trips a new loop can afford."""
        affordable = MAX_THREAD_RUNS // (max(self.world.threads, 16) * self.body.scope.runs)
        return min(affordable, self.rng.choice([2, 3, 4, 4, 5]))

    def _push_carried(self) -> None:
        """Give a loop something to carry: often two of a kind, which it may swap."""
        slot = self.random_slot()
        for _ in range(min(self.rng.randint(0, 2), MAX_DEPTH - len(self.body.stack))):
            self.push(replace(slot))

    def branch(self) -> None:
        body, level = self.body, self._control_level()
        body.write(self.expressions(level).condition(), "IF")
        with self._inside(converged=level is Level.PROVEN, floor=self._inner_floor()):
            if self.rng.random() < 0.4:
                self._balanced_block()
            else:
                start = list(body.stack)
                with self._indented():
                    self.statements()
                result, body.stack = body.stack, start
                body.write("ELSE")
                with self._indented():
                    self.statements()
                    self.reshape(result, body.scope.floor)
        body.write("THEN")

    def case(self) -> None:
        body, level = self.body, self.random_level()
        start, result = list(body.stack), None
        body.write(self.expressions(level, size=1).zero_to(3), "CASE")
        with self._inside(converged=False, floor=self._inner_floor()):
            for number in self.rng.sample(range(4), self.rng.choice([0, 1, 2, 2, 2, 3, 3])):
                computed = self.expressions(self.random_level(), size=0, above=1).zero_to(3)
                body.write(computed if self.rng.random() < 0.3 else str(number), "OF")
                with self._indented():
                    self.maybe_assign()
                    self.statements(least=0)
                    if result is not None:
                        self.reshape(result, body.scope.floor)
                body.write("ENDOF")
                result, body.stack = body.stack, list(start)
            result = start if result is None else result
            selector = Slot(Number.INTEGER, level)
            body.stack.append(selector)
            with self._indented():
                self.statements(least=0)
                self.reshape([*result, selector], body.scope.floor)
        body.write("ENDCASE")
        body.stack.pop()

    def counted_loop(self, levels: int = 1) -> None:
        trips = min(self._trips(), 5 if levels == 1 else 2)
        if trips < 2:
            return
        self._push_carried()
        body, level = self.body, self._control_level()
        opener = self.rng.choice(["DO", "DO", "?DO", "+DO"])
        least = 1 if opener == "DO" else 0
        unrolls = "unroll" in self.world.features and self.rng.random() < 0.75
        is_constant = unrolls and self.rng.random() < 0.7
        if is_constant:
            bounds, step = self._constant_bounds(opener, trips)
        elif opener == "+DO":
            bounds, step = self._rising_bounds(level, trips)
        elif self.rng.random() < 0.5:
            bounds, step = self._stepped_bounds(level, least, trips)
        else:
            bounds, step = self._plain_bounds(level, least, trips), None
        body.write(bounds, "UNROLL" * unrolls, opener)
        converged, floor = level is Level.PROVEN, self._inner_floor()
        start = list(body.stack)
        with self._inside(
            converged=converged,
            floor=floor,
            leave=Target(start, floor, converged),
            indices=(level, *body.scope.indices),
            runs=body.scope.runs * trips,
        ):
            with self._indented():
                if levels > 1:
                    self.counted_loop(levels - 1)
                elif len(body.scope.indices) > 1:
                    body.write("I J 5 * +", "K 25 * +" * (len(body.scope.indices) > 2), "fold")
                self.statements(least=0 if levels > 1 else 1)
                self.maybe_assign()
                if "leaves" in self.world.features and self.rng.random() < 0.5:
                    self.leave()
                    self.maybe_assign()
                if "word-exits" in self.world.features and self.rng.random() < 0.4:
                    self.exit_word()
                self.reshape(start, floor)
            if step is None:
                body.write("LOOP")
            elif is_constant or step == BLOCK_STRIDE:
                body.write(step, "+LOOP")
            else:
                body.write(self.expressions(level, size=0).one_to(3), step, "+LOOP")

    def loop_nest(self) -> None:
        self.counted_loop(levels=self.rng.randint(2, 3))

    def _span(self, level: Level, least: int, most: int) -> str:
        expressions = self.expressions(level, size=1)
        return expressions.one_to(most) if least else expressions.zero_to(most)

    def _constant_bounds(self, opener: str, trips: int) -> tuple[str, str | None]:
        """The limit and start of a loop that can be unrolled fully, and its step."""
        rng = self.rng
        step = rng.choice([1, 1, 1, 2, 3, 2**31 - 1, 2**32]) * (1 if opener == "+DO" else rng.choice([1, 1, -1]))
        start = rng.choice([0, 0, 0, 1, -2, 2**31 - 2, 1 - 2**31, 2**32 - 1, 2**62])
        last = start + step * (rng.randint(1, trips) - 1)
        limit = last + rng.choice([1, step]) if step > 0 else last + rng.choice([0, step + 1])
        if opener != "DO" and rng.random() < 0.15:
            limit = start - rng.randint(0, 1) * (opener == "+DO")
        return f"{limit} {start}", None if step == 1 else str(step)

    def _plain_bounds(self, level: Level, least: int, trips: int) -> str:
        count = self._span(level, least, trips)
        # Starting from a param lets the index wrap around without the checker seeing a runaway loop.
        return f"{count} {self.rng.choice(['0', '0', f'{trips + 1} SWAP', 'EDGE + EDGE'])}"

    def _stepped_bounds(self, level: Level, least: int, trips: int) -> tuple[str, str]:
        """The limit and start of a +LOOP, and Forth that scales a step of 1 or more to suit them."""
        expressions = self.expressions(level, size=1)
        # A direction is computed again on each trip, so it uses only what cannot change.
        varying = "TID-X" if level > Level.UNIFORM else "BID-X"
        scale = expressions.fill("", "", "-1 *", "-1 *", "[3|-7|$1000000000000000|-1152921504606846976] *")
        if self.rng.random() < 0.25:
            scale = f"{varying} SMALL + 1 AND 2 * 1 - *"
        # A loop that counts down also runs for the limit itself.
        span = self._span(level, least, trips if scale == "" else trips - 1)
        start = expressions.fill("0", "EDGE", "{integer 1} N +")
        return f"{span} {scale} {start} TUCK + SWAP", scale

    def _rising_bounds(self, level: Level, trips: int) -> tuple[str, str | None]:
        """The same for a +DO. The start may lie past the limit, but the index never wraps around."""
        if level > Level.UNIFORM and self.rng.random() < 0.35:
            limit = self.expressions(Level.UNIFORM, size=0).one_to(trips * self.world.block[0])
            return f"{limit} TID-X", BLOCK_STRIDE
        expressions = self.expressions(level, size=1)
        scale = self.rng.choice([None, None, "", "3 *", "$100000000 *"])
        start = expressions.fill("0", "[-2|$7FFFFFFE|$FFFFFFFE]", "EDGE 2/", "{integer 1} 2/")
        return f"{expressions.zero_to(trips + 1)} 1- {scale or ''} {start} TUCK + SWAP", scale

    def endless_loop(self) -> None:
        """A BEGIN AGAIN that only LEAVE or EXIT ends. An IF around it keeps what follows reachable."""
        body, scope, trips = self.body, self.body.scope, self._trips()
        ways_out = {"word-exits" if scope.in_word else "thread-exits": (scope.exit, self._exit_words())}
        if scope.leave:
            ways_out["leaves"] = (scope.leave, "LEAVE")
        allowed = [way for feature, way in ways_out.items() if feature in self.world.features]
        if trips < 2 or not allowed:
            return
        target, words = self.rng.choice(allowed)
        if target.synchronises and not scope.converged:
            return
        level = Level.PROVEN if target.synchronises else self._control_level()
        start = list(body.stack)
        body.write(self.expressions(level, size=1).condition(), "IF")
        body.write(self.expressions(level, size=1).one_to(trips), "BEGIN")
        body.stack.append(Slot(Number.INTEGER, level, is_counter=True))
        with self._inside(converged=level is Level.PROVEN, floor=self._inner_floor(), runs=scope.runs * trips):
            self._balanced_block()
            body.write("1- DUP 0= IF")
            self._jump(target, words)
            body.write("THEN")
            self._balanced_block(least=0)
        body.write("AGAIN THEN")
        body.stack = start

    def indefinite_loop(self) -> None:
        """A BEGIN loop with any number of ways out, the last of which counts down."""
        trips = self._trips()
        if trips < 2:
            return
        self._push_carried()
        body, level = self.body, self._control_level()
        counter = Slot(Number.INTEGER, level, is_counter=True)
        body.write(self.expressions(level, size=1).one_to(trips), "BEGIN")
        body.stack.append(counter)
        extra_whiles = self.rng.choice([0, 0, 1, 1, 2])
        converged = level is Level.PROVEN
        with self._inside(converged=converged, floor=self._inner_floor(), runs=body.scope.runs * trips):
            for _ in range(extra_whiles):
                self._balanced_block(least=0)
                way_out = level if converged else self.random_level()
                body.write(self.expressions(way_out, size=1).likely(), "WHILE")
            if self.rng.random() < 0.4:
                self._balanced_block()
                body.write("1 - DUP", self.rng.choice(["0=", "0 <=", "1 <"]), "UNTIL")
            else:
                self._balanced_block(least=0)
                body.write("1 - DUP", self.rng.choice(["", "0 >"]), "WHILE")
                self._balanced_block()
                body.write(self.rng.choice(["REPEAT", "REPEAT", "AGAIN THEN"]))
            for _ in range(extra_whiles):
                self._balanced_block()
                if self.rng.random() < 0.5:
                    body.write("ELSE")
                    self._balanced_block()
                body.write("THEN")
        self.fold(counter)

    def warp_region(self) -> None:
        """A branch or a loop that whole warps take, so that warp words may stand in it but barriers may not."""
        body, scope = self.body, self.body.scope
        if not self._warp_is_together():
            return
        changes: dict[str, Any] = {"converged": False, "warp_converged": True, "floor": self._inner_floor()}
        opener, closer = "1 AND IF", "THEN"
        if self._trips() >= 3 and self.rng.random() < 0.5:
            opener, closer = "3 AND 0 ?DO", "LOOP"
            changes |= {"leave": None, "indices": (Level.VARYING, *scope.indices), "runs": scope.runs * 3}
        body.write(self._same_in_warp(), opener)
        start = list(body.stack)
        with self._inside(**changes), self._indented():
            self.statements(least=0)
            self.rng.choice([self.exchange, self.vote])()
            self.reshape(start, body.scope.floor)
        body.write(closer)

    def edge_value(self) -> None:
        edges = Edges(self.world)
        self.body.write(edges.probe().code, "fold", edges.value(self.rng.randint(2, 3)).code, "fold")

    def edge_loop(self) -> None:
        if self._trips() >= 2:
            self.body.write(Edges(self.world).loop(), "fold")

    def call_hook(self) -> None:
        number = self.rng.choice(self.world.numbers)
        name = f"AFTER-{number.name}"
        if name not in self.hooks:
            empty = Body(Scope(converged=False, exit=Target([], 0, synchronises=False)))
            step = replace(self.expressions(Level.PROVEN, size=1), body=empty).step(number, Level.VARYING)
            self.hooks[name] = self.rng.choice([step, step, f"( x -- x ) {step}", "( x -- x )"])
        self.body.write(self.expressions(self.random_level(), size=1).value(number), name)
        self._keep(number)

    def leave(self) -> None:
        if self.body.scope.leave:
            self._escape(self.body.scope.leave, "LEAVE")

    def exit_word(self) -> None:
        if self.body.scope.in_word:
            self._exit()

    def exit_thread(self) -> None:
        if not self.body.scope.in_word:
            self._exit()

    def _exit(self) -> None:
        self._escape(self.body.scope.exit, self._exit_words())

    def _exit_words(self) -> str:
        unloops = 0 if "bare-exits" in self.world.features else len(self.body.scope.indices)
        return "UNLOOP " * unloops + "EXIT"

    def _jump(self, target: Target, words: str) -> None:
        """A stretch that ends in LEAVE or EXIT, and so leaves the stack of the other path as it was."""
        body = self.body
        start = list(body.stack)
        with self._indented():
            self.maybe_assign()
            if words != "LEAVE" and self.rng.random() < 0.5:
                self.observe_locals()
            self.reshape(target.stack, target.floor)
            body.write(words)
        body.stack = start

    def _escape(self, target: Target, words: str) -> None:
        body = self.body
        if target.synchronises and not body.scope.converged:
            return
        level = Level.PROVEN if target.synchronises else self.random_level()
        body.write(self.expressions(level, size=1).unlikely(), "IF")
        self._jump(target, words)
        if self.has_room() and self.rng.random() < 0.2:
            body.write("ELSE")
            with self._inside(converged=body.scope.converged and level is Level.PROVEN):
                self._balanced_block()
        body.write("THEN")

    def define_and_call(self) -> None:
        caller, drift = self.body, self.drift
        inputs = [self.random_slot() for _ in range(self.rng.randint(0, 3))]
        if caller.changeable() and self.rng.random() < 0.7:
            inputs[:1] = [replace(self.rng.choice(caller.changeable()))]
        outputs = [self.random_slot() for _ in range(self.rng.randint(0, 1))]
        outputs += [replace(slot) for slot in inputs[: self.rng.randint(0, 2)]]
        synchronises = caller.scope.converged and self.rng.random() < 0.6
        named = self.rng.randint(1, len(inputs)) if inputs and "locals" in self.world.features else 0
        unnamed = len(inputs) - named
        scope = Scope(
            converged=synchronises,
            exit=Target(outputs, 0, synchronises),
            runs=caller.scope.runs,
            nesting=caller.scope.nesting,
            in_word=True,
        )
        self.body = Body(scope, inputs[:unnamed], indent=1)
        self.bodies.append(self.body)
        name = f"word{len(self.bodies) - 1}"
        if named:
            self.bind(inputs[unnamed:], zeroed=self.rng.randint(0, 1))
        self.statements()
        self.observe_locals()
        self.reshape(outputs, 0)
        effect = " ".join(["(", *"abc"[: len(inputs)], "--", *"xyz"[: len(outputs)], ")"])
        self.definitions += [f": {name} {effect}", *self.body.lines, ";"]
        self.body = caller
        self.words.append(Word(name, inputs, outputs, synchronises, scope.runs, self.drift - drift))
        self._call(self.words[-1])

    def call_again(self) -> None:
        if not self.words:
            return
        word, scope = self.rng.choice(self.words), self.body.scope
        affordable = scope.runs <= word.runs and self.drift + word.drift <= DRIFT_CELLS
        if affordable and (scope.converged or not word.synchronises):
            self.drift += word.drift
            self._call(word)

    def _call(self, word: Word) -> None:
        body = self.body
        arguments: list[Slot] = []
        for wanted in word.inputs:
            alike = [slot for slot in body.changeable() if slot.kind == wanted.kind and slot not in arguments]
            if alike:
                body.write(body.lift(self.rng.choice(alike)))
            else:
                self.push(Slot(wanted.kind, self.random_level()))
            arguments.append(body.stack[-1])
        body.write(word.name)
        body.stack[len(body.stack) - len(arguments) :] = map(replace, word.outputs)


# A statement, the feature that enables it, and its weight.
Row = tuple[Callable[[Writer], None], str, float]
SIMPLE: list[Row] = [
    (Writer.compute, "", 2),
    (Writer.update, "", 6),
    (Writer.observe, "", 1),
    (Writer.shuffle, "", 4),
    (Writer.declare, "locals", 1),
    (Writer.assign, "locals", 9),
    (Writer.load, "narrow", 1),
    (Writer.guarded_load, "guards", 1.5),
    (Writer.advance, "pointers", 8),
    (Writer.stash, "pointers", 1.5),
    (Writer.measure, "pointers", 0.3),
    (Writer.store, "scratch", 5),
    (Writer.store, "shared", 5),
    (Writer.round_trip, "floats", 0.8),
    (Writer.tally, "scratch", 0.5),
    (Writer.publish, "barriers", 6),
    (Writer.typed_load, "typed", 3),
    (Writer.typed_store, "typed", 4),
    (Writer.generic_copy, "typed", 3),
    (Writer.add_in_place, "typed", 2),
    (Writer.typed_load, "private", 2),
    (Writer.typed_store, "private", 6),
    (Writer.store, "private", 3),
    (Writer.add_in_place, "private", 2),
    (Writer.wide_load, "wide", 4),
    (Writer.wide_store, "wide", 4),
    (Writer.lone_atomic, "atomics", 5),
    (Writer.contended_atomic, "atomics", 6),
    (Writer.exchange, "warps", 14),
    (Writer.vote, "warps", 5),
    (Writer.reduce, "reductions", 16),
    (Writer.edge_value, "edges", 7),
    (Writer.edge_loop, "edges", 5),
    (Writer.call_hook, "hooks", 4),
    (Writer.leave, "leaves", 12),
    (Writer.exit_word, "word-exits", 8),
    (Writer.exit_thread, "thread-exits", 2.5),
]
NESTING: list[Row] = [
    (Writer.branch, "branches", 4),
    (Writer.case, "cases", 3),
    (Writer.counted_loop, "do-loops", 6),
    (Writer.counted_loop, "unroll", 4),
    (Writer.loop_nest, "unroll", 1.5),
    (Writer.warp_region, "warps", 4),
    (Writer.loop_nest, "do-loops", 1),
    (Writer.indefinite_loop, "begin-loops", 3),
    (Writer.endless_loop, "begin-loops", 4),
    (Writer.define_and_call, "words", 3.5),
    (Writer.call_again, "words", 3),
]
