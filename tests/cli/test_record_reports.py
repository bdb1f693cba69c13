"""Records in the reports of `run`, `test` and `bench`."""

import json

import pytest

from tests.support import directives

BODIES = directives(
    "kernel k",
    "const N 2",
    "const STEP 0",
    "record BODY id i16 pos f64[3] NaN f32",
    "param X BODY[N]",
    "block N",
) + (
    "TID-X X[] { b }  TID-X 1- b BODY.id []!\n"
    "TID-X STEP * TID-X + S>F b BODY.pos 1 []+ []!\n"
    "TID-X S>F DUP F/ b BODY.NaN []!\n"
)


def test_run_prints_a_table(shell):
    assert shell("warpforth run -", stdin=BODIES).out.splitlines()[1:] == [
        "X = 2 BODY records",
        "       id  pos[0]  pos[1]  pos[2]  NaN",
        "  [0]  -1     0.0     0.0     0.0  nan",
        "  [1]   0     0.0     1.0     0.0  1.0",
    ]


def test_a_long_array_and_a_long_field_lose_their_middles(shell):
    heading, *lines = shell("warpforth run - -D N=70 --hex", stdin=BODIES.replace("[3]", "[30]")).out.splitlines()[1:]
    rows = [line.split() for line in lines]
    assert heading == "X = 70 BODY records  (--json or --save gives all)"
    assert rows[0] == ["id", "pos[0]", "pos[1]", "...", "pos[28]", "pos[29]", "NaN"]
    assert [row[0] for row in rows[8:11]] == ["[7]", "...", "[62]"]
    assert rows[-1] == ["[69]", "0x0044", "0.0", "69.0", "...", "0.0", "0.0", "1.0"]


@pytest.mark.parametrize(("option", "ids"), [("", [-1, 0]), ("--hex", ["0xffff", "0x0000"])])
def test_json_has_an_object_for_each_record(shell, option, ids):
    outputs = json.loads(shell(f"warpforth run - --json {option}", stdin=BODIES).out)["outputs"]
    assert outputs["X"] == [{"id": ids[0], "pos": [0, 0, 0], "NaN": "NaN"}, {"id": ids[1], "pos": [0, 1, 0], "NaN": 1}]


def test_records_within_records(shell):
    header = directives("kernel k", "record V x bf16 on bool", "record W ends V[2] m u8[2,3]", "param X W[1]")
    source = header + "1.5 X W.ends 1 []+ V.x []!  7 X W.m 5 []+ []!"
    ends = [{"x": 0, "on": False}, {"x": 1.5, "on": False}]
    outputs = json.loads(shell("warpforth run - --json --block 1", stdin=source).out)["outputs"]
    assert outputs["X"] == [{"ends": ends, "m": [[0, 0, 0], [0, 0, 7]]}]
    names, values = (line.split() for line in shell("warpforth run - --block 1", stdin=source).out.splitlines()[2:])
    cells = dict(zip(names, values[1:], strict=True))
    assert (cells["ends[1].x"], cells["m[1,2]"]) == ("1.5", "7")


def test_the_sanitizer_counts_writes_by_field_and_not_the_padding(shell):
    counts = json.loads(shell("warpforth run - --sanitize --json", stdin=BODIES).out)["counts"]["arrays"]["X"]
    assert counts["writes"] == {"never": 4, "once": 6, "more than once": 0}
    assert counts["field_writes"]["pos"] == {"never": 4, "once": 2, "more than once": 0}
    rows = [line.split() for line in shell("warpforth run - --sanitize", stdin=BODIES).out.splitlines()]
    assert [".pos", "4", "never,", "2", "once"] in rows


def test_bench_names_the_field_that_differs(shell):
    same, other = json.loads(shell("warpforth bench - -D STEP=0,2 --runs 1 --json", stdin=BODIES).out)["results"]
    assert same["outputs"] == "same"
    assert other["outputs_reason"] == "`X[1].pos[1]` is 3.0, not 1.0, and 1 of 10 differ"


def test_a_printed_address_names_its_field(shell):
    out = shell("warpforth run -", stdin=BODIES + "TID-X IF  b  b BODY.pos 1 []+  .S 2DROP  THEN").out
    assert "<2> X+40 X+56(.pos)\n" in out
