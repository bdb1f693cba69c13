"""Tells a typo from the name of a different function, so that no suggested fix changes what a program computes."""

import re
from difflib import SequenceMatcher

from warpforth.words import VOCABULARY, control

_SHORTEST_WITH_A_WRONG_LETTER = 6


def is_typo(typed: str, name: str, *, is_user_defined: bool) -> bool:
    """Whether `typed` can only be a typo for `name`. `FSINH` is not one for `FSIN`."""
    a, b = _normalised(typed), _normalised(name)
    if _undoubled(a) == _undoubled(b):
        return True
    if any(a[n : n + 2].isalpha() and a[:n] + a[n + 1] + a[n] + a[n + 2 :] == b for n in range(len(a) - 1)):
        return True
    # One wrong letter often gives another function's name. For a control word or a long coordinate word it does not.
    word = VOCABULARY.get(name.casefold())
    has_no_neighbours = word in control.WORDS or (word and not word.inputs and len(b) >= _SHORTEST_WITH_A_WRONG_LETTER)
    # A letter at either end may be a prefix or a suffix with a meaning, as in `asinh`.
    has_same_ends = a[0] == b[0] and a[-1] == b[-1]
    changes = [(a[i:j], b[k:m]) for tag, i, j, k, m in SequenceMatcher(None, a, b).get_opcodes() if tag != "equal"]
    is_one_letter = len(changes) == 1 and all(len(each) < 2 and (each.isalpha() or not each) for each in changes[0])
    return bool(is_user_defined or has_no_neighbours) and has_same_ends and is_one_letter


def _normalised(name: str) -> str:
    """Removes case and the separators between letters, and reads the digit 0 as the letter o."""
    return re.sub(r"(?<=[a-z])[-_.](?=[a-z])", "", name.casefold().replace("0", "o"))


def _undoubled(name: str) -> str:
    return re.sub(r"(?<!^)([a-z])\1", r"\1", name)
