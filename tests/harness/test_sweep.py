"""Sweeps, driven from Python with no command line."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives
from warpforth.frontend.program.checker import analyse
from warpforth.harness import timing
from warpforth.harness.sweep import Sweep, configurations
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.runtime.kernel import kernel_of

# It doubles the first COUNT elements, so any COUNT but 4 is wrong.
DOUBLE = directives("kernel double", "const COUNT 4", "param X i64[4]", "block COUNT") + "TID-X X[]@ 2* TID-X X[]!"


def test_the_last_define_changes_fastest():
    found = configurations({"A": ["1", "2"], "B": ["x", "y"]})
    assert [each["A"] + each["B"] for each in found] == ["1x", "1y", "2x", "2y"]


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.setattr(timing, "BENCH", timing.BENCH._replace(warm_up=0))

    def measure(array, counts, *, faults_are_fatal=False):
        def make_workload(defines):
            analysis = analyse(DOUBLE, "double.forth", defines)
            return Workload(analysis=analysis, kernel=kernel_of(analysis), args={"X": array})

        sweep = Sweep(make_workload, LaunchOptions(device="cpu"), runs=2, faults_are_fatal=faults_are_fatal)
        return sweep.measure(configurations({"COUNT": counts}))

    return measure


def test_a_sweep_judges_each_configuration_on_copies_of_the_callers_arrays(measure):
    array = np.array([1, 2, 3, 4])
    right, short, faulty, invalid = found = measure(array, ["4", "3", "5", "0"])
    assert array.tolist() == [1, 2, 3, 4]
    assert (right.comparison.verdict, len(right.seconds)) == ("same", 2)
    assert short.comparison == ("different", "element 3 of `X` is 4, not 8, and 1 of 4 differ")
    assert (faulty.has_faulted, invalid.has_faulted, invalid.seconds) == (True, False, None)
    assert [each.has_failed for each in found] == [False, True, True, False]


def test_a_fatal_fault_ends_the_sweep(measure):
    with pytest.raises(wf.KernelFault):
        measure(np.arange(4), ["5", "4"], faults_are_fatal=True)
