"""Holds a program to the limits on its size after inlining, without inlining it."""

from collections.abc import Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.frontend.definitions import Definition
from warpforth.frontend.lexer import Token
from warpforth.frontend.parser import Parse
from warpforth.frontend.problems import Problem
from warpforth.frontend.source import quoted


class Expansion(NamedTuple):
    words: int
    nesting: int
    # The first call that takes the code past a limit.
    culprit: Token | None = None


Sizes = dict[tuple[str, str], Expansion]  # by each word's identity


def measure_words(definitions: Sequence[Definition], hooks: Sequence[Definition], included: Sizes) -> Sizes:
    known = dict(included)
    # A hook may stand between any two definitions, so each can add a round.
    for _ in range(len(hooks) + 1):
        before = known.copy()
        for definition in (*hooks, *definitions):
            parse = definition.unit.parse
            words, nesting, _culprit = measure(parse, known)
            # The code that an `EXIT` can skip is one more structure.
            known[definition.word.identity] = Expansion(min(words, limits.EXPANSION + 1), nesting + parse.has_exit)
        if known == before:
            break
    return known


def measure(parse: Parse, known: Sizes) -> Expansion:
    words, nesting, culprit = len(parse.steps), parse.nesting, None
    if words > limits.EXPANSION:
        culprit = parse.steps[limits.EXPANSION].token
    for token, word, depth in parse.calls:
        if callee := known.get(word.identity):
            words, nesting = words + callee.words, max(nesting, depth + callee.nesting)
            if culprit is None and (words > limits.EXPANSION or nesting > limits.NESTING):
                culprit = token
    return Expansion(words, nesting, culprit)


def excess(expansion: Expansion) -> Problem | None:
    token = expansion.culprit
    if token is None:
        return None
    if expansion.words > limits.EXPANSION:
        message = f"with {quoted(token.text)}, the kernel grows past {limits.EXPANSION:,} words"
        return Problem("limit-exceeded", token, message, help="every word is inlined: repeat code with a loop")
    message = f"once {quoted(token.text)} is inlined, control structures nest more than {limits.NESTING} deep"
    return Problem("limit-exceeded", token, message)
