"""The CPU fuses a product with a sum by a rule on the program, whatever code LLVM is given."""

from fractions import Fraction

import numpy as np
import pytest

import warpforth as wf
from tests.support import ROOT, directives
from warpforth.backends.cpu import compiler
from warpforth.backends.cpu.analysis import effort
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.options import Options
from warpforth.backends.cpu.processor import Processor, host
from warpforth.frontend.program.checker import analyse
from warpforth.lowering import lower

needs_fma = pytest.mark.skipif(not host().has_fma, reason="this processor never fuses")

THREADS = 32
A, B, C = np.random.default_rng(0).uniform(1, 2, (3, THREADS))


def fused(a, b, c):
    return np.array([float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)])


CASES = {
    "a b F* c F+": fused(A, B, C),
    "c a b F* F+": fused(A, B, C),
    "a b F* c F-": fused(A, B, -C),
    "c a b F* F-": fused(-A, B, C),
    "a b F* FNEGATE c F+": fused(-A, B, C),
    "a b F* FNEGATE c F-": fused(-A, B, -C),
    "c a b F* FNEGATE FNEGATE F-": fused(-A, B, C),
    "a b F* a c F* F-": fused(A, B, -(A * C)),
    "a b F* { product } c product F+": fused(A, B, C),
    "a b F* kept F!  kept F@ c F+": fused(A, B, C),
    "c kept F!  a b F* kept F+!  kept F@": fused(A, B, C),
    "c i SPARE[]!  a b F* i SPARE[] F+!  i SPARE[]@": fused(A, B, C),
    "a b F* { product } i 0< IF c ELSE product c F+ THEN": fused(A, B, C),
    "a b F* BARRIER c F+": fused(A, B, C),
    "c 2 0 DO a b F* F- LOOP": fused(-A, B, fused(-A, B, C)),
    # A use that nothing depends on is no use.
    "0.0 { last } c 2 0 DO a b F* DUP TO last F- LOOP": fused(-A, B, fused(-A, B, C)),
    # A product is either rounded for all of its uses, or for none.
    "a b F* DUP i SPARE[]! c F-": A * B - C,
    "a b F* DUP c F- F-": A * B - (A * B - C),
    "a b F* FNEGATE DUP i SPARE[]! c F+": C - A * B,
    "a b F* DUP i SPARE[]! a c F* F-": fused(-A, C, A * B),
    "a b F* b a F* F-": np.zeros(THREADS),
    "a b F* { product } c 2 0 UNROLL DO product F- LOOP": C - A * B - A * B,
}


def source_of(cases):
    arrays = [f"param {name} f64[{THREADS}]" for name in ("AS", "BS", "CS", "SPARE")]
    lines = [f": case{n} {{ i a b c }} {code} ;" for n, code in enumerate(cases)]
    lines += ["GLOBAL-ID { i }  i AS[]@ i BS[]@ i CS[]@ { a b c }"]
    lines += [f"i a b c case{n}  {n} i OUT[]!" for n in range(len(cases))]
    header = directives("kernel fusing", *arrays, f"param OUT f64[{len(cases)},{THREADS}]")
    return header + "FVARIABLE kept\n" + "\n".join(lines)


def results(*, fma=True, block=THREADS):
    out = np.zeros((len(CASES), THREADS))
    kernel = wf.compile(source_of(CASES), fma=fma)
    kernel.launch([A, B, C, np.zeros(THREADS), out], device="cpu", block=block, grid=THREADS // block)
    return dict(zip(CASES, out, strict=True))


def wrong_cases(found):
    return [code for code, expected in CASES.items() if not np.array_equal(found[code], expected)]


@needs_fma
@pytest.mark.parametrize("block", [THREADS, 1])
def test_a_product_fuses_with_the_sum_that_is_its_only_use(block):
    assert wrong_cases(results(block=block)) == []


@needs_fma
@pytest.mark.parametrize(("block", "lanes", "level"), [(16, 4, 2), (8, 1, 0)])
def test_the_effort_of_compiling_changes_no_bit(monkeypatch, block, lanes, level):
    monkeypatch.setattr(effort, "choose", lambda _, shape, *__, **___: effort.Effort(WarpLayout(shape, lanes), level))
    assert wrong_cases(results(block=block)) == []


def test_no_fma_rounds_every_product():
    found = results(fma=False)
    assert np.array_equal(found["a b F* c F-"], A * B - C)
    assert not np.array_equal(A * B - C, CASES["a b F* c F-"])


@pytest.mark.parametrize(("features", "fuses"), [("+avx2,+fma", True), ("+avx2,-fma", False)])
def test_llvm_is_left_no_choice(features, fuses):
    processor = Processor("x86-64", features, "x86_64-unknown-linux-gnu")
    for source in source_of(["a b F* c F+ FEXP"]), (ROOT / "examples/matmul.forth").read_text():
        code = str(compiler.emit(lower(analyse(source)), Options("k.forth", (16, 16, 1), processor)).module)
        assert "contract" not in code and "fmuladd" not in code
        assert ("llvm.fma." in code) == fuses
