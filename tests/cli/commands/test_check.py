"""`warpforth check`."""

import json
from pathlib import Path

import pytest

from tests.cli.conftest import MAIN
from tests.support import python


def test_check_reports_in_json(shell):
    status, out, _ = shell("warpforth check - double.forth --json", stdin="\\! kernel k\n( é ) 1 +")
    assert status == 1
    place = {"file": "<stdin>", "line": 2, "column": 9, "end_line": 2, "end_column": 10}
    message = "`+` needs 2 values, but the stack holds 1"
    assert json.loads(out) == [place | {"severity": "error", "code": "stack-underflow", "message": message}]


def test_check_walks_folders_and_passes_warnings(shell):
    for folder, text in (("sub", "\\! kernel k\n\\! param N i64\nTID-X N < IF BARRIER THEN"), (".hidden", "oops")):
        Path(folder).mkdir()
        Path(folder, "k.forth").write_text(text)
    status, out, _ = shell("warpforth check .")
    assert (status, out.splitlines()[-1]) == (0, "checked 2 files: 1 warning")
    assert "sub/k.forth:3:14" in out


def test_check_imports_neither_llvm_nor_numpy():
    report = "print(*sorted({name.partition('.')[0] for name in sys.modules}))"
    done = python(f"import sys\n{MAIN}try: main()\nfinally: {report}", "check", "examples")
    loaded = set(done.stdout.split())
    assert done.returncode == 0
    assert "click" in loaded
    assert loaded.isdisjoint({"llvmlite", "numpy", "cuda"})


@pytest.mark.parametrize(("code", "status"), [("TID-X IF BARRIER THEN", 1), ("1", 0)], ids=["warning", "hint"])
def test_a_strict_check_fails_on_a_warning(shell, code, status):
    source = f"\\! kernel k\n{code}"
    assert shell("warpforth check -", stdin=source).status == 0
    assert shell("warpforth check --strict -", stdin=source).status == status
    assert shell("warpforth check --strict --json -", stdin=source).status == status
