"""What is wrong with a variable or a table is said once, with the way to write it."""

import pytest

import warpforth as wf
from tests.frontend.carets import HEADER, marked
from warpforth.frontend.program.checker import check_file


@pytest.mark.parametrize(
    ("code", "error", "word", "text"),
    [
        ("CREATE t N ALLOT t @ .", "bad-definition", "CREATE", "uses `N`"),
        ("4 VALUE v CREATE t v ALLOT", "bad-definition", "CREATE", "`CONSTANT`s"),
        ("4 CREATE t ALLOT", "bad-definition", "CREATE", "from before its name"),
        ("CREATE t -8 ALLOT", "bad-definition", "CREATE", "-8 bytes"),
        ("CREATE t 70000 ALLOT", "limit-exceeded", "t", "`shared`"),
        ("CREATE t 1 , 1 62 LSHIFT ALLOT", "limit-exceeded", "t", "bytes"),
        ("5 ,", "bad-definition", ",", "must follow a `CREATE name`"),
        ("CREATE t : more 1 , ; more", "bad-definition", "more", "no other definition between"),
        (": f VARIABLE v v DROP ;", "bad-definition", "VARIABLE", "top level"),
        (": array CREATE CELLS ALLOT ;", "bad-definition", "CREATE", "cannot define others"),
        ("VARIABLE v VARIABLE V", "bad-definition", "V", "twice"),
        ("VARIABLE v 1 TO v", "bad-definition", "v", "`v !`"),
        ("0 { a } 1 +TO a a .", "bad-definition", "a", "`a + TO a`"),
        ("VARIABLE v 1 v CELL+ !", "out-of-bounds", "!", "byte 8 of `v`, which has 8 bytes"),
        ("VARIABLE v 1e v !", "type-mismatch", "!", "FVARIABLE"),
        ("VARIABLE v 1e v @ F+ F.", "type-mismatch", "F+", "S>F"),
        ("1e FVALUE v 1 TO v", "type-mismatch", "TO", "float"),
        ("1 FCONSTANT c", "type-mismatch", "FCONSTANT", "float"),
        ("HERE .", "bad-definition", "HERE", "CREATE name"),
        ('S" open', "bad-literal", 'S"', "closing"),
        (": f BYE ;", "bad-control-flow", "BYE", "top-level"),
        ("1e N FDUP", "type-mismatch", "FDUP", "no stack of their own"),
        ("N 1e 1+", "type-mismatch", "1+", "no stack of their own"),
        (": scale ( n -- ) ( F: x -- y ) S>F F* ; N 2e scale", "type-mismatch", "scale", "no stack of their own"),
        ("VARIABLE a VARIABLE b a b - a + CONSTANT c", "bad-definition", "CONSTANT", "uses `b`"),
        ("VARIABLE a a @ a + CONSTANT c", "bad-definition", "CONSTANT", "no value when compiling"),
        (": f ( n -- ) 0e 0 DO LOOP DROP ;", "type-mismatch", "DO", "help: floats have no stack of their own"),
        ("N 0e FLOATS 2DROP", "type-mismatch", "FLOATS", "help: floats have no stack of their own"),
        ("N S>F 0> DROP", "type-mismatch", "0>", "`F0>`"),
        ("HEX", "unknown-word", "HEX", "`$FF`"),
        ("EDB88320 .", "unknown-word", "EDB88320", "`$EDB88320`"),
        ("FF .", "unknown-word", "FF", "`$FF`"),
        ("1 { face1 } face1 fcae1 + .", "unknown-word", "fcae1", "`face1`"),
        ("1 { acc1 } acc1 acc2 + .", "unknown-word", "acc2", "`acc1`"),
        ("1000f .", "unknown-word", "1000f", "not a number either"),
        ("'A .", "unknown-word", "'A", "`'A'`"),
        (": f LOCALS| a b | a b - ;", "unknown-word", "LOCALS|", "`{ b a }`"),
        ("REQUIRE random.fs", "unknown-word", "REQUIRE", "\\! include"),
    ],
)
def test_mistakes(code, error, word, text):
    assert marked(code) == [(error, word)]
    assert text in str(wf.check(HEADER + code)[0])


@pytest.mark.parametrize(
    "code",
    [
        "1 { value } : f ; value DUP + .",
        ": create 1 ; create DUP + .",
        "\\! param VALUE i64\nVALUE 3 CONSTANT c c + .",
        ": f { char here } char here + ; 1 2 f .",
        "VARIABLE value 1 value ! value ?",
        "5 CONSTANT value  value DUP + .",
        ": find ( key -- index | -1 ) 1+ ;",
    ],
)
def test_a_file_s_own_names_win(code):
    assert marked(code) == []


def test_an_edit_gives_what_a_fresh_check_does():
    text, previous = HEADER + ": row 1 , ;\n2 CONSTANT c\nCREATE t c ALLOT row\n: f t 9 + C@ ;\nf .", None
    for old, new in [
        ("", ""),
        ("2 CON", "1 CON"),
        ("1 , ;", "1 , 2 , ;"),
        ("1 , 2 , ;", ";"),
        (": row", "0 { create } create . : row"),
    ]:
        text = text.replace(old, new)
        previous, fresh = check_file(text, previous=previous), check_file(text)
        (edited,), (expected,) = previous.programs, fresh.programs
        assert edited.entries.scope.get("t") == expected.entries.scope.get("t")
        assert list(map(str, edited.diagnostics)) == list(map(str, expected.diagnostics))
