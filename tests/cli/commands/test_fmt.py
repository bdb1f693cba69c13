"""`warpforth fmt`."""

from pathlib import Path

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
