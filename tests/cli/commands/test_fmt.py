"""`warpforth fmt`."""

import itertools
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click
import pytest


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_fmt_keeps_the_encoding_and_the_line_ends(shell, encoding):
    Path("k.forth").write_bytes(": f \\ café\r\n1 ;".encode(encoding))
    assert shell("warpforth fmt . --check")[:2] == (1, "would format k.forth\n")
    assert shell("warpforth fmt .")[:2] == (0, "formatted k.forth\n")
    assert Path("k.forth").read_bytes() == ": f \\ café\r\n  1 ;\r\n".encode(encoding)
    assert shell("warpforth fmt . --check") == (0, "", "")


def test_fmt_as_a_filter_never_loses_its_input(shell):
    assert shell("warpforth fmt -", stdin=": f\n1 ;") == (0, ": f\n  1 ;\n", "")
    status, out, err = shell("warpforth fmt -", stdin=": f\n1 IF ;")
    assert (status, out) == (1, ": f\n1 IF ;")
    assert "has no `THEN`" in err


def test_fmt_reads_no_include(shell):
    """Had the library been read, its `IF` would hide the control word."""
    Path("lib.forth").write_text(": IF ;\n")
    Path("k.forth").write_text('\\! kernel k\n\\! include "lib.forth"\n1 IF\n2 .\nTHEN\n')
    assert shell("warpforth fmt k.forth") == (0, "formatted k.forth\n", "")
    assert Path("k.forth").read_text().endswith("IF\n  2 .\nTHEN\n")


def test_fmt_diff_changes_nothing_and_fails_if_anything_would_change(shell):
    Path("k.forth").write_text(": f\n1 ;\n")
    diff = "--- a/k.forth\n+++ b/k.forth\n@@ -1,2 +1,2 @@\n : f\n-1 ;\n+  1 ;\n"
    assert shell("warpforth fmt . --diff") == shell("warpforth fmt . --diff --check") == (1, diff, "")
    assert shell("warpforth fmt - --diff", stdin=": f\n1 ;\n") == (1, diff.replace("k.forth", "<stdin>"), "")
    assert Path("k.forth").read_text() == ": f\n1 ;\n"
    assert shell("warpforth fmt - --diff", stdin=": f\n  1 ;\n") == (0, "", "")
    assert shell("warpforth fmt - --diff", stdin=": f\n1 IF ;")[:2] == (1, "")
    assert shell("warpforth fmt missing.forth k.forth --diff")[:2] == (2, diff)


UNFORMATTED = {
    "crlf": b": f\r\n1 ;\r\n",
    "cr": b": f\r1 ;\r",
    "no-last-line-end": b": f\r\n  1 ;",
    "blank-last-line": b": f ;\n  ",
    "only-blanks": b"  ",
    "latin-1": b": f \\ caf\xe9 \x0c \x85\n1 ;\n",
    "byte-order-mark": " : f\n1 ;\n".encode("utf-8-sig"),
    "utf-16": ": f\n1 ;".encode("utf-16"),
    "like-a-diff": b": f\n-- a\n++ b\n\\ No newline\n@@ ;\n",
    "hunks": b"".join(b": f%d\n1 IF\nTHEN ;\n%b" % (n, b"\n" * n) for n in range(9)),
    **dict.fromkeys(["a space", 'a "quote" \\', "tab\tand\nline", "café", "caf\udce9", "-", "a/b/deep"], b": f\n1 ;\n"),
}


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "-p1"]], ids=" ".join)
def test_applying_the_diff_is_the_same_as_formatting(shell, tmp_path, tool):
    if not shutil.which(tool[0]):
        pytest.skip(f"needs {tool[0]}")
    for folder, (name, text) in itertools.product(["formatted", "patched"], UNFORMATTED.items()):
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, f"{name}.forth").write_bytes(text)
    Path("link.forth").symlink_to("patched/crlf.forth")
    assert shell("warpforth fmt formatted").status == 0
    with Path("diff").open("w") as diff, redirect_stdout(diff):
        again = ["link.forth", "./formatted/../patched/cr.forth", str(tmp_path / "patched/hunks.forth")]
        assert shell("warpforth fmt --diff patched", *again).status == 1
    subprocess.run(tool, input=Path("diff").read_bytes(), check=True)
    for name, text in UNFORMATTED.items():
        assert Path(f"patched/{name}.forth").read_bytes() == Path(f"formatted/{name}.forth").read_bytes() != text


def test_a_terminal_gets_the_diff_as_text_in_colour(shell, monkeypatch):
    Path("k.forth").write_bytes(": f \\ é \x1b[2J\r\n1 ;\r\n".encode("utf-16"))
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    lines = shell("warpforth fmt --diff k.forth").out.splitlines()
    changed = [click.style("-1 ;", "red", bold=True), click.style("+  1 ;", "green", bold=True)]
    assert lines[3:] == [" : f \\ é \ufffd[2J", *changed]
