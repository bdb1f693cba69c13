"""Any text can be checked, and an edit gives what a fresh check would."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.frontend.carets import HEADER
from tests.oracle.generator import generate
from warpforth import Kernel
from warpforth.frontend.checker import Checker, analyse
from warpforth.words import VOCABULARY, control

NAMES = ["DATA", "X", "N", "TMP", "f", "g", "a", "0", "1", "2", "-1", "8", "1.5"]
SYNTAX = [
    ": f",
    ": g",
    ";",
    "{ a }",
    "{: a | g :}",
    "TO a",
    "( a -- b )",
    "(",
    ")",
    "\\",
    "--",
    "\n",
    "\r",
    "\n\\! param g i64\n",
    "\\! grid",
]
TOKENS = [word.name for word in (*VOCABULARY.values(), *control.WORDS * 3)] + NAMES * 8 + SYNTAX * 3


def assert_sound(text):
    analysis = analyse(text)
    lines = analysis.source.line_starts
    for diagnostic in analysis.diagnostics:
        assert 1 <= diagnostic.line <= diagnostic.end_line <= len(lines)
        assert diagnostic.code in str(diagnostic).encode().decode()
    if not analysis.has_errors and analysis.header.kernel:
        assert not analysis.main.parse.unknown
        assert Kernel(analysis).ir().startswith("kernel")


@settings(max_examples=300)
@given(st.text(st.characters(), max_size=60), st.booleans())
def test_any_characters(text, with_header):
    assert_sound(HEADER * with_header + text)


@pytest.mark.parametrize("seed", range(10))
def test_any_words(seed):
    rng = random.Random(seed)
    for _ in range(300):
        assert_sound(HEADER + "1 2 N 4 " * rng.randint(0, 2) + " ".join(rng.choices(TOKENS, k=rng.randint(1, 24))))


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
