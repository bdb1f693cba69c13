"""Seeded programs of variables, tables and the return stack give the same cells in gforth and on each device."""

import random
import shutil

import numpy as np
import pytest

from tests.oracle import gforth
from tests.support import MAX, MIN, shaped_header

DECLARATIONS = """
VARIABLE u  VARIABLE v  2VARIABLE pair  {0} VALUE w
CREATE fixed {1} , {2} , {3} ,
             {4} , 8 CELLS ALLOT
CREATE work {4} , {0} , 10 CELLS ALLOT
: sum 0 work 12 CELLS BOUNDS DO 31 * I @ + CELL +LOOP ;
"""
# `_` is any cell, `#` is 0 to 31, `&` is the address of a cell, and `%` that of a byte with 32 more after it.
STATEMENTS = [
    *("_ u !", "_ v +!", "_ TO w", "u ON", "v OFF", "_ & !", "_ & +!", "_ _ pair 2!", "_ _ & 2!", "_ % C!"),
    *("% # _ FILL", "% # ERASE", "% % # MOVE", "% % # CMOVE", "% % # CMOVE>", "fixed % # MOVE"),
    *("work 3 CELLS _ FILL", "fixed work 2 CELLS MOVE", "_ >R _ R@ + u ! R> v !"),
]
EXPRESSIONS = [
    *("u @", "v @", "w", "& @", "% C@", "pair 2@ -", "& 2@ 2* +", "fixed # + C@", "fixed # 3 AND CELLS + @"),
    *("_ _ 2>R 2R@ - 2R> XOR +", "_ ?DUP IF 1+ ELSE 7 THEN", "# ALIGNED FLOAT+ CHAR+"),
]
THREADS = 32


def expanded(rng, template, depth):
    def expand(word):
        if word == "_":
            return expanded(rng, rng.choice(EXPRESSIONS), depth - 1) if depth > 0 else rng.choice("ab")
        inner = {"#": "_ 31 AND", "&": "work _ 7 AND CELLS +", "%": "work _ 63 AND CHARS +"}.get(word)
        return expanded(rng, inner, depth - rng.randint(0, 1)) if inner else word

    return " ".join(map(expand, template.split()))


def statement(rng, template):
    code = expanded(rng, template, 1)
    around = [
        *("{}", "{}", "_ 1 AND IF {} ELSE _ u +! ENDIF", "_ 3 AND 0 ?DO {} v @ 4 AND IF LEAVE THEN I u +! LOOP"),
        "_ 3 AND >R BEGIN R@ WHILE {} R> 1- >R REPEAT RDROP",
    ]
    return expanded(rng, rng.choice(around), 1).format(code)


@pytest.mark.sampled(one_in=8)
@pytest.mark.skipif(not shutil.which("gforth"), reason="needs gforth")
@pytest.mark.parametrize("seed", range(12))
def test_the_words_agree_with_gforth(launch, seed, tmp_path):
    rng = random.Random(seed)
    body = "\n".join(statement(rng, each) for each in rng.sample(STATEMENTS, len(STATEMENTS)))
    program = DECLARATIONS.format(*(rng.randint(MIN, MAX) for _ in range(5)))
    program += f": steps {{ a b }}\n{body}\nsum u @ + 3 * v @ + 5 * w + pair 2@ - + ;\n"
    inputs = [[rng.randint(MIN, MAX) >> rng.randrange(64) for _ in "ab"] for _ in range(THREADS)]
    # gforth does not zero what it allots.
    zeroing = ": ALLOT HERE SWAP DUP ALLOT ERASE ;\n"
    runs = (f"MARKER undo\n{program}{a} {b} steps . undo" for a, b in inputs)
    expected = gforth.numbers_printed(zeroing + "\n".join(runs), tmp_path)
    args = {"IN": np.array(inputs), "OUT": np.zeros(THREADS, np.int64)}
    source = f"{shaped_header(args)}{program} TID-X 0 IN[]@ TID-X 1 IN[]@ steps TID-X OUT[]!"
    launch(source, args, block=THREADS, excused={"local memory"})
    assert args["OUT"].tolist() == expected, source
