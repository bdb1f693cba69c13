"""Random programs with divergent control flow agree with the reference evaluator, bit for bit.

For a longer search, set WARPFORTH_TEST_SEEDS to a range such as 1000-5000.
"""

import os

import numpy as np
import pytest

from tests.oracle.evaluator import evaluate
from tests.oracle.generator import generate

SEEDS = range(*map(int, os.environ.get("WARPFORTH_TEST_SEEDS", "0-40").split("-")))


def contents(args):
    return {name: value.view(np.int64).tolist() for name, value in args.items() if isinstance(value, np.ndarray)}


def reference(seed):
    program = generate(seed)
    evaluate(program.source, program.args, program.grid, program.block)
    return contents(program.args)


@pytest.mark.parametrize("seed", SEEDS)
def test_agrees_with_the_reference(launch, seed):
    program = generate(seed)
    launch(program.source, program.args, fma=False)
    assert contents(program.args) == reference(seed)
