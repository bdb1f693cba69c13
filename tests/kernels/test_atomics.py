"""Every atomic, for every element type and space."""

import math

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.elements import INTEGERS, stored
from tests.support import FLOAT_TYPES, TYPES, assert_same, directives, flaws, instructions, shaped_header

FLOATS = [0.0, -0.0, 1.0, -2.5, 0.1, 1 + 2.0**-9, 3e4, 6e4, 1e-7, math.inf, -math.inf, math.nan]
WORDS = ["ATOMIC+", "ATOMIC-MIN", "ATOMIC-MAX", "ATOMIC-SWAP", "ATOMIC-CAS"]


def extreme(choose, old, operand):
    ordered = lambda x: (x, math.copysign(1, x))  # noqa: E731
    pairs = zip(old.tolist(), operand.tolist(), strict=True)
    return [math.nan if a != a or b != b else choose(a, b, key=ordered) for a, b in pairs]


@pytest.mark.sampled(one_in=4)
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


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("array", ["G", "S", "P"])
@pytest.mark.parametrize("name", TYPES)
def test_atomic_loads_stores_and_bitwise_updates(launch, name, array):
    values = np.array(FLOATS if name in FLOAT_TYPES else INTEGERS)
    old, operand, n = stored(values, name), np.roll(values, 3), len(values)
    updates = {"ATOMIC-AND": np.bitwise_and, "ATOMIC-OR": np.bitwise_or, "ATOMIC-XOR": np.bitwise_xor}
    updates = {"at ATOMIC@ SWAP at ATOMIC!": lambda _, new: new} | {
        f"at {word}": oracle for word, oracle in updates.items() if name not in FLOAT_TYPES
    }
    args = {"G": np.array([old] * len(updates)), "X": operand, "OLD": np.zeros((len(updates), n), values.dtype)}
    place, code = "{} P[]" if array == "P" else f"{{}} TID-X {array}[]", ""
    for row, update in enumerate(updates):
        code += f"""{place.format(row)} {{ at }}  {row} TID-X G[]@ at []!
            TID-X X[]@ {update}  {row} TID-X OLD[]!  at []@ {row} TID-X G[]!\n"""
    launch(shaped_header(args, f"shared S {name}[4,{n}]", f"private P {name}[4]") + code, args, block=n)
    assert_same(args["G"], [oracle(old, stored(operand, name)) for oracle in updates.values()])
    assert_same(args["OLD"], [old] * len(updates))


def test_an_atomic_load_of_what_nothing_writes(launch):
    args = {"AT": np.array([1]), "OUT": np.zeros(1, np.int64)}
    launch(
        shaped_header(args) + "CREATE table 3 , 4 ,  table AT ATOMIC@ []+ ATOMIC@ OUT !", args, excused={"local memory"}
    )
    assert args["OUT"].tolist() == [4]


def test_no_bit_is_lost(launch):
    args = {"BITS": np.array([0, -1, 0], np.int64)}
    code = "1 TID-X LSHIFT { bit }  bit BITS ATOMIC-OR  bit INVERT 1 BITS[] ATOMIC-AND  bit 2 BITS[] ATOMIC-XOR"
    launch(shaped_header(args) + code, args, grid=5, block=60)
    assert args["BITS"].tolist() == [2**60 - 1, -(2**60), 2**60 - 1]


def test_each_block_waits_for_the_one_before_it(launch):
    args = {"TURN": np.zeros(2, np.int32), "SUMS": np.zeros(21, np.int64)}
    code = """1 TURN ATOMIC+ { n }  BEGIN 1 TURN[] ATOMIC@ n = UNTIL
        n SUMS[]@ n + n 1+ SUMS[]!  n 1+ 1 TURN[] ATOMIC!"""
    launch(shaped_header(args) + code, args, grid=20, block=1)
    assert_same(args["SUMS"][1:], np.arange(20).cumsum())


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_a_gpu_acquires_and_releases_in_the_scope_of_the_space(arch):
    code = "G ATOMIC@ S ATOMIC!  S ATOMIC@ G ATOMIC!  1 G ATOMIC-OR S ATOMIC-AND G ATOMIC-XOR"
    ptx = wf.compile(directives("kernel k", "param G i32[1]", "shared S i32") + code).ptx(arch)
    found = {name.rpartition(".")[0] for name in instructions(ptx)}
    assert {"ld.acquire.gpu.global", "st.release.gpu.global", "ld.acquire.cta.shared", "st.release.cta.shared"} <= found
    assert not flaws(ptx, arch)


@pytest.mark.parametrize("code", ["1.0 X ATOMIC-OR", ": clear ATOMIC-AND ;  0 X clear"])
def test_bitwise_atomics_refuse_floats(code):
    with pytest.raises(wf.CompileError, match="needs an array of integers, but gets one of f32"):
        wf.compile(directives("kernel k", "param X f32[1]") + code)
