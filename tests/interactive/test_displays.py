"""How a notebook displays kernels, results and arrays."""

import tracemalloc

import numpy as np
import pytest

import warpforth as wf
from tests.interactive.shells import Page, ipython  # noqa: F401
from tests.support import python
from warpforth.runtime.results import LaunchResult

RACE = "\\! kernel race\n\\! param X i64[2] -- the total\n\\! block 4\n: own TID-X ;\nown 0 X[]! ( all at once )"
OUR_TAGS = {"div", "span", "pre", "details", "summary", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.fixture
def show(ipython, capsys):  # noqa: F811
    """A value's page, or None, and its plain text."""

    def show(value):
        data, _ = ipython.display_formatter.format(value)
        assert capsys.readouterr() == ("", "")  # where IPython reports a formatter that raises
        return Page(data["text/html"]) if "text/html" in data else None, data["text/plain"]

    return show


def test_a_kernel_shows_its_params_and_highlighted_source_without_making_code(show):
    page, text = show(kernel := wf.compile(RACE))
    assert text == repr(kernel)
    assert "X|i64[2]|written|the total|" in page.text
    assert "".join(f"  {number}  {line}\n" for number, line in enumerate(RACE.split("\n"), 1)) in page.text
    assert len({page.styles[each] for each in (":", "TID-X", "0", "( all at once )", "own")}) == 5
    assert (kernel.stats.launches, kernel.stats.code_bytes) == (0, 0)


def test_one_of_several_kernels_shows_the_shared_part_and_its_own(show):
    source = ": f ( a\r\n-- ) DROP ;\r\n\\! kernel a\r\n11 f\r\n\r\n\\! kernel b\r\n22 f\r\n"
    page, _ = show(wf.compile(source.replace("( a\r\n-- )", "( two\r\nlines )"), kernel="b"))
    assert "  1  : f ( two\n  2  lines ) DROP ;\n" in page.text
    assert "  6  \\! kernel b\n  7  22 f\n" in page.text
    assert "11" not in page.text


@pytest.mark.parametrize("lines", [600, 60_000])
def test_a_long_source_is_cut(show, lines):
    page, _ = show(wf.compile("\\! kernel long\n" + "\\\n" * lines))
    assert page.text.count("\\") == (500 if lines == 600 else 0)


def test_a_sanitized_launch_shows_its_findings_and_counts(show):
    result = wf.compile(RACE)(np.zeros(2, np.int64), sanitize=True)
    page, text = show(result)
    for each in ("grid 1x1x1, block 4x1x1", "sanitizer: 1 finding,", str(result.findings[0])):
        assert each in page.text
        assert each in text
    for value in (result, result.counts):
        assert "X|global|0|4|0|0|32|1 never, 1 more than once|" in show(value)[0].text
    for value in (result.findings, result.findings[0]):
        assert show(value)[0].text.strip() == str(result.findings[0])


def test_diagnostics_read_as_on_the_command_line(show):
    diagnostics = wf.check("\\! kernel k\n: f DUP 0 < IF DROP 0 0 ELSE THEN ;\n1 f" + " OOPS" * 120)
    page, _ = show(diagnostics)
    assert page.text.startswith(f"{diagnostics[0]}\n{diagnostics[1]}\n")
    assert f"... and {len(diagnostics) - 100} more" in page.text
    assert page.styles["DUP"] != page.styles["IF"]
    assert show(diagnostics[0])[1] == str(diagnostics[0])


def test_users_text_stays_text(show):
    bad = "<script>&amp;</pre>"
    source = f"\\! kernel {bad}\n\\! param {bad} i64[1] -- {bad}\n\\! block 2\nTID-X 0 {bad}[]! \\ \x01\x1b\udcff {bad}"
    kernel = wf.compile(source, filename=bad)
    trials = [wf.Trial({bad: bad}, None, bad)]

    for value in (kernel, kernel(np.zeros(1, np.int64), sanitize=True), wf.check(bad, filename=bad), trials):
        page, text = show(value)
        assert page.tags <= OUR_TAGS
        assert bad in page.text
        assert (page.text + text).replace("\n", "").isprintable()


def test_trials_are_ranked(show):
    trials = [
        wf.Trial({"TILE": 8}, 3e-3, None),
        wf.Trial({"TILE": 64}, None, "hangs"),
        wf.Trial({"TILE": 4}, 2e-3, None),
    ]
    rows = ["TILE|time||", "4|2.00 ms|fastest|", "8|3.00 ms|1.50 times as long|", "64|dropped|hangs|"]
    assert show(trials)[0].text.strip().split("\n") == rows


def test_a_tuned_kernel_shows_its_trials_and_does_not_tune(show, tmp_path):
    (path := tmp_path / "k.forth").write_text("\\! kernel k\n\\! const C 1\n\\! param X i64[1]\nC 0 X[]!")
    tuned = wf.autotune(path, {"C": [1]}, progress=False)
    assert "tuned at its first call" in show(tuned)[0].text
    assert tuned.best is None
    tuned(np.zeros(1, np.int64))
    page, text = show(tuned)
    assert "|fastest|" in page.text
    assert "fastest" in text


def test_a_launch_that_is_still_running_is_not_waited_for(show):
    class Running:
        known_seconds = None

        def wait(self):
            raise AssertionError

    page, text = show(LaunchResult("cuda:0", "a GPU", (2, 1, 1), (32, 1, 1), Running()))
    assert page.text.strip() == text == "launched on cuda:0 (a GPU): grid 2x1x1, block 32x1x1"


@pytest.mark.parametrize(
    "values",
    [
        np.arange(6.0).reshape(2, 3),
        np.array(True),
        np.zeros((0, 3)),
        np.array([1 + 2j]),
        np.array([(1, 2.5)], [("id", "i4"), ("mass", "f4")]),
    ],
    ids=lambda values: f"{values.dtype}{values.shape}",
)
def test_an_array_shows_its_values_only_on_the_cpu(show, device, values):
    array = wf.to_device(values, device).T
    page, text = show(array)
    assert text == (f"{array!r}\n{values.T}" if device == "cpu" else repr(array))
    assert page.text.startswith(text)


@pytest.mark.parametrize(("shape", "has_values"), [((2048, 2048), True), ((2,) * 22, False)])
def test_a_large_array_is_not_copied(show, shape, has_values):
    array = wf.zeros(shape, "i64").T
    show(array[:0])  # which loads the modules
    tracemalloc.start()
    _, text = show(array)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert ("[0 0 0 ... 0 0 0]" in text, peak < 2**20) == (has_values, True)


def test_other_lists_are_left_alone(show):
    class Own(list):
        def _repr_html_(self):
            return "<b>own</b>"

    mixed = [wf.check("OOPS")[0], 1]
    assert [show(each)[0] for each in ([], [1], mixed, [wf.compile(RACE)])] == [None] * 4
    assert show(Own([1]))[0].text == "own"


def test_importing_the_package_does_not_import_ipython():
    done = python("import sys, warpforth; print([m for m in sys.modules if 'IPython' in m or 'interactive' in m])")
    assert done.stdout == "[]\n", done.stderr
