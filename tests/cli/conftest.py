import io
import sys
from typing import NamedTuple

import pytest

from warpforth.cli import main
from warpforth.cli.commands import warpforth_runner, warpforthc

DOUBLE = """\\! kernel double
\\! param IN i64[4]
\\! param OUT i64[4]
\\! block 4
\\! input IN 10 20
\\! input IN 30 40
\\! expect OUT 20 40 60 80
GLOBAL-ID CELLS IN + @ DUP + GLOBAL-ID CELLS OUT + !
"""
MAIN = "from warpforth.cli.main import main\n"
PROGRAMS = {"warpforth": main.main, "warpforthc": warpforthc.main, "warpforth-runner": warpforth_runner.main}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def shell(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder that holds double.forth. A traceback would fail the test."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "double.forth").write_text(DOUBLE)

    def shell(line, *more, stdin=""):
        program, *arguments = line.split()
        monkeypatch.setattr(sys, "argv", [program, *arguments, *more])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as caught:
            PROGRAMS[program]()
        return Outcome(caught.value.code, *capfd.readouterr())

    return shell
