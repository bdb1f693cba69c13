"""Each kind of breakpoint, forwards and backwards."""

import pytest

from tests.dap.kernels import SQUARE, SQUARES, TROUBLE, lines_of, sum_of_squares

LINE = lines_of(SQUARES)


def turns(client, command):
    """The loop's index at each stop at a breakpoint, until there is none."""
    found = []
    while (stop := client.move(command)) and stop["reason"] == "breakpoint":
        found.append(int(client.values("Locals", client.frames()[-1])["I"]))
    return found


def start(client, folder, **launch):
    client.start(folder / "squares.forth", stopOnEntry=True, stopAtEnd=True, **launch)


def test_a_line_stops_once_for_each_time_that_it_runs_in_either_direction(client, folder):
    start(client, folder)
    client.set_breakpoints(folder / "squares.forth", LINE["body"])
    assert (turns(client, "continue"), turns(client, "reverseContinue")) == ([0, 1, 2], [2, 1, 0])
    assert client.top()["line"] == LINE["first"]


def test_the_first_line_stops_a_launch_and_a_breakpoint_stops_a_step_over_its_word(client, folder):
    [first] = client.set_breakpoints(folder / "squares.forth", LINE["first"])
    [inner] = client.set_breakpoints(folder / "lib/square.forth", lines_of(SQUARE)["multiply"])
    assert client.start(folder / "squares.forth")["hitBreakpointIds"] == [first["id"]]
    assert [client.move("next").get("hitBreakpointIds") for _ in range(4)] == [None, None, None, [inner["id"]]]


def test_a_breakpoint_moves_to_code_or_says_why_it_cannot(client, folder):
    start(client, folder)
    lines = [LINE["comment"], LINE["head"], LINE["unused"], LINE["after"], 10**30, 0]
    found = client.set_breakpoints(folder / "squares.forth", *lines, {"line": LINE["if"], "hitCondition": "% 0"})
    assert [(each["verified"], each["line"]) for each in found[:2]] == [(True, LINE["first"]), (True, LINE["bind"])]
    found += client.set_breakpoints(folder / "kinds.forth", 12)
    assert [(each["verified"], each["message"]) for each in found[2:]] == [
        (False, "this kernel never runs this line"),
        (False, "there is no code at or after this line"),
        (False, "there is no code at or after this line"),
        (False, "there is no line 0"),
        (False, "a hit count is a number, or a test such as `>= 5` or `% 5`, not `% 0`"),
        (False, "this kernel does not use this file"),
    ]


def test_a_column_counts_utf16_code_units(client, folder):
    start(client, folder, thread=4)
    source, line = {"path": str(folder / "squares.forth")}, LINE["store"]
    found = client.ask("breakpointLocations", source=source, line=line)["breakpoints"]
    assert [(each["column"], each["endColumn"]) for each in found] == [(8, 13), (14, 19), (20, 26)]
    [placed] = client.set_breakpoints(source["path"], {"line": line, "column": 19})
    client.move("continue")
    assert (placed["column"], client.top()["column"]) == (20, 20)
    assert list(client.values("Stack").values()) == [str(sum_of_squares(4)), "0", "4"]


def test_conditions_and_hit_counts_give_the_same_stops_in_either_direction(client, folder):
    start(client, folder, defines={"TURNS": 200})
    for behaviour, expected in [
        ({"condition": "I 150 ="}, [150]),
        ({"hitCondition": "% 70"}, [69, 139]),
        ({"hitCondition": ">= 199"}, [198, 199]),
        ({"condition": "I 1 AND", "hitCondition": "3"}, [5]),
    ]:
        client.set_breakpoints(folder / "squares.forth", {"line": LINE["body"], **behaviour})
        assert (turns(client, "continue"), turns(client, "reverseContinue")) == (expected, expected[::-1])


@pytest.mark.sweep
def test_breakpoints_and_steps_cross_the_windows_of_a_long_loop(client, folder):
    start(client, folder, defines={"TURNS": 100_000})
    client.set_breakpoints(
        folder / "lib/square.forth", {"line": lines_of(SQUARE)["multiply"], "hitCondition": "% 30000"}
    )
    expected = [29_999, 59_999, 89_999]
    assert (turns(client, "continue"), turns(client, "reverseContinue")) == (expected, expected[::-1])
    client.move("continue")
    client.move("warpforth/selectThread", thread=50)
    assert list(client.values("Stack").values()) == [str(sum_of_squares(50, 29_999)), str(50 + 29_999)]


def test_a_condition_with_a_mistake_stops_and_says_so(client, folder):
    client.set_breakpoints(folder / "squares.forth", {"line": LINE["if"], "condition": "nonesuch"})
    assert client.start(folder / "squares.forth")["reason"] == "breakpoint"
    assert "cannot evaluate the condition `nonesuch`" in client.output("important")


def test_a_log_point_and_the_kernel_print_without_stopping(client, folder):
    client.set_breakpoints(folder / "squares.forth", {"line": LINE["loop"], "logMessage": "turn {I}: {DUP}"})
    assert client.start(folder / "squares.forth", thread=2) is None
    assert client.output("console") == "turn 0: 4\nturn 1: 13\nturn 2: 29\n"
    assert client.output("stdout").split()[-1] == "3"


def test_printing_comes_when_it_has_run_and_only_once(client, folder):
    client.set_breakpoints(folder / "squares.forth", LINE["last"])
    client.start(folder / "squares.forth", thread=3)
    assert client.output("stdout") == ""
    client.move("next")
    assert client.output("stdout").split()[-1] == "3"
    client.move("stepBack")
    assert (client.move("continue"), client.output("stdout")) == (None, "")
    assert "thread (" not in client.standard_error  # where the sanitizer's run might repeat it


@pytest.mark.sweep
def test_each_line_is_printed_once_when_blocks_interleave(client, folder):
    program, texts = folder / "trouble.forth", []
    for breakpoints in ([], [lines_of(TROUBLE)["greeted"]]):
        client.set_breakpoints(program, *breakpoints)
        if client.start(program, kernel="greet", thread=2, scheduleSeed=5):
            client.move("continue")
        texts.append(client.output("stdout").splitlines())
    assert texts[0] != texts[1]
    assert sorted(texts[1]) == texts[0]
    assert len(set(texts[0])) == 6 * 3


def test_a_breakpoint_on_a_word(client, folder):
    start(client, folder)
    found = client.ask("setFunctionBreakpoints", breakpoints=[{"name": "SQUARE"}, {"name": "unused"}])["breakpoints"]
    assert [each["verified"] for each in found] == [True, False]
    assert (client.move("continue")["reason"], client.top()["name"]) == ("function breakpoint", "square")


def test_a_data_breakpoint_on_an_element_of_the_memory(client, folder):
    start(client, folder, thread=44)
    row = client.variables(client.scope("Memory")["OUT"])["[1]"]
    info = client.ask("dataBreakpointInfo", variablesReference=row["variablesReference"], name="[4]")
    assert (info["dataId"], client.ask("dataBreakpointInfo", name="id")["dataId"]) == ("OUT[1,4]", None)
    client.ask("setDataBreakpoints", breakpoints=[{"dataId": info["dataId"]}])
    stops = [client.move(each)["reason"] for each in ("continue", "continue", "reverseContinue")]
    assert (stops, client.top()["line"]) == (["data breakpoint", "end", "data breakpoint"], LINE["store"])
