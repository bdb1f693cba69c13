"""Seeded programs of unsigned, 32-bit and double-cell words give the same cells in gforth and on each device."""

import random
import shutil

import numpy as np
import pytest

from tests.oracle import gforth
from tests.support import MAX, MIN, shaped_header

# gforth floors `*/`, and lacks the other words that are defined here.
PRELUDE = """
: */MOD >R M* R> SM/REM ;  : */ */MOD NIP ;
: UMIN 2DUP U< IF DROP ELSE NIP THEN ;  : UMAX 2DUP U< IF NIP ELSE DROP THEN ;
: U/ 0 SWAP UM/MOD NIP ;  : UMOD 0 SWAP UM/MOD DROP ;
: CTZ 64 0 DO DUP 1 I LSHIFT AND IF DROP I UNLOOP EXIT THEN LOOP DROP 64 ;
: ROTL 63 AND 0 ?DO DUP 2* SWAP 0< - LOOP ;  : ROTR NEGATE ROTL ;
: BSWAP 0 8 0 DO 8 LSHIFT OVER I 8 * RSHIFT 255 AND OR LOOP NIP ;
: >U32 $FFFFFFFF AND ;  : >I32 >U32 $80000000 XOR $80000000 - ;
: ROTL32 SWAP >U32 $100000001 * SWAP ROTL >U32 ;  : ROTR32 NEGATE ROTL32 ;
: BSWAP32 BSWAP 32 RSHIFT ;
"""
# Each `_` is an operand. The divisions are written so that their quotients fit.
STEPS = [
    *(f"_ {word}" for word in ("CTZ", "BSWAP", "BSWAP32", ">U32", ">I32", "S>D XOR")),
    *(f"_ _ {word}" for word in ("UMIN", "UMAX", "U<=", "U>=", "ROTL", "ROTR", "ROTL32", "ROTR32", "M* -", "UM* -")),
    *(f"_ _ 1 UMAX {word}" for word in ("U/", "UMOD")),
    "_ _ _ 1 UMAX TUCK UMOD SWAP UM/MOD 3 * +",
    "_ 0 _ 1 MAX UM/MOD DROP",
    *(f"_ S>D _ -2 AND 2 OR {word} 3 * +" for word in ("FM/MOD", "SM/REM")),
    *(f"_ _ >I32 _ -2 AND $400000000 OR {word}" for word in ("*/", "*/MOD 3 * +")),
    *(f"_ _ 2 RSHIFT M* _ 1 RSHIFT $4000000000000000 OR NEGATE {word} 3 * +" for word in ("FM/MOD", "SM/REM")),
    "_ >U32 _ 255 AND _ 1 MAX */MOD 3 * +",
]
BOUNDS = ["", "", "", " >U32", " >I32", " 255 AND", " 0 MAX"]
NUMBERS = [0, 1, -1, 5, 31, 32, 64, 2**31, 2**32 - 1, 2**52, MAX, MIN]
THREADS = 32


def definition(rng):
    """A word that takes two cells, and stores the result of each step for later steps to use."""
    lines = [": steps { a b out }  b a { x y }"]

    def operand():
        return str(rng.choice(NUMBERS)) if rng.random() < 0.15 else rng.choice("abxy") + rng.choice(BOUNDS)

    for number, step in enumerate(rng.sample(STEPS, len(STEPS))):
        code = " ".join(operand() if word == "_" else word for word in step.split())
        lines.append(f"{code}  DUP TO {rng.choice('xy')}  out {number} CELLS + !")
    return "\n".join([*lines, ";\n"])


@pytest.mark.sampled(one_in=3)
@pytest.mark.skipif(not shutil.which("gforth"), reason="needs gforth")
@pytest.mark.parametrize("seed", range(8))
def test_the_words_agree_with_gforth(launch, seed, tmp_path):
    rng = random.Random(seed)
    steps = definition(rng)
    inputs = [
        [rng.choice([rng.choice(NUMBERS), rng.randint(MIN, MAX) >> rng.randrange(64)]) for _ in "ab"]
        for _ in range(THREADS)
    ]
    script = f"{PRELUDE}{steps} CREATE OUT {len(STEPS)} CELLS ALLOT\n"
    script += f": show OUT steps {len(STEPS)} 0 DO OUT I CELLS + @ . LOOP ;\n"
    expected = gforth.numbers_printed(script + "\n".join(f"{a} {b} show" for a, b in inputs), tmp_path)
    args = {"IN": np.array(inputs), "OUT": np.zeros((THREADS, len(STEPS)), np.int64)}
    source = f"{shaped_header(args)}{steps} TID-X 0 IN[]@ TID-X 1 IN[]@ TID-X 0 OUT[] steps"
    launch(source, args, block=THREADS, ignored={"constant-test"})
    assert args["OUT"].ravel().tolist() == expected, source
