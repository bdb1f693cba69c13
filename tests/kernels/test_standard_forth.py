"""Programs in the usual Forth style print what gforth prints, with only a header added."""

import re
import shutil
from pathlib import Path

import pytest

import warpforth as wf
from tests.oracle import gforth

_TEXT = (Path(gforth.__file__).parent / "standard_programs.fs").read_text()
PROGRAMS = dict(part.split("\n", 1) for part in _TEXT.split("\\ == ")[1:])

pytestmark = pytest.mark.skipif(not shutil.which("gforth"), reason="needs gforth")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    outputs = gforth.printed_by(list(PROGRAMS.values()), tmp_path_factory.mktemp("gforth"))
    return dict(zip(PROGRAMS, outputs, strict=True))


def value_of(line):
    if re.fullmatch(r"-?\d+", line):
        return int(line)
    return float(line) if re.fullmatch(r"-?[\d.]+([Ee][-+]?\d+)?", line) else line


def check(name, device, expected, capfd, header="", tolerance=1e-13):
    kernel = wf.compile(f"\\! kernel program\n{header}{PROGRAMS[name]}")
    assert kernel.diagnostics == []
    kernel.launch([], device=device)
    printed = [value_of(line.partition("): ")[2]) for line in capfd.readouterr().out.splitlines()]
    wanted = list(map(value_of, expected[name]))
    assert wanted
    assert printed == [pytest.approx(each, rel=tolerance) if isinstance(each, float) else each for each in wanted]


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_the_cpu(name, expected, capfd):
    check(name, "cpu", expected, capfd)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("name", PROGRAMS)
def test_as_ptx(name, cuda, expected, capfd):
    check(name, cuda, expected, capfd)


@pytest.mark.parametrize("name", ["newton with float variables", "horner", "leibniz"])
def test_in_single_precision(name, device, expected, capfd):
    check(name, device, expected, capfd, "\\! precision f32\n", 1e-5)
