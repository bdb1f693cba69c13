"""The limits in docs/language.md, through the real commands, under caps on memory and processor time."""

import json
import os
import sys
from typing import NamedTuple

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives, python
from warpforth.frontend.program.checker import analyse
from warpforth.ir.nodes import walk
from warpforth.ir.passes.unroll import unroll
from warpforth.lowering import lower

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")

HEAD = directives("kernel k", "param OUT i64[1]", "param N i64", "input N 1")
CHECK, COMPILE, RUN = "check k.forth", "compile k.forth --arch sm_80", "run k.forth"
EVERY = (CHECK, COMPILE, RUN)


class Case(NamedTuple):
    source: str
    says: str
    status: int = 1
    commands: tuple[str, ...] = EVERY
    libraries: tuple[str, ...] = ()  # in files named 0, 1 and so on
    stdin: str | None = os.devnull


def lines(template, count):
    return "".join(template.format(n=n, next=n + 1) + "\n" for n in range(count))


def leaves(value, code, *header, **more):
    """A program just inside a limit."""
    return Case(f"{HEAD}{directives(*header)}{code} OUT !", f"OUT = {value}\n", 0, (COMPILE, RUN), **more)


def misuse(command, says, source=HEAD, **more):
    return Case(source, says, 2, (command,), **more)


def doubling(body, levels):
    return f": w0 {body} ;\n" + lines(": w{next} w{n} w{n} ;", levels)


def chain(length):
    return (*(f'\\! include "{n + 1}"' for n in range(length - 1)), ": seven 7 ;")


def diamonds(layers):
    """Each of two files includes both of the next layer, which makes 2^layers paths."""
    both = [directives(f'include "{2 * n}"', f'include "{2 * n + 1}"') for n in range(1, layers)]
    return (*(text for text in both for _ in range(2)), ": seven 7 ;", "")


def counting(trips):
    return f"0 {trips} 0 DO 1+ LOOP"


FIRST = 'include "0"'
PAST = {
    "characters": Case(HEAD.ljust(16_000_001, "\n"), "the most is 16,000,000"),
    "words": Case(HEAD + "1 " * 7_000_000, "more than 1,000,000 words", commands=(CHECK,)),
    "words of data": Case(HEAD + "\\! input OUT" + " 1" * 7_000_000, "more than 1,000,000 words"),
    "name": Case(HEAD + f": {'n' * 256} ;", "longer than 255 characters"),
    "kernel's name": Case(directives("kernel " + "k" * 256), "longer than 255 characters"),
    "long word": Case(HEAD + "x" * 1_000_000, "unknown word"),
    "long number": Case(HEAD + "9" * 1_000_000, "does not fit"),
    "diagnostics": Case(HEAD + "1.5 1 + DROP\n" * 150 + "what " * 5000, "... and 5,050 more"),
    "stack": Case(HEAD + "1 " * 1025, "past 1,024 values"),
    "stack, by calls": Case(HEAD + doubling("1", 60), "past 1,024 values"),
    "nesting": Case(HEAD + "N IF " * 257 + "THEN " * 257, "more than 256 deep"),
    "nesting, by calls": Case(HEAD + ": w0 ;\n" + lines(": w{next} N IF w{n} THEN ;", 257) + "w257", "256 deep"),
    "inlining": Case(HEAD + doubling("1+", 100) + "N w100", "past 500,000 words"),
    "include cycle": Case(HEAD + directives(FIRST), "includes itself", libraries=(*chain(3)[:2], directives(FIRST))),
    "include depth": Case(HEAD + directives(FIRST), "more than 32 deep", libraries=chain(33)),
    "includes": Case(HEAD + directives(FIRST) * 1001, "more than 1,000 includes", libraries=("",)),
    "endless include": Case(HEAD + directives('include "/dev/zero"'), "not a regular file"),
    "params": Case(HEAD + lines("\\! param P{n} i64", 511), "at most 512 params"),
    "rank": Case(HEAD + directives("param X u8[1,1,1,1,1,1,1,1,1]"), "at most 8 dimensions"),
    "dimension": Case(HEAD + directives("param X u8[2147483648]"), "to 2,147,483,647"),
    "elements": Case(HEAD + directives("param X u8[1073741824,1073741824]"), "at most 2^56 elements"),
    "shared": Case(HEAD + directives("shared S u8[232449]"), "at most 232,448"),
    "private": Case(HEAD + directives("private P u8[65537]"), "at most 65,536"),
    "move": Case(HEAD + "OUT OUT 65 []MOVE", "0 to 64 elements"),
    "const": Case(HEAD + directives("const C 1 BEGIN 0 UNTIL"), "more than 100,000 steps"),
    "CONSTANT": Case(HEAD + doubling("1+", 60) + lines(": v{n} ;", 2000) + "1 w60 CONSTANT c", "500,000", 1, (CHECK,)),
    "CONSTANT's steps": Case(HEAD + counting(10**15) + " CONSTANT c", "more than 100,000 steps", 1, (CHECK,)),
    "CONSTANT's calls": Case(HEAD + ": w0 1+ ;\n" + lines(": w{next} w{n} ;", 200) + "1 w200 CONSTANT c", "than 200"),
    "CONSTANT's words": Case(HEAD + "1 " + "1+ " * 64 + "CONSTANT c", "64 words"),
    "grid's steps": misuse(RUN, "more than 100,000 steps", HEAD + directives("grid 1 BEGIN N 0= UNTIL")),
    "sample data": misuse(RUN, "not enough memory", HEAD + directives("param X f64[1000000,1000000]")),
    "block": misuse(RUN + " --block 32,33", "the most is 1,024"),
    "grid": misuse(RUN + " --grid 1,65536", "to 65,535"),
    "endless file": Case("", "larger than 64 MiB", 2, tuple(each.replace("k.forth", "/dev/zero") for each in EVERY)),
    "endless input": Case("", "larger than 64 MiB", 2, ("check -", "compile -", "run -", "fmt -"), stdin="/dev/zero"),
    "closed input": misuse("check -", "it is closed", stdin=None),
    "endless data": misuse(RUN + " --set OUT=@/dev/zero", "larger than 64 MiB"),
    "sweep": misuse("bench k.forth" + lines(" -D C{n}=1,2,3,4,5,6,7,8,9,10", 20), "the most is 1,000"),
    "long option": misuse(RUN + " --grid " + "g" * 100_000, "is not one to three whole numbers"),
    "long path": misuse("check " + "p" * 100_000, "too long"),
    "many names": misuse(RUN + " -D Z=1", "and 480 more", HEAD + lines("\\! const LONG-NAME-{n} 1", 500)),
}
INSIDE = {
    "characters": Case((HEAD + "7 OUT ! \\").ljust(16_000_000), "OUT = 7\n", 0, (RUN,)),
    "name": leaves(7, f": {'n' * 255} 7 ; {'n' * 255}"),
    "stack": leaves(1024, "N " * 1024 + "+ " * 1023),
    "nesting": leaves(256, "0 " + "N IF 1+ " * 256 + "THEN " * 256),
    "inlining": leaves(1, doubling("DUP DROP " * 487, 9) + "N w9"),  # 499,715 words and a few
    "unrolling": leaves(10**7, "0 10000000 0 UNROLL DO N + LOOP"),
    "include depth": leaves(7, "seven", FIRST, libraries=chain(32)),
    "include diamonds": leaves(7, "seven", FIRST, libraries=diamonds(32)),
    "includes": leaves(7, "seven", *[FIRST] * 1000, libraries=chain(1)),
    "params": leaves(7, "P509", *(f"param P{n} i64" for n in range(510)), "input P509 7"),
    "rank": leaves(0, "0 0 0 0 0 0 0 N X[]@", "param X u8[1,1,1,1,1,1,1,2]"),
    "shared": leaves(7, "7 232447 S[]! 232446 N + S[]@", "shared S u8[232448]")._replace(
        commands=("compile k.forth --arch sm_90", RUN)
    ),
    "private": leaves(7, "7 65535 P[]! 65534 N + P[]@", "private P u8[65536]"),
    "const": leaves(19_000, "C", f"const C {counting(19_000)}"),
    "CONSTANT's words": leaves(64, "1 " + "1+ " * 63 + "CONSTANT c c"),
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """For each case, the status and both streams of each of its commands."""
    jobs, folders = [], {}
    for case in (*PAST.values(), *INSIDE.values()):
        for command in case.commands:
            folder = folders[case, command] = tmp_path_factory.mktemp("limit")
            for name, text in {"k.forth": case.source, **dict(enumerate(case.libraries))}.items():
                (folder / str(name)).write_text(text)
            jobs.append([str(folder), command.split(), case.stdin])
    code = "import runpy; runpy.run_module('tests.cli.capped', run_name='__main__')"
    done = python(code, stdin=json.dumps(jobs), OPENBLAS_NUM_THREADS="1", WARPFORTH_THREADS="1")
    assert done.returncode == 0, done.stderr
    for folder in folders.values():
        (folder / "k.forth").unlink()  # some are large
    return {key: [(at / name).read_text() for name in ("status", "out", "err")] for key, at in folders.items()}


@pytest.mark.parametrize("name", PAST)
def test_past_a_limit_comes_a_short_refusal(outcomes, name):
    case = PAST[name]
    for command in case.commands:
        status, out, err = outcomes[case, command]
        report = out + err
        assert (int(status), case.says in report) == (case.status, True), report[:2000]
        assert len(report) < (50_000 if name == "diagnostics" else 1500)
        assert "error" in report.lower()


@pytest.mark.parametrize("name", INSIDE)
def test_just_inside_a_limit_works(outcomes, name):
    case = INSIDE[name]
    for command in case.commands:
        status, out, err = outcomes[case, command]
        assert (status, err) == ("0", "")
        assert (case.says if command == RUN else ".entry k(") in out


def test_unrolling_is_limited_over_the_whole_kernel(monkeypatch):
    monkeypatch.setattr("warpforth.limits.UNROLLING", 1000)
    body = lower(analyse(HEAD + "100 0 UNROLL DO I OUT ATOMIC+ DROP LOOP\n" * 20)).body
    assert 100 < len(list(walk(unroll(body, max_nodes=1000, max_cost=10**6)))) - len(list(walk(body))) <= 1000


def test_an_exception_shows_a_hundred_errors_and_holds_all():
    with pytest.raises(wf.CompileError, match=r"\.\.\. and 50 more$") as caught:
        wf.compile(HEAD + "what " * 150)
    assert (str(caught.value).count("error["), len(caught.value.diagnostics)) == (100, 150)


def test_an_override_from_python_is_limited():
    with pytest.raises(wf.ArgumentError, match="longer than 1,000,000 characters"):
        wf.check(HEAD + directives("hook H"), defines={"H": " " * 1_000_001})


def test_only_a_npy_file_may_have_any_size(shell, monkeypatch):
    monkeypatch.setattr("warpforth.limits.FILE_BYTES", 4000)
    np.save("in.npy", np.arange(1000))
    np.savetxt("in.csv", np.arange(1000))
    source = directives("kernel k", "param X i64[]") + "999 X[]@ 0 X[]!"
    assert "X = 999 1 2" in shell("warpforth run - --set X=@in.npy", stdin=source).out
    assert "cannot read in.csv: it is larger" in shell("warpforth run - --set X=@in.csv", stdin=source).err
