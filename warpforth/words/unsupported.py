"""Words of other Forths, and of CUDA C, that this one lacks: what to write instead, and how much text each reads."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.text import one_of
from warpforth.words import cuda_spellings

NO_DEFINERS = "a word cannot define others: write `CREATE name n CELLS ALLOT`, and then `: name[] CELLS name + ;`"

# For each word that has a direct replacement: that replacement, and the reason.
REPLACEMENTS = {
    "fpick": ("PICK", "floats share the one stack"),
    **dict.fromkeys(("fs.", "fe."), ("F.", "a float prints in one format")),
    "hex.": ("H.", "it prints in hex"),
    "emit": (".", "a character is printed as its code"),
    "falign": ("ALIGN", "a stored float is as wide as a cell"),
    "faligned": ("ALIGNED", "a stored float is as wide as a cell"),
    "dec.": (".", "it always prints in decimal"),
    **{
        key: (replacement, "it has another name here")
        for key, replacement in {
            "df@": "F@",
            "df!": "F!",
            "dfloats": "CELLS",
            "dfloat+": "CELL+",
            "w!": "I16!",
            "l!": "I32!",
            "uw@": "U16@",
            "ul@": "U32@",
            "sw@": "I16@",
            "sl@": "I32@",
        }.items()
    },
    **{
        key: (phrase, "it is short for a phrase")
        for key, phrase in {
            "2+": "2 +",
            "2-": "2 -",
            "cell-": "CELL -",
            "sfloats": "4 *",
            "sfloat+": "4 +",
            "sgn": "-1 MAX 1 MIN",
            "under+": "ROT + SWAP",
            "2nip": "2SWAP 2DROP",
            "2tuck": "2SWAP 2OVER",
            "3dup": "2 PICK 2 PICK 2 PICK",
            "3drop": "2DROP DROP",
            "f2dup": "FOVER FOVER",
            "f2drop": "FDROP FDROP",
            "falog": "10e FSWAP F**",
            "blank": "BL FILL",
            "?exit": "IF EXIT THEN",
            "?leave": "IF LEAVE THEN",
        }.items()
    },
}

# Words that read the next name.
DEFINERS = ("2constant", "2value", "defer", "marker", "include", "require")
# Words that read a string, each with a pattern for the word that ends it.
STRINGS = {
    **dict.fromkeys(('c"', 'abort"'), '"$'),
    **dict.fromkeys(('s\\"', '.\\"'), r'(?<!\\)(\\\\)*"$'),
    ".(": r"\)$",
}
# Those, and the other words that read up to an ending.
ENDINGS = {**STRINGS, "locals|": r"^\|$"}

_DOUBLE_CELL_WORDS = "m+ m*/ d+ d- dnegate dabs dmax dmin d2* d2/ d= d<> d< d> du< d0= d0< d. d.r ud. ud.r"

# The help for each word that has no direct replacement.
_ADVICE = {
    **dict.fromkeys(STRINGS, 'the strings are `S" text"`, and `." text"` to print one'),
    'abort"': 'write `0= ASSERT`, which stops the launch if the flag was true, or give a text by `ASSERT" text"`',
    **dict.fromkeys(
        ("abort", "throw", "catch"), "there are no exceptions: `flag ASSERT` stops the launch unless the flag is true"
    ),
    "type": "print each character's code: `BOUNDS ?DO I C@ . LOOP`",
    **dict.fromkeys(
        ("[if]", "[else]", "[then]", "[defined]", "[undefined]", "[ifdef]", "[ifundef]"),
        "there is no conditional text: keep the part that applies, or test a `const` with `IF`",
    ),
    **dict.fromkeys(
        ("<#", "#", "#s", "#>", "hold", "holds", "sign"), "a number prints in one format: write `.`, `U.` or `H.`"
    ),
    **dict.fromkeys(("precision", "set-precision", "f.rdp", "represent"), "a float prints in one format: write `F.`"),
    **dict.fromkeys(
        ("key", "key?", "accept", "refill", "source", ">in", "word", "parse", "parse-name", "open-file", "read-line"),
        "a kernel reads no input: declare a `param` in the header, and give it a value with `input`",
    ),
    **dict.fromkeys(
        ("compare", "str=", "search", "-trailing", "place", ">number", ">float", "toupper"),
        "no word works on a string's text: loop over its characters, `BOUNDS ?DO I C@ .. LOOP`",
    ),
    **dict.fromkeys(("include", "included", "require", "required"), 'the header names a library: `\\! include "PATH"`'),
    **dict.fromkeys(
        ("begin-structure", "end-structure", "+field", "field:", "cfield:", "ffield:", "struct", "end-struct"),
        "define a word for each field, which adds its offset: `: .y CELL+ ;`",
    ),
    **dict.fromkeys(("ms", "utime", "cputime", "time&date"), "a kernel has no clock: `warpforth bench` times it"),
    **dict.fromkeys(
        ("random", "rnd"), "add `\\! include random`, and write `seed n PHILOX` or `seed n RANDOM-UNIFORM`"
    ),
    **dict.fromkeys(
        ("marker", "vocabulary", "wordlist", "definitions", "only", "also", "previous", "page", "at-xy", "noop"),
        "it has nothing to do in a kernel: leave it out",
    ),
    "locals|": "write the names between braces, in the opposite order: `{ b a }` for `LOCALS| a b |`",
    **dict.fromkeys(
        ("immediate", "postpone", "[compile]", "compile,", "state", "evaluate"),
        "no word extends the compiler: every word is inlined, so write a plain one",
    ),
    **dict.fromkeys(
        _DOUBLE_CELL_WORDS.split(),
        "a double cell can only be made, by `S>D`, `M*` or `UM*`, and divided: otherwise work on its two cells",
    ),
    **dict.fromkeys(
        ("fasinh", "facosh", "fatanh"),
        "no word computes this function: define it from those that `warpforth words` lists",
    ),
    **dict.fromkeys(("2constant", "2value"), "name each half, or define a word that pushes both: `: name 1 2 ;`"),
    "u+do": "write `+DO`, whose bounds are signed",
    "does>": NO_DEFINERS,
    **dict.fromkeys(
        ("hex", "binary", "base"), "a number's prefix gives its base: write `$FF` or `%101`, and print with `H.`"
    ),
    **dict.fromkeys(("allocate", "free", "resize"), "all memory is named: `CREATE name bytes ALLOT`"),
    **dict.fromkeys(("depth", "fdepth"), "the stack's depth is fixed at each word: write the number"),
    "recursive": "every word is inlined, so there is no recursion: use a loop",
    **dict.fromkeys(
        ("'", "[']", "execute", "perform", "defer", "is", "action-of", ">body", ":noname"),
        "there are no execution tokens: choose with `CASE`, or use a `hook`",
    ),
    **dict.fromkeys(
        ("[", "]", "literal", "]l", "fliteral", "2literal"),
        "constant expressions are folded anyway: leave out `[`, `]` and `LITERAL`",
    ),
    **dict.fromkeys(("-do", "-loop"), "count down with a negative step: `0 10 DO .. -1 +LOOP` runs from 10 to 0"),
    **dict.fromkeys(("for", "next"), "write `0 SWAP DO .. -1 +LOOP` for `FOR .. NEXT`"),
}

# A name as C's syntax leaves it between blanks: `break;`, `__syncthreads();`, or `sqrtf(x` with its arguments.
_IN_C_SYNTAX = re.compile(r"(?:\w+::)*(?P<name>[\w.]+)(?:\(\)|(?P<arguments>\(.*))?;?")
# Whatever word looks most like one of these is sure to do something else.
_ONLY_IN_C = re.compile(r"[<>=!&|^~%]{2,}|__[a-z]\w*")


class Advice(NamedTuple):
    """The help for an unknown word, with the texts that could replace it."""

    help: str
    replacements: Sequence[str] = ()
    is_exact: bool = True  # whether the one replacement is sure to do what was meant


def advice_for(text: str) -> Advice | None:
    """Returns the advice for a word of another Forth or of CUDA C, or None if the text is neither."""
    key = text[:80].casefold()
    if key in REPLACEMENTS:
        replacement, reason = REPLACEMENTS[key]
        return Advice(f"{reason}: write `{replacement}`", [replacement])
    if key in _ADVICE:
        return Advice(_ADVICE[key])
    match = _IN_C_SYNTAX.fullmatch(key)
    name = match["name"] if match else key
    if (spelling := cuda_spellings.BY_KEY.get(name)) is None:
        return Advice("no word is spelt so: `warpforth words` lists them all") if _ONLY_IN_C.fullmatch(name) else None
    if not spelling.forth:
        return Advice(spelling.note)
    write = f"write {one_of([f'`{each}`' for each in spelling.forth])}"
    has_arguments = bool(match and match["arguments"])
    help = f"put the arguments on the stack, and then {write}" if has_arguments else f"in Forth, {write}"
    help += f": {spelling.note}" if spelling.note else ""
    return Advice(help, () if has_arguments else spelling.forth, is_exact=not spelling.note)
