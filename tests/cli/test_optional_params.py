"""Sample runs with and without an optional param."""

from pathlib import Path

from tests.support import directives

HEADER = directives("kernel k", "param O i64[1]", "param B i64[1] optional")
CODE = "B? IF 0 B[]@ 1+ ELSE 99 THEN 0 O[]!"


def test_sample_data_and_set_choose_the_case(shell):
    Path("with.forth").write_text(HEADER + directives("input B 4", "expect O 5") + CODE)
    Path("without.forth").write_text(HEADER + directives("input B none", "expect O 99") + CODE)
    assert "2 passed" in shell("warpforth test with.forth without.forth").out
    assert "99" in shell("warpforth run with.forth --set B=none").out
    assert "42" in shell("warpforth run without.forth --set B=41").out
    assert "`O` cannot be `none`" in shell("warpforth run with.forth --set O=none").err
    assert "kernel k(O: i64[1])" in shell("warpforth compile with.forth --emit ir -D B?=FALSE").out


def test_test_also_tries_the_kernel_without_its_optional_params(shell):
    Path("k.forth").write_text(HEADER + directives("expect O 0") + "B? ASSERT")
    outcome = shell("warpforth test k.forth")
    assert outcome.status == 1 and "without `B`" in outcome.out
    Path("k.forth").write_text(HEADER + directives("assert B?", "expect O 0") + "B? ASSERT")
    assert shell("warpforth test k.forth").status == 0


def test_a_flag_that_is_defined_true_needs_sample_data(shell):
    Path("k.forth").write_text(HEADER + directives("input B none", "expect O 99") + CODE)
    assert "`B?` is defined as true" in shell("warpforth test k.forth -D B?=TRUE").out


def test_an_array_that_is_left_out_meets_no_expectation(shell):
    Path("k.forth").write_text(HEADER + directives("expect B 7") + CODE)
    assert "expect: skipped, because its arrays are left out" in shell("warpforth run k.forth -D B?=FALSE").out
    Path("k.forth").write_text(HEADER + directives("expect B 7", "expect O 99") + CODE)
    assert "expect: passed (1 value)" in shell("warpforth run k.forth -D B?=FALSE").out
