"""Sources as people really bring them give the same result as clean ones."""

import itertools
import json
import os
from pathlib import Path

import pytest

from tests.support import python

LIBRARY = "\\ Façon de doubler\n: doublé ( n -- n )  DUP + ;\n"
KERNEL = """\\! kernel größe -- naïve
\\! include "bibliothèque.forth"
\\! const ÉCART 0
\\! param MAß i64[2]
\\! block 2
TID-X MAß[]@ doublé ÉCART +  TID-X MAß[]!
"""
OPTIONS = ["--json", "--set", "MAß=3,4", "-D", "ÉCART=1"]
FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "Windows": lambda text: text.replace("\n", "\r\n").encode(),
    "old Mac": lambda text: text.replace("\n", "\r").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\N{NO-BREAK SPACE}").encode(),
}
ODD_FOLDER = "my \"k\" [1] {é} 100%; $x 'y' *\\"


def save(folder, encode=str.encode):
    Path(folder).mkdir()
    Path(folder, "bibliothèque.forth").write_bytes(encode(LIBRARY))
    Path(folder, "K.FORTH").write_bytes(encode(KERNEL))
    return f"{folder}/K.FORTH"


@pytest.mark.parametrize("form", FORMS)
def test_each_form_runs_and_compiles_alike(shell, form):
    clean, path = save("clean"), save(ODD_FOLDER, FORMS[form])
    assert json.loads(shell("warpforth run", path, *OPTIONS).out)["outputs"] == {"MAß": [7, 9]}
    assert shell("warpforth compile --arch sm_80", path) == shell("warpforth compile --arch sm_80", clean)
    assert "2 files" in "".join(shell("warpforth check", ODD_FOLDER)[1:])
    assert shell("warpforth fmt --check", ODD_FOLDER).status == 0


@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "16-le"), ("", "16-be"), *itertools.product(["", "\ufeff"], ["32-le", "32-be"])]
)
def test_an_encoding_that_is_not_read_is_one_error_that_names_it(shell, mark, encoding):
    path = save("wide", lambda text: (mark + text).encode(f"utf-{encoding}"))
    before = Path(path).read_bytes()
    for command in ("check", "run", "fmt"):
        status, *printed = shell(f"warpforth {command}", path)
        report = "".join(printed)
        assert (status, report.count("error["), "save it as UTF-8" in report) == (1, 1, True)
    assert "left as it is, because it has null bytes" in report
    assert Path(path).read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="names a POSIX locale")
def test_under_an_ascii_locale(tmp_path):
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}

    def command(*arguments):
        return python("from warpforth.cli.main import main; main()", *arguments, **locale)

    path = save(tmp_path / ODD_FOLDER)
    done = command("run", path, *OPTIONS, "--save", f"MAß={tmp_path / 'maße.csv'}")
    assert (done.stderr, json.loads(done.stdout)["outputs"]) == ("", {"MAß": [7, 9]})
    done = command("run", path, "--set", f"MAß=@{tmp_path / 'maße.csv'}")
    assert (done.stderr, done.stdout.splitlines()[-1]) == ("", "MAß = 14 18")
    assert python("import sys, warpforth; warpforth.load(sys.argv[1]).ptx()", path, **locale).stderr == ""
    Path(path).write_text(KERNEL + "déjà", "utf-8")
    done = command("check", path)
    assert (done.returncode, "unknown-word" in done.stdout, "Traceback" in done.stderr) == (1, True, False)
