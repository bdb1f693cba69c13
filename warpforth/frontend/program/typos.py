"""Tells a slip of the keys from the name of another function, so that no fix changes what a program computes."""

import re
from difflib import SequenceMatcher

from warpforth.words import VOCABULARY, control

_SHORTEST_WITH_A_WRONG_LETTER = 6


def is_typo(typed: str, name: str, *, is_own: bool) -> bool:
    """Whether `typed` can only be meant as `name`, which `is_own` if the user chose it. `FSINH` is not `FSIN`."""
    a, b = _plain(typed), _plain(name)
    if _undoubled(a) == _undoubled(b):
        return True
    if any(a[n : n + 2].isalpha() and a[:n] + a[n + 1] + a[n] + a[n + 2 :] == b for n in range(len(a) - 1)):
        return True
    # One wrong letter makes another of the built-in functions, but not another control word or long coordinate.
    word = VOCABULARY.get(name.casefold())
    is_alone = word in control.WORDS or (word and not word.inputs and len(b) >= _SHORTEST_WITH_A_WRONG_LETTER)
    # At either end it is a prefix or a suffix with a meaning, as in `asinh`.
    has_same_ends = a[0] == b[0] and a[-1] == b[-1]
    changes = [(a[i:j], b[k:m]) for tag, i, j, k, m in SequenceMatcher(None, a, b).get_opcodes() if tag != "equal"]
    is_one_letter = len(changes) == 1 and all(len(each) < 2 and (each.isalpha() or not each) for each in changes[0])
    return bool(is_own or is_alone) and has_same_ends and is_one_letter


def _plain(name: str) -> str:
    """Without case, and without what joins its parts."""
    return re.sub(r"(?<=[a-z])[-_.](?=[a-z])", "", name.casefold().replace("0", "o"))


def _undoubled(name: str) -> str:
    return re.sub(r"(?<!^)([a-z])\1", r"\1", name)
