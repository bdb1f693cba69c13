"""`-I`, in every command that reads source."""

from pathlib import Path

import pytest

from tests.ide.editing import write

LIBRARY = ": seven 7 ;\n"
KERNEL = '\\! kernel k\n\\! include "kit/a.forth"\n\\! param X i64[1]\n\\! expect X 7\nseven X !\n'


@pytest.fixture(autouse=True)
def files(shell):
    write(Path("path/kit/a.forth"), LIBRARY)
    write(Path("k.forth"), KERNEL)


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("warpforth check k.forth", "-I . -I path"),
        ("warpforth compile k.forth --emit ir", "-Ipath"),
        ("warpforth run k.forth", "--include-path=path"),
        ("warpforth test k.forth", "-I path"),
        ("warpforth bench k.forth --runs 1", "-I path"),
        ("warpforthc k.forth", "-I=path"),
        ("warpforth-runner k.forth --param i64[]:0", "-I path"),
    ],
)
@pytest.mark.sampled(one_in=2)
def test_each_command_searches_it(shell, line, flags):
    status, out, err = shell(line)
    assert (status, "cannot read `kit/a.forth`" in out + err) == (1, True)
    assert shell(f"{line} {flags}").status == 0
    status, _, err = shell(f"{line} -I k.forth")
    assert (status, "cannot search `k.forth`, which is on the include path: Not a directory" in err) == (2, True)


def test_fmt_does_not_blame_an_include_that_is_on_it(shell):
    Path("k.forth").write_text(KERNEL + "1 IF\n")
    assert ["cannot read" in shell(f"warpforth fmt k.forth {flags}").err for flags in ("", "-I path")] == [True, False]


@pytest.mark.parametrize(
    "line", ["warpforth compile k.forth -o {}", "warpforthc k.forth -o {}", "warpforth run k.forth --save X={}"]
)
def test_a_library_on_it_is_never_overwritten(shell, line):
    Path("link.bin").symlink_to("path/kit/a.forth")
    status, _, err = shell(f"{line.format('link.bin')} -I path")
    assert (status, "an included source" in err, Path("link.bin").read_text()) == (2, True, LIBRARY)
