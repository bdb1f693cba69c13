"""The orders and the conventions that the protocol allows, and messages that it does not."""

import pytest

from tests.dap.client import RefusedError
from tests.dap.kernels import SQUARE, SQUARES, WRONG, lines_of, sum_of_squares

LINE = lines_of(SQUARES)


def test_a_client_that_counts_from_0_uses_uris_and_configures_before_it_launches(fresh, folder):
    with pytest.raises(RefusedError, match="`initialize` must come before `threads`"):
        fresh.ask("threads")
    fresh.initialize(linesStartAt1=False, columnsStartAt1=False, pathFormat="uri")
    uri = (folder / "squares.forth").as_uri()
    moved, unused, _ = fresh.set_breakpoints(uri, LINE["head"] - 1, LINE["unused"] - 1, LINE["after"] - 1)
    assert (moved["verified"], moved["line"]) == (True, LINE["bind"] - 1)
    fresh.ask("setExceptionBreakpoints", filters=[])
    fresh.ask("configurationDone")
    fresh.ask("launch", program=uri)
    fresh.stop()
    changed = {each["breakpoint"]["id"]: each["breakpoint"]["verified"] for each in fresh.events("breakpoint")}
    assert changed[unused["id"]] is False
    frame = fresh.top()
    assert (frame["source"]["path"], frame["line"], frame["column"]) == (uri, LINE["bind"] - 1, 2)
    for _ in range(2):  # with no wait for the stops
        fresh.send("stepIn", threadId=1)
    assert fresh.top()["source"]["path"] == (folder / "lib/square.forth").as_uri()


@pytest.mark.sweep
def test_a_client_that_sends_all_its_requests_at_once(fresh, folder):
    source = {"path": str(folder / "squares.forth")}
    fresh.send("initialize", adapterID="warpforth")
    fresh.send("launch", program=source["path"], thread=7)
    early = fresh.send("continue", threadId=1)
    fresh.send("setBreakpoints", source=source, lines=[LINE["if"]])
    fresh.send("configurationDone")
    assert fresh.stop()["reason"] == "breakpoint"
    assert list(fresh.values("Stack").values()) == [str(sum_of_squares(7))]
    assert "waits for `configurationDone`" in fresh.response(early)["message"]


def test_a_breakpoint_through_a_link_and_a_relative_program(client, folder, tmp_path):
    (link := tmp_path / "link.forth").symlink_to(folder / "lib/square.forth")
    client.set_breakpoints(link, lines_of(SQUARE)["multiply"])
    client.start("squares.forth", cwd=str(folder))
    assert [each["source"]["path"] for each in client.frames()[:2]] == [str(link), str(folder / "squares.forth")]
    client.set_breakpoints(link)
    client.set_breakpoints(folder / "lib/square.forth", 1)  # so that it is known by this path again


def test_unsaved_texts_take_the_place_of_files_and_a_restart_takes_new_ones(client, folder):
    name, library = "untitled:Untitled-1", str(folder / "lib/square.forth")
    launch = {"program": name, "thread": 2, "includePath": [str(folder)], "texts": {name: SQUARES}}
    client.set_breakpoints(name, LINE["if"])
    client.start(**launch)
    assert (client.top()["source"]["path"], client.evaluate("DUP")) == (name, str(sum_of_squares(2)))
    with pytest.raises(RefusedError, match="unknown-word"):
        client.ask("restart", arguments=launch | {"texts": {name: SQUARES, library: ": square nonesuch ;"}})
    assert client.top()["line"] == LINE["if"]
    client.move("restart", arguments=launch | {"texts": {name: SQUARES, library: ": square ( n -- n ) ;"}})
    assert client.evaluate("DUP") == str(2 + 3 + 4)
    client.move("next")
    client.move("restart")
    assert (client.top()["line"], client.evaluate("DUP")) == (LINE["if"], str(2 + 3 + 4))
    client.set_breakpoints(name)


def test_a_file_with_errors_fails_the_launch_with_its_diagnostics(client, folder):
    with pytest.raises(RefusedError, match=r"^wrong.forth:3:5: error\[unknown-word\]: unknown word `plus`$"):
        client.launch(folder / "wrong.forth")
    [output] = client.events("output")
    assert (output["source"]["name"], output["line"], output["column"]) == (
        "wrong.forth",
        lines_of(WRONG)["mistake"],
        5,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"thread": 80}, "80"),
        ({"thread": -1}, "-1"),
        ({"thread": "1"}, '`thread` is a whole number, not `"1"`'),
        ({"thread": True}, "`thread` is a whole number, not `true`"),
        ({"program": "nonesuch.forth"}, "cannot read `nonesuch.forth`: No such file"),
        ({"program": "a\0b"}, "cannot read"),
        ({"program": "."}, "not a regular file"),
        ({"defines": {"NONESUCH": 1}}, "NONESUCH"),
        ({"defines": {"TURNS": [1]}}, "TURNS"),
        ({"defines": ["TURNS=1"]}, "`defines` is an object, not a list"),
        ({"kernel": "other"}, "`other`"),
        ({"includePath": [1]}, r"`includePath\[0\]` is a string"),
        ({"set": {"OUT": "x"}}, "`OUT`"),
        ({"set": {"OUT": "\ud800"}}, "not valid Unicode"),
        ({"program": "file://["}, "not a file's URI"),
        ({"grid": "2"}, "the grid is one to three integers"),
        ({"block": 5000}, "block"),
        ({"scheduleSeed": "x"}, "the schedule's seed"),
        ({"writer": "OUT[2,0]"}, "out of range"),
        ({"cwd": "nonesuch"}, "which is `cwd`"),
    ],
)
def test_a_wrong_launch_says_what_is_wrong(client, folder, arguments, message):
    with pytest.raises(RefusedError, match=message):
        client.launch(**{"program": folder / "squares.forth", **arguments})


def test_a_wrong_request_says_what_is_wrong_and_changes_nothing(client, folder):
    client.start(folder / "squares.forth", stopOnEntry=True)
    for command, arguments, message in [
        ("nonesuch", {}, "the adapter has no request `nonesuch`"),
        ("initialize", {}, "only once"),
        ("attach", {}, "use `launch`"),
        ("launch", {}, "launched already"),
        ("scopes", {}, "`frameId` is missing"),
        ("stackTrace", {"threadId": 99}, "no thread with the id 99"),
        ("next", {"granularity": "{word}"}, "`granularity` is"),
        ("variables", {"variablesReference": 10**40}, "there is no variable reference"),
        ("stackTrace", {"levels": -1}, "`levels` cannot be negative"),
        ("setBreakpoints", {"source": {}}, "`source.path` is missing"),
        ("setBreakpoints", {"source": {"path": "a"}, "breakpoints": [{"line": 1.5}]}, r"`breakpoints\[0\].line` is a"),
        ("source", {"sourceReference": 99}, "no such source"),
        ("warpforth/otherAccess", {}, "has not stopped at a race"),
    ]:
        with pytest.raises(RefusedError, match=message):
            client.ask(command, **arguments)
    assert client.top()["line"] == LINE["first"]


def framed(body):
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


MALFORMED = {
    "a message starts with a `Content-Length` header, not `hello`": b"hello\r\nthere\r\n\r\n",
    "`Content-Length` is a number of bytes, not `-5`": b'Content-Length: -5\r\n\r\n{"seq": 1}',
    "the limit is 64 MiB": b"Content-Length: 99999999999999999999\r\n\r\n" + b"x" * 5000,
    "has no `Content-Length`": b'Content-Type: json\r\n\r\n{"seq": 1}',
    "not JSON: Expecting": framed(b"{nope"),
    "not JSON: 'utf-8'": framed(b'"\xff"'),
    "not JSON: maximum recursion": framed(b"[" * 200_000),
    "not a JSON object": framed(b"[]"),
    "a request has a whole number as `seq`": framed(b'{"seq": "1", "type": "request", "command": "threads"}'),
    "`arguments` is an object": framed(b'{"seq": 0, "type": "request", "command": "threads", "arguments": 1}'),
}


@pytest.mark.parametrize("message", MALFORMED)
def test_a_malformed_message_is_reported_and_the_next_is_answered(client, message):
    client.write(MALFORMED[message])
    assert "threads" in client.ask("threads")
    assert message in client.response(0)["message"]
    assert not [each for each in client.backlog if each["type"] == "response"]
