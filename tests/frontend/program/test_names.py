"""Which definitions a name can reach, and the advice for a name that is unknown."""

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import HEADER, check, marked
from tests.frontend.support import TYPED_HEADER
from tests.support import directives


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("3 DUP 2DROP  : DUP 1 ;", "DUP"),
        ("PI DROP  3 CONSTANT PI", "PI"),
        ("0 F64[]@ DROP  : F64[]@ ;", "F64[]@"),
        ("1.0 RELU DROP  : RELU ;", "RELU"),
    ],
)
def test_code_above_a_redefinition(code, word):
    assert marked(code, TYPED_HEADER + directives("include activations")) == [("late-redefinition", word)]


def test_code_below_a_redefinition_and_above_a_new_word(run):
    assert run("2 later  : MAX MIN ;  3 4 MAX  : later 1+ ;", 2) == [3, 3]


@pytest.mark.parametrize(
    "word",
    "FASINH FACOSH FATANH FLOG10 FEXP10 FREM FCBRT UCEIL/ U0<= ROTL16 >U16 4DUP 3NIP ** SHFL-OR ATOMIC-NAND "  # noqa: SIM905
    "U16! WARP-NOR 1,5 1,000 -DO SELU GLOBAL-ID-W RROT U+DO -SCALE 2SCALE SCALE+1 asinh".split(),
)
def test_no_fix_puts_in_another_function(word):
    (found,) = wf.check(
        directives("kernel k", "include warp", "include activations") + f"2 CONSTANT SCALE : sinh ; 1 1 {word}"
    )
    assert (found.code, found.fixes) == ("unknown-word", ())
    assert "did you mean" not in found.help


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("DUPP", "DUP"), ("SWPA", "SWAP"), ("BARRER", "BARRIER"), ("GLOBAL_ID", "GLOBAL-ID"), ("LIMT", "LIMIT")],
)
def test_a_typo_has_its_fix(typed, meant):
    assert wf.check(TYPED_HEADER + typed)[0].fixes[0].text == meant


def test_a_definition_does_not_see_those_below():
    check(r"""
        : first  second ;
        \        ^^^^^^ unknown-word: only the definitions above
        : second  1 ;
    """)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("1.0 0 FPICK", "write `PICK`"),
        ("DEPTH", "write the number"),
        ("DOES>", "CREATE name"),
        ("1_000", "write `1000`"),
        ("DATA@", "write `DATA @`"),
        ("DTAA", "did you mean `DATA`"),
        (": f { width } widht ;", "did you mean `width`"),
        ("1 DUP\u200b", "U+200B"),
    ],
)
def test_unknown_words_come_with_advice(code, advice):
    (diagnostic,) = wf.check(HEADER + code)
    assert diagnostic.code == "unknown-word"
    assert advice in diagnostic.help


@pytest.mark.parametrize("name", ["count", "fill", "UMIN", "WARP-OR"])
def test_a_files_own_name_wins_over_a_word_outside_the_core_even_above_its_definition(name):
    out = np.zeros(1, np.int64)
    wf.compile(directives("kernel k", "include warp", "param O i64[1]") + f"{name} O !\n: {name} 7 ;")(out)
    assert out[0] == 7
