"""The sanitizer on the command line: `run --sanitize`, and `test`."""

import json
from pathlib import Path

import pytest

from tests.cli.conftest import DOUBLE
from warpforth.runtime.kernel import Kernel

RACY = """\\! kernel racy
\\! param OUT f32[64]
\\! shared S f32[64,32]
\\! block 64
\\! expect OUT 63
TID-X S>F TID-X 0 S[]!  BARRIER
63 TID-X - 0 S[]@ TID-X OUT[]!
"""


def test_a_clean_run_prints_its_counts(shell):
    status, out, err = shell("warpforth run - --sanitize", stdin=RACY)
    rows = [line.split() for line in out.splitlines()]
    assert (status, err) == (0, "")
    assert ["OUT", "global", "0", "64", "0", "0", "256", "64", "once"] in rows
    assert "32 passes: 32-way bank conflicts" in out and "4 sectors: 100% coalesced" in out
    assert "expect: passed" in out and out.endswith("sanitizer: clean, with 1 barrier passed\n")


def test_a_finding_is_printed_as_an_error(shell):
    status, out, err = shell("warpforth run - --sanitize", stdin=RACY.replace("BARRIER", ""))
    assert status == 1 and "sanitizer: 1 finding" in out
    assert err.startswith("error[data-race]: `S[]@` reads `S[") and "<stdin>:7:14" in err and "writes it here" in err


def test_json(shell):
    status, out, _ = shell("warpforth run - --sanitize --json", stdin=RACY.replace("BARRIER", ""))
    result = json.loads(out)
    (race,) = result["findings"]
    assert (status, race["code"], race["line"], race["other"]["line"], race["count"]) == (1, "data-race", 7, 6, 64)
    assert result["counts"]["shared_loads"] == 64
    assert result["counts"]["arrays"]["OUT"]["writes"] == {"never": 0, "once": 64, "more than once": 0}


def test_a_race_in_a_library_is_shown_in_its_own_file(shell):
    Path("words.forth").write_text("\n: put  TID-X SWAP ! ;")
    Path("k.forth").write_text('\\! kernel k\n\\! include "words.forth"\n\\! param A i64[1]\n\\! block 2\nA put')
    _, out, err = shell("warpforth run k.forth --sanitize")
    assert "put: ! at words.forth:2:19" in out
    assert "--> k.forth:5:3" in err and "words.forth:2:19\n  |\n2 | : put  TID-X SWAP ! ;" in err
    assert "the other access is called here" not in err  # one call leads to both
    result = json.loads(shell("warpforth run k.forth --sanitize --json").out)
    (race,), (site,) = result["findings"], result["counts"]["sites"]
    trace = [
        {"file": str(Path("words.forth").resolve()), "line": 2, "column": 19, "word": "!"},
        {"file": "k.forth", "line": 5, "column": 3, "word": "put"},
    ]
    for each in (race, race["other"], site):
        assert (each["file"], each["line"], each["column"], each["trace"]) == ("k.forth", 5, 3, trace)


def test_a_right_answer_does_not_excuse_a_race(shell, device):
    Path("lucky.forth").write_text("\\! kernel k\n\\! param OUT i64[1]\n\\! block 2\n\\! expect OUT 1\n1 OUT !")
    status, out, _ = shell(f"warpforth test lucky.forth double.forth --device {device}")
    assert status == 1 and "data-race" in out and "FAIL lucky.forth" in out and "ok   double.forth" in out


@pytest.mark.parametrize(("option", "launches"), [("", [True, False]), ("--sanitize", [True])])
def test_a_test_runs_the_sanitizer_and_then_the_device_and_prints_once(shell, device, monkeypatch, option, launches):
    results, launch = [], Kernel.launch
    monkeypatch.setattr(Kernel, "launch", lambda *a, **k: results.append(launch(*a, **k)) or results[-1])
    status, out, _ = shell(f"warpforth test - --device {device} {option}", stdin=DOUBLE + "TID-X 0= IF 77 . THEN")
    assert (status, out.count(": 77\n")) == (0, 1)
    assert [each.counts is not None for each in results] == launches
    assert results[-1].device.startswith("cpu" if option else device)


@pytest.mark.parametrize(
    ("source", "status", "says"),
    [
        (": twice 2* ;", 1, "nothing ran"),
        (DOUBLE.replace("expect OUT", "input OUT"), 1, "nothing ran"),
        (DOUBLE.replace("20 40 60 80", "0").replace("block 4", "param N i64\n\\! grid N"), 2, "no thread ran"),
    ],
)
def test_a_test_in_which_nothing_runs_fails(shell, source, status, says):
    outcome = shell("warpforth test -", stdin=source)
    assert (outcome.status, says in outcome.out + outcome.err) == (status, True)


IN_ORDER = """\\! kernel in-order
\\! param OUT i32[4]
\\! scratch NEXT i32 zeroed
\\! grid 4
\\! expect OUT 0 1 2 3
1 NEXT ATOMIC+  DUP BID-X OUT[]!  BID-X = ASSERT
"""


def test_a_finding_names_the_seed_that_repeats_it(shell):
    status, out, err = shell("warpforth run - --sanitize --json", stdin=IN_ORDER)
    ((code, seed),) = [(each["code"], each["schedule_seed"]) for each in json.loads(out)["findings"]]
    assert (status, code) == (1, "assertion") and f"with schedule seed {seed}" in err
    status, _, err = shell(f"warpforth run - --schedule-seed {seed}", stdin=IN_ORDER)
    assert status == 1 and "error[assertion]" in err
    Path("in-order.forth").write_text(IN_ORDER)
    assert [shell(f"warpforth test in-order.forth --schedule-seed {each}").status for each in (0, seed)] == [0, 1]
