import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support import ROOT
from warpforth.cli.reports.trace import print_texts

SUMS = """\\! kernel sums
\\! const STEP 10
\\! param OUT i64[2,4]
\\! param SCALE f64
\\! grid 2
\\! block 2 2
\\! input SCALE 0.5
\\! include "lib/twice.forth"
: keep { total -- }
  total BID-X TID-Y 2 * TID-X + OUT[]! ;

TID-X TID-Y BID-X { x y block }
7
2 0 DO
  I STEP * + twice
LOOP
SCALE  x 0=  0 1 OUT[]
2DROP DROP
y IF
  1+
THEN
x + keep
"""
TWICE = ": twice ( n -- 2n )\n  2 * ;\n"
ENDLESS = "\\! kernel endless\n\\! param N i64\n0 BEGIN\n  1+\nDUP N = UNTIL DROP\n"


@pytest.fixture
def trace(shell):
    Path("lib").mkdir()
    Path("lib/twice.forth").write_text(TWICE)
    Path("sums.forth").write_text(SUMS)
    return lambda options, source=None: shell(
        f"warpforth trace {'-' if source else 'sums.forth'} {options}", stdin=source or ""
    )


def entries(outcome):
    assert (outcome.status, outcome.err) == (0, "")
    return json.loads(outcome.out)


def test_json_has_an_entry_each_time_that_a_line_is_finished(trace):
    found = entries(trace("--thread 5 --json"))
    assert [(Path(each["file"]).stem, each["line"], each["stack"]) for each in found] == [
        ("sums", 12, []),
        ("sums", 13, [7]),
        ("sums", 14, [7]),
        ("twice", 2, [14]),
        ("sums", 15, [14]),
        ("sums", 16, [14]),
        ("twice", 2, [48]),
        ("sums", 15, [48]),
        ("sums", 16, [48]),
        ("sums", 17, [48, 0.5, 0, "OUT[0,1]"]),
        ("sums", 18, [48]),
        ("sums", 19, [48]),
        ("sums", 9, []),
        ("sums", 10, []),
        ("sums", 22, []),
    ]
    top_level = {"x": 1, "y": 0, "block": 1}
    assert found[0] == {"file": "sums.forth", "line": 12, "stack": [], "locals": top_level}
    assert [each["locals"] for each in found[-3:]] == [{"total": 49}, {"total": 49}, top_level]
    assert found[3]["locals"] == {}


def test_text_has_each_line_with_its_state_beside_it(trace):
    assert trace("--thread 2 --line 15").out.splitlines() == [
        "sums: thread 2 (block (0, 0, 0), thread (0, 1, 0))",
        "15 |   I STEP * + twice  ( 14 )  { x=0 y=1 block=0 }",
        "15 |   I STEP * + twice  ( 48 )  { x=0 y=1 block=0 }",
    ]
    assert trace("--thread 2").out.splitlines()[4].split() == ["twice.forth:2", "|", "2", "*", ";", "(", "14", ")"]


def test_a_line_of_an_included_file(trace):
    assert [each["stack"] for each in entries(trace("--thread 0 --line twice.forth:2 --json"))] == [[14], [48]]


def test_runs_options_apply(trace):
    found = entries(
        trace("--thread 7 --block 2 --grid 1,4 --set SCALE=inf -D STEP=1 --no-fma --schedule-seed 4 --line 17 --json")
    )
    assert [(each["stack"][:2], each["locals"]["x"]) for each in found] == [([30, "Infinity"], 1)]


@pytest.mark.parametrize(
    ("loop", "times"), [("3 0 DO I + LOOP", 1), ("3 0 DO\nI + LOOP", 3), ("BEGIN 1+ DUP 3 = UNTIL", 1)]
)
def test_a_loop_repeats_a_line_only_if_it_opens_on_an_earlier_one(trace, loop, times):
    last = 3 + loop.count("\n")
    found = entries(trace(f"--thread 0 --line {last} --json", f"\\! kernel k\n0\n{loop}\nDROP"))
    assert (len(found), found[-1]["stack"]) == (times, [3])


def test_a_line_that_the_thread_never_runs(trace):
    assert trace("--thread 0 --line 20 --json") == (0, "[]\n", "note: thread 0 never runs line 20 of sums.forth\n")


def test_the_stores_to_an_element(trace):
    call = {"file": "sums.forth", "line": 22, "column": 5, "word": "keep"}
    store = {
        "thread": 7,
        "file": "sums.forth",
        "line": 10,
        "column": 33,
        "word": "OUT[]!",
        "calls": [call],
        "value": 50,
    }
    assert entries(trace("--writer OUT[1,3] --json")) == [store]
    assert trace("--writer out[7]").out.splitlines() == [
        "thread 7 (block (1, 0, 0), thread (1, 1, 0)) stores 50 in OUT[1,3]",
        "  by OUT[]! at sums.forth:10:33",
        "  in keep at sums.forth:22:5",
    ]
    assert trace("--writer OUT[1,3] --thread 6") == (0, "", "note: thread 6 never stores to `OUT[1,3]`\n")
    assert trace("--writer OUT[1,3] --grid 1 --json") == (0, "[]\n", "note: no thread stores to `OUT[1,3]`\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give --thread N"),
        ("--thread 8", "thread 8"),
        ("--thread -1", "thread -1"),
        ("--writer OUT[0,0] --thread 8", "thread 8"),
        ("--thread 0 --line 11", "line 11 of sums.forth has no code: try line 10 or 12"),
        ("--thread 0 --line 23", "there is no line 23 in sums.forth, which has 22 lines"),
        ("--thread 0 --line x", "--line takes a line's number"),
        ("--thread 0 --line other.forth:1", "`other.forth` names none of the kernel's files"),
        ("--thread 0 --timeout 0", "the timeout is a finite number"),
        ("--writer OUT[2,0]", "the element [2,0] is out of range for `OUT`, whose shape is [2,4]"),
        ("--writer OUT[0,0] --line 12", "--line cannot go with --writer"),
    ],
)
def test_a_wrong_call_is_refused(trace, options, message):
    status, out, err = trace(f"{options} --json")
    assert (status, out) == (2, "") and message in err


def test_a_file_with_errors(trace):
    status, out, err = trace("--thread 0 --json", "\\! kernel k\nDROP")
    assert (status, out) == (1, "") and "stack-underflow" in err


@pytest.mark.parametrize("thread", [0, 1])
def test_a_fault_ends_the_trace(trace, thread):
    status, out, err = trace(f"--thread {thread} --json", "\\! kernel k\n\\! block 2\n6\nTID-X 1- /\nDROP")
    assert (status, [each["stack"] for each in json.loads(out)]) == (1, [[6]])
    assert "error[division-by-zero]" in err
    assert ("thread 0 did not finish, because thread 1 faulted" in err) == (thread == 0)


def test_what_the_kernel_prints_stays_out_of_the_json(trace):
    assert [each["stack"] for each in entries(trace("--thread 0 --json", "\\! kernel k\n5 DUP .\nDROP"))] == [[5], []]


def test_a_timeout_ends_an_endless_trace(trace):
    status, out, err = trace("--thread 0 --line 4 --timeout 0.2 --json", ENDLESS)
    stacks = [each["stack"] for each in json.loads(out)]
    assert status == 1 and "error[timeout]" in err
    assert stacks == [[n + 1] for n in range(len(stacks))]


@pytest.mark.sweep
def test_an_endless_trace_streams_until_its_reader_leaves():
    command = [sys.executable, "-m", "warpforth", "trace", "-", "--thread", "0", "--line", "4"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        process.stdin.write(ENDLESS)
        process.stdin.close()
        lines = [process.stdout.readline() for _ in range(4)]
        process.stdout.close()
        assert (lines[-1], process.stderr.read()) == ("4 |   1+  ( 3 )\n", "")
        assert process.wait(60) == 141


def test_output_is_printed_in_batches_but_does_not_wait_for_the_next_item(monkeypatch):
    printed, has_printed = [], threading.Event()
    monkeypatch.setattr("click.echo", lambda text, nl: (printed.append(text), has_printed.set()))

    def texts():
        yield "first"
        assert has_printed.wait(30)
        yield from "x" * 10_000

    assert print_texts(texts())
    assert (printed[0], "".join(printed[1:])) == ("first", "x" * 10_000)
    assert len(printed) < 1000
