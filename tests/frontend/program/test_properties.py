"""Any text can be checked, and an edit gives what a fresh check would."""

import gc
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.frontend.carets import HEADER
from tests.frontend.support import SYNTAX, TOKENS, Checker, reader
from tests.oracle.generator import generate
from tests.support import directives
from warpforth.frontend.program.checker import analyse, check_file
from warpforth.ir.nodes import Loop, walk
from warpforth.runtime.kernel import kernel_of

RICH_HEADER = directives(
    "kernel k",
    "precision f32",
    "include block",
    'include "a"',
    "const C 2 2 *",
    "type T f16",
    "hook H ( f -- f ) twice",
    "param DATA i64[C]",
    "param X T[N,C]",
    "param N i32",
    "shared TMP f32[C,8]",
    "private P u8[16]",
    "assert N C MOD 0= -- why",
    "grid N",
    "block C 8 * fixed",
    "input X 1 2 3 4",
)
RICH_CODE = """3 CONSTANT three
: twice 2.0 F* ;
: each { at -- }  at []@ H lib-scale at []! ;
C 0 UNROLL DO  BID-X I X[] each  LOOP
0 0 X[] []4@ TMP []4!  three P[]@ lib-count BLOCK-SUM DATA ATOMIC+ .
"""
LIBRARIES = {
    "a": directives('include "b"', "const SIZE 4", "shared S f32[SIZE]") + ": lib-scale ( f -- f ) 3 S[]@ F* half F* ;",
    "b": directives("include warp") + "0.5 CONSTANT half\n: lib-count 0<> WARP-SUM ;\n",
}
RICH_NAMES = ["X[]", "X[]@", "X[]!", "TMP[]", "P[]@", "P[]!", "DATA[]", "P", "C", "T", "H", "BLOCK-SUM", "WARP-SCAN"]
RICH_NAMES += ["lib-scale", "half", "three", "CONSTANT c", "UNROLL DO", '"a"', '"b"', "f32[C]", "u8", "fixed", "f64"]
RICH_TOKENS = TOKENS + RICH_NAMES * 8


def edited(text, rng):
    """Changes a character, a word or a line. The last two more often leave a program that compiles."""
    separator = rng.choice([None, " ", " ", "\n"])
    parts = text.split(separator) if separator else list(text)
    start = rng.randrange(len(parts) + 1)
    choices = (RICH_HEADER + LIBRARIES["a"]).split("\n") if separator == "\n" else RICH_TOKENS
    parts[start : start + rng.choice([0, 1, 1])] = rng.choices(choices, k=rng.choice([0, 1, 1]))
    return (separator or "").join(parts)


def assert_sound(text, libraries=LIBRARIES):
    analysis = analyse(text, read=reader(libraries))
    lines = analysis.source.line_starts
    for diagnostic in analysis.diagnostics:
        assert 1 <= diagnostic.line <= diagnostic.end_line <= len(lines)
        assert diagnostic.code in str(diagnostic).encode().decode()
    if not analysis.has_errors and analysis.header.kernel:
        assert not analysis.main.parse.unknown
        assert kernel_of(analysis).ir().startswith("kernel")


@settings(max_examples=300)
@given(st.text(st.characters(), max_size=60), st.booleans())
def test_any_characters(text, with_header):
    assert_sound(HEADER * with_header + text)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(10))
def test_any_words(seed):
    rng = random.Random(seed)
    for _ in range(300):
        assert_sound(HEADER + "1 2 N 4 " * rng.randint(0, 2) + " ".join(rng.choices(TOKENS, k=rng.randint(1, 24))))


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("seed", range(5))
def test_any_words_after_a_rich_header(seed):
    rng = random.Random(seed)
    for _ in range(100):
        stack = " ".join(rng.choices(["0", "N", "1.5", "X", "TMP", "P", "DATA", "DATA @", "TID-X"], k=10))
        words = " ".join(rng.choices(RICH_TOKENS, k=rng.randint(1, 4)))
        assert_sound(RICH_HEADER + ": twice ;\n" + rng.choice([f"{stack} {words}", f": w {words} ; {stack} w"]))


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(8))
def test_edits_of_a_kernel_and_its_libraries_equal_checking_from_scratch(seed):
    original = LIBRARIES | {"main": RICH_HEADER + RICH_CODE}
    rng, texts, defines = random.Random(seed), dict(original), [{}, {"C": "8", "H": "half F* twice"}][seed % 2]
    checker = Checker("main", defines, reader(texts))
    assert checker.check(texts["main"]).diagnostics == []
    for _ in range(40):
        name = rng.choice(["main", *texts])
        texts.update(original if rng.random() < 0.6 else {})
        texts[name] = edited(texts[name], rng)
        found, whole = checker.check(texts["main"]), check_file(texts["main"], "main", defines, reader(texts))
        fresh = whole.programs[0]
        assert checker.file.diagnostics == whole.diagnostics
        if fresh.header.kernel and not fresh.has_errors and not fresh.header.bad_defines:
            assert kernel_of(found).ir() == kernel_of(fresh).ir()


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(12))
def test_incremental_equals_from_scratch(seed):
    rng, checker = random.Random(seed), Checker()
    original = text = generate(seed).source
    for _ in range(30):
        start = rng.randrange(len(text) + 1)
        inserted = rng.choice(["", " ", f" {rng.choice(TOKENS)} ", rng.choice(SYNTAX)])
        text = original if rng.random() < 0.2 else text[:start] + inserted + text[start + rng.choice([0, 1, 3, 30]) :]
        assert checker.check(text).diagnostics == analyse(text).diagnostics


def test_an_edit_checks_callers_again_only_if_the_effect_changed():
    checker = Checker()
    text = HEADER + ": a 1 + ;\n: b a a ;\n: c DUP ;\n1 b c DROP DROP"

    def checked_again(before, after):
        old, new = checker.check(text), checker.check(text.replace(before, after))
        names = [each.word.name for each in new.definitions if each not in old.definitions]
        return names + ["main"] * (new.main is not old.main)

    assert checked_again("1 +", "2 +") == ["a"]
    assert checked_again("1 +", "+") == ["a", "b", "main"]
    assert checked_again(": a", "\\ moved down\n: a") == []


def test_a_loop_carries_only_the_locals_that_it_changes():
    text = HEADER + "0 0 { a b } 1 TO a  N 0 DO N IF I TO b THEN LOOP  a b + DATA !"
    (loop,) = (node for node in walk(analyse(text).main.graph.body) if isinstance(node, Loop))
    assert len(loop.params) == len(["b", "I"])


@pytest.mark.parametrize("switch", [gc.disable, gc.enable])
def test_checking_leaves_the_collector_as_it_was(switch):
    switch()
    analyse(HEADER)
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled == (switch is gc.enable)
