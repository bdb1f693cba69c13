import numpy as np
import pytest

from tests.support import MAX, MIN, header

BLOCKS = [1, 5, 32, 70, (16, 16), (8, 3), (4, 8), (33, 2), (1, 40), (2, 3, 7), (64, 2, 2), 1024]
THREAD = ": thread TID-Z BDIM-Y * TID-Y + BDIM-X * TID-X + ;  : threads BDIM-X BDIM-Y * BDIM-Z * ;\n"


@pytest.mark.parametrize(
    ("limit", "start", "step", "indices"),
    [
        (4, 0, 1, [0, 1, 2, 3]),
        (9, 0, 3, [0, 3, 6]),
        (10, 0, 3, [0, 3, 6, 9]),
        (0, 3, -1, [3, 2, 1, 0]),
        (0, 0, -1, [0]),
        (-6, 0, -3, [0, -3, -6]),
        (-5, 0, -3, [0, -3]),
        (MIN + 1, MAX - 1, 1, [MAX - 1, MAX, MIN]),
        (MAX, 0, 2**62, [0, 2**62]),
        (0, 0, MIN, [0]),
    ],
)
@pytest.mark.parametrize("hidden", ["", "ZERO +"])
def test_counted_loops(run, limit, start, step, indices, hidden):
    code = f"0 0 {limit} {hidden} {start} {hidden} DO  DROP 1 + I  {step} {hidden} +LOOP"
    assert run(code, 2) == [len(indices), indices[-1]]


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        ("0 2 0 DO 2 0 DO 2 0 DO 8 * K 4 * + J 2 * + I + LOOP LOOP LOOP", [0o01234567]),
        ("0 3 0 DO 9 0 DO I J > IF LEAVE THEN 1 + LOOP LOOP", [6]),
        ("ZERO BEGIN 3 + DUP 10 > UNTIL", [12]),
        ("ZERO BEGIN DUP 9 < WHILE DUP 4 <> WHILE 1 + REPEAT 100 + ELSE 200 + THEN", [104]),
        ("5 ZERO + BEGIN DUP 9 < WHILE DUP 4 <> WHILE 1 + REPEAT 100 + ELSE 200 + THEN", [209]),
        ("ZERO BEGIN DUP 9 < WHILE 2 + DUP 6 = UNTIL 100 + THEN", [106]),
        (": f 9 0 DO 9 0 DO DUP I J * = IF DROP J I UNLOOP UNLOOP EXIT THEN LOOP LOOP 0 ; 12 ZERO + f", [2, 6]),
        ("1 ZERO IF 2 ELSE 3 THEN  ZERO 0= IF SWAP THEN", [3, 1]),
        ("ZERO IF EXIT THEN 7", [7]),
        ("ZERO 0= IF EXIT THEN 7", [0x5A5A]),
    ],
)
def test_structures(run, code, stack):
    assert run(code, len(stack)) == stack


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_every_thread_knows_where_it_is(launch, block):
    x, y, z = (*np.atleast_1d(block), 1, 1)[:3]
    args = {"OUT": np.full((2, 1, 3, z, y, x, 6), -1)}
    code = """BID-Z GDIM-Y * BID-Y + GDIM-X * BID-X + threads * thread + 6 * CELLS OUT + { o }
        BID-Z o !  BID-Y o 8 + !  BID-X o 16 + !  TID-Z o 24 + !  TID-Y o 32 + !  TID-X o 40 + !"""
    launch(header(args) + THREAD + code, args, grid=(3, 1, 2), block=block)
    np.testing.assert_array_equal(args["OUT"], np.moveaxis(np.indices((2, 1, 3, z, y, x)), 0, -1))


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_values_outlast_barriers_while_threads_end(launch, block):
    count = int(np.prod(block))
    args = {"OUT": np.zeros(count, np.int64)}
    code = """thread 3 *  3 0 DO
        DUP thread CELLS RING + S!  BARRIER
        thread 1 + threads MOD CELLS RING + S@ +  DUP thread CELLS OUT + !
        BARRIER  thread 32 >= thread 3 MOD I = AND IF EXIT THEN
    LOOP DROP"""
    launch(header(args, f"shared RING i64[{count}]") + THREAD + code, args, block=block)
    thread = np.arange(count)
    own, ring, live = 3 * thread, 3 * thread, np.ones(count, bool)
    for step in range(3):
        ring = np.where(live, own, ring)
        own = np.where(live, own + np.roll(ring, -1), own)
        live &= ~((thread >= 32) & (thread % 3 == step))
    np.testing.assert_array_equal(args["OUT"], own)


def test_threads_that_end_in_an_else_arm_are_excused(launch):
    args = {"OUT": np.zeros(40, np.int64)}
    code = (
        "TID-X 2 MOD IF  TID-X TID-X CELLS T + S!  BARRIER  40 TID-X - CELLS T + S@  ELSE EXIT THEN TID-X CELLS OUT + !"
    )
    launch(header(args, "shared T i64[40]") + code, args, block=40)
    assert args["OUT"].tolist() == [(40 - n) * (n % 2) for n in range(40)]


def test_each_thread_leaves_a_loop_in_its_own_time(launch):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    args = {"OUT": np.zeros(300, np.int64)}
    code = """: steps  1000 0 DO DUP 1 = IF DROP I UNLOOP EXIT THEN DUP 1 AND IF 3 * 1 + ELSE 2 / THEN LOOP ;
        GLOBAL-ID 1 + steps GLOBAL-ID CELLS OUT + !"""
    launch(header(args) + code, args, grid=3, block=100)
    assert args["OUT"].tolist() == [steps(n) for n in range(1, 301)]
