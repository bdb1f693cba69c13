"""The commands that the original compiler's users have in their scripts."""

from pathlib import Path

import pytest

SCALE = "\\! kernel main\n\\! param X f64[64]\n\\! param BY f64\nGLOBAL-ID CELLS X + DUP F@ BY F* SWAP F!"
FLAGS = "--kernel main --param f64[]:1,2,0.1 --param f64:2.5 --grid 1,1,1 --block 2,1,1"


@pytest.fixture
def compiled(shell):
    Path("scale.forth").write_text(SCALE)
    assert shell("warpforthc scale.forth -o scale.ptx") == (0, "", "")


def test_ptx_on_a_gpu(shell, compiled, cuda):
    assert shell(f"warpforth-runner scale.ptx {FLAGS} --device cuda") == (0, "2.5,5,0.10000000000000001\n", "")


def test_forth_on_any_device(shell, device):
    line = "warpforth-runner double.forth --param i64[]:1,-2,3 --param i64[]:0 --output-param 1 --output-count 4"
    assert shell(f"{line} --device {device}") == (0, "2,-4,6,0\n", "")


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ("--param f64[]:1", "takes 2 params, but was given 1"),
        ("--kernel other --param f64[]:1", "the PTX has `main`"),
        ("--param f64:1 --param f64:1", "is a scalar"),
        ("--param f32[]:1", "--param takes"),
        (f"{FLAGS} --output-count 4", "has 3"),
    ],
)
def test_wrong_calls(shell, compiled, cuda, flags, text):
    status, _, err = shell(f"warpforth-runner scale.ptx {flags} --device cuda")
    assert status == 2
    assert text in err


def test_ptx_never_runs_on_the_cpu(shell, compiled):
    status, _, err = shell(f"warpforth-runner scale.ptx {FLAGS}")
    assert status == 2
    assert "only on a GPU" in err


@pytest.mark.parametrize("program", ["warpforthc", "warpforth compile"])
@pytest.mark.parametrize(
    "flags",
    [
        "-o=k.ptx -arch=sm_86",
        "--o=k.ptx --arch=sm_86",
        "--o k.ptx -arch sm_86 -no-fma",
        "-output k.ptx --arch sm_86 --",
        "-ok.ptx --arch sm_86",
    ],
)
def test_options_as_llvm_reads_them(shell, program, flags):
    assert shell(f"{program} {flags} double.forth") == (0, "", "")
    assert sorted(path.name for path in Path().iterdir()) == ["double.forth", "k.ptx"]
    assert ".target sm_86" in Path("k.ptx").read_text()


def test_a_value_is_never_taken_for_an_option(shell):
    assert shell("warpforthc double.forth -o -arch=x").status == shell("warpforthc double.forth -o =k").status == 0
    assert Path("-arch=x").exists() and Path("=k").exists()
    assert shell("warpforthc -help").out.startswith("Usage") and shell("warpforthc -version").status == 0


@pytest.mark.parametrize(
    ("code", "diagnostic", "result"),
    [
        ("X F@ 2 F* X F!", "type-mismatch", "2.9643938750474793e-323"),
        ("X F@ 1e FMAX X F!  : FMAX FMIN ;", "late-redefinition", "1"),
        ("X I32@ IF X 8 + F@ DROP THEN", "out-of-bounds", "3"),
    ],
)
def test_what_the_original_took_is_only_warned_of(shell, code, diagnostic, result):
    Path("k.forth").write_text(f"\\! kernel k\n\\! param X f64[1]\nTID-X DROP {code}")
    status, out, err = shell("warpforthc k.forth")
    assert (status, ".entry k" in out, err.startswith(f"warning[{diagnostic}]")) == (0, True, True)
    assert shell("warpforth-runner k.forth --param f64[]:3")[:2] == (0, f"{result}\n")
    assert shell("warpforth compile k.forth").err.startswith(f"error[{diagnostic}]")


def test_a_librarys_fatal_error_is_not_hidden_by_a_milder_one(shell):
    Path("lib.forth").write_text(": a 1.0 2 F* ;\n: b nonsense ;")
    Path("k.forth").write_text('\\! kernel k\n\\! include "lib.forth"\nb')
    status, _, err = shell("warpforthc k.forth")
    assert (status, err.startswith("error[unknown-word]")) == (1, True)
