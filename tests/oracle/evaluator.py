"""The reference evaluator: a classic Forth interpreter, run by each thread from one meeting to the next."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.oracle.cells import from_float, unsigned, wrap
from tests.oracle.faults import Fault
from tests.oracle.header import Declaration, Header
from tests.oracle.meetings import BARRIER, WARP, Place, Run, Stop, run_block
from tests.oracle.memory import Accessor, Array, Memory
from tests.oracle.reader import Code, read
from tests.oracle.thread import Thread

Shape = tuple[int, int, int]
Arguments = dict[str, np.ndarray | int | float]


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


def evaluate(
    source: str, args: Arguments, grid: Shape, block: Shape, *, max_steps: int = 5_000_000, keeps_lines: bool = False
) -> list[Thread]:
    """Run a launch, writing the arrays in `args` in place. Raises `Fault` if the result is undefined.

    With `keeps_lines`, it returns the threads, and each has its state after every line that it finished.
    """
    header, constants, code = read(source, marks_lines=keeps_lines)
    given = {name.upper(): value for name, value in args.items()}
    budget = Budget(max_steps)
    names = header_values(header, constants, given, budget)

    def arrays(storage: str) -> list[Array]:
        wanted = [each for each in header.declarations if each.storage == storage and each.dimensions]
        return [allocate(declared, names, given) for declared in wanted]

    global_arrays, kept = arrays("PARAM"), []
    for block_number, bid in enumerate(indices(grid)):
        shared_arrays, runs = arrays("SHARED"), []
        for number, tid in enumerate(indices(block)):
            memory = Memory(global_arrays + shared_arrays + arrays("PRIVATE"))
            visible = thread_words(number, tid, bid, block, grid) | names | memory.addresses()
            thread = Thread(visible, memory, Accessor(block_number, number, 0), header.is_single)
            runs.append(execute(code, thread, budget, ()))
            if keeps_lines:
                kept.append(thread)
        run_block(runs)
    return kept


def header_values(header: Header, constants: Code, given: Arguments, budget: Budget) -> dict[str, int]:
    """What each `const` and each scalar param pushes."""
    thread = Thread({}, Memory([]), Accessor(0, 0, 0), header.is_single)
    run_block([execute(constants, thread, budget, ())])
    extents = {}
    for declared in header.declarations:
        if declared.storage == "PARAM" and declared.dimensions:
            extents.update(zip(declared.dimensions, given[declared.name].shape, strict=True))
    for declared in header.declarations:
        if declared.dimensions is None:
            element, value = declared.element, (extents | given)[declared.name]
            if element.is_float:
                thread.push_float(element.to_cell(element.to_bits(from_float(float(value)))))
            thread.names[declared.name] = thread.stack.pop() if element.is_float else wrap(int(value))
    return thread.names


def allocate(declared: Declaration, names: dict[str, int], given: Arguments) -> Array:
    if declared.storage == "PARAM":
        shape, data = list(given[declared.name].shape), given[declared.name].reshape(-1).view(np.uint8)
    else:
        shape = [names[each] if each in names else int(each) for each in declared.dimensions]
        data = bytearray(math.prod(shape) * declared.element.width)
    return Array(declared.name, declared.element, shape, memoryview(data), initialised=declared.storage != "SHARED")


def indices(shape: Shape) -> list[Shape]:
    return [(x, y, z) for z, y, x in product(*map(range, reversed(shape)))]


def thread_words(number: int, tid: Shape, bid: Shape, block: Shape, grid: Shape) -> dict[str, int]:
    words = {"GLOBAL-ID": bid[0] * block[0] + tid[0], "LANE": number % WARP, "WARP-ID": number // WARP}
    for name, shape in (("TID", tid), ("BID", bid), ("BDIM", block), ("GDIM", grid)):
        words |= {f"{name}-{axis}": value for axis, value in zip("XYZ", shape, strict=True)}
    return words


def execute(code: Code, thread: Thread, budget: Budget, callers: Place) -> Run:
    stack = thread.stack
    loops: list[Loop] = []
    local_values: dict[str, int] = {}
    position, line = 0, None

    def here() -> Place:
        return (*callers, (position, *(loop.trips for loop in loops)))

    def finish_line() -> None:
        if line:
            thread.lines.append((line, list(stack), dict(local_values)))

    while position < len(code):
        budget.steps -= 1
        if budget.steps < 0:
            raise Fault("step-budget")
        instruction = code[position]
        operand = instruction.operand
        position += 1
        match instruction.operation:
            case "word":
                if operand.line != line or (operand.starts_line and operand != "BEGIN"):
                    finish_line()
                line = operand.line
            case "primitive":
                operand(thread)
            case "literal":
                stack.append(operand)
            case "float":
                thread.push_float(operand)
            case "constant":
                thread.names[operand] = thread.take(1)[0]
            case "name":
                stack.append(thread.names[operand])
            case "call":
                yield from execute(operand, thread, budget, here())
            case "local":
                stack.append(local_values[operand])
            case "bind":
                local_values.update(zip(operand, thread.lift(len(operand)), strict=True))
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
            case "meet":
                stack += yield Stop(here(), operand, thread.take(operand.inputs))
                if operand is BARRIER:
                    thread.who = thread.who._replace(barriers_passed=thread.who.barriers_passed + 1)
            case "exit":
                finish_line()
                return True
    finish_line()
    return False
