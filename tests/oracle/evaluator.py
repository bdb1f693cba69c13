"""The reference evaluator: a classic Forth interpreter, run by each thread from barrier to barrier."""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.oracle.cells import from_float, unsigned, wrap
from tests.oracle.faults import Fault
from tests.oracle.memory import Accessor, Array, Memory
from tests.oracle.reader import Code, read
from tests.oracle.words import Thread

Shape = tuple[int, int, int]
Arguments = dict[str, np.ndarray | int | float]
# A place in a run: for each call in progress, its position and the trips that its DO loops have made.
Place = tuple[tuple[int, ...], ...]
# Yields at each barrier; returns whether it ended through EXIT.
Run = Generator[Place, None, bool]


@dataclass
class Budget:
    steps: int


@dataclass
class Loop:
    limit: int
    index: int
    trips: int = 0

    def advance(self, step: int) -> bool:
        """Whether the loop goes on: it does unless the step crosses the line between limit-1 and limit."""
        past_limit = unsigned(self.index - self.limit)
        self.index = wrap(self.index + step)
        self.trips += 1
        return 0 <= past_limit + step < 2**64


def evaluate(source: str, args: Arguments, grid: Shape, block: Shape, *, max_steps: int = 5_000_000) -> None:
    """Run a launch, writing the arrays in `args` in place. Raises `Fault` if the result is undefined."""
    declarations, code = read(source)
    given = {name.upper(): value for name, value in args.items()}
    scalars, global_arrays, shared_bytes = {}, [], {}
    for declared in declarations:
        name = declared.name
        if declared.is_shared:
            shared_bytes[name] = 8 * (declared.length or 1)
        elif declared.length is not None:
            global_arrays.append(Array(name, memoryview(given[name]).cast("B"), initialised=True))
        else:
            scalars[name] = from_float(float(given[name])) if declared.is_float else wrap(int(given[name]))

    budget = Budget(max_steps)
    for block_number, bid in enumerate(indices(grid)):
        shared_arrays = [
            Array(name, memoryview(bytearray(size)), initialised=False) for name, size in shared_bytes.items()
        ]
        memory = Memory(global_arrays + shared_arrays)
        header = scalars | memory.addresses()
        threads = [
            Thread(thread_words(tid, bid, block, grid) | header, memory, Accessor(block_number, number, 0))
            for number, tid in enumerate(indices(block))
        ]
        run_block([execute(code, thread, budget, ()) for thread in threads])


def indices(shape: Shape) -> list[Shape]:
    return [(x, y, z) for z, y, x in product(*map(range, reversed(shape)))]


def thread_words(tid: Shape, bid: Shape, block: Shape, grid: Shape) -> dict[str, int]:
    words = {"GLOBAL-ID": bid[0] * block[0] + tid[0]}
    for name, shape in (("TID", tid), ("BID", bid), ("BDIM", block), ("GDIM", grid)):
        words |= {f"{name}-{axis}": value for axis, value in zip("XYZ", shape, strict=True)}
    return words


def run_block(running: list[Run]) -> None:
    while running:
        waiting = []
        stops: set[Place | str] = set()
        for run in running:
            try:
                stops.add(next(run))
                waiting.append(run)
            except StopIteration as end:
                excused = end.value
                if not excused:
                    stops.add("the end")
        if len(stops) > 1:
            raise Fault("divergent-barrier", f"threads stopped at {stops}")
        running = waiting


def execute(code: Code, thread: Thread, budget: Budget, callers: Place) -> Run:
    stack = thread.stack
    loops: list[Loop] = []
    local_values: dict[str, int] = {}
    position = 0

    def here() -> Place:
        return (*callers, (position, *(loop.trips for loop in loops)))

    while position < len(code):
        budget.steps -= 1
        if budget.steps < 0:
            raise Fault("step-budget")
        instruction = code[position]
        operand = instruction.operand
        position += 1
        match instruction.operation:
            case "primitive":
                operand(thread)
            case "literal":
                stack.append(operand)
            case "name":
                stack.append(thread.names[operand])
            case "call":
                yield from execute(operand, thread, budget, here())
            case "local":
                stack.append(local_values[operand])
            case "bind":
                local_values.update(zip(operand, thread.take(len(operand)), strict=True))
            case "jump":
                position = operand
            case "jump-if-zero":
                if thread.take(1) == [0]:
                    position = operand
            case "do":
                loops.append(Loop(*thread.take(2)))
            case "index":
                stack.append(loops[operand].index)
            case "+loop":
                if loops[-1].advance(*thread.take(1)):
                    position = operand
            case "end-loop":
                loops.pop()
            case "barrier":
                yield here()
                thread.who = thread.who._replace(barriers_passed=thread.who.barriers_passed + 1)
            case "exit":
                return True
    return False
