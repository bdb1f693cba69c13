"""`--sanitize` on the command line."""

import json
from pathlib import Path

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


def test_a_right_answer_does_not_excuse_a_race(shell):
    Path("lucky.forth").write_text("\\! kernel k\n\\! param OUT i64[1]\n\\! block 2\n\\! expect OUT 1\n1 OUT !")
    assert shell("warpforth test lucky.forth double.forth").status == 0
    status, out, _ = shell("warpforth test lucky.forth double.forth --sanitize")
    assert status == 1 and "FAIL lucky.forth" in out and "ok   double.forth" in out
