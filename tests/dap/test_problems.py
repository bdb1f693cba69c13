"""Faults, the sanitizer's findings, and endless loops."""

from unittest import mock

import psutil
import pytest

from tests.dap.client import RefusedError
from tests.dap.kernels import TROUBLE, lines_of
from warpforth.debugger import session
from warpforth.debugger.motions import Exit
from warpforth.frontend.program.checker import analyse
from warpforth.harness.workload import LaunchOptions, Workload

LINE = lines_of(TROUBLE)


def place(client):
    return client.ask("warpforth/state")["thread"], client.top()["line"]


def assert_running(client):
    """The adapter waits a while for a stop before it refuses, so the kernel is well into its loop after this."""
    with pytest.raises(RefusedError, match="notStopped"):
        client.frames(1)


def pause(client):
    assert client.move("pause", threadId=1)["reason"] == "pause"


@pytest.mark.parametrize("thread", [0, 4, 5])
def test_a_fault_stops_at_its_word_in_its_thread(client, folder, thread):
    stop = client.start(folder / "trouble.forth", kernel="outside", thread=thread)
    assert (stop["reason"], stop["description"], place(client)) == ("exception", "out-of-bounds", (4, LINE["outside"]))
    assert list(client.values("Stack").values()) == ["4", "4"]
    assert client.ask("exceptionInfo", threadId=stop["threadId"])["exceptionId"] == "out-of-bounds"
    assert client.output("stderr").startswith("error[out-of-bounds]")
    client.move("stepBack")
    with pytest.raises(RefusedError, match="has not stopped at a fault"):
        client.ask("exceptionInfo", threadId=stop["threadId"])
    assert client.move("continue")["reason"] == "exception"
    assert (client.move("continue"), client.events("exited")) == (None, [{"exitCode": 1}])


def test_without_debugging_a_fault_is_only_reported(client, folder):
    assert client.start(folder / "trouble.forth", kernel="outside", noDebug=True, stopOnEntry=True) is None
    assert (client.events("exited"), client.output("stderr")[:20]) == ([{"exitCode": 1}], "error[out-of-bounds]")


def test_a_launch_may_go_straight_to_its_problem(client, folder):
    client.set_breakpoints(folder / "trouble.forth", LINE["outside"])
    assert client.start(folder / "trouble.forth", kernel="outside", problem=0)["reason"] == "exception"
    assert client.start(folder / "trouble.forth", kernel="outside", problem=0, grid=1)["reason"] == "entry"
    assert "no such problem" in client.output("important")


def test_a_launch_can_do_without_the_sanitizer(client, folder):
    assert client.start(folder / "trouble.forth", kernel="race", sanitize=False) is None
    assert client.events("exited") == [{"exitCode": 0}]


@pytest.mark.sweep
def test_a_session_says_when_the_sanitizer_has_run_out_of_time(monkeypatch):
    monkeypatch.setattr(session, "_SANITIZING_SECONDS", 0)
    workload, console = Workload.prepare(analyse(TROUBLE, kernel="race")), mock.Mock()
    debugged = session.Session(workload, LaunchOptions(), session.Settings(sanitizes_at_end=True), console)
    assert debugged.start().run() == Exit(is_ok=True)
    debugged.close()
    assert "launch with `sanitize`" in console.logged.call_args.args[0]


@pytest.mark.parametrize("sanitize", [None, True])
def test_the_other_access_of_a_race_is_one_step_away(client, folder, sanitize):
    stop = client.start(folder / "trouble.forth", kernel="race", sanitize=sanitize)
    assert (stop["reason"], stop["description"]) == ("exception", "data-race")
    first, other = place(client), client.ask("threads")["threads"][1]
    assert other["name"].endswith("(the other access)")
    other_line = client.frames(other["id"])[0]["line"]
    client.move("warpforth/otherAccess")
    assert {first, place(client)} == {(3, LINE["write"]), (40, LINE["read"])}
    assert place(client)[1] == other_line
    client.move("warpforth/otherAccess")
    assert place(client) == first
    assert (client.move("continue"), client.events("exited")) == (None, [{"exitCode": 1}])


def test_an_endless_loop_answers_requests_and_can_be_paused_and_given_a_breakpoint(client, folder):
    client.launch(folder / "trouble.forth", kernel="endless")
    assert client.ask("threads")["threads"][0]["id"] == 1
    assert_running(client)
    pause(client)
    assert LINE["count"] <= client.top()["line"] <= LINE["count"] + 1
    client.move("stepBack")
    client.ask("continue", threadId=1)
    client.set_breakpoints(folder / "trouble.forth", LINE["count"])
    assert client.stop()["reason"] == "breakpoint"
    before = int(client.evaluate("OUT[0]"))
    client.move("continue")
    assert int(client.evaluate("OUT[0]")) == before + 1 > 1


def test_an_endless_loop_in_another_thread_can_be_paused(client, folder):
    client.launch(folder / "trouble.forth", kernel="endless", thread=1)
    assert_running(client)
    pause(client)
    assert client.top()["name"] == "endless (not started)"
    assert client.values("Stack") == {}
    running = client.ask("threads")["threads"][1]
    assert running["name"] == "Thread 0: block 0, thread 0 (was running)"
    assert client.frames(running["id"])[0]["name"] == "endless"


@pytest.mark.sweep
def test_a_pause_names_the_lane_that_the_others_wait_for(client, folder):
    client.start(folder / "trouble.forth", kernel="one-lane", stopOnEntry=True)
    client.ask("continue", threadId=1)
    assert_running(client)
    assert client.move("pause")["description"] == "Waits for thread 3"
    client.move("warpforth/selectThread", thread=3)
    assert place(client) == (3, LINE["spin"])


@pytest.mark.sweep
def test_a_thread_that_has_finished_waits_for_no_other(client, folder):
    client.launch(folder / "trouble.forth", kernel="late-spin")
    assert_running(client)
    assert client.move("pause", threadId=1)["description"] == "Finished"
    assert client.ask("threads")["threads"][1]["name"] == "Thread 1: block 1, thread 0 (was running)"


@pytest.mark.sweep
def test_an_endless_loop_under_the_sanitizer_can_be_paused(client, folder):
    client.launch(folder / "trouble.forth", kernel="endless", sanitize=True)
    assert_running(client)
    pause(client)
    assert "The sanitizer has not finished" in client.output("important")


def test_a_request_can_be_cancelled(client, folder):
    client.start(folder / "trouble.forth", kernel="endless", stopOnEntry=True)
    never_started = client.ask("threads")["threads"][1]
    seq = client.send("stackTrace", threadId=never_started["id"])
    client.ask("cancel", requestId=seq)
    assert client.response(seq)["message"] == "cancelled"
    assert client.move("next")["reason"] == "step"


@pytest.mark.sweep
def test_ending_a_session_ends_its_threads(client, folder):
    def threads_after_a_session():
        client.launch(folder / "trouble.forth", kernel="endless")
        assert_running(client)
        pause(client)
        client.evaluate("OUT[0]")
        client.ask("continue", threadId=1)
        client.ask("terminate")
        client.event("terminated")
        return psutil.Process(client.process.pid).num_threads()

    assert threads_after_a_session() >= max(threads_after_a_session() for _ in range(3)) - 1


@pytest.mark.parametrize("end", ["disconnect", pytest.param("close", marks=pytest.mark.sweep)])
def test_an_endless_loop_leaves_no_process(fresh, folder, end):
    fresh.launch(folder / "trouble.forth", kernel="endless")
    assert_running(fresh)
    assert psutil.Process(fresh.process.pid).children(recursive=True) == []
    if end == "close":
        fresh.process.stdin.close()
    else:
        fresh.ask("disconnect")
        fresh.event("terminated")
    assert fresh.process.wait(30) == 0
