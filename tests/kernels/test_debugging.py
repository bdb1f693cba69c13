"""`.`, `.S` and `ASSERT` say the same on every device."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives, flaws, python

HEAD = directives("kernel k", "param X i32[8]", "param N i64", "shared S f64[4]", "private P u8[4]")
FIRST = "block (0, 0, 0), thread (0, 0, 0)"


@pytest.fixture
def printed(device, capfd):
    def printed(source, filename="k.forth", **options):
        kernel = wf.compile(source, filename=filename)
        assert "64-bit shared address" not in flaws(kernel.ptx())
        kernel.launch([np.zeros(8, np.int32), -5], device=device, **options)
        return capfd.readouterr().out.splitlines()

    return printed


def test_every_kind(printed):
    shown = {"N": "-5", "1 63 LSHIFT": str(-(2**63)), "0.25": "0.25", "FINF FNEG": "-inf", "-0.0": "-0"}
    shown |= {"3 X[]": "X+12", "S N []+": "S-40", "P": "P+0", "X REINTERPRET @": "0"}
    lines = printed(HEAD + "\n".join(f"{code} ." for code in shown))
    places = [f"k.forth:{line}:{len(code) + 2}" for line, code in enumerate(shown, 6)]
    assert lines == [f"{place}: {FIRST}: {text}" for place, text in zip(places, shown.values(), strict=True)]


@pytest.mark.parametrize(("precision", "third"), [("f64", "-1.66666666666667"), ("f32", "-1.666667")])
def test_floats_show_the_digits_that_they_have(printed, precision, third):
    lines = printed(
        HEAD + directives(f"precision {precision}") + "N S>F 3.0 F/ .  1e-30 .  FINF N S>F F* FSQRT DUP . FNEG ."
    )
    assert [line.rpartition(" ")[2] for line in lines] == [third, "1e-30", "nan", "nan"]


def test_the_stack_includes_the_callers(printed):
    lines = printed(HEAD + ".S\n: inner 0.5 .S DROP ;\n: outer N inner DROP ;\n7 X outer 2DROP")
    assert lines == [f"k.forth:6:1: {FIRST}: <0>", f"k.forth:7:13: {FIRST}: <4> 7 X+0 -5 0.5"]


def test_a_deep_stack_shows_its_top(printed):
    (line,) = printed(HEAD + " ".join(map(str, range(40))) + " .S")
    assert "<40>" in line
    assert [word for word in line.partition("<40>")[2].split() if word.isdigit()] == list(map(str, range(16, 40)))


def test_only_the_threads_that_get_there_print(printed):
    lines = printed(HEAD + "TID-X 1 = IF TID-Y BID-Y 10 * + . THEN", grid=(1, 2), block=(20, 3))
    expected = [f"k.forth:6:33: block (0, {b}, 0), thread (1, {t}, 0): {10 * b + t}" for b in (0, 1) for t in (0, 1, 2)]
    assert sorted(lines) == expected


@pytest.mark.parametrize("name", ["%s%n%d", 'a"b\\c', "é→", "{0}"])
def test_names_stay_text(printed, name):
    source = directives("kernel k", f"param {name}x i32[8]", "param N i64") + f"{name}x ."
    assert printed(source, f"{name}.forth") == [f"{name}.forth:4:{len(name) + 3}: {FIRST}: {name}x+0"]


def test_a_true_assertion_does_nothing(run):
    assert run(
        "1 40 LSHIFT ZERO + ASSERT  ZERO 0= ASSERT  ZERO IF FALSE ASSERT THEN  3", 1, excused={"generic address"}
    ) == [3]


def test_a_false_assertion_names_its_place(device):
    """A failed assertion costs a process its CUDA context."""
    source = directives("kernel k", "grid 3", "block 40") + "GLOBAL-ID 77 <>\n  ASSERT"
    done = python(f"""
import warpforth as wf
try:
    wf.compile({source!r}).launch([], device={device!r})
except wf.KernelFault as fault:
    print(fault.code, fault.line, fault.column, fault.block, fault.thread)
""")
    assert done.stdout == "assertion 5 3 (1, 0, 0) (37, 0, 0)\n", done.stderr


def test_a_true_assertion_with_a_text_does_nothing(run):
    assert run('5 ZERO 0= assert" never ( seen \\ "  3', 1) == [3]


@pytest.mark.parametrize(
    ("launch", "factor"),
    [
        ("block 40", -1000),
        pytest.param("block 40 1 2", 2**40, marks=pytest.mark.sweep),
        pytest.param("role ALL 1", 1, marks=pytest.mark.sweep),
    ],
)
def test_a_false_assertion_gives_its_text_and_its_number(device, launch, factor):
    """The array is on the device, so the launch is not run again on the CPU."""
    header = directives("kernel k", "precision f32", "param X i64[1]", launch)
    source = header + '0 X[]@ TID-X *  TID-X 37 <>\n  ASSERT" 100% of $1 is {é}"'
    done = python(f"""
import numpy as np, warpforth as wf
try:
    (kernel := wf.compile({source!r}))(wf.to_device(np.array([{factor}]), {device!r})).seconds
except wf.KernelFault as fault:
    print(fault.code, fault.line, fault.column, fault.thread, fault.message)
""")
    is_beyond_record = device != "cpu" and factor == 2**40
    thread, number = (None, "2,147,483,647 or more") if is_beyond_record else ((37, 0, 0), f"{37 * factor:,}")
    assert done.stdout == f"assertion 6 3 {thread} 100% of $1 is {{é}}: {number}\n", done.stderr


def test_an_assertion_needs_the_end_of_its_text():
    with pytest.raises(wf.CompileError, match="no closing"):
        wf.compile(HEAD + 'N N ASSERT" lost')


def test_unsigned_and_hex(printed):
    lines = printed(HEAD + "N U.  N H.  255 H.  0 H.  7 U.  N .")
    shown = [str(2**64 - 5), hex(2**64 - 5), "0xff", "0x0", "7", "-5"]
    assert [line.rpartition(" ")[2] for line in lines] == shown
