"""Runs programs under gforth: generated ones, as a check on the evaluator itself, and standard Forth as it is."""

import re
import subprocess
from pathlib import Path

import numpy as np

from tests.oracle.generator import BEYOND_THE_BASE, Program

# The generator's features that gforth has no words for, or that break its return stack.
UNSUPPORTED = frozenset({"threads", "floats", "narrow", "shared", "barriers", "bare-exits", *BEYOND_THE_BASE})

# Where gforth differs: it floors a quotient, and leaves a long shift to the processor.
PRELUDE = """
WARNINGS OFF
: / >R S>D R> SM/REM NIP ;     : MOD >R S>D R> SM/REM DROP ;
: LSHIFT DUP 64 U< IF LSHIFT ELSE 2DROP 0 THEN ;
: RSHIFT DUP 64 U< IF RSHIFT ELSE 2DROP 0 THEN ;
: SELECT IF DROP ELSE NIP THEN ;
: NOT INVERT ;  : ADD + ;  : SUB - ;  : MUL * ;  : DIV / ;  : GLOBAL-ID 0 ;
: TID-X 0 ;   : TID-Y 0 ;   : TID-Z 0 ;   : BID-X 0 ;   : BID-Y 0 ;   : BID-Z 0 ;
: BDIM-X 1 ;  : BDIM-Y 1 ;  : BDIM-Z 1 ;  : GDIM-X 1 ;  : GDIM-Y 1 ;  : GDIM-Z 1 ;
"""
# Only the layout of what is printed, and the words of Forth 2012 that gforth 0.7 lacks.
STANDARD_PRELUDE = """
WARNINGS OFF  17 SET-PRECISION
: . CR . CR ;  : F. CR FS. CR ;  : .R DROP . ;  : U.R .R ;  : ? @ . ;
: S>F S>D D>F ;  : F>S F>D D>S ;  : BUFFER: CREATE HERE SWAP DUP ALLOT ERASE ;
"""
LOCALS = re.compile(r"\{: (.*?)(?:\| (.*?))?(?:-- .*?)?:\}")


def results(programs: list[Program], directory: Path) -> list[int]:
    """The first cell of each program's `OUT`."""
    return numbers_printed("\n".join(map(translate, programs)), directory)


def numbers_printed(code: str, directory: Path) -> list[int]:
    return [int(number) for number in output_of(PRELUDE + code, directory).split()]


def printed_by(programs: list[str], directory: Path) -> list[list[str]]:
    """The lines that each of some standard programs prints, with a line for each number."""
    each = (f"MARKER forget-it\n{program}\nforget-it .( ====)" for program in programs)
    outputs = output_of("\n".join([STANDARD_PRELUDE, *each]), directory).split("====")[:-1]
    return [[line.strip() for line in output.splitlines() if line.strip()] for output in outputs]


def output_of(text: str, directory: Path) -> str:
    script = directory / "programs.fs"
    script.write_text(f"{text}\nBYE\n")
    # After an error gforth may wait for input or ignore SIGTERM; this timeout sends SIGKILL.
    done = subprocess.run(
        ["gforth", "-m", "64M", script], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def older_locals(declaration: re.Match[str]) -> str:
    """gforth 0.7 has no `{:`, and no `|`."""
    named, zeroed = declaration.groups("")
    return "0 " * len(zeroed.split()) + f"{{ {named}{zeroed}}}"


def translate(program: Program) -> str:
    _header, definitions, top_level = LOCALS.sub(older_locals, program.source).split("\n\n")
    lines = []
    for name, value in program.args.items():
        if isinstance(value, np.ndarray):
            lines += [f"CREATE {name}", *(f"{cell} ," for cell in value)]
        else:
            lines.append(f"{value} CONSTANT {name}")
    return "\n".join([*lines, definitions, ": main", top_level, ";", "main OUT @ ."])
