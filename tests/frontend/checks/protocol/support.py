import re

import pytest

from tests.frontend import carets
from tests.support import directives

HEADER = directives(
    "kernel k",
    "precision f32",
    "param A f16[M,64]",
    "param W f32[M,64]",
    "param C f32[M,64]",
    "param M i32",
    "param N i32",
    "const ON TRUE",
    "const OFF FALSE",
    "role LOADER 1",
    "role WORKER 1",
    "pipe P 2 LOADER WORKER",
    "panel L f16[64,32]",
    "panel R f16[32,64]",
    "pipe Q 1 LOADER WORKER",
    "panel Z f16[64,64]",
    "grid 1",
) + (
    ": fill { stage -- }  0 0 stage L A[]LOAD  0 0 stage R A[]LOAD ;\n"
    ": put  P RESERVE  DUP fill SEND ;\n"
    ": take  P RECEIVE RELEASE ;\n"
    ": put-q  Q RESERVE  0 0 2 PICK Z A[]LOAD  SEND ;\n"
    ": take-q  Q RECEIVE RELEASE ;\n"
    ": both { stage -- left right }  stage L  stage R ;\n"
    ": zeros  0.0 64 64 SUM-FILL ;\n"
    ": keep ( sum -- )  0 0 C[]STORE ;\n"
)


def check(snippet):
    return carets.check(snippet, HEADER)


def cases(text):
    """Runs a test on each `snippet` in a text. A blank line parts them, and each is named by its first line."""
    snippets = re.split(r"\n\n+", text.strip("\n").rstrip())
    return pytest.mark.parametrize("snippet", snippets, ids=[each.split("\n")[0].strip("\\ ") for each in snippets])
