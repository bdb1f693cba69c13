"""What is surely wrong does not compile, and what is likely to be wrong reaches the caller."""

import warnings

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.support import TYPES, directives

HEADER = directives("kernel k", *(f"param {name.upper()} {name}[8]" for name in TYPES), "param N i64", "param D i64")
HEADER += directives("param ROW f64[D]", "shared CELL i64[8]", "shared REAL f64[8]", "shared HALF f16[8]")
HEADER += directives("private OWN i64[8]", "const MASK 0", "const LIMIT 256", "const EMPTY -1")


@pytest.mark.parametrize(
    ("code", "diagnostic"),
    [
        ("0 F64[]@ 2 F* 0 F64[]!", "type-mismatch"),
        ("1.0 8 F64[]!", "out-of-bounds"),
        ("I64 4 + @ DROP", "misaligned"),
        ("8 0 +DO -1 +LOOP", "runaway-loop"),
        ("3 4 MAX DROP  : MAX MIN ;", "late-redefinition"),
    ],
)
def test_a_proven_mistake_does_not_compile(code, diagnostic, tmp_path):
    with pytest.raises(wf.CompileError, match=diagnostic):
        wf.compile(HEADER + code)


def test_a_proven_mistake_in_a_library_does_not_compile(tmp_path):
    (tmp_path / "lib.forth").write_text(": wrong 1.0 2 F* ;")
    with pytest.raises(wf.CompileError, match=r"type-mismatch\]: lib.forth:1:15"):
        wf.compile('\\! kernel k\n\\! include "lib.forth"\n', filename=str(tmp_path / "k.forth"))


# Each load, with the arrays that it may read besides those of bytes.
LOADS = {
    "@": "i64 f64",
    "F@": "f64",
    "F32@": "f32 i64 f64",
    "HF@": "f16 i64 f64",
    "BF@": "bf16 i64 f64",
    "I32@": "i32 i64 f64",
    "U32@": "u32 i64 f64",
    "I16@": "i16 i64 f64",
    "U16@": "u16 i64 f64",
    "I8@": "i64 f64",
    "C@": "i64 f64",
}


@pytest.mark.parametrize("word", LOADS)
def test_a_load_must_agree_with_its_array(word):
    def is_silent(code):
        return marked(code, HEADER) == []

    agreeing = {*LOADS[word].split(), "i8", "u8"}
    assert {name for name in TYPES if is_silent(f"{name} {word}")} == agreeing
    assert {name for name in TYPES if is_silent(f": get 0 + {word} ; : pass get ; {name} pass")} == agreeing
    assert all(is_silent(f"{name} REINTERPRET {word}") for name in TYPES)


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("5 1 CELLS I32 + !", "!"),
        ("1.5 I64 !", "!"),
        ("1.5 I64 F!", "F!"),
        ("7 F64 !", "!"),
        ("N F64 !", "!"),
        ("I64 F64 !", "!"),
        ("N IF 0 ELSE 7 THEN F64 !", "!"),
        ("7 REAL S!", "S!"),
        ("1.0 HALF SBF!", "SBF!"),
        ("7 F32 I32!", "I32!"),
        ("7 I32 C!", "C!"),
        ("F64 F32 N SELECT F@", "F@"),
        (": put CELLS + ! ; 1.5 I64 2 put", "put"),
        (": put F64 ! ; 7 put", "put"),
        ("F64 @ 1 + F64 !", "+"),
        ("F64 @ I64 !", "!"),
        ("I64 @ F64 !", "!"),
        ("I64 @ 2.0 F*", "F*"),
        (": get @ ; I64 get FSQRT", "FSQRT"),
        ("F32 HALF COPY-ASYNC", "COPY-ASYNC"),
        ("1.0 REINTERPRET", "REINTERPRET"),
    ],
)
def test_an_access_that_contradicts_its_array(code, word):
    assert marked(code, HEADER) == [("type-mismatch", word)]


def test_a_single_is_not_stored_as_the_cell_of_a_double():
    assert marked("1.5 F64 !  F64 @ F64 !", HEADER + directives("precision f32")) == [("type-mismatch", "!")]


@pytest.mark.parametrize(
    "code",
    [
        "0 F64 !  1.5 F64 !  F64 @ 2.0 F* F64 !",
        "1.5 CELL S!  1.5 CELL SF!  CELL S@ 2.0 F* DROP  1.5 OWN !  OWN F@ DROP",
        "1.5 U8 F!  7 U8 !  1.5 I8 !",
        "7 U32 I32!  7 U16 I16!",
        "1.5 F>BITS I64 !  1.5 I64 REINTERPRET !",
        "F32 U32X4@ I32 U32X4!",
        "F16 HALF COPY-ASYNC  I64 HALF COPY-ASYNC  F32 CELL COPY-ASYNC  F32 REINTERPRET HALF COPY-ASYNC",
        ": next @ 8 + @ ; I64 next",
        ": bits REINTERPRET 4 + I32@ ; F32 bits",
    ],
)
def test_an_access_that_agrees_with_its_array(code):
    assert marked(code, HEADER) == []


def test_a_reinterpreted_address_keeps_its_bounds():
    assert marked("F32 REINTERPRET 32 + I32@", HEADER) == [("out-of-bounds", "I32@")]


@pytest.mark.parametrize(
    "code",
    [
        "N 0 +DO -1 +LOOP",
        "0 8 +DO -1 +LOOP",
        "N 0 +DO BDIM-X NEGATE +LOOP",
        "N 0 +DO 0 +LOOP",
        "N 0 DO MASK +LOOP",
        "N 0 +DO TID-X +LOOP",
        "8 0 DO -1 +LOOP",
        "8 0 ?DO -2 +LOOP",
        "0 8 DO 2 +LOOP",
        "0 D DO LOOP",
        "0 TID-X DO BDIM-X +LOOP",
    ],
)
def test_a_step_that_cannot_end_its_loop(code):
    assert [found for found, _ in marked(code, HEADER)] == ["runaway-loop"]


@pytest.mark.parametrize(
    "code",
    [
        "0 0 DO -1 +LOOP",
        "0 D ?DO -1 +LOOP",
        "N 0 DO -1 +LOOP",
        "N 0 +DO N +LOOP",
        "N 0 +DO TID-X 1+ +LOOP",
        "N 0 +DO BDIM-X 1- +LOOP",
        "TID-X IF N 0 +DO TID-X +LOOP THEN",
        "MASK IF N 0 +DO MASK +LOOP THEN",
        "8 0 DO I64 @ IF LEAVE THEN 0 +LOOP",
        "0 1 DO 1 62 LSHIFT +LOOP",
    ],
)
def test_a_step_that_may_end_its_loop(code):
    assert marked(code, HEADER) == []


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
    assert marked(code, HEADER + directives("include activations")) == [("late-redefinition", word)]


def test_code_below_a_redefinition_and_above_a_new_word(run):
    assert run("2 later  : MAX MIN ;  3 4 MAX  : later 1+ ;", 2) == [3, 3]


@pytest.mark.parametrize(
    ("code", "word", "verdict"),
    [
        ("N 1 AND NOT IF THEN", "IF", "always true"),
        ("N LIMIT AND INVERT IF THEN", "IF", "always true"),
        ("TID-X 2 MOD NOT IF THEN", "IF", "always true"),
        ("BEGIN 0 U8[]@ NOT UNTIL", "UNTIL", "always true"),
        (": odd 1 AND ; 1 2 N odd NOT SELECT", "SELECT", "always true"),
        (": even 1 AND NOT IF THEN ;", "IF", "always true"),
        ("N 5 = 6 OR IF THEN", "IF", "always true"),
        ("N 1 AND 2 AND IF THEN", "IF", "always false"),
        ("0 U32[]@ -1 = IF THEN", "=", "always false"),
        ("0 U32[]@ EMPTY <>", "<>", "always true"),
        ("1 2 U32 ATOMIC-CAS TRUE =", "=", "always false"),
        ("0 I32[]@ $FFFFFFFF =", "=", "always false"),
        ("0 I8[]@ 200 >", ">", "always false"),
        ("U16 U16@ 0<", "0<", "always false"),
        ("0 U8[]@ 0 >=", ">=", "always true"),
        ("N 0< 1 =", "=", "always false"),
        ("N 2 AND 1 =", "=", "always false"),
        ("0 U8[]@ CASE -1 OF ENDOF ENDCASE", "OF", "never matches"),
    ],
)
def test_a_test_that_can_go_only_one_way(code, word, verdict):
    assert marked(code, HEADER) == [("constant-test", word)]
    assert any(verdict in each.message for each in wf.check(HEADER + code))


@pytest.mark.parametrize(
    "code",
    [
        "N 1 AND 0= IF THEN",
        "N 0< NOT IF THEN",
        "N 2 MOD NOT IF THEN",
        "0 U32[]@ $FFFFFFFF =",
        "0 U8[]@ 255 <",
        "0 I8[]@ 200 U<",
        "N MASK AND IF THEN  N MASK AND NOT IF THEN  N MASK 2* AND IF THEN",
        "0 U8[]@ LIMIT <  0 U8[]@ LIMIT 2* <",
        "TID-X 1024 <  LANE 0 >=  D 0<  4 0 DO I 8 < DROP LOOP",
        "0 U8[]@ 3 CEIL/",
        "0 U8[]@ DUP 128 >= SWAP 255 <= AND",
        "0 U32[]@ DUP 0< SWAP N >= OR",
    ],
)
def test_a_test_that_may_go_both_ways_or_is_only_a_guard(code):
    assert marked(code, HEADER) == []


def test_a_local_that_is_bound_again_and_never_read():
    check(r"""
        0 { sum }  4 0 DO  sum I + { sum }  LOOP  sum DATA !
        \                            ^^^ unread-local: `TO sum`
        1 { a }  2 { a }  a DATA !
        \   ^ unread-local: bound again here
        1 { b }  b 1+ { b }  b DATA !
        1 2 { _ _x }  3 { _ }  N IF 1 { c } THEN  2 { c }
    """)


def test_python_hears_of_each_warning_at_the_callers_line():
    with pytest.warns(wf.KernelWarning) as heard:
        wf.compile(HEADER + "TID-X IF BARRIER THEN  7 CELL !  1")
    assert [each.message.diagnostic.code for each in heard] == ["divergent-barrier", "address-space"]
    assert {each.filename for each in heard} == {__file__}
    assert str(heard[0].message).startswith("warning[divergent-barrier]")


def test_python_hears_of_a_warning_that_the_arrays_cause():
    with warnings.catch_warnings(action="error"):
        kernel = wf.compile(directives("kernel k", "type T i32", "param X T[1]") + "0 X[]@ -1 = 0 X[]!")
        kernel(np.zeros(1, np.int16))
    with pytest.warns(wf.KernelWarning, match="constant-test") as heard:
        kernel(np.zeros(1, np.uint32))
    assert heard[0].filename == __file__


@pytest.mark.parametrize(
    "word",
    "FASINH FSINH FTAN FATANH FLOG10 FEXPM1 FMOD FCEIL UMAX U<= 3DUP 2NIP >> ** SHFL-OR ATOMIC-OR U16! WARP-OR "  # noqa: SIM905
    "2@ 1,5 1,000 -DO SELU GLOBAL-ID-Y RROT U+DO -SCALE 2SCALE SCALE+1 asinh".split(),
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
def test_a_slip_of_the_keys_has_its_fix(typed, meant):
    assert wf.check(HEADER + typed)[0].fixes[0].text == meant


@pytest.mark.parametrize("code", ["7 2 F/", "1.0 $4000000000000000 F*", "1.0 9007199254740993 F*", "1.5 2 +"])
def test_no_fix_of_a_mismatch_changes_a_value(code):
    (found,) = wf.check(HEADER + code)
    assert (found.code, found.fixes) == ("type-mismatch", ())


def test_the_last_of_many_inputs_is_checked_too():
    assert marked(f": many {'FSQRT DROP ' * 300};  1 {'1.0 ' * 299} many", HEADER) == [("type-mismatch", "many")]


@pytest.mark.parametrize("body", ["8 F64[]@ DROP", "I64 4 + @ DROP", "MASK 0 DO LOOP"])
def test_a_proof_does_not_count_in_a_word_that_a_constant_rules_out(body):
    words = f": inner {body} ;  : outer inner ;  "
    assert marked(words + "MASK IF outer THEN", HEADER) == []
    for code in ("", "MASK IF outer THEN inner", "N IF outer THEN", "LIMIT IF outer THEN"):
        assert len(marked(words + code, HEADER)) == 1
