"""Every atomic, for every element type and space."""

import math

import numpy as np
import pytest

from tests.kernels.elements import INTEGERS, stored
from tests.support import FLOAT_TYPES, TYPES, assert_same, shaped_header

FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 1 + 2.0**-9, 3e4, 6e4, 1e-7, math.inf, -math.inf, math.nan]
WORDS = ["ATOMIC+", "ATOMIC-MIN", "ATOMIC-MAX", "ATOMIC-SWAP", "ATOMIC-CAS"]


def extreme(choose, old, operand):
    ordered = lambda x: (x, math.copysign(1, x))  # noqa: E731
    pairs = zip(old.tolist(), operand.tolist(), strict=True)
    return [math.nan if a != a or b != b else choose(a, b, key=ordered) for a, b in pairs]


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("array", ["G", "S", "P"])
@pytest.mark.parametrize("name", TYPES)
def test_each_atomic_on_each_pair_of_values(launch, name, array):
    values = np.array(FLOATS if name in FLOAT_TYPES else INTEGERS[::2] + INTEGERS[-1:])
    old, operand = stored(np.repeat(values, len(values)), name), np.tile(values, len(values))
    operand[-1] = 1  # a NaN's bits may change as it is converted, so it need not match another
    n = len(old)
    args = {"G": np.array([old] * 5), "X": operand, "OLD": np.zeros((5, n), values.dtype)}
    place = "{} P[]" if array == "P" else f"{{}} TID-X {array}[]"
    code = ""
    for row, word in enumerate(WORDS):
        new = ("7.0" if name in FLOAT_TYPES else "7") * (word == "ATOMIC-CAS")
        code += f"""{place.format(row)} {{ at }}  {row} TID-X G[]@ at []!  BARRIER
            TID-X X[]@ {new} at {word}  {row} TID-X OLD[]!  BARRIER  at []@ {row} TID-X G[]!\n"""
    launch(shaped_header(args, f"shared S {name}[5,{n}]", f"private P {name}[5]") + code, args, block=n)
    operand = stored(operand, name)
    bits = f"u{old.itemsize}"
    with np.errstate(all="ignore"):
        expected = [old + operand, extreme(min, old, operand), extreme(max, old, operand), operand]
    expected.append(np.where(old.view(bits) == operand.view(bits), 7, old.astype(values.dtype)))
    for word, found, wanted in zip(WORDS, args["G"], expected, strict=True):
        assert_same(found, wanted, word)
    assert_same(args["OLD"], [old] * 5)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("name", TYPES)
def test_no_update_is_lost(launch, name):
    """Neighbouring elements share a word, and every thread contends for one of them."""
    args = {"G": np.zeros(3, TYPES[name]), "TICKETS": np.zeros((2, 120, 3), TYPES[name])}
    one = "1.0" if name in FLOAT_TYPES else "1"
    code = f"""TID-X 3 < IF 0 TID-X S[]! THEN  BARRIER
        3 0 DO  {one} I G[] ATOMIC+ 0 GLOBAL-ID I TICKETS[]!  {one} I S[] ATOMIC+ 1 GLOBAL-ID I TICKETS[]!  LOOP"""
    launch(shaped_header(args, "precision f32", f"shared S {name}[3]") + code, args, grid=3, block=40)
    tickets = args["TICKETS"].astype(np.int64)
    assert args["G"].tolist() == [120] * 3
    assert_same(np.sort(tickets[0].T), [range(120)] * 3)
    assert_same(np.sort(tickets[1].reshape(3, 40, 3).transpose(0, 2, 1)), [[range(40)] * 3] * 3)


def test_many_blocks_contend(launch):
    x = np.random.default_rng(0).integers(-(2**40), 2**40, 200 * 50)
    args = {"X": x, "OUT": np.zeros(5, np.int64), "SEEN": np.zeros(len(x), np.int64)}
    code = """GLOBAL-ID X[]@ { x }  x 0 OUT[] ATOMIC+ DROP  x 1 OUT[] ATOMIC-MIN DROP  x 2 OUT[] ATOMIC-MAX DROP
        x 3 OUT[] ATOMIC-SWAP GLOBAL-ID SEEN[]!
        0 BEGIN { guess }  guess  guess x XOR  4 OUT[] ATOMIC-CAS  DUP guess = UNTIL DROP"""
    launch(shaped_header(args) + code, args, grid=200, block=50)
    assert args["OUT"][[0, 1, 2, 4]].tolist() == [x.sum(), x.min(), x.max(), np.bitwise_xor.reduce(x)]
    assert sorted([*args["SEEN"], args["OUT"][3]]) == sorted([0, *x])


def test_the_last_block_sees_every_fenced_store(launch):
    args = {"PARTS": np.zeros(300, np.int64), "DONE": np.zeros(1, np.uint32), "TOTAL": np.zeros(1, np.int64)}
    code = """BID-X 1+ BID-X PARTS[]!  FENCE
        1 DONE ATOMIC+ GDIM-X 1- = IF  FENCE  0  GDIM-X 0 DO I PARTS[]@ + LOOP  TOTAL []!  THEN"""
    launch(shaped_header(args) + code, args, grid=300)
    assert args["TOTAL"].tolist() == [sum(range(301))]


def test_a_lock_taken_and_released_in_one_turn(launch):
    args = {"LOCK": np.zeros(1, np.int32), "TOTAL": np.zeros(1, np.int64)}
    code = """BEGIN  0 1 LOCK ATOMIC-CAS 0=
          DUP IF  FENCE  GLOBAL-ID TOTAL +!  FENCE  0 LOCK ATOMIC-SWAP DROP  THEN
        UNTIL"""
    launch(shaped_header(args) + code, args, grid=4, block=35)
    assert (args["LOCK"][0], args["TOTAL"][0]) == (0, sum(range(140)))
