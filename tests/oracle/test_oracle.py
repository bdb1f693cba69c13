"""The oracle is only worth comparing with if it is right, so it is tested apart from the compiler."""

import math
import shutil

import ml_dtypes
import numpy as np
import pytest

from tests.oracle import gforth
from tests.oracle.cells import BF16, F16, F32, MAX, MIN, from_float, to_float
from tests.oracle.evaluator import evaluate
from tests.oracle.faults import Fault
from tests.oracle.generator import generate
from tests.oracle.meetings import MEETINGS
from tests.oracle.reader import CONTROL_WORDS, tokens
from tests.oracle.words import PRIMITIVES, THREAD_WORDS

HEADER = """
\\! kernel test
\\! param OUT i64[16]
\\! shared S i64[4]
\\! const TWO 1 1+
\\! private P i16[TWO,4]
\\! hook AFTER ( n -- n ) TWO * -- doubles
"""


def run(code, threads=1, blocks=1):
    out = np.zeros(16, np.int64)
    evaluate(HEADER + code, {"OUT": out}, (blocks, 1, 1), (threads, 1, 1), max_steps=10_000)
    return out.tolist()


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        ("$FF 0xff %101 +3 18446744073709551615", [255, 255, 5, 3, -1]),
        ("-2. .5 1e 1.0e-5", [-2.0, 0.5, 1.0, 1e-5]),
        ("1 ( 2 ) 3 \\ 4\n 5", [1, 3, 5]),
        ("1 2 3 ROT TUCK", [2, 1, 3, 1]),
        ("1 2 3 4 3 ROLL 2 PICK", [2, 3, 4, 1, 3]),
        (f"{MAX} 1 +", [MIN]),
        ("-7 2 /  -7 2 MOD  7 -2 DIV  7 -2 MOD", [-3, -1, -3, 1]),
        ("-1 1 RSHIFT  -1 64 RSHIFT  1 64 LSHIFT  1 63 LSHIFT", [MAX, 0, 0, MIN]),
        ("5 NOT  -1 0 <  3 0=", [-6, -1, 0]),
        ("1.0 -0.0 F/  0.0 FLOG  1e3 FEXP  9.0 FSQRT", [-math.inf, -math.inf, math.inf, 3.0]),
        ("-1.0 FSQRT DUP F<>  1.0 0.0 0.0 F/ FMAX DUP F=  1.0 2.0 FMIN", [-1, 0, 1.0]),
        ("-2.9 F>S  1e19 F>S  -1e19 F>S  0.0 0.0 F/ F>S", [-2, MAX, MIN, 0]),
        ("0.1 10.0 F* -1.0 F+", [0.0]),
        ("$1FF80 OUT !  OUT I8@ OUT I16@ OUT I32@ OUT 2 + I8@", [-128, -128, 0x1FF80, 1]),
        ("-1 S S!  0 S 2 + SI16!  S S@", [-0xFFFF0001]),
        ("65519.9 S SHF! S SHF@  65520.0 S SHF! S SHF@", [65504.0, math.inf]),
        (f"{1 + 2**-8 + 2**-40} OUT BF! OUT BF@  {1 + 2**-8} OUT BF! OUT BF@", [1 + 2**-7, 1.0]),
        ("0  0 10 DO 1 + -1 +LOOP", [11]),
        ("0  10 0 DO I + 5 +LOOP", [5]),
        (f"0  {MIN + 1} {MAX} DO 1 + LOOP", [2]),
        ("0  3 3 DO 1 + I 6 = IF LEAVE THEN LOOP", [4]),
        ("0  2 1 DO 3 2 DO 4 3 DO K 100 * J 10 * I + + + LOOP LOOP LOOP", [123]),
        (": f 9 0 DO 9 0 DO I J * 6 = IF J EXIT THEN LOOP LOOP -1 ;  0 2 0 DO f + I + LOOP", [3]),
        (": f BEGIN DUP WHILE DUP 5 <> WHILE 1 - REPEAT 100 ELSE 200 THEN + ;  3 f 7 f", [200, 105]),
        (": f BEGIN DUP 5 <> WHILE 1 - DUP 0= UNTIL 100 + THEN ;  3 f 7 f", [100, 5]),
        (":less { a b -- a-b } a b - ;  7 2 LESS", [5]),
        ("1 2 3 4 2SWAP 2OVER -ROT 2DUP 2DROP", [3, 4, 1, 4, 2, 3]),
        (f"{MAX} 1+  0 1-  -3 2*  -3 2/  5 NEGATE  -5 ABS  {MIN} ABS", [MIN, -1, -6, -2, -5, 5, MIN]),
        ("-1 1 MIN  -1 1 MAX  7 8 2 SELECT  7 8 0 SELECT", [-1, 1, 7, 8]),
        ("0 3 3 ?DO 1+ LOOP  0 3 1 ?DO 1+ LOOP  0 0 2 ?DO 1+ -1 +LOOP", [0, 2, 3]),
        ("0 3 3 +DO 1+ LOOP  0 -1 3 +DO 1+ LOOP  0 7 -2 +DO I + 4 +LOOP", [0, 0, 6]),
        (": f BEGIN 2* DUP 20 > IF EXIT THEN AGAIN ;  3 f", [24]),
        (": f CASE 1 OF 10 ENDOF 1 1+ OF 20 ENDOF DUP 2* SWAP ENDCASE ;  1 f 2 f 3 f", [10, 20, 6]),
        (": f {: a b | c -- x :} c a b - + TO c  c ;  7 2 f 9 1 f", [5, 8]),
        ("0 { n } 9 0 DO I TO n  I 4 = IF LEAVE THEN LOOP n", [4]),
        ("3 twice  : twice DUP + ;  : DUP 10 ;  DUP", [6, 10]),
        ("TWO 3 + CONSTANT five  : f five AFTER ;  0 3 0 UNROLL DO f + LOOP", [30]),
        ("7 2 CEIL/  -7 2 CEIL/  -7 -2 CEIL/  -8 70 ARSHIFT  -1 2 UMULHI  -1 1 U<", [4, -3, 4, -1, 1, 0]),
        ("-1 POPCOUNT  1 CLZ  1 BREV  $FF02 $0303 10 DP4A  5 1 5 WITHIN", [64, 63, MIN, 13, 0]),
        ("0.1 10.0 -1.0 FMA  -0.5 FROUND  2.5 FROUND  -1.5 FLOOR", [2.0**-54, -0.0, 2.0, -2.0]),
        ("$18000 1 2 P[]!  P 6 []+ []@  P 12 + U16@  0 0 P[]@  1 0 P[] P -", [-0x8000, 0x8000, 0, 8]),
        ("1 2 3 4 P []4!  5 P +!  P []2@  P U32X4@ 2DROP", [6, 2, 0x20006, 0x40003]),
        ("$FFFF P ATOMIC-MIN  -1 7 P ATOMIC-CAS  9 P ATOMIC-SWAP  P []@", [0, -1, 7, 9]),
    ],
)
def test_words(code, stack):
    stores = " ".join(f"{index} CELLS OUT + !" for index in reversed(range(len(stack))))
    expected = [from_float(value) if isinstance(value, float) else value for value in stack]
    assert run(f"{code}\n{stores}")[: len(stack)] == expected


def test_params_hide_built_ins_and_threads_know_their_place():
    source = """
        \\! kernel place
        \\! param OUT f64[12]
        \\! param K f64 -- hides the loop index
        TID-Y 10 * BID-Z 100 * + GLOBAL-ID + S>F K F+
        BID-Z BDIM-Y * TID-Y + BDIM-X * TID-X + CELLS OUT + F!
    """
    out = np.zeros(12)
    evaluate(source, {"OUT": out, "K": 0.5}, (1, 1, 2), (3, 2, 1))
    assert (out - 0.5).tolist() == [0, 1, 2, 10, 11, 12, 100, 101, 102, 110, 111, 112]


def test_a_barrier_orders_accesses_and_excuses_ended_threads():
    code = """
        TID-X 3 = IF EXIT THEN
        GLOBAL-ID 1 + TID-X CELLS S + S!  BARRIER
        2 TID-X - CELLS S + S@  GLOBAL-ID CELLS OUT + !
    """
    assert run(code, threads=4, blocks=2)[:8] == [3, 2, 1, 0, 7, 6, 5, 0]


def test_single_precision_rounds_each_result_once():
    out = np.zeros(3)
    code = f"0.1 0 OUT[]!  16777216.0 1.0 F+ 1 OUT[]!  {2**60 + 2**36 + 1} S>F 2 OUT[]!"
    evaluate(f"\\! kernel k\n\\! precision f32\n\\! param OUT f64[3]\n{code}", {"OUT": out}, (1, 1, 1), (1, 1, 1))
    assert out.tolist() == [float(np.float32(0.1)), 2**24, 2**60 + 2**37]


@pytest.mark.parametrize(
    ("code", "last_four"),
    [
        ("TID-X 1 SHFL-UP", [29, 30, 32, 32]),
        ("TID-X 1 SHFL-XOR", [31, 30, 33, 32]),
        ("TID-X 33 SHFL", [30, 31, 32, 33]),
        ("TID-X 30 < IF EXIT THEN -1 BALLOT", [3 << 30, 3 << 30, 3, 3]),
        ("WARP-ID IF LANE 0 SHFL ELSE LANE THEN", [30, 31, 0, 0]),
        ("TID-X WARP-SUM", [496, 496, 65, 65]),
        ("1 BLOCK-SCAN", [31, 32, 33, 34]),
        ("TID-X 0= IF 0 S S! THEN BARRIER  2 S ATOMIC+ DROP BARRIER  S S@", [68] * 4),
    ],
)
def test_threads_meet_in_a_full_warp_and_a_partial_one(code, last_four):
    assert run(f"{code} TID-X 30 >= IF TID-X 30 - OUT[]! THEN", threads=34)[:4] == last_four


def test_neighbouring_bytes_do_not_race():
    assert run("TID-X 1 + TID-X OUT + I8!", threads=3)[0] == 0x030201


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("16 CELLS OUT + @", "out-of-bounds"),
        ("OUT 1 - I8@", "out-of-bounds"),
        ("0 @", "out-of-bounds"),
        ("OUT 2 + I32@", "misaligned"),
        ("1 TID-X MOD", "division-by-zero"),
        (f"{MIN} -1 /", "division-by-zero"),
        ("TID-X IF BARRIER THEN", "divergent-barrier"),
        ("TID-X IF BARRIER ELSE BARRIER THEN", "divergent-barrier"),
        (": f TID-X IF EXIT THEN BARRIER ; f", "divergent-barrier"),
        ("2 0 DO I TID-X = IF BARRIER THEN LOOP", "divergent-barrier"),
        ("1 TID-X CELLS S + SI32!  TID-X CELLS S + S@", "uninitialised-read"),
        ("BID-X IF S S@ ELSE 1 TID-X CELLS S + S! THEN", "uninitialised-read"),
        ("1 S S!", "data-race"),
        ("GLOBAL-ID 0= IF 1 OUT ! THEN BID-X 0= IF OUT @ THEN", "data-race"),
        ("BID-X 0= IF OUT @ THEN GLOBAL-ID 1 = IF 1 OUT ! THEN", "data-race"),
        ("GLOBAL-ID 0= IF 1 OUT ! THEN BARRIER OUT @", "data-race"),
        ("0 4 P[]", "out-of-bounds"),
        ("0 1 P[] []2@", "misaligned"),
        ("1 2 SHFL 1+", "unspecified-value"),
        ("TID-X IF 1 BALLOT THEN", "divergent-barrier"),
        ("TID-X IF EXIT THEN 1 WARP-SUM", "divergent-barrier"),
        ("1 OUT ATOMIC+", "data-race"),
        ("1 OUT ATOMIC+ DROP  1 OUT ATOMIC-MAX DROP", "data-race"),
        ("1 OUT ATOMIC+ DROP  OUT @", "data-race"),
        ("BEGIN 0 UNTIL", "step-budget"),
        ("1 +", "stack-underflow"),
        ("FROB", "unknown-word"),
    ],
)
def test_faults(code, fault):
    with pytest.raises(Fault, match=f"^{fault}"):
        run(code, threads=2, blocks=2)


@pytest.mark.parametrize(("narrow_float", "dtype"), [(F16, np.float16), (BF16, ml_dtypes.bfloat16), (F32, np.float32)])
def test_narrow_floats_agree_with_numpy(narrow_float, dtype):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 2.0 ** rng.integers(-160, 135, 2000)
    with np.errstate(over="ignore"):
        if narrow_float is BF16:  # ml_dtypes rounds once only from f32
            values = values.astype(np.float32).astype(np.float64)
        expected = values.astype(dtype)
    bits = [narrow_float.narrow(from_float(value)) for value in values]
    assert bits == expected.view(f"u{expected.itemsize}").tolist()
    assert [to_float(narrow_float.widen(each)) for each in bits] == expected.astype(np.float64).tolist()


@pytest.mark.skipif(not shutil.which("gforth"), reason="needs gforth")
def test_the_evaluator_agrees_with_gforth(tmp_path):
    programs = [generate(seed, without=gforth.UNSUPPORTED) for seed in range(100)]
    expected = gforth.results(programs, tmp_path)
    for program, cell in zip(programs, expected, strict=True):
        evaluate(program.source, program.args, program.grid, program.block)
        assert program.args["OUT"][0] == cell, program.source


@pytest.mark.sweep
def test_generated_programs_run_cleanly():
    for seed in range(100, 140):
        program = generate(seed)
        evaluate(program.source, program.args, program.grid, program.block)
        assert program.args["OUT"].any(), program.source


def test_generated_programs_use_every_exact_word():
    used = {token for seed in range(300) for token in tokens(generate(seed).source)}
    assert {*PRIMITIVES, *CONTROL_WORDS, *MEETINGS, *THREAD_WORDS} - used == {"FEXP", "FLOG"}


def test_a_seed_gives_the_same_program_with_fresh_arrays():
    first = generate(7)
    evaluate(first.source, first.args, first.grid, first.block)
    second = generate(7)
    assert second.source == first.source
    assert not second.args["OUT"].any()
