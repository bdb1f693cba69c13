"""The part of `python -m benchmarks leaks` that can be counted exactly."""

import pytest

from benchmarks import leaks
from warpforth.backends.cpu import jit

pytestmark = pytest.mark.standin


def assert_nothing_grows(step, warm_ups, repeats):
    grown = leaks.growth(step, warm_ups, repeats, leaks.counts)
    assert grown.pop("objects") < repeats
    assert max(grown.values()) <= 0, grown


def test_launches():
    steps = leaks.launches().values()
    assert_nothing_grows(lambda: [step() for step in steps], 5, 50)


def test_compilations(monkeypatch):
    monkeypatch.setattr(jit, "_LIBRARIES_IN_A_LINKER", 2)
    linkers = jit._linker.cache_info().misses
    assert_nothing_grows(leaks.compilation(), 4, 8)
    assert jit._linker.cache_info().misses >= linkers + 6
