"""The `%%warpforth` magic, in a shell in this process."""

import warnings
from typing import NamedTuple

import numpy as np
import pytest

import warpforth as wf
from tests.interactive.shells import ipython, uncoloured  # noqa: F401

HEADER = "\\! param X i64[4]\n\\! block 4\n"
TWO = f"\\! kernel add-one\n{HEADER}1 X TID-X []+ +!\n\\! kernel seven\n{HEADER}7 TID-X X[]!\n"
WARNS = f"%%warpforth k\n{HEADER}TID-X 0= IF BARRIER THEN\n"


class Outcome(NamedTuple):
    error: Exception | None
    out: str
    err: str


@pytest.fixture
def cell(ipython, capsys):  # noqa: F811
    def run(text):
        result = ipython.run_cell(text, store_history=True)
        return Outcome(result.error_before_exec or result.error_in_exec, *map(uncoloured, capsys.readouterr()))

    return run


@pytest.fixture
def names(ipython):  # noqa: F811
    return ipython.user_ns


def result_of(kernel):
    kernel(x := np.arange(4))
    return x.tolist()


@pytest.mark.parametrize(("line", "entry"), [("", "k"), ("\\! kernel other\n", "other")])
def test_the_kernel_is_bound_quietly_with_or_without_a_kernel_line(cell, names, line, entry):
    assert cell(f"%%warpforth k\n{line}{HEADER}TID-X 2 * TID-X X[]!") == (None, "", "")
    assert (names["k"].name, result_of(names["k"])) == (entry, [0, 2, 4, 6])


def test_a_name_with_a_hyphen_is_bound_with_an_underscore(cell, names):
    assert "`add-one` is `add_one`" in cell("%%warpforth add-one\n1 DROP").out
    assert isinstance(names["add_one"], wf.Kernel)


def test_several_kernels_are_bound_by_their_names_or_as_a_dict(cell, names):
    for line in ("both", "seven"):
        cell(f"%%warpforth {line}\n{TWO}")
    assert {name: each.name for name, each in names["both"].items()} == {"add-one": "add_one", "seven": "seven"}
    assert (result_of(names["seven"]), "add_one" in names) == ([7] * 4, False)
    cell(f"%%warpforth seven add_one\n{TWO}")
    assert (names["seven"].name, result_of(names["add_one"])) == ("seven", [1, 2, 3, 4])
    assert "no kernel named `eight`" in cell(f"%%warpforth seven eight\n{TWO}").out
    cell("%%warpforth both\nOOPS")
    assert not {"both", "seven"} & names.keys()


def test_ipython_expands_nothing(cell, names):
    names.update(FF=0, a=0)
    line = "%%warpforth -D MASK=$FF k -D 'twice={ a } a a +'"
    body = "\\! const MASK 1\n\\! hook twice ( n -- n )\nTID-X { a } a twice $100 + MASK + a X[]!"
    assert cell(f"{line}\n{HEADER}{body}") == (None, "", "")
    assert result_of(names["k"]) == [511, 513, 515, 517]


def test_no_fma(cell, names):
    for line in ("fused", "apart --no-fma"):
        cell(f"%%warpforth {line}\n\\! param X f64[3]\n0 X[]@ 1 X[]@ F* 2 X[]@ F+ 0 X[]!")
    assert ("fma" in names["fused"].ptx(), "fma.rn" in names["apart"].ptx()) == (True, False)


def test_includes_are_in_the_current_folder_and_on_the_path(cell, names, tmp_path):
    (tmp_path / "my words").mkdir()
    (tmp_path / "my words/far.forth").write_text(": far 20 ;")
    text = (
        f'%%warpforth k -I "my words"\n\\! include "near.forth"\n\\! include "far.forth"\n{HEADER}near far + TID-X X[]!'
    )
    for near in (1, 2):
        (tmp_path / "near.forth").write_text(f": near {near} ;")
        cell(text)
        assert result_of(names["k"]) == [20 + near] * 4


def test_a_cell_of_definitions_is_a_library(cell, names, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(tmp_path / "cache"))
    user = f'%%warpforth k\n\\! include "my-words"\n{HEADER}TID-X f TID-X X[]!'
    assert "run that first" in cell(user).out
    assert '`\\! include "my-words"`' in cell("%%warpforth my-words\n3 CONSTANT C\n: f C * ;").out
    cell(user)
    assert cell("%%warpforth my-words\n3 CONSTANT C\n: f C * ;").err == ""
    assert "stays in `k`" in cell("%%warpforth my-words\n: f DUP * ;").err
    assert result_of(names["k"]) == [0, 3, 6, 9]
    cell(user)
    assert result_of(names["k"]) == [0, 1, 4, 9]

    failed = cell("%%warpforth my-words\n: f OOPS ;")
    assert "<cell my-words>:2:5" in failed.out
    assert "stays in `k`" in failed.err
    assert isinstance(cell(user).error, wf.CompileError)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("%%warpforth k\n1 OOPS", (2, 3)),
        ("%%warpforth k\n\\! kernel k\n\n1 OOPS", (4, 3)),
        ("\n \n%%warpforth k\n1 OOPS", (4, 3)),
        ("  %%warpforth k\n  1 OOPS", (2, 5)),
        ("%%time\n%%warpforth k\n1 OOPS", (3, 3)),
        ("%%warpforth k\r\n\r\n1 OOPS\r\n", (3, 3)),
        ("get_ipython().run_cell_magic('warpforth', 'k', '1 OOPS')", (2, 3)),
    ],
)
def test_an_error_is_at_the_cells_own_line_with_no_traceback(cell, text, place):
    error, out, _ = cell(text)
    assert [(each.code, each.line, each.column) for each in error.diagnostics] == [("unknown-word", *place)]
    assert f"error[unknown-word]: unknown word `OOPS`\n --> <cell k>:{place[0]}:{place[1]}\n" in out
    assert "Traceback" not in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k\nOOPS", "unknown word"),
        ("k --fast\n1 DROP", "unrecognized arguments: --fast"),
        ("k -D N\n1 DROP", "is not NAME=VALUE"),
        ("k -D N=1\n1 DROP", "`N`"),
        ("k -D 'N=1\n1 DROP", "quotation mark"),
        ("k -I nowhere\n1 DROP", "cannot search `nowhere`"),
        ("k j\n1 DROP", "takes one name"),
        ("k class\n1 DROP", "`class` cannot name a Python variable"),
        ("k a.b\n1 DROP", "`a.b` cannot name"),
        ("k -D N=1\n\\! const N 2", "is a library"),
    ],
)
def test_a_failed_cell_says_why_and_leaves_no_old_kernel(cell, names, text, message):
    cell("%%warpforth k\n1 DROP")
    error, out, _ = cell(f"%%warpforth {text}")
    assert isinstance(error, wf.WarpForthError)
    assert message in out
    assert "there is no `k`" in out
    assert "Traceback" not in out
    assert "k" not in names


def test_a_failed_cell_keeps_a_value_that_is_no_kernel(cell, names):
    names["k"] = {"results": 1}
    assert cell("%%warpforth k\nOOPS").error
    assert "required: NAME" in cell("%%warpforth\n1 DROP").out
    assert names["k"] == {"results": 1}


def test_a_warning_shows_once_for_each_run_and_follows_the_filters(cell, names):
    with warnings.catch_warnings():
        warnings.simplefilter("default")
        for _ in range(2):
            error, out, err = cell(WARNS)
            assert (error, out, err.count("warning["), err.count("<cell k>:4:13")) == (None, "", 1, 1)
        warnings.simplefilter("error", wf.KernelWarning)
        error, out, _ = cell(WARNS)
        assert (type(error), out.startswith("warning["), "k" in names) == (wf.KernelWarning, True, False)
        warnings.simplefilter("ignore", wf.KernelWarning)
        assert cell(WARNS) == (None, "", "")


def test_faults_and_findings_are_at_the_cells_lines(cell, names):
    cell("%%warpforth words\n\n: put ( n a i -- ) []+ []! ;")
    cell('\n%%warpforth k\n\\! include "words"\n\\! param X i64[]\n\\! block 4\n1 X TID-X put')
    names["x"] = np.arange(3)
    error, out, _ = cell("y = 1\nk(x)")
    assert [(each.file, each.line) for each in error.trace] == [("<cell words>", 3), ("<cell k>", 6)]
    assert "----> 2 k(x)" in out
    assert "6 | 1 X TID-X put" in out
    assert ".py" not in out
    (finding,) = names["k"](names["x"], sanitize=True).findings
    assert (finding.file, finding.line, finding.column) == ("<cell k>", 6, 11)


def test_reloading_keeps_the_libraries(cell):
    cell("%%warpforth words\n: f ;")
    assert cell("%reload_ext warpforth").error is None
    assert cell('%%warpforth k\n\\! include "words"\nf').error is None
