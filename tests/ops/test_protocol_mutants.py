"""A protocol word that is dropped, doubled or moved is refused, or faults with its place, or does no harm."""

import pytest

from tests.ops import protocol_mutants as mutants

pytestmark = pytest.mark.filterwarnings("ignore::warpforth.KernelWarning")


@pytest.mark.parametrize("kernel", ["matmul", pytest.param("attention", marks=pytest.mark.sweep)])
def test_the_kernel_itself_is_right(kernel):
    assert mutants.outcome(kernel, mutants.source(kernel)) == mutants.RIGHT


@pytest.mark.parametrize("kernel", mutants.KERNELS)
def test_a_protocol_word_cannot_be_dropped_or_doubled(kernel):
    texts = [text for phrase in mutants.phrases(kernel) if phrase.is_alone for text in mutants.mutants(phrase)]
    assert {mutants.outcome(kernel, text) for text in texts} == {mutants.REFUSED}


@pytest.mark.sweep
def test_no_mutant_hangs_or_is_silently_wrong_and_the_checker_refuses_most():
    found = mutants.outcomes("matmul") + mutants.outcomes("attention")
    harmful = found.total() - found[mutants.RIGHT]
    assert found.total() >= 100
    assert found[mutants.REFUSED] >= 0.9 * harmful, found
