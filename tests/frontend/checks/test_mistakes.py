"""A proven mistake does not compile, and a likely one reaches the caller as a warning."""

import warnings

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import check, marked
from tests.frontend.support import TYPED_HEADER
from tests.support import directives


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
        wf.compile(TYPED_HEADER + code)


def test_a_proven_mistake_in_a_library_does_not_compile(tmp_path):
    (tmp_path / "lib.forth").write_text(": wrong 1.0 2 F* ;")
    with pytest.raises(wf.CompileError, match=r"type-mismatch\]: lib.forth:1:15"):
        wf.compile('\\! kernel k\n\\! include "lib.forth"\n', filename=str(tmp_path / "k.forth"))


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
        wf.compile(TYPED_HEADER + "TID-X IF BARRIER THEN  7 CELL !  1")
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


@pytest.mark.parametrize("code", ["7 2 F/", "1.0 $4000000000000000 F*", "1.0 9007199254740993 F*", "1.5 2 +"])
def test_no_fix_of_a_mismatch_changes_a_value(code):
    (found,) = wf.check(TYPED_HEADER + code)
    assert (found.code, found.fixes) == ("type-mismatch", ())


def test_the_last_of_many_inputs_is_checked_too():
    assert marked(f": many {'FSQRT DROP ' * 300};  1 {'1.0 ' * 299} many", TYPED_HEADER) == [("type-mismatch", "many")]


@pytest.mark.parametrize("body", ["8 F64[]@ DROP", "I64 4 + @ DROP", "MASK 0 DO LOOP"])
def test_a_proof_does_not_count_in_a_word_that_a_constant_rules_out(body):
    words = f": inner {body} ;  : outer inner ;  "
    assert marked(words + "MASK IF outer THEN", TYPED_HEADER) == []
    for code in ("", "MASK IF outer THEN inner", "N IF outer THEN", "LIMIT IF outer THEN"):
        assert len(marked(words + code, TYPED_HEADER)) == 1
