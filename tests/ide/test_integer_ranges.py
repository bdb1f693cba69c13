"""A hover gives what is proven of an integer, and no run ever leaves that range."""

import re

import pytest

from tests.ir.integer_programs import generate
from tests.support import compile_leniently, directives
from warpforth.frontend.program.checker import analyse
from warpforth.ide.file import File
from warpforth.ide.hover import hover
from warpforth.ide.integer_ranges import output_count, ranges_left_by

HEADER = directives("kernel k", "param B u8[N]", "param X f32[N]", "param N i64", "param A i64", "block 128 fixed")


def explanation(marked):
    return hover(File(analyse(marked.replace("|", ""))), marked.index("|")).description.explanation


@pytest.mark.parametrize(
    ("code", "proven"),
    [
        ("|TID-X", "0 to 127"),
        ("|BDIM-X", "always 128"),
        ("|N", "0 to 2147483647"),
        ("TID-X 8 |*", "0 to 1016, a multiple of 8"),
        ("A |CELLS", "a multiple of 8"),
        ("A 0 |MAX", "at least 0"),
        ("0 |B[]@", "0 to 255"),
        ("10 2 DO |I DROP LOOP", "2 to 9"),
        ("N 0 +DO |I DROP LOOP", "0 to 2147483646"),
        ("TID-X { t } t 32 < IF |t DROP THEN", "0 to 31"),
        ("TID-X { t } t 32 < IF EXIT THEN |t", "32 to 127"),
        ("LANE { |x } A TO x", "0 to 31"),
        ("0 { x } LANE TO |x", "0 to 31"),
        ("TID-X 10 |/MOD", "0 to 9; 0 to 12"),
        (": f { n } |n ; LANE f 40 f", "0 to 40"),
        (": f 3 ANYMAX ; LANE |f", "3 to 31"),
        (": f |[]@ ; B f", "0 to 255"),
        (": uncalled 7 AND 4 0 DO DUP { n } |n DROP LOOP ;", "0 to 7"),
        (": f LANE |1+ ; mistake", "1 to 32"),
        ("|A", None),
        ("N 0 DO |I DROP LOOP", None),  # with no elements, it goes round every cell
        ("0 { x } BEGIN |x 1+ TO x  0 B[]@ UNTIL", None),
        (": f { n } |n ; LANE f A f", None),
        (": uncalled { n } |n ;", None),
        ("0 |X[]@", None),
        ("0 |X[]", None),
        ("LANE 40 |SHFL", None),
        ("LANE { x } T0 x |x", None),
    ],
)
def test_what_is_proven(code, proven):
    assert re.findall(r"Proven.*: (.*)\.", explanation(HEADER + code)) == ([proven] if proven else [])


def test_a_block_that_a_caller_may_override_proves_nothing():
    assert explanation(HEADER.replace(" fixed", "") + "|TID-X").endswith("0 to 1023.")


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("\\! const |M 0xff", "`0xFF`, or `255`"),
        ("\\! const M $F0\n\\! const L M 1+\n|L", "`$F1`, or `241`"),
        ("$FFFFFFFFFFFFFFFF CONSTANT m |m", "`$FFFFFFFFFFFFFFFF`, or `-1`"),
        ("255 CONSTANT |m", "`255`"),
        ("$10 S>F CONSTANT |m", "`16.0`"),
    ],
)
def test_a_constant_is_in_hex_if_it_was_written_so(source, value):
    assert explanation(source).startswith(f"The constant {value}.")


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("seed", range(12))
def test_no_run_leaves_a_range(seed, capfd):
    """Every third program is one definition, and is analysed by itself: an unknown word keeps it from being inlined."""
    program = generate(seed)
    header, _, body = program.source.partition("0 { digest }")
    text = f"{header}: all 0 {{ digest }}{body} ;\nall " if seed % 3 < 2 else program.source
    analysis = analyse(text + ("mistake" if seed % 3 == 0 else "")).leniently()
    unit, printing, proven, done = analysis.units[0], "", [], 0
    for token, meaning in unit.parse.resolved:
        if output_count(meaning) == 1 and (ranges := ranges_left_by(analysis, unit, token)):
            end = analysis.region(token).end
            printing, done = f"{printing}{text[done:end]} DUP\n. ", end
            proven.append((printing.count("\n") + 1, ranges[0]))
    compile_leniently(printing + text[done:]).launch(program.args(), device="cpu")
    seen = {}
    for line, value in re.findall(r":(\d+):1: .*: (-?\d+)$", "".join(capfd.readouterr()), re.MULTILINE):
        seen.setdefault(int(line), []).append(int(value))
    bounded = [line for line, bounds in proven if bounds.high - bounds.low < 2**63 and line in seen]
    assert len(bounded) > 3
    for line, (low, high, zeros) in proven:
        assert all(low <= value <= high and value % 2**zeros == 0 for value in seen.get(line, ())), line
