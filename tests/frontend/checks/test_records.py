"""What the checker says of records: of their directives, and of the words that reach their fields."""

import random

import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.support import directives
from warpforth.frontend.program.checker import analyse
from warpforth.runtime.kernel import kernel_of

HEADER = directives(
    "kernel k",
    "record BODY id i32 pos f64[3] mass f32",
    "record PAIR tag u8 ends BODY[2] name u8[8]",
    "param X BODY[4]",
    "param Q PAIR[4]",
    "param Y f64[4]",
)


def header_of(*lines, **defines):
    analysis = analyse(directives("kernel k", *lines), defines=defines)
    assert analysis.diagnostics == [] and analysis.header.bad_defines == []
    return analysis.header


def test_fields_use_constants_and_types_and_go_on_over_lines():
    lines = ["record R a T[D, D 1+] ( a comment ) b u8", "field c U -- the rest", "type T f32", "type U T", "const D 2"]

    def layout(**defines):
        return [
            (*each[:1], each.written_type, each.offset) for each in header_of(*lines, **defines).records["r"].fields
        ]

    assert layout() == [("a", "f32[2,3]", 0), ("b", "u8", 24), ("c", "f32", 28)]
    assert layout(T="f64", D="1") == [("a", "f64[1,2]", 0), ("b", "u8", 16), ("c", "f64", 24)]


def test_a_type_may_stand_for_a_record():
    lines = ["type T A", "record A x f32", "record B y u8 x f64", "param X T[4]"]
    assert [header_of(*lines, **given).params[0].dtype.size for given in ({}, {"T": "b"})] == [4, 16]
    assert marked("0 X[] T.x []@ 0 X[] T.x []!", directives("kernel k", *lines)) == []


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["record R"], "`R` has no fields"),
        (["record R a i32 A f32"], "`R` has two fields named `A`"),
        (["record R a i32", "field a f32"], "two fields named `a`"),
        (["record R a i32 b"], "the field `b` needs a type"),
        (["record R i32 a"], "a field's name comes first"),
        (["record R a float32"], "did you mean `f32`?"),
        (["record R a.b i32"], "it contains a `.`"),
        (["record R a i32, b f32"], "unknown type `i32,`"),
        (["record f32 a i32"], "it is a type already"),
        (["record R next R"], "`R` cannot contain itself"),
        (["type T R", "record R next T[2]"], "`R` cannot contain itself"),
        (["record R a S", "record S r R"], "`S` is declared below"),
        (["record R a i32[]"], "a field's length must be known when compiling"),
        (["record R a i32[N]", "param N i32"], "a field's size must be known when compiling"),
        (["const D 0", "record R a i32[D]"], "the field `a` has no elements"),
        (["record R a tf32"], "only a panel can be `tf32`"),
        (["record R a f32.acc"], "only a private array can hold tiles"),
        (["record R a f64[8193]"], "`R` has 65,544 bytes, and a record has at most 65,536"),
        (["record R0 a u8", *(f"record R{n + 1} a R{n} b R{n}" for n in range(12))], "has at most 1,024"),
        (["record R0 a u8", *(f"record R{n + 1} a R{n}" for n in range(20))], "17 levels of records"),
        (["record R a i32", "const r 1"], "`r` is declared twice"),
        (["record R a i32", "record R b i32"], "`R` is declared twice"),
        (["record R a i32", "const R.a 1"], "the word `R.a` is declared already"),
        (["record R a i32", "const D 1", "field b i32"], "comes straight after its `record`"),
        (["record R a i32", "param S R"], "a scalar is a number, and `R` is a record"),
        (["record R a f32", "type T R", "precision T"], "`T` is a record, which has no precision"),
        (["record BODY a f32", "param Z BODI[4]"], "did you mean `BODY`?"),
    ],
)
def test_a_wrong_directive_has_one_error(lines, text):
    uses = ["param X R[4]"] * any(line.startswith("record R ") for line in lines)
    (found,) = wf.check(directives("kernel k", *lines, *uses) + "0 X[] R.a DROP" * bool(uses))
    assert found.code in ("bad-header", "limit-exceeded") and text in str(found)


def test_a_record_is_no_number():
    check(
        r"""
        0 X[]@ DROP
        \ ^^^^ record-mismatch: the fields are `BODY.id`, `BODY.pos`, `BODY.mass`
        1.0 0 X[]!
        \     ^^^^ record-mismatch
        1 X ATOMIC+ DROP
        \   ^^^^^^^ record-mismatch: works on numbers, but `X` holds the record BODY
        Q PAIR.ends []@ DROP
        \           ^^^ record-mismatch: `Q.ends` holds the record BODY
        : next@  1 []+ []@ ;
        X next@ DROP
        \ ^^^^^ record-mismatch: inside `next@`, `[]@` works on numbers
        """,
        HEADER,
    )


def test_a_field_needs_its_own_record():
    check(
        r"""
        Y BODY.id DROP
        \ ^^^^^^^ record-mismatch: needs the address of a BODY, but `Y` holds f64
        Q BODY.id DROP
        \ ^^^^^^^ record-mismatch: put `PAIR.ends` before it
        : twice  BODY.pos BODY.pos ;
        \                 ^^^^^^^^ record-mismatch: this field holds f64
        : mass@  BODY.mass []@ ;
        Q mass@ DROP
        \ ^^^^^ record-mismatch: inside `mass@`, `BODY.mass` needs the address of a BODY, but `Q` holds PAIR
        3 BODY.id DROP
        \ ^^^^^^^ unknown-array: it takes the address of a record
        X Q 1 []MOVE
        \     ^^^^^^ record-mismatch: cannot convert BODY to PAIR
        : copy  1 []MOVE ;
        Y X copy
        \   ^^^^ record-mismatch: cannot convert f64 to BODY
        """,
        HEADER,
    )


def test_a_field_has_its_own_type():
    check(
        r"""
        X BODY.pos F32@ DROP
        \          ^^^^ type-mismatch: moves f32, but `X.pos` holds f64
        X F@ DROP
        \ ^^ type-mismatch: start from a field's word
        Q PAIR.tag I32@ DROP
        \          ^^^^ type-mismatch
        : weigh  1 SWAP BODY.mass []! ;
        \                         ^^^ type-mismatch: needs a float
        1 X BODY.mass ATOMIC-OR DROP
        \             ^^^^^^^^^ type-mismatch
        X BODY.mass F32@  X BODY.id I32@  X BODY.pos REINTERPRET I32@  Q PAIR.name U8@  2DROP 2DROP
        """,
        HEADER,
    )


def test_leaving_a_field_is_proved():
    check(
        r"""
        X BODY.pos 3 []+ []@ DROP
        \                ^^^ out-of-bounds: reaches element 3 of `BODY.pos`, which has 3 elements
        : clear ( addr -- )  4 0 DO  0.0 OVER BODY.pos I []+ []!  LOOP DROP ;
        \                                                    ^^^ out-of-bounds
        X BODY.mass []2@ 2DROP
        \           ^^^^ out-of-bounds
        X BODY.pos 4 + F@ DROP
        \              ^^ misaligned
        X TID-X 36 * + BODY.id []@ DROP
        \                      ^^^ misaligned: `[]+` moves by whole records
        X 4 []+ BODY.id []@ DROP
        \               ^^^ out-of-bounds: element 4 of `X`
        Q PAIR.ends 2 []+ BODY.id []@ DROP
        \                         ^^^ out-of-bounds: element 2 of `PAIR.ends`
        X BODY.pos 1 []+ []2@ 2DROP  X BODY.pos 3 []+ DROP  X BODY.id REINTERPRET 8 + F@ DROP
        """,
        HEADER,
    )


@pytest.mark.parametrize(
    ("word", "help"),
    [
        ("BODY.mas", "did you mean `BODY.mass`?"),
        ("BODY.charge", "`BODY` has the fields `id`, `pos`, `mass`"),
        ("BODY.pos[1]", "write `BODY.pos 1 []+`"),
        ("BODY.mass@", "write `BODY.mass []@`"),
        ("PAIR.ends.mass", "write `PAIR.ends BODY.mass`"),
        ("X.mass", "`i X[] BODY.mass`"),
        ("BODY", "that is a `record`"),
    ],
)
def test_an_unknown_field_gets_advice(word, help):
    (found,) = wf.check(f"{HEADER}X {word} DROP")
    assert found.code == "unknown-word" and help in found.help


ADDRESSES = [
    "X",
    "TID-X Q[]",
    "Y",
    "TID-X Z[] BODY.pos",
    "Q PAIR.ends",
    "X BODY.mass",
    "S BODY.pos",
    "P",
    "TID-X",
    "1.5",
]
PHRASES = [
    *("BODY.pos", "BODY.id", "PAIR.ends", "PAIR.name", "[]@", "[]2@", "[]!", "+!", "ATOMIC+", "F@", "REINTERPRET", "-"),
    *("1 []+", "TID-X []+", "8 +", "1 []MOVE", "SWAP", "DUP", ".S", "1 SHFL-XOR", "ANY-MAX", "COPY-ASYNC", "U32X4@"),
    *("TID-X IF SWAP THEN", "TID-X 0 ?DO 1 []+ LOOP", "TID-X 0 ?DO SWAP LOOP", "2 0 DO 1 []+ LOOP", "AT ! AT @"),
]


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("seed", range(6))
def test_whatever_passes_the_checker_is_lowered_or_refused(seed):
    rng, lowered = random.Random(seed), 0
    header = HEADER + directives("param Z BODY[4] strided", "shared S BODY[2]", "private P BODY") + "VARIABLE AT\n"
    for _ in range(250):
        stack, words = " ".join(rng.choices(ADDRESSES, k=6)), " ".join(rng.choices(PHRASES, k=rng.randint(1, 4)))
        analysis = analyse(header + rng.choice([f"{stack} {words}", f": w {words} ; {stack} w"]))
        if not analysis.has_errors:
            try:
                lowered += kernel_of(analysis).ir().startswith("kernel")
            except wf.CompileError:
                assert "AT" in words  # only inlining finds what a variable holds
    assert lowered > 20


def test_a_move_of_too_many_numbers_is_refused():
    with pytest.raises(wf.CompileError, match="more than 1,024 numbers"):
        wf.compile(directives("kernel k", "record R a u8[60000]", "param X R[200]") + "X 100 X[] 64 []MOVE")
