"""Records in the result of `warpforth.run`."""

import numpy as np
import pytest

from tests.support import directives

pytestmark = pytest.mark.asyncio(loop_scope="module")

HEADER = directives("kernel k", "record V x f32[2]", "record BODY id i64 ends V[1]", "param X BODY[4]", "block 4")
FILL = "TID-X 60 LSHIFT  TID-X X[] BODY.id []!  0.1  TID-X X[] BODY.ends V.x 1 []+ []!\n"


async def test_each_record_is_an_object_and_the_cut_keeps_whole_ones(editor):
    result = await (await editor.open(HEADER + FILL)).run(device="cpu", limit=5)
    assert result["outputs"]["X"] == [{"id": id, "ends": [{"x": [0, 0.1]}]} for id in (0, str(1 << 60))]
    assert (result["dtypes"], result["truncated"]) == ({"X": "BODY"}, ["X"])
    assert result["fields"]["X"] == [
        {"name": "id", "dtype": "i64", "path": ["id"]},
        {"name": "ends[0].x[0]", "dtype": "f32", "path": ["ends", 0, "x", 0]},
        {"name": "ends[0].x[1]", "dtype": "f32", "path": ["ends", 0, "x", 1]},
    ]


@pytest.mark.sweep
async def test_a_finding_and_the_counts_name_fields(editor):
    result = await (await editor.open(HEADER + "TID-X  TID-X 2/ X[] BODY.id []!")).run(sanitize=True)
    assert [(each["code"], each["field"]) for each in result["findings"]] == [("data-race", "id")]
    assert result["counts"]["arrays"]["X"]["fieldWrites"] == {
        "id": {"never": 2, "once": 0, "moreThanOnce": 2},
        "ends": {"never": 8, "once": 0, "moreThanOnce": 0},
    }


async def test_a_wrong_value_is_given_with_its_field(editor):
    source = HEADER + directives("expect X.id 0 1", "expect X.ends.x 0 0.2") + FILL
    expect = (await (await editor.open(source)).run(device="cpu"))["expect"]
    assert (expect["wrongElements"], expect["wrongFields"]) == ({"X": [1, 0]}, {"X": ["id", "ends[0].x[1]"]})
    assert expect["differences"][1] == {
        "name": "X",
        "index": 0,
        "field": "ends[0].x[1]",
        "expected": 0.2,
        "actual": 0.1,
    }


async def test_an_expected_file_lists_few_wrong_elements_that_are_out_of_sight(editor, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(5000, np.int32))
    source = directives("kernel k", "param X i32[5000]", "block 1", "expect X @x.npy") + "0 0 X[]!"
    buffer = await editor.open(source, (tmp_path / "k.forth").as_uri())
    for limit, listed in ((3, 1000), (2000, 2000)):
        expect = (await buffer.run(device="cpu", limit=limit))["expect"]
        assert (expect["wrong"], expect["wrongElements"]) == (5000, {"X": list(range(listed))})
