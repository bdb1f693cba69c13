"""Watches, hovers and conditions: phrases that are evaluated at a step of a trace."""

import numpy as np
import pytest

from tests.debugger.tracing import steps_at, texts, traced
from warpforth.debugger import watches
from warpforth.debugger.phrases.code import Code
from warpforth.debugger.steps import Kind
from warpforth.debugger.trace import Trace
from warpforth.debugger.watches import Watch, WatchError

HEADER = """
    precision f32 | include warp | const TILE 4 | param A f32[M,N] | param C i64[M,N] | param M i32 | param N i32
    | param SCALE f32 | shared S i32[6] | private P i64[2] | grid 1 2 | block 3 2
"""
CODE = """
VARIABLE total  0.5e FVALUE half  0 VALUE target
CREATE primes 2 , 3 , 5 ,
CREATE counts 2 CELLS ALLOT
: flat ( row col -- n ) SWAP N * + ;
: inner { x -- y } 7 >R  x NEGATE  R> DROP ;
TID-X TID-Y 3 * + { own }
own 10 * own S[]!  BARRIER
own 1 P[]!  own counts own 2 MOD CELLS + !  1 2 A[] TO target  half 2e F* TO half
TID-Y TID-X { row col }
row col A[]  2.5e
3 0 DO  4 0 DO  I J * total +!  I inner DROP  LOOP LOOP
2DROP
BID-Y IF total @ own + row col C[]! THEN
primes own 3 MOD CELLS + @  counts @ +  own 2 MOD P[]@ +  target []@ F>S + ABS 0 P[]!
"""
A = np.arange(6, dtype=np.float32).reshape(2, 3) / 2
THREAD = 11  # (2, 1) in block (0, 1)


@pytest.fixture(scope="module")
def kernel():
    return traced(HEADER, CODE, {"A": A, "C": np.full((2, 3), -1), "SCALE": 0.1})


@pytest.fixture(scope="module")
def trace(kernel):
    with kernel.trace(THREAD) as trace:
        yield trace


@pytest.fixture(scope="module")
def in_loop(kernel):
    """Before `inner`, when `J` is 2 and `I` is 1."""
    return steps_at(kernel, THREAD, "inner")[9]


def watch(kernel, trace, step, text, frame=0):
    return " ".join(texts(Watch(kernel, text).values(trace, step, frame)))


def at(kernel, thread, word, text, occurrence=0):
    with kernel.trace(thread) as trace:
        return watch(kernel, trace, steps_at(kernel, thread, word)[occurrence], text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("row col I J", "1 2 1 2"),
        ("DUP 0>  2 PICK", "true 2.5"),
        ("DROP SWAP []@ F+", "5.0"),
        ("2 PICK -1 []+  0 1 A[]", "A[1,1] A[0,1]"),
        ("M N TILE SCALE", "2 3 4 0.1"),
        ("row col flat  row col A[]@", "5 2.5"),
        ("TID-X TID-Y BID-X BID-Y BDIM-X GDIM-Y LANE WARP-ID GLOBAL-ID-Y", "2 1 0 1 3 2 5 0 3"),
        ("total @  half  target  target []@", "8 1.0 A[1,2] 2.5"),
        ("4 S[]@  1 P[]@  counts CELL+ @  primes 2 CELLS + @", "40 5 5 5"),
        ("0  3 0 DO  I J * K + +  LOOP", "9"),
        ("I . J", "1 2"),
    ],
)
def test_a_phrase_sees_the_step(kernel, trace, in_loop, text, expected):
    assert watch(kernel, trace, in_loop, text) == expected


def test_memory_is_as_it_is_at_the_step(kernel, trace):
    (store,) = steps_at(kernel, THREAD, "C[]!")
    element = Watch(kernel, "row col C[]@")
    steps = [store, trace.step(store.number + 1), store]
    assert [element.values(trace, step)[0].number for step in steps] == [-1, 18 + 5, -1]


def test_each_frame_has_its_own_locals(kernel, trace):
    step = steps_at(kernel, THREAD, "NEGATE")[3]
    assert watch(kernel, trace, step, "x R@") == "3 7"
    assert watch(kernel, trace, step, "own I", frame=1) == "5 3"
    with pytest.raises(WatchError, match="unknown word `own`"):
        watch(kernel, trace, step, "own")


def test_a_condition_is_compiled_once_and_needs_no_run(kernel, trace, monkeypatch):
    steps, compiled = steps_at(kernel, THREAD, "inner"), []
    monkeypatch.setattr(watches, "Code", lambda *args: compiled.append(args) or Code(*args))
    monkeypatch.delattr(Trace, "memory")
    condition = Watch(kernel, "I J =  0 I 3 MOD A[]@ 0.75e F<  AND")
    assert [number for number, step in enumerate(steps) if condition.holds(trace, step)] == [0, 5]
    assert len(compiled) == 1


def test_values_have_kinds(kernel, trace, in_loop):
    values = Watch(kernel, "I  I 0=  I S>F  S").values(trace, in_loop)
    assert [value.kind for value in values] == [Kind.INTEGER, Kind.FLAG, Kind.FLOAT, Kind.ADDRESS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 0 0 C[]!", r"`C\[\]!` stores, and a watch can only read"),
        ("1 total +!", "`\\+!` stores"),
        ("2e TO half", "stores"),
        ("BARRIER", "`BARRIER` synchronises"),
        ("1 C ATOMIC+", "is an atomic"),
        ("I WARP-SUM", "inside `WARP-SUM`.* needs the whole warp"),
        ("VARIABLE x", "would define a name"),
        (": x 1 ;", "a definition cannot start here"),
        ("EXIT", "would end the thread"),
        ("I 1- 0 SWAP /", "divides by zero"),
        ("J 0 A[]@", "reaches index 2 in dimension 1 of `A`"),
        ("+ + + +", "`\\+` needs"),
        ("K", "`K`"),
        ("totl", "unknown word `totl`: did you mean `total`"),
        (" ( nothing )", "no words"),
        ("1 " * 6000, "at most 10,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_what_has_no_value_is_an_error(kernel, trace, in_loop, text, message):
    with pytest.raises(WatchError, match=message):
        watch(kernel, trace, in_loop, text)


def test_an_endless_loop_is_an_error(kernel, trace, in_loop, monkeypatch):
    monkeypatch.setattr(watches, "TIMEOUT", 0.05)
    with pytest.raises(WatchError, match=r"still running after 0\.05 s"):
        watch(kernel, trace, in_loop, "BEGIN I 0= UNTIL")


def test_a_condition_must_leave_a_value(kernel, trace, in_loop):
    with pytest.raises(WatchError, match="leaves no value"):
        Watch(kernel, "DROP").holds(trace, in_loop)


def test_strided_optional_and_scratch_arrays():
    x = np.arange(24.0).reshape(4, 6)[::-1, ::2]
    header = (
        "param X f64[M,N] strided | param M i32 | param N i32 | param B f64[2] optional | scratch T f64[2] | block 1"
    )
    code = "9e 1 T[]!  2 1 X[] { p }  p []@ FNEGATE p []!  B? IF 0 B[]@ 0 T[]! THEN"
    kernel = traced(header, code, {"X": x})
    assert at(kernel, 0, "IF", "p  p []@  p 1 []+  3 2 X[]@  1 T[]@  B?") == f"X[2,1] {-x[2, 1]} X[2,2] {x[3, 2]} 9.0 0"
    with pytest.raises(WatchError, match="this launch leaves out"):
        at(kernel, 0, "IF", "0 B[]@")


def test_records():
    bodies = np.zeros(3, np.dtype([("id", "i4"), ("pos", "f8", 3)], align=True))
    bodies["id"], bodies["pos"] = [7, 8, 9], np.arange(9).reshape(3, 3)
    header = "record BODY id i32 pos f64[3] | param X BODY[3] | block 1"
    kernel = traced(header, "1 X[] { body }  body BODY.pos 2 []+ { z }  z []@ FNEGATE z []!", {"X": bodies})
    assert at(kernel, 0, "FNEGATE", "body BODY.id []@  z []@  z -1 []+  body BODY.id") == "8 5.0 X[1].pos[1] X[1].id"


def test_a_frame_in_a_library_sees_that_librarys_names(tmp_path):
    library = tmp_path / "scaling.forth"
    library.write_text("\\! const FACTOR 3\n\\! private SEEN i64\n: scaled { n } n SEEN []!  n FACTOR * ;")
    kernel = traced(f'include "{library}" | const FACTOR 100 | param X i64[1]', "5 scaled 0 X[]!")
    assert at(kernel, 0, "*", "n FACTOR SEEN []@") == "5 3 5"
    assert at(kernel, 0, "X[]!", "FACTOR") == "100"
