"""Tells a slip of the keys from the name of another function, so that no fix changes what a program computes."""

import re
from difflib import SequenceMatcher

from warpforth.words import VOCABULARY, control

_SHORTEST_WITH_A_WRONG_LETTER = 6


def is_a_slip(typed: str, name: str) -> bool:
    """Whether `typed` can only be meant as `name`, a built-in or standard word. `FSINH` is not meant as `FSIN`."""
    a, b = _plain(typed), _plain(name)
    if _undoubled(a) == _undoubled(b):
        return True
    if any(a[n : n + 2].isalpha() and a[:n] + a[n + 1] + a[n] + a[n + 2 :] == b for n in range(len(a) - 1)):
        return True
    # No family of functions lies one letter away from a control word, or from a long word that takes nothing.
    word = VOCABULARY.get(name.casefold())
    is_alone = word in control.WORDS or (word and not word.inputs and len(b) >= _SHORTEST_WITH_A_WRONG_LETTER)
    changes = [(a[i:j], b[k:m]) for tag, i, j, k, m in SequenceMatcher(None, a, b).get_opcodes() if tag != "equal"]
    return bool(is_alone) and len(changes) == 1 and all(re.fullmatch("[a-z]?", each) for each in changes[0])


def _plain(name: str) -> str:
    """Without case, and without what joins its parts."""
    return re.sub(r"(?<=[a-z])[-_.](?=[a-z])", "", name.casefold().replace("0", "o"))


def _undoubled(name: str) -> str:
    return re.sub(r"([a-z])\1", r"\1", name)
