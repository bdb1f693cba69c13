"""The result of an unsigned or double-cell operation lies in the range that its operands' ranges give it."""

import random

import pytest

from tests.support import MAX, MIN
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Range, Ranges, exactly
from warpforth.ir.nodes import Op

NUMBERS = [0, 0, 0, 1, 2, 7, 8, 255, -1, -2, -8, 2**31, 2**32 - 1, 2**62, MAX, MIN]
LEFT_OVERS = {
    opcodes.WIDE_UDIV: opcodes.MODULUS,
    opcodes.WIDE_FLOOR_DIV: opcodes.MODULUS,
    opcodes.WIDE_DIV: opcodes.REMAINDER,
}


def operand(rng):
    low, high = sorted(rng.choices(NUMBERS, k=2))
    return rng.choice([low, high, rng.randint(low, high)]), exactly(low) if low == high else Range(low, high)


def checked(opcode, operands):
    """An operation's value and its range, or None if it has no value."""
    numbers, ranges = zip(*operands, strict=True)
    if (number := opcode.fold(*numbers)) is None:
        return None
    known = Ranges([]).result(Op(opcode, [], opcode.result, None, None), ranges)
    assert known.low <= number <= known.high and number % 2**known.zeros == 0, (opcode.name, operands)
    return number, known


@pytest.mark.parametrize(
    "opcode",
    [opcodes.UMIN, opcodes.UMAX, opcodes.UDIV, opcodes.UREM, opcodes.MULHI, opcodes.UMULHI, *LEFT_OVERS],
    ids=lambda opcode: opcode.name,
)
def test_results_stay_in_their_ranges(opcode):
    rng, bounded = random.Random(0), 0
    for _ in range(3000):
        operands = [operand(rng) for _ in opcode.operands]
        if result := checked(opcode, operands):
            bounded += result[1][:2] != (MIN, MAX)
            if opcode in LEFT_OVERS:
                checked(LEFT_OVERS[opcode], [operands[0], result, operands[2]])
    assert bounded
