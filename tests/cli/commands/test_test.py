"""`warpforth test`."""

from pathlib import Path

import pytest

from tests.cli.conftest import DOUBLE, MAIN
from tests.support import ROOT, python


def test_test_goes_on_past_failures(shell):
    Path("a-broken.forth").write_text("\\! kernel k\noops")
    Path("b-wrong.forth").write_text(DOUBLE.replace("80", "81"))
    Path("library.forth").write_text(": twice DUP + ;")
    status, out, _ = shell("warpforth test .")
    assert (status, out.splitlines()[-1]) == (1, "2 failed, 1 passed, 1 without `expect`, on cpu")


@pytest.mark.sweep
def test_every_example_passes_with_no_flags(shell):
    status, out, _ = shell("warpforth test", str(ROOT / "examples"))
    kernels = [path.read_text().count("\\! kernel ") for path in (ROOT / "examples").rglob("*.forth")]
    assert (status, out.splitlines()[-1]) == (0, f"{sum(kernels)} passed, {kernels.count(0)} without `expect`, on cpu")


@pytest.mark.parametrize(("is_foreseen", "summary"), [(True, "1 failed, 1 passed"), (False, "1 failed, 1 not run")])
def test_a_gpu_fault_does_not_fail_the_later_files(tmp_path, cuda, is_foreseen, summary):
    (tmp_path / "a.forth").write_text(DOUBLE + "1 IN @ 40 LSHIFT OUT + !")
    (tmp_path / "b.forth").write_text(DOUBLE)
    blind = "from warpforth.harness import verification\nverification.verify = verification._run\n"
    done = python(f"{'' if is_foreseen else blind}{MAIN}main()", "test", tmp_path, "--device", cuda)
    assert done.returncode == 1
    assert summary in done.stdout


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["0 1 ... 8 9"], "passed"),
        (["0", "... 8", "9"], "passed"),
        (["... 7 9"], "element 8 of `X` is 8, not 7"),
        (["..."], "gives no values"),
        (["0 ... 8 ... 9"], "only one `...`"),
        (["0 1 2 3 4 5 ... 5 6 7 8 9"], "holds 10 values, but this makes 11"),
    ],
)
def test_expected_values_after_a_gap_are_the_last(shell, lines, verdict):
    header = "\\! kernel k\n\\! param X i64[N]\n\\! param N i64\n\\! grid N\n\\! input N 10\n"
    source = header + "".join(f"\\! expect X {line}\n" for line in lines) + "BID-X BID-X X[]!"
    status, out, err = shell("warpforth test -", stdin=source)
    assert (status, verdict in out + err) == (verdict != "passed", True)
