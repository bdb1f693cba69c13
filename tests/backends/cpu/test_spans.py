"""Independent threads run as loops along x. NumPy says what they store, and warps where they fault."""

import functools
import operator
import random

import numpy as np
import pytest

import warpforth as wf
from tests.backends.cpu.test_processors import between_guard_pages
from tests.support import compile_leniently
from warpforth.backends.cpu import compiler
from warpforth.backends.cpu import processor as processors
from warpforth.backends.cpu.options import Options

HEADER = """
\\! kernel spans
\\! param X f64[ROWS,COLUMNS]
\\! param Y f64[ROWS,COLUMNS]
\\! param ROWS i64
\\! param COLUMNS i64
"""
TILES = """
\\! grid COLUMNS {0} CEIL/  ROWS {1} CEIL/
\\! block {0} {1}
BID-Y BDIM-Y * TID-Y +  BID-X BDIM-X * TID-X +  {{ row column }}
"""
PLACES = {
    "32x8": TILES.format(32, 8),
    "12x5": TILES.format(12, 5),
    "1x1": TILES.format(1, 1),
    "flat": "\\! grid ROWS COLUMNS * 96 CEIL/\n\\! block 96\nGLOBAL-ID COLUMNS /MOD { column row }\n",
}
# What reads X at a row and a column that may be one past an edge, and NumPy's name for that padding.
EDGES = {
    "constant": "r 0 ROWS WITHIN  c 0 COLUMNS WITHIN AND IF r c X[]@ ELSE 0. THEN",
    "edge": "r 0 MAX ROWS 1- MIN  c 0 MAX COLUMNS 1- MIN X[]@",
    "wrap": "r ROWS + ROWS MOD  c 0< IF COLUMNS 1- ELSE c COLUMNS MOD THEN X[]@",
    "reflect": "r ABS DUP ROWS = IF 2 - THEN  c ABS DUP COLUMNS = IF 2 - THEN X[]@",
}


def has_spans(kernel, *args, **keywords):
    call = kernel._launcher.check(args, keywords)
    options = Options(kernel.name, call.block, processors.host())
    return "run_spans" in compiler.emit(call.specialization.function, options).module.functions


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("edges", EDGES)
def test_stencils_add_to_each_element_once(processor, edges, place):
    kernel = wf.compile(f"""{HEADER}{PLACES[place]}
        : at {{ r c -- x }}  {EDGES[edges]} ;
        row ROWS >=  column COLUMNS >= OR IF EXIT THEN
        row 1- column at  row 1+ column at F+  row column 1- at F+  row column 1+ at F+
        row column Y[]@ F+  row column Y[]!
    """)
    for shape in [(2, 2), (300, 3), (9, 64), (17, 101), (3, 4200)]:
        x, y = np.random.default_rng(0).random((2, *shape))
        padded = np.pad(x, 1, edges)
        expected = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] + y
        kernel(x, y, device="cpu")
        np.testing.assert_array_equal(y, expected)
    assert has_spans(kernel, x, y)


def truncating(divide):
    return lambda a, b: np.where(a < 0, -divide(-a, b), divide(a, b))


def unsigned(operation):
    return lambda a, b: operation(a.astype(np.uint64), b.astype(np.uint64)).astype(np.int64)


COMBINING = {"+": np.add, "-": np.subtract, "MIN": np.minimum, "MAX": np.maximum}
COMBINING |= {"UMIN": unsigned(np.minimum), "UMAX": unsigned(np.maximum)}
TESTS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
TESTS |= {"U<": unsigned(operator.lt)}
BY_A_NUMBER = {
    "D /": (truncating(np.floor_divide), 150),
    "D MOD": (truncating(np.remainder), 150),
    "383 AND": (np.bitwise_and, 383),
    "7 RSHIFT": (unsigned(np.right_shift), 7),
    "7 ARSHIFT": (np.right_shift, 7),
    "3 *": (np.multiply, 3),
    "-1 *": (np.multiply, -1),
}
THREADS, BLOCK = 1280, 128
LEAVES = {
    "GLOBAL-ID 300 -": np.arange(THREADS) - 300,
    "900 GLOBAL-ID -": 900 - np.arange(THREADS),
    "GLOBAL-ID FAR +": np.arange(THREADS) + (2**63 - 500),
    "TID-X": np.arange(THREADS) % BLOCK,
    "BID-X": np.arange(THREADS) // BLOCK,
    "D": np.full(THREADS, 150),
    "FAR": np.full(THREADS, 2**63 - 500),
}


def expression(draw, depth):
    """Random integer arithmetic on a thread's place: its Forth, and each thread's value."""
    if not depth:
        return draw.choice(list(LEAVES.items()))
    (a, left), (b, right) = expression(draw, depth - 1), expression(draw, draw.randrange(depth))
    kind = draw.randrange(3)
    if kind == 0:
        word = draw.choice(list(COMBINING))
        return f"{a} {b} {word}", COMBINING[word](left, right)
    if kind == 1:
        word, (c, third) = draw.choice(list(TESTS)), expression(draw, 0)
        return f"{a} {b} {word} IF {c} ELSE {b} THEN", np.where(TESTS[word](left, right), third, right)
    words, (operation, number) = draw.choice(list(BY_A_NUMBER.items()))
    if words.startswith("D"):  # NumPy cannot negate the least cell
        a, left = f"{a} {-(2**62)} MAX", np.maximum(left, -(2**62))
    return f"{a} {words}", operation(left, np.full(THREADS, number))


@pytest.mark.sampled(one_in=10)
@pytest.mark.parametrize("seed", range(60))
def test_a_span_ends_wherever_a_value_leaves_its_step(seed):
    source, expected = expression(random.Random(seed), 1 + seed % 3)
    kernel = compile_leniently(f"""
        \\! kernel spans
        \\! param Y i64[]
        \\! param D i64
        \\! param FAR i64
        \\! grid {THREADS // BLOCK}
        \\! block {BLOCK}
        {source}  GLOBAL-ID Y[]!
    """)
    y = np.zeros(THREADS, np.int64)
    kernel(y, 150, 2**63 - 500, device="cpu")
    np.testing.assert_array_equal(y, expected, source)
    assert has_spans(kernel, y, 150, 2**63 - 500)


FAULTS = {
    "past a row": "row column 1+ X[]@",
    "before a row": "row column 1- X[]@",
    "backwards": "row 70 column - X[]@",
    "past the array": "X  row COLUMNS * column + 40 + CELLS + F@",
    "misaligned": "X  row COLUMNS * column + CELLS + row + F@",
    "a zero divisor": "column  row 3 - / S>F",
    "an assertion": "column 77 <> row 2 <> OR ASSERT 1.",
}


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("place", ["32x8", "flat"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_the_one_that_warps_find_after_the_same_stores(monkeypatch, fault, place):
    monkeypatch.setenv("WARPFORTH_THREADS", "1")
    guard = "row ROWS < column COLUMNS < AND IF"
    source = f"{HEADER}{PLACES[place]}{guard} {FAULTS[fault]} row column Y[]@ F+ row column Y[]! THEN"
    outcomes = []
    for text, is_in_spans in ((source, True), (f"{source} WARP-SYNC", False)):
        kernel, (x, y) = compile_leniently(text), np.random.default_rng(0).random((2, 60, 100))
        assert has_spans(kernel, x, y) == is_in_spans
        with pytest.raises(wf.KernelFault) as caught:
            kernel(x, y, device="cpu")
        outcomes.append((str(caught.value).replace(" WARP-SYNC", ""), y.tolist()))
    assert outcomes[0] == outcomes[1]


@pytest.mark.sampled(one_in=7)
@pytest.mark.parametrize("dtype", ["u8", "f32"])
@pytest.mark.parametrize("step", [-1, 2, 3, 4])
@pytest.mark.parametrize("last_word", ["", "WARP-SYNC"])
def test_evenly_spaced_elements_move_and_those_between_stay(processor, dtype, step, last_word):
    kernel = compile_leniently(f"""
        \\! kernel spaced
        \\! param X {dtype}[]
        \\! param Y {dtype}[]
        \\! param FIRST i32
        \\! param N i32
        \\! grid N 64 CEIL/
        \\! block 64
        GLOBAL-ID N < IF  GLOBAL-ID {step} * FIRST + {{ i }}  i X[]@ i Y[]!  THEN {last_word}
    """)
    for count in (64, 203):
        x = (np.arange((count - 1) * abs(step) + 1) % 200 + 1).astype(f"{dtype[0]}{int(dtype[1:]) // 8}")
        y, expected = np.zeros_like(x), np.zeros_like(x)
        expected[::step] = x[::step]
        kernel(x, y, count - 1 if step < 0 else 0, count, device="cpu")
        np.testing.assert_array_equal(y, expected)
        with pytest.raises(wf.KernelFault, match="out-of-bounds"):
            kernel(x[:-1], y, count - 1 if step < 0 else 0, count, device="cpu")


def test_a_thread_reads_back_its_own_store_and_branches_on_a_loaded_index():
    kernel = compile_leniently("""
        \\! kernel rows
        \\! param IDS i32[R]
        \\! param X f32[V,C]
        \\! param Y f32[R,C]
        \\! param R i32
        \\! param V i32
        \\! param C i32
        \\! grid C 64 CEIL/  R
        \\! block 64
        BID-Y IDS[]@ { id }
        id 0< GLOBAL-ID C >= OR IF EXIT THEN
        id GLOBAL-ID X[]@  DUP F0< IF FNEGATE THEN  BID-Y GLOBAL-ID Y[]!
        BID-Y GLOBAL-ID Y[]@  GLOBAL-ID S>F F+  BID-Y GLOBAL-ID Y[]!
    """)
    ids, x = np.array([2, -1, 0], np.int32), np.random.default_rng(0).normal(size=(3, 150)).astype(np.float32)
    y = np.zeros_like(x)
    kernel(ids, x, y, device="cpu")
    np.testing.assert_array_equal(y, (abs(x[ids]) + np.arange(150, dtype=np.float32)) * (ids >= 0)[:, None])
    assert has_spans(kernel, ids, x, y)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("taps", [(1, 0), (0, 4, 1, 3), (2, 0, 5)])
@pytest.mark.parametrize("dtype", ["i32", "f32", "f64"])
def test_neighbours_are_read_up_to_the_arrays_ends_and_no_further(processor, dtype, taps):
    x = between_guard_pages(np.arange(1, 1025, dtype=f"{dtype[0]}{int(dtype[1:]) // 8}") ** 2)
    y, combine = np.zeros_like(x), "2* SWAP -" if dtype == "i32" else "2. F* SWAP F-"
    kernel = compile_leniently(f"""
        \\! kernel taps
        \\! param X {dtype}[N]
        \\! param Y {dtype}[N]
        \\! param N i32
        \\! grid N 64 CEIL/
        \\! block 64
        GLOBAL-ID {max(taps)} + N < IF
          {" ".join(f"GLOBAL-ID {tap} + X[]@" for tap in taps)}  {f"{combine} " * (len(taps) - 1)}  GLOBAL-ID Y[]!
        THEN
    """)
    kernel(x, y, device="cpu")
    windows = np.lib.stride_tricks.sliding_window_view(x, max(taps) + 1).astype(np.float64)
    expected = functools.reduce(lambda total, tap: 2 * total - windows[:, tap], taps[-2::-1], windows[:, taps[-1]])
    np.testing.assert_array_equal(y, np.pad(expected, (0, max(taps))).astype(x.dtype))


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("place", PLACES)
def test_only_the_threads_inside_a_guard_store(place):
    kernel = compile_leniently(f"""{HEADER}{PLACES[place]}
        row 0>  row ROWS < AND  column 69 > AND  column COLUMNS 2 - < AND  column 80 <> AND  column row 99 + < AND IF
          row column X[]@  row column Y[]@ F+  row column Y[]!
        THEN
    """)
    for shape in [(20, 64), (20, 73), (37, 131), (3, 4200)]:
        (x, y), (row, column) = np.random.default_rng(0).random((2, *shape)), np.indices(shape)
        expected = y + x * ((row > 0) & (column > 69) & (column < shape[1] - 2) & (column != 80) & (column < row + 99))
        kernel(x, y, device="cpu")
        np.testing.assert_array_equal(y, expected)
    assert has_spans(kernel, x, y)


@pytest.mark.parametrize("split", [0, 1000])
def test_a_long_span_that_skips_the_access_which_aligns_it(split):
    kernel = compile_leniently("""
        \\! kernel either
        \\! param Y f32[N]
        \\! param Z f32[N]
        \\! param N i32
        \\! param SPLIT i32
        \\! grid N 64 CEIL/
        \\! block 64
        GLOBAL-ID N < IF  GLOBAL-ID SPLIT < IF  1. GLOBAL-ID Z[]!  ELSE  2. GLOBAL-ID Y[]!  THEN  THEN
    """)
    y, z = np.zeros((2, 2001), np.float32)
    kernel(y, z, SPLIT=split, device="cpu")
    is_first = np.arange(2001) < split
    np.testing.assert_array_equal([y, z], [2 * ~is_first, is_first])
    assert has_spans(kernel, y, z, SPLIT=split)
