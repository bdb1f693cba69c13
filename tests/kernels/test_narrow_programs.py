"""Code that computes in 32 bits agrees with the reference evaluator, whose cells always have 64.

For a longer search, set WARPFORTH_TEST_SEEDS to a range such as 1000-5000.
"""

import functools
import os

import numpy as np
import pytest

from tests.oracle import hashes
from tests.oracle.evaluator import evaluate
from tests.support import compile_leniently
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS
from warpforth.runtime.launch import variants

SEARCH = os.environ.get("WARPFORTH_TEST_SEEDS")
SEEDS = range(*map(int, SEARCH.split("-"))) if SEARCH else range(10)


def contents(args):
    return {name: array.tolist() for name, array in args.items() if isinstance(array, np.ndarray)}


@functools.lru_cache(len(SEEDS))
def reference(seed):
    program = hashes.generate(seed)
    evaluate(program.for_the_evaluator, program.args, hashes.GRID, hashes.BLOCK)
    return contents(program.args)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_reference(device, seed, monkeypatch, capfd):
    if seed % 4 == 0:
        monkeypatch.setattr(variants, "assumptions_for", lambda *_: NO_ASSUMPTIONS)
    program = hashes.generate(seed)
    compile_leniently(program.source).launch(program.args, device=device)
    assert contents(program.args) == reference(seed)
    assert capfd.readouterr().err == ""
