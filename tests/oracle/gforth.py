"""Runs a generated single-thread integer program under gforth, as a check on the evaluator itself."""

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
LOCALS = re.compile(r"\{: (.*?)(?:\| (.*?))?(?:-- .*?)?:\}")


def results(programs: list[Program], directory: Path) -> list[int]:
    """The first cell of each program's `OUT`."""
    return numbers_printed("\n".join(map(translate, programs)), directory)


def numbers_printed(code: str, directory: Path) -> list[int]:
    script = directory / "programs.fs"
    script.write_text("\n".join([PRELUDE, code, "BYE\n"]))
    # After an error gforth may wait for input or ignore SIGTERM; this timeout sends SIGKILL.
    done = subprocess.run(
        ["gforth", "-m", "64M", script], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20
    )
    assert done.returncode == 0, done.stderr
    return [int(number) for number in done.stdout.split()]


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
