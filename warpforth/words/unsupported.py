"""Words of other Forths, and of CUDA C, that this one lacks: what to write instead, and how much text each reads."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.text import one_of
from warpforth.words import cuda_spellings

_ONE_STACK = ("DUP", "DROP", "SWAP", "OVER", "ROT", "NIP", "TUCK", "PICK")

# For each word that has a direct replacement: that replacement, and the reason.
REPLACEMENTS = {
    "f.": (".", "it prints any kind"),
    **{f"f{name.lower()}": (name, "floats share the one stack") for name in _ONE_STACK},
    "d>s": ("DROP", "a double cell has its high cell on top"),
    "endif": ("THEN", "an `IF` ends with `THEN`"),
}

# Words that read the next name.
DEFINERS = ("variable", "fvariable", "value", "create", "fconstant", "char", "[char]")
# Words that read a string, each with a pattern for the word that ends it.
STRINGS = {
    **dict.fromkeys(('."', 's"', 'c"', 'abort"'), '"$'),
    **dict.fromkeys(('s\\"', '.\\"'), r'(?<!\\)(\\\\)*"$'),
    ".(": r"\)$",
}

# The help for each word that has no direct replacement.
_ADVICE = {
    **dict.fromkeys(STRINGS, "a kernel has no strings"),
    **dict.fromkeys(("char", "[char]"), "write a character between quotes: `'A'`"),
    **dict.fromkeys(("2@", "2!"), "move each cell with `@` or `!`"),
    **dict.fromkeys(
        ("m+", "m*/", "d+", "d-", "dnegate", "dabs", "d2*", "d2/", "d=", "d<", "d0=", "d0<", "d.", "ud."),
        "a double cell can only be made, by `S>D`, `M*` or `UM*`, and divided: otherwise work on its two cells",
    ),
    **dict.fromkeys(
        ("ftan", "fasin", "facos", "fatan", "fatan2", "fsinh", "fcosh", "fasinh", "facosh", "fatanh", "fsincos"),
        "no word computes this function: define it from those that `warpforth words` lists",
    ),
    "fconstant": "`CONSTANT` takes floats too",
    **dict.fromkeys(
        (">r", "r>", "r@", "2>r", "2r>", "2r@"), "there is no return stack: name the value as a local, `{ x }`"
    ),
    **dict.fromkeys(
        ("variable", "fvariable", "value", "create", "allot"),
        "there is no data space: use a local, `{ x }`, or declare `\\! private NAME i64` or `\\! shared NAME i64`",
    ),
    "?dup": "the stack's depth cannot depend on a value: write `DUP IF ... ELSE DROP THEN`",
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
