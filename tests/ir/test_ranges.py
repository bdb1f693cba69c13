"""No value ever leaves the range that the analyses give it, and code that relies on them is right.

For a longer search, set WARPFORTH_TEST_SEEDS to a range such as 1000-5000.
"""

import functools
import os

import pytest

from tests.ir.integer_programs import generate
from tests.oracle.evaluator import evaluate
from tests.support import compile_leniently
from warpforth import limits
from warpforth.backends.nvptx.strided_pointers import carry_pointers
from warpforth.frontend.program.checker import analyse
from warpforth.ir import opcodes
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS, SMALL, Assumptions
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.loop_ranges import tighten_loops
from warpforth.ir.analysis.ranges import Range, Ranges
from warpforth.ir.nodes import Block, Branch, Const, Exit, Loop, Op, walk
from warpforth.ir.types import Basic, Scalar
from warpforth.lowering import lower
from warpforth.runtime.launch import variants
from warpforth.target import LARGEST_LAUNCH

SEARCH = os.environ.get("WARPFORTH_TEST_SEEDS")
SEEDS = range(*map(int, SEARCH.split("-"))) if SEARCH else range(60)
GRID, BLOCK = (2, 1, 1), (3, 1, 1)


@functools.lru_cache(len(SEEDS))
def reference(seed):
    args = generate(seed).args()
    evaluate(generate(seed).source, args, GRID, BLOCK)
    return args["OUT"].tolist()


def holds(bounds, number):
    return bounds.low <= number <= bounds.high and number % 2**bounds.zeros == 0


class Thread:
    """Runs a graph, and holds each integer to its ranges. An address is an array and an offset."""

    def __init__(self, args, registers, plain, conditional):
        self.args, self.registers, self.plain, self.conditional = args, registers, plain, conditional
        self.values = {}

    def get(self, value):
        return value.value if isinstance(value, Const) else self.values[value]

    def bind(self, values, numbers):
        for value, number in zip(values, numbers, strict=True):
            self.values[value] = number
            if value.type is Basic.INT:
                assert holds(self.plain.of(value), number)
                assert holds(self.conditional.of(value), number)

    def run(self, body):
        for node in body:
            if isinstance(node, Op):
                self.bind([node], [self.compute(node, *map(self.get, node.args))])
            elif isinstance(node, Block):
                if (target := self.run(node.body)) is not node:
                    return target
            elif isinstance(node, Loop):
                self.bind(node.params, list(map(self.get, node.inits)))
                while (target := self.run(node.body)) is node:
                    pass
                return target
            elif isinstance(node, Branch) and (node.condition is None or self.get(node.condition)):
                self.bind(node.bound, list(map(self.get, node.args)))
                return node.target
            elif isinstance(node, Exit):
                return None
        return None

    def compute(self, op, *numbers):
        for arg, bounds, number in zip(op.args, self.conditional.of_operands(op), numbers, strict=True):
            assert arg.type is not Basic.INT or holds(bounds, number)
        match op.opcode:
            case opcodes.REGISTER:
                return self.registers[op.attribute.kind]
            case opcodes.PARAM:
                return self.args[op.attribute.name]
            case opcodes.ADDRESS:
                return self.args[op.attribute.name].reshape(-1), 0
            case opcodes.OFFSET:
                return numbers[0][0], numbers[0][1] + numbers[1]
            case opcodes.LOAD:
                return int(numbers[0][0][numbers[0][1] // 8])
            case opcodes.STORE:
                numbers[1][0][numbers[1][1] // 8] = numbers[0]
                return None
            case opcodes.FAULT_IF:
                return None
        return op.opcode.fold(*numbers)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", SEEDS)
def test_values_stay_in_their_ranges(seed):
    program = generate(seed)
    function = lower(analyse(program.source).leniently())
    body = carry_pointers(function.body)
    counts = {each for each in function.params if isinstance(each, Scalar) and 1 <= program.args()[each.name] <= SMALL}
    for assumptions in (NO_ASSUMPTIONS, Assumptions(BLOCK, is_small=True, counts=frozenset(counts))):
        args, analyses = (
            program.args(),
            (Ranges(body, assumptions.block), ConditionalRanges(body, assumptions, LARGEST_LAUNCH)),
        )
        for ranges in analyses:
            tighten_loops(body, ranges)
        for bid in range(GRID[0]):
            for tid in range(BLOCK[0]):
                Thread(args, {"bid": bid, "tid": tid, "gdim": GRID[0], "bdim": BLOCK[0]}, *analyses).run(body)
        assert args["OUT"].tolist() == reference(seed)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("seed", SEEDS if SEARCH else SEEDS[:8])
def test_code_that_relies_on_them_is_right(device, seed, monkeypatch, capfd):
    program = generate(seed)
    for _ in range(1 if device == "cpu" else 2):
        args = program.args()
        compile_leniently(program.source).launch(args, device=device)
        assert args["OUT"].tolist() == reference(seed)
        monkeypatch.setattr(variants, "assumptions_for", lambda *_: NO_ASSUMPTIONS)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("code", "low", "high"),
    [
        ("A 0 >= A 10 < AND IF A 1+ . THEN", 1, 10),
        ("A 0< A 9 > OR IF EXIT THEN A 1+ .", 1, 10),
        ("A 10 U< IF A 1+ . THEN", 1, 10),
        ("GLOBAL-ID N < IF GLOBAL-ID 1+ . THEN", 1, limits.DIMENSION),
        ("TID-X IF TID-X 1- . THEN", 0, 1022),
        ("TID-X BEGIN DUP 5000 < WHILE BDIM-X + DUP . REPEAT DROP", 1, 6023),
        ("N 0 +DO I . BDIM-X GDIM-X * +LOOP", 0, limits.DIMENSION - 1),
    ],
)
def test_conditions_tighten_ranges(code, low, high):
    body = lower(analyse(f"\\! kernel k\n\\! param X f64[N]\n\\! param N i64\n\\! param A i64\n{code}")).body
    (shown,) = (node for node in walk(body) if isinstance(node, Op) and node.opcode is opcodes.PRINT)
    assert ConditionalRanges(body, NO_ASSUMPTIONS, LARGEST_LAUNCH).of_operands(shown) == [Range(low, high)]


@pytest.mark.parametrize(("word", "low", "high"), [("TID-X", 0, 255), ("GDIM-X", 1, 1000), ("WARP-ID", 0, 7)])
def test_the_limits_of_the_target_bound_the_registers(word, low, high):
    body = lower(analyse(f"\\! kernel k\n{word} .")).body
    small = LARGEST_LAUNCH._replace(grid=(1000, 1, 1), block=(256, 256, 64), threads=256)
    assert ConditionalRanges(body, NO_ASSUMPTIONS, small).of_operands(body[-1]) == [Range(low, high)]
