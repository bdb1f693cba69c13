"""Words that the header defines, and that a caller may replace."""

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.support import directives

HEAD = directives("kernel k", "param X f64[1]", "include activations")
APPLY = "X []@ ACT X []!"


def result(source, **defines):
    kernel, x = wf.compile(source, defines), np.array([-3.0])
    assert kernel.diagnostics == []
    kernel(x)
    return x[0]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("", -3),
        ("RELU", 0),
        ("half", -1.5),
        ("half half SCALE F*", -7.5),
        ("OTHER", -2),
        ("{ x } x x F*", 9),
        ("X []@ F+", -6),
        ("DUP F0< IF FNEG EXIT THEN half", 3),
        ("three F+", 0),
        ("( a -- b ) half \\ why", -1.5),
    ],
)
def test_a_hook_sees_the_header_the_includes_and_every_word(code, expected):
    rest = directives("hook OTHER 1.0 F+", "const SCALE 10.0") + f": apply {APPLY} ;\n: half 2.0 F/ ;\n"
    rest += "3.0 CONSTANT three apply"
    assert result(HEAD + directives(f"hook ACT {code}") + rest) == expected
    assert result(HEAD + directives("hook ACT FABS") + rest, act=code) == expected


def test_hooks_call_each_other_in_any_order():
    lines = ["hook ACT B B", "hook B word C", "hook C 1.0 F+"]
    for order in (lines, lines[::-1]):
        source = HEAD + directives(*order) + f": word C C ;\n{APPLY}"
        assert (result(source), result(source, C="2.0 F*")) == (3, -192)


def test_a_stack_comment_is_not_documentation():
    source = HEAD + directives("hook ACT ( f -- f ) 1.0 F+ -- adds one") + APPLY
    assert (result(source), result(source, ACT="FNEG")) == (-2, 3)


def test_a_replacement_need_not_touch_every_value():
    source = HEAD + directives("hook ACT ( a b -- b a ) SWAP") + "X []@ 10.0 ACT F- X []!"
    assert [result(source, **defines) for defines in ({}, {"ACT": "FNEG"}, {"ACT": ""})] == [13, 7, -13]


def test_a_mistake_is_marked_in_the_directive():
    check(
        """
        \\! hook ACT 2.0 F* GELLU
        \\                  ^^^^^ unknown-word: `GELU`
        X []@ ACT X []!
        """,
        HEAD,
    )


@pytest.mark.parametrize(
    ("hooks", "code", "expected"),
    [
        (["ACT ACT"], APPLY, ("bad-definition", "ACT")),
        (["ACT f"], f": f ACT ; {APPLY}", ("bad-definition", "f")),
        (["ACT g"], f": f ACT ; : g f f ; {APPLY}", ("bad-definition", "g")),
        (["ACT B", "B ACT"], APPLY, ("bad-definition", "B")),
        (["ACT ( f -- f ) DUP"], APPLY, ("effect-mismatch", "( f -- f )")),
        (["ACT 1 IF"], APPLY, ("bad-control-flow", "IF")),
        (["ACT I DROP"], "2 0 DO ACT LOOP", ("bad-control-flow", "I")),
        (["ACT x F+"], f"1.0 {{ y }} {APPLY}", ("type-mismatch", "F+")),
        (["ACT y F+"], f"1.0 {{ y }} {APPLY}", ("unknown-word", "y")),
        (["ACT F+"], APPLY, ("stack-underflow", "ACT")),
        (["ACT 1+"], "X []@ ACT DROP", ("type-mismatch", "ACT")),
        (["ACT BARRIER"], "TID-X IF ACT THEN", ("divergent-barrier", "ACT")),
        (["ACT FABS ;"], APPLY, ("bad-definition", ";")),
    ],
)
def test_one_mistake_gives_one_diagnostic(hooks, code, expected):
    assert marked(code, HEAD + directives(*(f"hook {hook}" for hook in hooks))) == [expected]


@pytest.mark.parametrize(
    ("replacement", "code"),
    [
        ("DUP", "effect-mismatch"),
        ("DROP", "effect-mismatch"),
        ("F+", "effect-mismatch"),
        ("SWAP", "effect-mismatch"),
        ("nope", "unknown-word"),
        ("ACT", "bad-definition"),
        ("user", "bad-definition"),
        ("THEN", "bad-control-flow"),
        ("( open", "bad-control-flow"),
        ("FABS\nnope", "unknown-word"),
        (": f ;", "bad-definition"),
        ("FABS ;", "bad-definition"),
        ("1 CONSTANT one", "bad-definition"),
        ("1e999 F+", "bad-literal"),
    ],
)
def test_a_wrong_replacement(replacement, code):
    with pytest.raises(wf.CompileError) as caught:
        wf.compile(HEAD + directives("hook ACT FABS") + f": user ACT ; {APPLY}", {"ACT": replacement})
    assert [each.code for each in caught.value.diagnostics] == [code]
    assert replacement.split("\n")[-1] in str(caught.value)
