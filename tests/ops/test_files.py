"""Each of the library's files passes the checker by itself, and each kernel runs on its sample data."""

import pytest

from warpforth.frontend.program.checker import analyse
from warpforth.harness import samples
from warpforth.ide.formatter import formatted
from warpforth.ops import kernels
from warpforth.runtime.kernel import kernel_of


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("path", sorted(kernels.FOLDER.glob("*/*.forth")), ids=lambda path: path.stem)
def test_it_is_tidy_and_meets_its_own_expectations(path):
    analysis = analyse(path.read_text(), str(path))
    assert (analysis.diagnostics, formatted(path.read_text())) == ([], path.read_text())
    if analysis.header.kernel:
        args = samples.arguments(analysis.header)
        kernel_of(analysis).launch(args)
        assert analysis.header.expects and list(samples.mismatches(analysis.header, args)) == []
