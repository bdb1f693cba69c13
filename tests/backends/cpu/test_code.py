import numpy as np
import pytest

import warpforth as wf
from tests.kernels.test_random_programs import contents, reference
from tests.oracle.generator import generate
from tests.support import compile_leniently, header
from warpforth.backends.cpu.analysis import effort
from warpforth.backends.cpu.math import libmvec


def test_maths_without_a_vector_library(monkeypatch):
    monkeypatch.setattr(libmvec, "functions", lambda processor: {})
    args = {"X": np.arange(1.0, 9.0)}
    wf.compile(header(args) + "TID-X CELLS X + DUP F@ FLOG FEXP 2.0 F** SWAP F!").launch(args, block=8)
    np.testing.assert_allclose(args["X"], np.arange(1, 9) ** 2, rtol=1e-14)


@pytest.mark.parametrize("seed", range(110, 114))
def test_without_bounds_checks_results_are_the_same(seed):
    program = generate(seed)
    compile_leniently(program.source, fma=False).launch(program.args, device="cpu", bounds_check=False)
    assert contents(program.args) == reference(seed)


def test_without_bounds_checks_a_kernel_may_pass_the_declared_length():
    data = np.zeros(40, np.int64)
    wf.compile("\\! kernel k\n\\! param A i64[2]\nTID-X DUP CELLS A + !").launch([data], block=40, bounds_check=False)
    assert data.tolist() == list(range(40))


def test_shared_memory_does_not_start_as_zeros():
    args = {"X": np.zeros(1)}
    wf.compile(header(args, "shared T f64") + "T SF@ X F!").launch(args)
    assert np.isnan(args["X"][0])


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("lanes", [4, 1])
@pytest.mark.parametrize("seed", range(120, 128))
def test_the_cheaper_code_for_large_kernels_agrees_with_the_reference(monkeypatch, seed, lanes):
    monkeypatch.setattr(effort, "_WIDTHS", ((0, 32), (10**6 * (lanes > 1), lanes)))
    program = generate(seed)
    compile_leniently(program.source, fma=False).launch(program.args, device="cpu")
    assert contents(program.args) == reference(seed)
