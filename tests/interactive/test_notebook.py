"""The manual's notebook, and some mistakes, through a real IPython kernel."""

import json
import sys

import nbclient
import nbformat
import pytest
from nbclient.exceptions import CellExecutionError

from tests.interactive.shells import Page, uncoloured
from tests.project.manual import blocks
from tests.support import ROOT


def test_a_notebook_runs_until_its_first_error(tmp_path, monkeypatch):
    (folder := tmp_path / "kernels/ours").mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "ours", "language": "python"}))
    for variable in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("NO_COLOR", raising=False)

    page = (ROOT / "docs/notebooks.md").read_text("utf-8")
    manual = [block.text for block in blocks(page) if block.language == "ipython"]
    sources = [
        "import warpforth as wf\nwf.zeros(2)",
        *manual,
        "squares(x[:8])\nprint(x[:10])",
        "\n%%warpforth squares\n1 2 +\n  OOPS",
        "print('not reached')",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    client = nbclient.NotebookClient(notebook, kernel_name="ours", timeout=120)  # on the loopback interface
    with pytest.raises(CellExecutionError):
        client.execute(cwd=str(tmp_path))

    without_extension, _, _, sanitized, *_, printed, failed, last = (cell.outputs for cell in notebook.cells)
    assert "[0. 0.]" in Page(without_extension[0].data["text/html"]).text
    assert "sanitizer: clean" in Page(sanitized[0].data["text/html"]).text
    assert "sanitizer: clean" in sanitized[0].data["text/plain"]
    assert printed[0].text == "[ 0  1  4  9 16 25 36 49 24 27]\n"
    (error,) = failed
    report = "\n".join(error.traceback)
    assert error.ename == "CompileError"
    assert report.startswith("\x1b[31m")
    assert uncoloured(report).startswith("error[unknown-word]: unknown word `OOPS`\n --> <cell squares>:4:3\n")
    assert last == []
