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
        (
            "0 3 3 ?DO 1+ LOOP  0 3 ZERO + 5 +DO 1+ LOOP  0 8 ZERO + 1 +DO I + 3 +LOOP  0 0 2 ?DO 1+ -1 +LOOP",
            [0, 0, 12, 3],
        ),
        (f"0 {MAX} {MAX - 5} ZERO + +DO 1+ 4 +LOOP  0 {MAX} {MIN} ZERO + +DO 1+ {2**62} +LOOP", [2, 4]),
        (": f BEGIN 2* DUP 50 > IF EXIT THEN AGAIN ; ZERO 1+ f  ZERO BEGIN DUP 3 < WHILE 1+ AGAIN THEN", [64, 3]),
        ("ZERO CASE ENDCASE  7 ZERO + CASE 1 OF 10 ENDOF DUP 2* SWAP ENDCASE", [14]),
        (": f {: a b | c -- d :} a b - TO c  c a + ; 9 4 ZERO + f", [14]),
        (": to 5 ; to  1 { a } a", [5, 1]),
        ("1 2 { a b } 5 ZERO + 0 DO a b TO a TO b LOOP a b", [2, 1]),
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
    code = """BID-Z GDIM-Z MOD GDIM-Y * BID-Y + GDIM-X * BID-X + threads * thread + 6 * CELLS OUT + { o }
        BID-Z o !  BID-Y o 8 + !  BID-X o 16 + !  TID-Z o 24 + !  TID-Y o 32 + !  TID-X o 40 + !"""
    launch(header(args) + THREAD + code, args, grid=(3, 1, 2), block=block)
    np.testing.assert_array_equal(args["OUT"], np.moveaxis(np.indices((2, 1, 3, z, y, x)), 0, -1))


@pytest.mark.sampled(one_in=2)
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


def test_a_grid_stride_loop_visits_each_element_once(launch):
    args = {"OUT": np.zeros(1000, np.int64), "N": 0}
    source = header(args) + "N GLOBAL-ID +DO  I CELLS OUT + DUP @ 1+ SWAP !  BDIM-X GDIM-X * +LOOP"
    for count in (0, 37, 999):
        launch(source, args | {"N": count}, grid=3, block=48)
    assert args["OUT"].tolist() == [2] * 37 + [1] * 962 + [0]


def test_locals_change_along_each_threads_own_path(launch):
    def oracle(thread):
        total, scale = 0, 1.0
        for index in range(thread % 5, thread % 11):
            match (thread + index) % 6:
                case 0:
                    total += index
                case 1:
                    scale *= 2
                    if scale > 3:
                        break
                case 2:
                    for _ in range(thread % 3):
                        total = 3 * total + 1
                case 3 if thread % 4 == 0:
                    return -total
                case 4 | 5:
                    total -= (thread + index) % 6
        return total + int(100 * scale)

    args = {"OUT": np.zeros(200, np.int64)}
    code = """: f {: thread | total :}  1.0 { scale }
          thread 11 MOD thread 5 MOD +DO
            thread I + 6 MOD CASE
              0 OF  total I + TO total  ENDOF
              1 OF  scale 2.0 F* TO scale  scale 3.0 F> IF LEAVE THEN  ENDOF
              2 OF  total { t }  thread 3 MOD 0 ?DO  t 3 * 1+ TO t  LOOP  t TO total  ENDOF
              3 OF  thread 4 MOD 0= IF total NEGATE EXIT THEN  ENDOF
              total OVER - TO total
            ENDCASE
          LOOP  total scale 100.0 F* F>S + ;
        GLOBAL-ID f GLOBAL-ID CELLS OUT + !"""
    launch(header(args) + code, args, grid=2, block=100)
    assert args["OUT"].tolist() == [oracle(thread) for thread in range(200)]
