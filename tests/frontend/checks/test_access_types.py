"""An access that names a type must agree with its array's declared type."""

import pytest

from tests.frontend.carets import marked
from tests.frontend.support import TYPED_HEADER
from tests.support import TYPES, directives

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
        return marked(code, TYPED_HEADER) == []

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
    assert marked(code, TYPED_HEADER) == [("type-mismatch", word)]


def test_a_single_is_not_stored_as_the_cell_of_a_double():
    assert marked("1.5 F64 !  F64 @ F64 !", TYPED_HEADER + directives("precision f32")) == [("type-mismatch", "!")]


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
    assert marked(code, TYPED_HEADER) == []


def test_a_reinterpreted_address_keeps_its_bounds():
    assert marked("F32 REINTERPRET 32 + I32@", TYPED_HEADER) == [("out-of-bounds", "I32@")]
