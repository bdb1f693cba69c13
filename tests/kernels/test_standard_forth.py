"""Programs in the usual Forth style print what gforth prints, with only a header added."""

import re
import shutil
from pathlib import Path

import pytest

import warpforth as wf
from tests.oracle import gforth
from warpforth.words.unsupported import REPLACEMENTS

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


def test_the_replacements_for_gforth_s_words_do_what_those_do(tmp_path, capfd):
    program = """
        : signs  -7 sgn . 0 sgn . 9 sgn . ;  : early  1 ?exit 5 . ;  : short  9 0 DO I . I 2 = ?leave LOOP ;
        signs early short  1 2 3 under+ . .  1 2 3 4 2nip . .  1 2 3 4 2tuck . . . . . .
        3 sfloats . 3 sfloat+ . 3 dfloats . 3 dfloat+ .  2e falog F.
        CREATE b 8 ALLOT  b 8 blank b 7 + C@ .  -2 b w! b uw@ . b sw@ .  -3 b l! b ul@ . b sl@ .
        FVARIABLE x  1.5e0 x df! x df@ F.
    """
    replaced = " ".join(REPLACEMENTS.get(word, [word])[0] for word in program.split())
    wf.compile(f"\\! kernel program\n{replaced}").launch([], device="cpu")
    printed = [value_of(line.partition("): ")[2]) for line in capfd.readouterr().out.splitlines()]
    (wanted,) = gforth.printed_by([program], tmp_path)
    assert printed == pytest.approx(list(map(value_of, wanted)), rel=1e-13)
