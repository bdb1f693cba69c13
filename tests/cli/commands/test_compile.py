"""`warpforth compile`."""

from pathlib import Path

import pytest

from tests.cli.conftest import DOUBLE, MAIN
from tests.support import WITHOUT_DRIVER, python


@pytest.mark.parametrize(
    ("emit", "text"),
    [("ptx", ".target sm_86"), ("llvm", "ptx_kernel"), ("ir", "load i64"), ("sass", "STG"), ("cubin", "ELF")],
)
def test_compile(shell, emit, text):
    assert shell(f"warpforth compile double.forth --arch sm_86 --emit {emit} -o out") == (0, "", "")
    assert text.encode() in Path("out").read_bytes()


def test_the_default_architecture_is_the_gpus_or_sm_80():
    assert ".target sm_80" in python(f"{WITHOUT_DRIVER}{MAIN}main()", "compile", "-", stdin=DOUBLE).stdout


@pytest.mark.standin
def test_the_default_architecture_follows_the_driver():
    assert ".target sm_89" in python(f"{MAIN}main()", "compile", "-", stdin=DOUBLE, STANDIN_ARCH="89").stdout


def test_a_failed_compilation_keeps_the_old_output(shell):
    Path("out.ptx").write_text("kept")
    assert shell("warpforth compile - -o out.ptx", stdin="\\! kernel k\noops").status == 1
    assert Path("out.ptx").read_text() == "kept"
