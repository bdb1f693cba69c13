"""Random programs with divergent control flow agree with the reference evaluator, bit for bit.

For a longer search, set WARPFORTH_TEST_SEEDS to a range such as 1000-5000.
"""

import functools
import os
import re

import numpy as np
import pytest

from tests.oracle.constructs import PATTERNS
from tests.oracle.evaluator import evaluate
from tests.oracle.generator import generate
from warpforth.ir.analysis.assumptions import NO_ASSUMPTIONS
from warpforth.runtime.launch import variants

# The later seeds bring the constructs that the first ones lack.
USUAL_SEEDS = [*range(30), 79, 105, 111, 122, 128, 136]
SEARCH = os.environ.get("WARPFORTH_TEST_SEEDS")
SEEDS = range(*map(int, SEARCH.split("-"))) if SEARCH else USUAL_SEEDS


def contents(args):
    arrays = {name: value for name, value in args.items() if isinstance(value, np.ndarray)}
    return {name: array.ravel().view(f"u{array.itemsize}").tolist() for name, array in arrays.items()}


@functools.lru_cache(len(USUAL_SEEDS))
def reference(seed):
    program = generate(seed)
    evaluate(program.source, program.args, program.grid, program.block)
    return contents(program.args)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_reference(launch, seed, monkeypatch):
    if seed % 3 == 0:  # the GPU's code for any launch, which one so small would never get
        monkeypatch.setattr(variants, "assumptions_for", lambda *_: NO_ASSUMPTIONS)
    program = generate(seed)
    # A private array may stay in local memory, which LLVM sometimes reaches through the generic frame pointer.
    excused = {"local memory", "generic address"} if "\\! private" in program.source else set()
    launch(
        program.source,
        program.args,
        fma=False,
        excused=excused,
        ignored=("type-mismatch", "constant-test", "unread-local"),
    )
    assert contents(program.args) == reference(seed)


def test_the_usual_seeds_contain_every_construct():
    sources = [generate(seed).source for seed in USUAL_SEEDS]
    found = {name for name, pattern in PATTERNS.items() if any(re.search(pattern, each, re.M) for each in sources)}
    assert PATTERNS.keys() - found == set()
