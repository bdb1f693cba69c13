"""Steps in both directions, call stacks, and the choice of a thread."""

import pytest

from tests.dap.client import RefusedError
from tests.dap.kernels import KINDS, SQUARE, SQUARES, lines_of, sum_of_squares

LINE = lines_of(SQUARES)


def stack(client):
    return list(client.values("Stack").values())


def word(client):
    frame = client.top()
    with open(frame["source"]["path"], encoding="utf-8") as file:  # noqa: PTH123
        units = file.read().splitlines()[frame["line"] - 1].encode("utf-16-le")
    return units[2 * frame["column"] - 2 : 2 * frame["endColumn"] - 2].decode("utf-16-le")


def run_to(client, path, line, **launch):
    client.set_breakpoints(path, line)
    assert client.start(path, **launch)["reason"] == "breakpoint"
    client.set_breakpoints(path)


def test_stepping_back_by_lines_retraces_stepping_over_them(client, folder):
    assert client.start(folder / "squares.forth", thread=5, stopOnEntry=True)["reason"] == "entry"
    names = ["first", "zero", "do", *["body", "loop"] * 3, "if", "odd"]
    lines = [*(LINE[name] for name in names), LINE["odd"] + 1, LINE["store"], LINE["last"]]
    seen, stops = [], []
    for _ in lines:
        seen.append((client.top()["line"], stack(client)))
        stops.append(client.move("next"))
    assert {stop["reason"] for stop in stops} == {"step"}
    assert [stop.get("description") for stop in stops[-2:]] == [None, "Finished"]
    assert [line for line, _ in seen] == lines
    assert seen[-2] == (LINE["store"], [str(sum_of_squares(5) + 1000)])
    for expected in [*reversed(seen), seen[0]]:
        client.move("stepBack")
        assert (client.top()["line"], stack(client)) == expected


def test_stepping_off_the_last_line_shows_the_end_and_then_ends_the_session(client, folder):
    run_to(client, folder / "squares.forth", LINE["last"])
    assert client.move("next")["reason"] == "step"
    assert client.move("next") is None
    assert client.events("exited") == [{"exitCode": 0}]


def test_a_loop_that_comes_back_to_the_start_of_a_line_runs_it_anew(client, folder):
    turn = lines_of(KINDS)["turn"]
    run_to(client, folder / "kinds.forth", turn)
    totals = []
    while client.top()["line"] == turn:
        totals += stack(client)
        client.move("next")
    assert totals == ["0", "0", "1", "3"]
    client.move("stepBack")
    assert (word(client), stack(client)) == ("I", ["3"])


def test_stepping_in_and_out_through_an_included_file(client, folder):
    run_to(client, folder / "squares.forth", LINE["body"], thread=6)
    for _ in range(3):
        client.move("stepIn")
    frames = client.frames()
    assert [(each["name"], each["source"]["path"], each["line"]) for each in frames] == [
        ("square", str(folder / "lib/square.forth"), lines_of(SQUARE)["multiply"]),
        ("add-square", str(folder / "squares.forth"), LINE["call"]),
        ("squares", str(folder / "squares.forth"), LINE["body"]),
    ]
    assert [client.values("Locals", each) for each in frames] == [{}, {"n": "6"}, {"id": "6", "I": "0"}]
    assert [client.evaluate("n 1+", frames[1]), client.evaluate("id 2 *", frames[2])] == ["7", "12"]
    page = client.ask("stackTrace", threadId=client.thread_id, startFrame=1, levels=1)
    assert ([each["name"] for each in page["stackFrames"]], page["totalFrames"]) == (["add-square"], 3)
    client.move("stepOut")
    assert (word(client), stack(client)) == ("+", ["0", "36"])
    client.move("restartFrame", frameId=client.top()["id"])
    assert (client.top()["line"], client.values("Stack")) == (LINE["bind"], {"total": "0", "n": "6"})
    assert client.evaluate("n") == "6"
    client.move("stepBack")
    assert (client.top()["line"], word(client)) == (LINE["body"], "id")


def test_stepping_by_word(client, folder):
    def words(command, steps):
        return [client.move(command, granularity="instruction") and word(client) for _ in range(steps)]

    run_to(client, folder / "squares.forth", LINE["body"])
    assert words("next", 4) == ["I", "+", "add-square", "LOOP"]
    assert words("stepBack", 5) == [";", "+", ";", "*", "DUP"]
    assert words("stepIn", 3) == ["*", ";", "+"]


def test_a_replaced_hook_is_a_frame_with_a_source_of_its_own(client, folder):
    run_to(client, folder / "kinds.forth", lines_of(KINDS)["values"], defines={"twice": "2.0 F*"})
    client.move("stepIn")
    frame = client.top()
    reference = frame["source"]["sourceReference"]
    assert (frame["name"], client.ask("source", sourceReference=reference)["content"]) == ("twice", "2.0 F*")


def test_another_thread_is_shown_at_the_same_place_if_it_gets_there(client, folder):
    program = folder / "squares.forth"
    client.set_breakpoints(program, {"line": LINE["loop"], "hitCondition": "2"}, LINE["odd"])
    client.start(program, thread=5)
    threads = client.ask("threads")["threads"]
    assert [each["name"] for each in threads] == [
        f"Thread {number}: block {number // 40}, thread {number % 40}" for number in (5, 0, 6, 37, 45, 79)
    ]
    for number, thread in zip((5, 0, 6, 37, 45, 79), threads, strict=True):
        frame = client.frames(thread["id"])[0]
        assert (frame["line"], *client.values("Stack", frame).values()) == (
            LINE["loop"],
            str(sum_of_squares(number, 2)),
        )
    assert client.move("continue", threadId=threads[-1]["id"])["threadId"] == threads[-1]["id"]
    assert (client.top()["line"], stack(client)) == (LINE["odd"], [str(sum_of_squares(79))])
    client.move("warpforth/selectThread", block=[1], thread=[1])
    assert (client.top()["line"], stack(client)) == (LINE["odd"], [str(sum_of_squares(41))])
    client.move("warpforth/selectThread", thread=42)
    assert (client.top()["line"], client.ask("warpforth/state")["thread"]) == (LINE["first"], 42)
    client.ask("evaluate", expression=":thread 41", context="repl")
    client.stop()
    assert client.top()["line"] == LINE["odd"]
    for thread in (80, -1, [40]):
        with pytest.raises(RefusedError, match="there is no thread"):
            client.ask("warpforth/selectThread", thread=thread)


def test_going_to_the_last_store_to_an_element(client, folder):
    stop = client.start(folder / "squares.forth", writer="out[1,3]")
    assert (stop["reason"], word(client)) == ("data breakpoint", "OUT[]!")
    assert stack(client) == [str(sum_of_squares(43) + 1000), "1", "3"]
    client.move("warpforth/goToWriter", element="OUT[0,2]")
    assert stack(client) == [str(sum_of_squares(2)), "0", "2"]
    assert client.start(folder / "squares.forth", writer="OUT[1,3]", grid=1)["reason"] == "entry"
    assert client.output("important") == "Nothing stores to `OUT[1,3]`.\n"


def test_the_values_of_the_lines_that_have_run(client, folder):
    run_to(client, folder / "squares.forth", LINE["if"], thread=2)
    found = client.ask("warpforth/lineValues", frameId=client.top()["id"])["lines"]
    total = str(sum_of_squares(2))
    assert {each["line"]: [value["value"] for value in each["stack"]] for each in found} == {
        LINE["first"]: [],
        LINE["zero"]: ["0"],
        LINE["do"]: ["0"],
        LINE["body"]: [total],
        LINE["loop"]: [total],
    }
    assert [each["text"] for each in found[:2]] == ["id=2", "( 0 )"]
