"""What a stop shows, and what can be evaluated there."""

import pytest

from tests.dap.client import RefusedError
from tests.dap.kernels import KINDS, SQUARES, lines_of, sum_of_squares

LINE = lines_of(KINDS)


def texts(variables):
    return {name: each["value"] for name, each in variables.items()}


def stop_at(client, folder, line, **launch):
    client.set_breakpoints(folder / "kinds.forth", LINE[line])
    client.start(folder / "kinds.forth", **launch)


def test_the_stack_is_shown_by_kind_with_the_return_stack(client, folder):
    stop_at(client, folder, "shown")
    scopes = client.ask("scopes", frameId=client.top()["id"])["scopes"]
    assert [each["name"] for each in scopes] == ["Stack", "Locals", "Warp", "Memory"]
    assert [(each["name"], each["value"], each["type"]) for each in client.scope("Stack").values()] == [
        ("[0]", "-7", "integer"),
        ("y", "0.5", "float"),
        ("[2]", "true", "flag"),
        ("[3]", "X[2,3]", "address"),
        ("R: [0]", "6", "integer"),
    ]
    assert client.values("Locals") == {"count": "5"}


def test_the_warp_shows_each_lane_and_which_are_active(client, folder):
    client.set_breakpoints(folder / "squares.forth", lines_of(SQUARES)["odd"])
    client.start(folder / "squares.forth", thread=73)
    active, total, ids = client.scope("Warp").values()
    assert (active["value"], ids["value"]) == ("1, 3, 5, 7 (4 of 8)", "- 73 - 75 - 77 - 79")
    expected = {f"lane {lane}": str(sum_of_squares(72 + lane)) if lane % 2 else "inactive" for lane in range(8)}
    assert texts(client.variables(total)) == expected
    client.move("next", granularity="instruction")
    assert client.values("Warp")["[1]"] == "1000 in every active lane"


def test_memory_is_shown_by_rows_and_fields_as_it_is_at_the_step(client, folder):
    def body():
        return client.variables(client.scope("Memory")["BODIES"])["[1]"]

    stop_at(client, folder, "last")
    rows = client.variables(client.scope("Memory")["X"])
    assert rows["[1]"]["value"] == "[5.0, 6.0, 7.0, 8.0, 9.0]"
    assert texts(client.variables(rows["[2]"], start=3, count=10)) == {"[3]": "13.0", "[4]": "14.0"}
    assert body()["value"] == "{mass: 2.5, pos: [0.0, 0.0, 0.0]}"
    assert client.variables(client.variables(body())["pos"])["[2]"]["evaluateName"] == "BODIES[1].pos[2]"
    client.move("stepBack")
    assert client.variables(body())["mass"]["value"] == "0.0"


def test_a_long_array_comes_in_pages_or_else_in_ranges(client, folder):
    stop_at(client, folder, "last")
    long = client.scope("Memory")["LONG"]
    assert (long["value"], long["indexedVariables"]) == ("global i32[30000]", 30000)
    assert texts(client.variables(long, filter="indexed", start=29999, count=100)) == {"[29999]": "29999"}
    assert client.variables(long, filter="named") == {}
    ranges = client.variables(long)
    assert list(ranges) == ["[0..9999]", "[10000..19999]", "[20000..29999]"]
    assert texts(client.variables(ranges["[10000..19999]"], start=5, count=1)) == {"[10005]": "10005"}


def test_evaluating_names_elements_and_phrases(client, folder):
    stop_at(client, folder, "last", set={"X": list(range(100, 115))})
    phrases = {"x[1,2]": "107.0", "BODIES[1].mass": "2.5", "X": "global f32[3,5]", "0 4 X[]@ count @ 1+": "104.0 6"}
    assert {each: client.evaluate(each) for each in phrases} == phrases
    assert client.ask("evaluate", expression="1 2 +", context="repl")["result"] == "3"
    mistakes = {"nonesuch": "nonesuch", "X[3,0]": "out of range", "1.0 0 0 X[]!": "store", ":what": "the commands are"}
    for phrase, message in mistakes.items():
        with pytest.raises(RefusedError, match=message):
            client.evaluate(phrase)


def test_references_are_stale_after_a_step(client, folder):
    stop_at(client, folder, "shown")
    frame, array = client.top(), client.scope("Memory")["X"]
    client.move("next")
    client.scope("Memory")
    with pytest.raises(RefusedError, match="valid only until the thread moves"):
        client.variables(array)
    with pytest.raises(RefusedError, match="valid only until the thread moves"):
        client.scope("Stack", frame)
