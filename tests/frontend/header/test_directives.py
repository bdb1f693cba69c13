"""Precisions, constants, types, dimensions and assertions in the header."""

import pytest

import warpforth as wf
from tests.frontend.carets import marked
from tests.support import directives

KERNEL = directives("kernel k", "param N i64", "param F f32", "const C 4", "type T f32")
USES = "A DROP 0 A[]@ DROP"


@pytest.mark.parametrize(
    ("line", "uses", "reason"),
    [
        ("precision f16", "", "`f32 fast`"),
        ("precision f64 fast", "", "`f32 fast`"),
        ("precision", "", "`f32 fast`"),
        ("const A", "A 1+ DROP", "needs an expression"),
        ("const A 1 2", "A 1+ DROP", "leaves 2 values"),
        ("const A +", "A 1+ DROP", "`+`"),
        ("const A N", "A 1+ DROP", "no value when compiling"),
        ("const A TID-X", "A 1+ DROP", "no value when compiling"),
        ("const A A", "A 1+ DROP", "only the constants above"),
        ("const A 1 0 /", "A 1+ DROP", "zero"),
        ("const A 1 2.0 F+", "A DROP", "needs a float"),
        ("const A BEGIN 0 UNTIL 1", "A DROP", "steps"),
        ("const A CC", "A DROP", "`CC`"),
        ("const A 1 . 2", "A DROP", "no value when compiling"),
        ("const 5 1", "", "cannot be a name"),
        ("const c 1", "C DROP", "names ignore case"),
        ("type U", "", "a name and an element type"),
        ("type U float32", "", "`f32`"),
        ("type f16 f32", "", "a type already"),
        ("param A u8", "A 1+ DROP", "a scalar is"),
        ("param A u128[4]", USES, "unknown type"),
        ("param A f32[M]", USES, "unknown dimension"),
        ("param A f32[F]", USES, "cannot be a dimension"),
        ("param A f32[T]", USES, "`T`"),
        ("param A f32[-1]", USES, "a dimension is"),
        ("param A f32[2.0]", USES, "a dimension is"),
        ("param A f32[2147483648]", USES, "2,147,483,647"),
        ("param A f32[C*2]", USES, "write an expression in Forth"),
        ("param A f32[C,]", "0 0 A[]@ DROP", "missing"),
        ("param A f32[2][2]", "0 0 A[]@ DROP", "[A,B]"),
        ("param A f32[4", "1.0 0 A[]! A []@ DROP", "not a type"),
        ("param A f32[4] stride", USES, "did you mean `strided`"),
        ("param A f32[4] optinal strided", USES, "did you mean `optional`"),
        ("param A strided f32[4]", USES, "`strided` comes after the type"),
        ("param A f32[4] strided strided", USES, "`strided` is written twice"),
        ("shared A f32[4] zeroed", USES, "only a `scratch` can be `zeroed`"),
        ("scratch A f32[N 1+] optional", USES, "only a `param` can be `optional`"),
        ("param A f32[...,N]", "0 0 A[]@ DROP", "write `[*M,N]`"),
        ("param A f32[A]", USES, "cannot be a dimension"),
        ("type U U", "", "only the types above"),
        ("type U N", "", "not a type"),
        ("shared A f32[N]", USES, "known when compiling"),
        ("shared A f32[]", USES, "known when compiling"),
        ("private A f32[N]", USES, "known when compiling"),
        ("assert", "", "needs an expression"),
        ("assert F", "", "takes a flag"),
        ("assert N N", "", "leaves 2 values"),
        ("assert TID-X", "", "before the launch"),
        ("block fixed", "", "`fixed`"),
        ("grid 4 fixed", "", "`fixed`"),
        ("hook", "", "needs a name"),
        ("include", "", "a library's name"),
        ("include warp block", "", "a library's name"),
        ("include wrap", "1 WARP-SUM DROP", "`warp`"),
        ("include lib.forth", "", "quotation marks"),
        ('include "warp"', "1 WARP-SUM DROP", "no quotation marks"),
        ("input C 1", "", "no param"),
        ("privat A f32[4]", USES, "`private`"),
    ],
)
def test_one_wrong_directive_gives_one_error(line, uses, reason):
    found = wf.check(KERNEL + directives(line) + uses)
    assert [(each.code, each.line) for each in found] == [("bad-header", 6)]
    assert reason in str(found[0])


@pytest.mark.parametrize(
    "line",
    [
        "private A u8[65537]",
        "shared A u8[232449]",
        "param A u8[1,1,1,1,1,1,1,1,1]",
        "param A u8[2000000000,2000000000]",
    ],
)
def test_limits(line):
    assert [(each.code, each.line) for each in wf.check(KERNEL + directives(line))] == [("limit-exceeded", 6)]


@pytest.mark.parametrize(
    ("wrong", "users"),
    [
        ("const M nope", ["const M2 M 2*", "shared A f32[M2]", "assert M2 0>", "block M fixed"]),
        ("type U nope", ["param A U[4]", "param S U", "input A 1", "type V U", "grid S"]),
        ("param A f32[LATER]", ["param LATER i32[4]", "input A 1"]),
        ("type U LATER", ["type LATER f32", "param A U[4]"]),
        ("const M LATER", ["const LATER 4", "param A f32[M]"]),
        ("param M u8", ["param A f32[M]", "grid M", "input M 3", "expect A 1 2 3"]),
    ],
)
def test_what_depends_on_a_wrong_directive_is_not_blamed(wrong, users):
    found = wf.check(KERNEL + directives(wrong, *users) + USES)
    assert [(each.code, each.line) for each in found] == [("bad-header", 6)]


def test_every_form_of_declaration():
    lines = [
        "kernel k",
        "precision F32 Fast",
        "const A 3",
        "const B A 2* -- twice",
        "const H 0.5 A S>F F*",
        "type T BF16",
    ]
    lines += ["param X t[ A , b,Later ]", "param Y u16[]", "param S T", "param LATER i32", "private P i8[B]"]
    lines += ["shared W T[B,A]", "assert LATER B MOD 0= -- whole rows", "grid LATER A CEIL/", "block B A fixed"]
    kernel = wf.compile(directives(*lines) + "H S F* 0 0 W[]!  1 P C!")
    assert kernel.diagnostics == []
    described = [(param.name, param.dtype, param.shape) for param in kernel.params]
    assert described == [
        ("X", "bf16", (3, 6, "LATER")),
        ("Y", "u16", (None,)),
        ("S", "f32", None),
        ("LATER", "i32", None),
    ]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("TID-X CONSTANT a  a DROP", [("bad-definition", "CONSTANT")]),
        ("DATA @ CONSTANT a  : f a ; f DROP", [("bad-definition", "CONSTANT")]),
        ("1 CONSTANT c  TID-X { c }  c CONSTANT a", [("bad-definition", "CONSTANT")]),
        ("TID-X { pi }  : f ;  pi CONSTANT a", [("bad-definition", "CONSTANT")]),
        ("1 IF 5 CONSTANT a THEN a DROP", [("bad-definition", "CONSTANT")]),
        ("1 0 / CONSTANT a  a DROP", [("bad-definition", "CONSTANT")]),
        ("CONSTANT a  a DROP", [("stack-underflow", "CONSTANT")]),
        ("1 CONSTANT", [("bad-definition", "CONSTANT")]),
        ("1 CONSTANT a  2 CONSTANT A", [("bad-definition", "A")]),
        ("1 CONSTANT a  : a 2 ;", [("bad-definition", "a")]),
        (": f 1 CONSTANT a ;", [("bad-definition", "CONSTANT")]),
        (": f a ;  1 CONSTANT a", [("unknown-word", "a")]),
        ("1 CONSTANT a  2 TO a", [("bad-definition", "a")]),
        ("nope CONSTANT a  a DROP", [("unknown-word", "nope")]),
        ("4 CONSTANT a  a DATA[]@ DROP", [("out-of-bounds", "DATA[]@")]),
        ("0.5 CONSTANT a  a 1+ DROP", [("type-mismatch", "1+")]),
    ],
)
def test_wrong_constants(code, expected):
    assert marked(code) == expected


@pytest.mark.parametrize("line", ["hook A 1", "hook A DROP", "param A i64", "param A i64[2]", "shared A i64[2]"])
def test_a_kernels_own_directive_above_the_first_kernel_is_one_error(line):
    found = wf.check(directives(line, "kernel k") + ("0 A[]@ DROP" if "[" in line else "1 A ."))
    assert [(each.code, each.line) for each in found] == [("bad-header", 1)]
