"""What a CUDA C programmer types is answered with its Forth, and never with a look-alike."""

import math

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import HEADER, check
from tests.support import directives
from warpforth.frontend.program.includes import standard_words
from warpforth.frontend.syntax.literals import is_number
from warpforth.words import VOCABULARY, cuda_spellings


def offered(word):
    (found,) = (each for each in wf.check(f"{HEADER}1 2 {word}") if each.severity == "error")
    assert found.code == "unknown-word"
    return [fix.text for fix in found.fixes], found.help


@pytest.mark.parametrize(
    ("word", "fixes", "says"),
    [
        (">>", ["RSHIFT", "ARSHIFT"], "the first is logical"),
        ("%", ["MOD"], "write `MOD`"),
        ("|", ["OR"], "write `OR`"),
        ("!=", ["<>", "F<>"], "for floats"),
        ("&&", ["AND"], "bitwise"),
        ("break;", ["LEAVE"], "only a `DO` loop"),
        ("atomicAdd", ["ATOMIC+"], "the address goes on top"),
        ("__syncthreads();", ["BARRIER"], ""),
        ("threadIdx.y", ["TID-Y"], ""),
        ("std::sqrt", ["FSQRT"], ""),
        ("sqrtf(x)", [], "put the arguments on the stack, and then write `FSQRT`"),
        ("atomicOr", ["ATOMIC-OR"], "the address goes on top"),
        (">>>", [], "no word is spelt so"),
        ("=>", [], "no word is spelt so"),
        ("__exp10f", [], "no word is spelt so"),
        ("atan2f", ["FATAN2"], ""),
    ],
)
def test_the_advice(word, fixes, says):
    found, help = offered(word)
    assert (found, says in help) == (fixes, True)


def test_every_spelling_is_unknown_and_every_offer_is_known():
    known = VOCABULARY.keys() | standard_words().keys()
    names = [name for each in cuda_spellings.SPELLINGS for name in each.names.split()]
    assert len(names) == len(cuda_spellings.BY_KEY)
    for name in names:
        fixes, _ = offered(name)
        assert tuple(fixes) == cuda_spellings.BY_KEY[name.casefold()].forth, name
        assert all(is_number(word) or word.casefold() in known for fix in fixes for word in fix.split()), name


def test_infix_notation_is_one_error():
    check("""
        N << 2 DROP
        \\ ^^ unknown-word
    """)


@pytest.mark.parametrize(
    ("name", "inputs", "oracle"),
    [
        ("__ffs", [0, 1, 12, -(2**31)], lambda n: (n & -n).bit_length()),
        ("__umulhi", [0, 3, 2**32 - 1], lambda n: n * n >> 32),
        ("__mulhi", [-(2**31), -3, 2**31 - 1], lambda n: n * n >> 32),
        ("ceilf", [-1.5, 2.0, 2.25], math.ceil),
        ("rintf", [-1.5, 2.5, 2.75], round),
        ("isnan", [math.nan, math.inf, 0.0], lambda x: -math.isnan(x)),
        ("isinf", [math.nan, -math.inf, 0.0], lambda x: -math.isinf(x)),
        ("__saturatef", [-1.0, 0.25, 7.0], lambda x: np.clip(x, 0, 1)),
        ("__any_sync", [0, 0, 1], lambda _: -1),
        ("__all_sync", [0, 1, 1], lambda _: 0),
    ],
)
def test_an_offered_phrase_computes_what_c_does(launch, name, inputs, oracle):
    given, expected = np.array(inputs), np.array([oracle(each) for each in inputs])
    expected = expected.astype(np.float64) if name in ("ceilf", "rintf") else expected
    types = [f"{each.dtype.kind}64[{len(given)}]" for each in (given, expected)]
    source = directives("kernel k", f"param X {types[0]}", f"param Y {types[1]}", f"block {len(given)}")
    found, phrase = np.zeros_like(expected), offered(name)[0][0]
    launch(f"{source}TID-X X[]@ {'DUP' if 'mulhi' in name else ''} {phrase} TID-X Y[]!", [given, found])
    assert found.tolist() == expected.tolist()


def test_a_message_names_a_words_inputs():
    check("""
        DATA ATOMIC-CAS
        \\    ^^^^^^^^^^ stack-underflow: needs ( expected new addr )
    """)
