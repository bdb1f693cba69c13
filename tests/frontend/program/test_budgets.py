"""The limits that bound what checking costs. The budgets are made small here, so that the tests are quick."""

import pytest

from tests.frontend.carets import HEADER
from tests.frontend.support import Checker, reader
from tests.support import directives
from warpforth import limits
from warpforth.frontend.program.checker import analyse
from warpforth.ide.stacks import stacks_of
from warpforth.target import LARGEST_LAUNCH


def lines(count, line):
    return "".join(line.format(i=i, next=i + 1) + "\n" for i in range(count))


def codes(text, libraries=None):
    return [each.code for each in analyse(text, read=reader(libraries)).diagnostics if each.severity == "error"]


WIDE = "TID-X " * 1000


@pytest.mark.parametrize(
    "code",
    [
        ": r 999 ROLL ;" + " " + WIDE + "r " * 1100,
        WIDE + ".S " * 2100,
        ": r N 0 DO 999 ROLL LOOP ;",
        ": p " + "N SELECT " * 999 + "DUP DUP + DROP ;",
        lines(3, ": w{i} " + WIDE + ".S " * 900 + "2DROP " * 500 + ";") + "w0 IF THEN",
    ],
    ids=["calls", "prints", "passes", "alternatives", "definitions"],
)
def test_the_values_that_are_passed_on_have_one_budget(code):
    analysis = analyse(HEADER + code)
    assert [(each.code, "2,000,000 values" in each.message) for each in analysis.diagnostics] == [
        ("limit-exceeded", True)
    ]
    assert stacks_of(analysis, analysis.main).at_end() in (None, "( )")


SLOW = "0 900 0 DO I + LOOP"  # about 4,500 steps


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(limits, "FILE_STEPS", 20_000)


@pytest.mark.usefixtures("few_steps")
@pytest.mark.parametrize(
    "make",
    [
        lambda n: (HEADER + lines(n, "\\! const C{i} " + SLOW), {}),
        lambda n: (HEADER + f": f {SLOW} ;\n" + lines(n, "f CONSTANT c{i}"), {}),
        lambda n: (HEADER + lines(n, '\\! include "{i}"'), {str(i): f"\\! const C {SLOW}" for i in range(n)}),
        lambda n: (HEADER + lines(n, '\\! include "{i}"'), {str(i): f"{SLOW} CONSTANT c" for i in range(n)}),
    ],
    ids=["consts", "constants", "included consts", "included constants"],
)
def test_constants_have_one_budget(make):
    assert codes(*make(3)) == []
    assert codes(*make(30)) == ["limit-exceeded"]


@pytest.mark.usefixtures("few_steps")
def test_an_edit_moves_the_end_of_a_budget_as_a_fresh_check_would():
    checker = Checker()
    for count, factor in [(3, 1), (9, 1), (9, 0), (4, 1), (2, 2), (9, 1)]:
        text = HEADER + f": f 0 900 {factor} * 0 ?DO I + LOOP ;\n: g f ;\n" + lines(count, "g CONSTANT c{i}")
        found, fresh = checker.check(text), analyse(text)
        assert found.diagnostics == fresh.diagnostics
        assert [each.binding for each in found.constants] == [each.binding for each in fresh.constants]


@pytest.mark.parametrize(
    ("extra", "expected"), [(0, []), (1, ["limit-exceeded"])], ids=["at the limit", "past the limit"]
)
def test_the_depth_of_a_definitions_stack_counts_its_inputs(extra, expected):
    depth = limits.STACK_DEPTH + extra
    assert codes(f": a ( {'x ' * depth}-- ) {'DROP ' * depth};") == expected
    assert codes(f": a ( -- {'x ' * depth}) {'1 ' * depth};") == expected
    assert codes(f": a {'1 ' * 24}{'DROP ' * depth};") == expected
    assert codes(f": a 499 PICK {'1 ' * (depth - 501)};") == expected


@pytest.mark.parametrize(("extra", "expected"), [(0, []), (1, ["limit-exceeded"])])
def test_hooks_that_call_each_other(extra, expected):
    count = limits.HOOK_DEPTH + extra
    hooks, words = lines(count, "\\! hook h{i} w{i}"), lines(count - 1, ": w{next} h{i} ;")
    analysis = analyse(f"{HEADER}{hooks}: w0 1+ ;\n{words}1 h{count - 1} DATA !")
    assert [each.code for each in analysis.diagnostics] == expected
    assert expected or analysis.main.graph.effect_is_known


@pytest.mark.parametrize("order", [(0, 20), (20, 0)])
@pytest.mark.parametrize(("extra", "expected"), [(0, []), (1, ["limit-exceeded"])])
def test_nested_includes_count_in_any_order(order, extra, expected):
    last = limits.INCLUDE_DEPTH + extra - 1
    libraries = {str(i): f'\\! include "{i + 1}"' * (i < last) for i in range(last + 1)}
    assert codes(HEADER + directives(*(f'include "{i}"' for i in order)), libraries) == expected


@pytest.mark.parametrize(("slack", "expected"), [(16, []), (15, ["limit-exceeded"])])
def test_padding_counts_as_shared_memory(slack, expected):
    large = f"shared B u8[{LARGEST_LAUNCH.shared_bytes - slack}]"
    assert codes(directives("kernel k", "shared A u8[1]", large)) == expected
    library = {"a": directives("shared A u8[1]") + ": use A C@ DROP ;"}
    assert codes(directives("kernel k", 'include "a"', large) + "use", library) == expected


def test_the_number_of_definitions(monkeypatch):
    monkeypatch.setattr(limits, "DEFINITIONS", 10)
    assert codes(lines(10, ": w{i} ;")) == []
    assert codes(lines(11, ": w{i} ;")) == ["limit-exceeded"]
