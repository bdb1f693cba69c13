"""Arrays of records as sample data, and in `--set` and `--save`."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support import directives
from warpforth.cli.data.set_option import SetOption
from warpforth.errors import ArgumentError
from warpforth.frontend.program.checker import analyse
from warpforth.harness.inputs import apply_overrides

BODY = np.dtype([("id", "i8"), ("pos", "f8", 2), ("mass", "f4")], align=True)
BIG = 2**62 + 1
BODIES = np.array([(0, [1.5, -2], 0.1), (BIG, [3, 4e30], 8)], BODY)
HEAVIER = "GLOBAL-ID B[] BODY.mass  DUP []@ 1.0 F+ SWAP []!\n"


def source(*lines, declared="BODY[N]"):
    records = "record BODY id i64 pos f64[2] mass f32", "record ROD name u8[2] ends BODY[2] on bool"
    return directives("kernel k", *records, f"param B {declared}", "param N i32", *lines)


def bodies(*lines, sets=(), declared="BODY[N]"):
    return apply_overrides(analyse(source(*lines, declared=declared)), list(map(SetOption, sets)))[1]["B"]


def assert_same(found, expected):
    np.testing.assert_array_equal(found, np.array(expected, BODY), strict=True)


@pytest.mark.parametrize("declared", ["BODY[N]", "BODY[2]", "BODY[]"])
@pytest.mark.parametrize(
    "lines",
    [
        ["input B 0 1.5 -2", f"input B 0.1 {BIG} 3 4e30 8"],
        [f"input b.ID 0 {BIG}", "input B.pos 1.5 -2", "input B.pos 3 4e30", "input B.mass 0.1 8"],
        ["input B.mass 0.1 8", f"input B 0 1.5 -2 7 {BIG} 3 4e30"],
    ],
)
def test_values_are_listed_whole_or_by_field(lines, declared):
    assert_same(bodies(*lines, declared=declared), BODIES)


def test_a_pattern_fills_each_field_as_it_would_by_itself():
    assert_same(bodies("input N 2", "input B arange", "input B.mass ones"), [(0, [0, 1], 1), (1, [2, 3], 1)])
    whole, part = (bodies("input N 50", f"input {name} random") for name in ("B", "B.pos"))
    assert (whole["pos"] == part["pos"]).all() and len(set(whole["mass"])) == 50 and not part["mass"].any()


def test_fields_may_be_nested_and_hold_text():
    (rod,) = bodies('input B "ab" 1 2 3 4 5 6 7 8 true', "input B.ends.mass 9 10", declared="ROD[N]")
    assert (rod["name"].tobytes(), rod["on"]) == (b"ab", True)
    assert_same(rod["ends"], [(1, [2, 3], 9), (5, [6, 7], 10)])


def test_a_list_need_not_suit_a_record_that_a_define_has_changed():
    text = source("const D 1", "record R x f32[D] id i32", "input B 0.5 1 2.5 3", declared="R[N]")
    assert not analyse(text).diagnostics and not analyse(text, defines={"D": "2"}).diagnostics


def test_set_replaces_a_field_or_all():
    lines = "input B.id 5 6", "input B.mass 7 8"
    assert_same(bodies(*lines, sets=["b.mass=1,2,3"]), [(5, [0, 0], 1), (6, [0, 0], 2), (0, [0, 0], 3)])
    assert_same(bodies(*lines, sets=["B.pos=ones", "B=1,2,3,4"]), [(1, [1, 1], 4)])


@pytest.mark.parametrize(
    ("sets", "reason"),
    [
        (["B.mas=1"], "`B` has no field `mas`: did you mean `mass`?"),
        (["B=1,2,3,4,0.5"], "at `id`: `0.5` is not an exact integer"),
        (["B.id=1", "b.id=2"], "`B.id` is set twice"),
        (["B.id=none"], "it is a field"),
        (["N=1", "B.pos=1,2,3"], "`B.pos` holds 2 values, but was given 3"),
    ],
)
def test_a_wrong_set_names_the_field(sets, reason):
    with pytest.raises(ArgumentError, match=re.escape(reason)):
        bodies(sets=sets)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["input B.speed 1"], "`B` has no field `speed`"),
        (["input B.pos[0] 1"], "leave out the index"),
        (["input B.id.x 1"], "it holds i64, which is no record"),
        (["input BODY.id 1"], "did you mean `B.id`?"),
        (["input B 1 2 3 4 5.5"], "`5.5` is a float, but `B.id` holds i64"),
        (["input N 1", "input B.pos 1 2 3"], "`B.pos` holds 2 values, but this makes 3"),
        (["input B.id none"], "cannot be left out"),
        (["input N 2", "expect B ... 1 2"], "must be whole records"),
    ],
)
def test_a_wrong_sample_names_the_field(lines, reason):
    (found,) = analyse(source(*lines)).diagnostics
    assert reason in str(found)


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("B.mass 1.1 9", None),
        (f"B 0 1.5 -2 1.1 ... {BIG} 3 4e30 9", None),
        ("B.pos @pos.npy", None),
        ("B.pos ... 5 4e30 -- within the tolerance of the largest", None),
        ("B.pos ... 5e30", "`B[1].pos[1]` is 4e+30, not 5e+30"),
        (f"B 0 1.5 -2 1.1 {BIG} 3 4e30 9.01", "`B[1].mass` is 9.0, not 9.01"),
        (f"B.id 0 {BIG - 1}", f"`B[1].id` is {BIG}, not {BIG - 1}"),
        ("B @b.npy", "`B[0].mass` is 1.1, not 0.1 as in b.npy"),
    ],
)
def test_a_failed_expect_names_the_field(shell, line, failure):
    np.save("b.npy", BODIES)
    np.save("pos.npy", BODIES["pos"])
    status, out, err = shell("warpforth run -", stdin=source("block N", "input B @b.npy", f"expect {line}") + HEAVIER)
    assert (status, failure in err) == (1, True) if failure else (status, "expect: passed" in out) == (0, True)


def test_files_of_fields_decide_the_length(shell):
    np.save("pos.npy", BODIES["pos"])
    Path("id.csv").write_text(f"0\n{BIG}\n")
    assert_same(bodies("input B.pos @pos.npy", "input B.id @id.csv", "input B.mass 0.1 8"), BODIES)
    Path("pos.csv").write_text("1, 2, 3\n4, 5, 6\n")
    with pytest.raises(ArgumentError, match=r"`B.pos` has the shape \(2, 2\), but pos.csv has \(2, 3\)"):
        bodies(sets=["B.pos=@pos.csv"])


def test_saved_records_are_numpys_and_have_named_columns(shell):
    np.save("b.npy", BODIES)
    saves = "--save B=out.npy --save B=out.csv --save B.pos=pos.npy"
    assert shell(f"warpforth run - --set B=@b.npy {saves}", stdin=source()).status == 0
    assert_same(np.load("out.npy"), BODIES)
    assert np.load("pos.npy").tolist() == BODIES["pos"].tolist()
    assert Path("out.csv").read_text() == f"id,pos[0],pos[1],mass\n0,1.5,-2.0,0.1\n{BIG},3.0,4e+30,8.0\n"


@pytest.mark.parametrize("name", ["out.npy", "out.csv"])
def test_every_kind_of_field_comes_back(shell, name):
    record, declared = "record R on bool m i8[2,2] h bf16 q f8e5m2 inner BODY", "R[N]"
    text = source(record, "input B true 1 2 3 -4 0.5 nan 7 inf -0.0 2", declared=declared)
    assert shell(f"warpforth run - --save B={name}", stdin=text).status == 0
    (found,) = bodies(record, sets=[f"B=@{name}"], declared=declared)
    assert (found["on"], found["m"].tolist(), found["h"]) == (True, [[1, 2], [3, -4]], ml_dtypes.bfloat16(0.5))
    assert np.isnan(found["q"]) and str(found["inner"]["pos"].tolist()) == "[inf, -0.0]"


def test_a_structured_file_decides_a_type_or_gets_the_dtype_to_use(shell):
    np.save("b.npy", BODIES.astype(BODY.newbyteorder(">")))
    assert_same(bodies("type T ROD", sets=["B=@b.npy"], declared="T[N]"), BODIES)
    for wrong, reason in ((BODIES.astype([(n, BODY[n]) for n in BODY.names]), "packed"), (np.zeros(2), "float64")):
        np.save("b.npy", wrong)
        with pytest.raises(ArgumentError, match=f"the dtype of b.npy is not that of `BODY`.*{reason}") as caught:
            bodies(sets=["B=@b.npy"])
        assert eval(str(caught.value).partition("Save it as ")[2]) == BODY


@pytest.mark.parametrize(
    "table",
    [
        f"0,1.5,-2,0.1\n{BIG},3,4e30,8",
        f"Mass,pos_1,ID,pos_0\r\n0.1,-2,0,1.5\r\n8,4e30,{BIG},3\r\n",
        f"Bodies at rest\n\nid;mass;pos[0];pos[1]\n0;0,1;1,5;-2\n{BIG};8;3;4e30",
        f',id,name,pos0,pos1,mass,remarks\n0,0,Io,1.5,-2,0.1,"small, hot"\n1,{BIG},Sun,3,4e30,8,\n',
        f"# mass id pos0 pos1\n0.1 0.0e+00 1.5 -2\n8 {BIG} 3 4e30",
    ],
)
def test_columns_are_matched_by_name_or_else_in_order(shell, table):
    Path("b.csv").write_bytes(table.encode())
    assert_same(bodies(sets=["B=@b.csv"]), BODIES)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("1,2,3\n4,5,6", "b.csv:1: the table has 3 columns, but the columns of `BODY` are `id`, `pos[0]`"),
        ("id,x,y,mass\n1,2,3,4", "no field is named `x`"),
        ("id,pos0,pos1,mass,name\n1,2,500,3,4,", "b.csv:2: this row has 6 cells, below 5 names"),
        ("id,pos0,mass\n1,2,3", "no column holds `pos[1]`"),
        ("id,id,pos0,mass\n1,2,3,4", "two columns hold `id`"),
        ("5,2,3,4\n1.5,2,3,4", "b.csv:2, at `id`: `1.5` is not an exact integer"),
        ("5,inf,3,1e39", "at `mass`: `1e39` does not fit in f32"),
        ("0,1,2,3\n5,1.5,2,3", "may be a data frame's heading"),
    ],
)
def test_a_table_that_does_not_suit_the_record_is_refused(shell, table, reason):
    Path("b.csv").write_text(table)
    with pytest.raises(ArgumentError, match=re.escape(reason)):
        bodies(sets=["B=@b.csv"])


def test_a_files_complex_field_serves_for_two_floats(shell):
    np.save("b.npy", BODIES.view(np.dtype([("id", "i8"), ("pos", "c16"), ("mass", "f4")], align=True)))
    assert_same(bodies("input B @b.npy"), BODIES)
