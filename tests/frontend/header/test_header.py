import pytest

import warpforth as wf
from tests.frontend.carets import marked

KERNEL = "\\! kernel k\n\\! param A i64[2]\n\\! param N i64\n\\! shared S f64\n"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "parm B i64",
        "param",
        "param B",
        "param B int",
        "param B i64[",
        "param B i64[0]",
        "param B i64[-1]",
        "param B i64[2.5]",
        "param B i64[99999999999999999999]",
        "param B i64 extra",
        "param a f64",
        "param 12 i64",
        "grid",
        "grid 1 2 3 4",
        "grid 2.0",
        "grid N +",
        "grid M",
        "grid A",
        "block TID-X",
        "grid 4 fixed",
        "input B 1",
        "input A",
        "input A 1 2 3",
        "input A 1.5",
        "input A one",
        "input A arange 1",
        "input S 1",
        "expect N 1",
        "expect A random",
    ],
)
def test_a_bad_directive_is_marked_whole(line):
    assert marked(f"\\! {line} -- documented\n1 A !", KERNEL) == [("bad-header", f"\\! {line}".rstrip())]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("\\! kernel k\n\\! param B int\n1 B !", "\\! param B int"),
        ("\\! kernel k\n\\! parm B i64[1]\n1 B !", "\\! parm B i64[1]"),
        ("\\! kernel k\n1 B !\n\\! param B i64[1]", "\\! param B i64[1]"),
        ("\\! kernel k\n: f B ;\n\\! param B i64[1]\n", "\\! param B i64[1]"),
        ("\\! param B i64[1]\n\\! kernel k\n1 B !", "\\! param B i64[1]"),
        ("\\! param B i64[1]\n1 B !", "\\! param B i64[1]"),
        ("\\! kernal k\n1 DROP", "\\! kernal k"),
        ("\\! kernel\n1 DROP", "\\! kernel"),
        ("\\! kernel k\n\\! param i64[1] B\n1 B !", "\\! param i64[1] B"),
        ("1 DROP", "1"),
    ],
)
def test_a_broken_header_causes_nothing_else(source, text):
    assert marked(source, "") == [("bad-header", text)]


def test_too_much_shared_memory():
    assert marked("\\! shared BIG f64[30000]\n", KERNEL) == [("limit-exceeded", "\\! shared BIG f64[30000]")]


def test_a_library_is_checked_but_not_compiled():
    assert wf.check(": twice DUP + ;") == wf.check("") == []
    with pytest.raises(wf.CompileError, match="no kernel"):
        wf.compile(": twice DUP + ;")


def test_params_are_described():
    kernel = wf.compile("\\! kernel Scale-It\n\\! PARAM Xs F64[ 8 ] -- the data\n\\! param k f64 \\ by\nk Xs F!")
    assert kernel.name == "Scale_It"
    assert kernel.params == (wf.Param("Xs", "f64", (8,), True, "the data"), wf.Param("k", "f64", None, False, "by"))
