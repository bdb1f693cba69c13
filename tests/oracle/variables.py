"""Random statements that declare locals, change them with TO, and show their values in the output."""

from collections.abc import Iterable
from dataclasses import replace

from tests.oracle.scope import Slot
from tests.oracle.statements import Statements
from tests.oracle.world import Number

MAX_LOCALS = 10  # in one body; gforth has room for few more


class Variables(Statements):
    """No local is PROVEN, so none decides whether a barrier is reached, and any path may change any local."""

    def bind(self, slots: list[Slot], zeroed: int) -> None:
        """Name the values on top, which the stack no longer lists, and add locals that start as 0."""
        body = self.body
        zeros = [Slot(self.rng.choice(self.world.numbers), self.random_level()) for _ in range(zeroed)]
        declared = {f"v{number}": slot for number, slot in enumerate(slots + zeros, start=body.declared)}
        body.declared += len(declared)
        body.scope = replace(body.scope, locals=body.scope.locals | declared)
        names = list(declared)
        if zeros:
            names.insert(len(slots), "|")
        opener, closer = ("{:", ":}") if zeros or self.rng.random() < 0.4 else ("{", "}")
        body.write(opener, *names, self.rng.choice(["", "-- results"]), closer)

    def declare(self) -> None:
        body = self.body
        named, zeroed = self.rng.choice([(1, 0), (2, 0), (0, 1), (1, 1), (1, 2)])
        if body.declared + named + zeroed > MAX_LOCALS:
            return
        for _ in range(named):
            self.push(self.random_slot())
        self.bind([body.stack.pop() for _ in range(named)][::-1], zeroed)

    def assign(self) -> None:
        body = self.body
        if not body.scope.locals:
            return
        name, slot = self.rng.choice(list(body.scope.locals.items()))
        expressions = self.expressions(slot.level if self.rng.random() < 0.7 else self.random_level(), size=1)
        alike = [other for other, its in body.scope.locals.items() if its.kind == slot.kind and other != name]
        if alike and self.rng.random() < 0.25:
            other = self.rng.choice(alike)
            body.write(f"{name} {other} TO {name} TO {other}")
        elif isinstance(slot.kind, Number) and self.rng.random() < 0.6:
            body.write(name, expressions.step(slot.kind, slot.level), "TO", name)
        else:
            body.write(expressions.value(slot.kind), "TO", name)

    def maybe_assign(self) -> None:
        if self.rng.random() < 0.6:
            self.assign()

    def observe_locals(self, but: Iterable[str] = ()) -> None:
        for name, slot in self.body.scope.locals.items():
            if name not in but:
                self.body.write(name)
                self.body.stack.append(replace(slot))
                self.fold(self.body.stack[-1])
