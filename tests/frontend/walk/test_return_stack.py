"""The return stack is checked as the data stack is, and each mistake gives one error."""

import pytest

from tests.frontend.carets import check, marked


def test_a_value_left_is_marked_where_it_was_put():
    check(r"""
        : f ( a b -- a )  >R ;
                        \ ^^ unbalanced-return-stack: the word ends with 1 value on the return stack
    """)


def test_unequal_branches_show_both_return_stacks():
    check(r"""
        : f { a }  N IF a >R THEN R> ;
                           \ ^^^^ unbalanced-branches: on the return stack: ( R: ) and ( R: a )
    """)


def test_a_loop_hides_what_was_put_before_it():
    check(r"""
        : f  >R 4 0 DO R@ . LOOP RDROP ;
                     \ ^^ stack-underflow: this loop hides what was put there before it
    """)


@pytest.mark.parametrize(
    ("code", "errors"),
    [
        (": f R> DROP ; f", [("stack-underflow", "R>")]),
        (">R RDROP", [("stack-underflow", ">R")]),
        (": f >R 2R@ RDROP ;", [("stack-underflow", "2R@")]),
        (": f >R N IF EXIT THEN R> ;", [("unbalanced-return-stack", "EXIT")]),
        (": f 4 0 DO I >R LOOP ;", [("unbalanced-loop", "LOOP")]),
        (": f >R BEGIN R> UNTIL ;", [("unbalanced-loop", "UNTIL")]),
        (": f 4 0 DO 1 >R N IF LEAVE THEN RDROP LOOP ;", [("unbalanced-branches", "LEAVE")]),
        (": f 4 0 DO 1 >R I R> + . LOOP ;", [("bad-control-flow", "I")]),
        (": f 4 0 DO 1 >R 4 0 DO I J + . LOOP RDROP LOOP ;", [("bad-control-flow", "J")]),
        (": f >R 4 0 DO N IF R> EXIT THEN LOOP R> ;", [("stack-underflow", "R>")]),
        (": f >R 4 0 DO N IF UNLOOP R> EXIT THEN LOOP R> ;", []),
        (": f >R 4 0 DO N IF UNLOOP R> EXIT THEN R@ . LOOP R> ;", [("stack-underflow", "R@")]),
        (": f >R nonsense ;", [("unknown-word", "nonsense")]),
        ("1.5 >R R> 1+ .", [("type-mismatch", "1+")]),
        ("N ?DUP .", [("bad-control-flow", "?DUP")]),
        ("N ?DUP IF THEN", [("unbalanced-branches", "THEN")]),
        ("1.5 N FSWAP", [("type-mismatch", "FSWAP")]),
        (": f FDUP ; N f", [("type-mismatch", "f")]),
    ],
)
def test_mistakes(code, errors):
    assert marked(code) == errors
