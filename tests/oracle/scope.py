"""What the generator knows at one point in a program."""

from dataclasses import dataclass, field

from tests.oracle.world import Kind, Level


@dataclass(frozen=True, eq=False)
class Slot:
    kind: Kind
    level: Level
    is_counter: bool = False  # its loop ends only if nothing else changes or drops it


@dataclass(frozen=True)
class Target:
    """Where a LEAVE or an EXIT goes, and the stack that it must bring."""

    stack: list[Slot]
    floor: int
    synchronises: bool  # a jump there may skip barriers, so all threads must jump together


@dataclass(frozen=True)
class Scope:
    converged: bool  # every live thread of the block comes here together, so a barrier may stand here
    exit: Target
    leave: Target | None = None
    floor: int = 0  # the slots below this are read but not moved
    indices: tuple[Level, ...] = ()  # of I, J, K and further out
    locals: dict[str, Slot] = field(default_factory=dict)
    runs: int = 1  # the most times that one thread comes here
    nesting: int = 0
    in_word: bool = False
    warp_converged: bool = False  # every live lane of a warp comes here together, though its block may not


@dataclass
class Body:
    """A definition, or the top-level code, while it is being written."""

    scope: Scope
    stack: list[Slot] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    indent: int = 0
    declared: int = 0  # locals so far, in or out of scope

    def write(self, *parts: str) -> None:
        if words := " ".join(parts).split():
            self.lines.append("  " * self.indent + " ".join(words))

    def movable(self) -> list[Slot]:
        return self.stack[self.scope.floor :]

    def changeable(self) -> list[Slot]:
        return [slot for slot in self.movable() if not slot.is_counter]

    def depth_of(self, slot: Slot) -> int:
        return len(self.stack) - 1 - self.stack.index(slot)

    def copy(self, slot: Slot, above: int = 0) -> str:
        """Forth that copies a slot from under `above` values that the stack does not list."""
        depth = self.depth_of(slot) + above
        return {0: "DUP", 1: "OVER"}.get(depth, f"{depth} PICK")

    def lift(self, slot: Slot) -> str:
        """Move a slot to the top, and return the Forth that does so."""
        depth = self.depth_of(slot)
        self.stack.remove(slot)
        self.stack.append(slot)
        return {0: "", 1: "SWAP", 2: "ROT"}.get(depth, f"{depth} ROLL")

    def take(self, slot: Slot) -> str:
        """Like `lift`, for a slot that the following Forth consumes."""
        code = self.lift(slot)
        self.stack.pop()
        return code
