"""Searches that try a breakpoint at many hits at once."""

import numpy as np
import pytest

from tests.debugger.tracing import points_at, traced
from warpforth.debugger.breakpoints import Behaviour, Breakpoint, Search, Trigger, hit_test
from warpforth.debugger.watches import Watch

TURNS = 20_000  # which fill several windows
CODE = f"""
VARIABLE total  0e FVALUE half
: note {{ n -- }} n NEGATE DROP ;
{TURNS} 0 DO  I S>F 2e F/ TO half  I 2 MOD IF I note ELSE I note THEN  I total +!  LOOP
total @ 0 OUT[]!
"""


@pytest.fixture(scope="module")
def kernel():
    args = {"X": np.arange(TURNS), "OUT": np.zeros(1, np.int64)}
    return traced(f"precision f32 | param X i64[{TURNS}] | param OUT i64[1] | block 4", CODE, args)


def stops(kernel, behaviour, *, backward):
    """The turn of each stop at `NEGATE`, and whether it is for an error."""
    at = np.isin(np.arange(len(kernel.points)), list(points_at(kernel, "NEGATE")))
    breakpoints, found = [Breakpoint(1, kernel, Trigger.at_each(at), behaviour)], []
    with kernel.trace(3) as trace:
        position = trace.ending().steps - 1 if backward else 0
        while hit := (search := Search(trace, position, print, backward=backward)).run(breakpoints, None, None):
            found.append((trace.step(hit.step).locals["n"].number, bool(hit.error)))
            position = search.position
    return found


@pytest.mark.parametrize(
    ("condition", "hits", "turns"),
    [
        ("", "% 9000", [8_999, 17_999]),
        ("", "9" * 20, []),
        ("n 3 MOD 0=", "% 3000", [8_997, 17_997]),
        pytest.param("DUP TID-X + 15003 =", "", [15_000], marks=pytest.mark.sweep),
        pytest.param("half 7000.5e F=", "", [14_001], marks=pytest.mark.sweep),
        pytest.param("half 9999e F- 0e FMAX", "", [19_999], marks=pytest.mark.sweep),
        pytest.param(f"total @ {sum(range(12_345))} =", "", [12_345], marks=pytest.mark.sweep),
        pytest.param("n X[]@ 11111 =", "", [11_111], marks=pytest.mark.sweep),
        pytest.param("0", "", [], marks=pytest.mark.sweep),
    ],
)
def test_a_search_finds_rare_stops_without_trying_each_hit(kernel, monkeypatch, condition, hits, turns):
    tried, holds = [], Watch.holds
    monkeypatch.setattr(Watch, "holds", lambda *args: tried.append(1) or holds(*args))
    behaviour, expected = Behaviour(condition, hit_test(hits) if hits else None), [(turn, False) for turn in turns]
    assert stops(kernel, behaviour, backward=False) == expected
    assert stops(kernel, behaviour, backward=True) == expected[::-1]
    assert len(tried) < TURNS / 2


@pytest.mark.sweep
def test_a_condition_that_fails_at_one_hit_stops_there_and_at_no_other(kernel):
    behaviour, expected = Behaviour("n 9000 = X[]@  n 9001 = OR"), [(9_000, True), (9_001, False)]
    assert stops(kernel, behaviour, backward=False) == expected
    assert stops(kernel, behaviour, backward=True) == expected[::-1]
