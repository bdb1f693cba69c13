"""Seeded mutants of the library's kernels in block tiles, and what becomes of each.

`python -m tests.ops.protocol_mutants` prints the counts that docs/block-tiles.md gives.
"""

import functools
import random
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import warpforth as wf
from tests.frontend.support import Checker

MOVES = 5  # of each phrase
DEPTH_CODES = {"stack-underflow", "unbalanced-branches", "unbalanced-loop", "effect-mismatch"}
REFUSED, REFUSED_FOR_DEPTH, FAULTS, RIGHT = "refused", "refused for the stack's depth", "faults on the CPU", "right"
_OUT_OF_SCOPE = {"unknown-word", "bad-control-flow"}
_OPS = Path(wf.__file__).parent / "ops"

# Each phrase keeps the stack's depth, so it can be dropped, doubled or moved as a whole.
_NEUTRAL = re.compile(
    r"[A-Z-]+ RE(?:SERVE|CEIVE) +\{ \w+ \}"
    r"|\b[a-z]+ (?:SEND|RELEASE)\b"
    r"|(?<= )(?:(?:[a-z-]+|0) +)+stage [A-Z-]+ +[A-Z-]+\[\]LOAD"
    r"|key stage [A-Z-]+ .* load-[a-z]+ +THEN"
    r"|i0 i1 i2 .* AS-STORED +stage [A-Z-]+ +[A-Z]+\[\]LOAD"
    r"|\bSETTLE\b"
    r"|(?<!: )\b(?:(?:I|key) (?:[a-z-]+ )?)?send-[a-z]+"
)
# Each of these words is also changed by itself: to what drops it, and to what doubles it.
_ALONE = {
    "RESERVE": ("", "DUP RESERVE DROP RESERVE"),
    "RECEIVE": ("", "DUP RECEIVE DROP RECEIVE"),
    "SEND": ("DROP", "DUP SEND SEND"),
    "RELEASE": ("DROP", "DUP RELEASE RELEASE"),
    "finish": ("DROP", "TUCK finish SWAP finish"),
}
# Under the constants that are used here, nothing calls `one-by-one` or `slice-by-slice`.
_NOT_CODE = re.compile(r": (?:one-by-one|slice-by-slice) [^;]*;|\\[ !].*|\( .*?\)|\{ .*?\}|(?<!\S)(?::|TO|VALUE) \S+")


class Phrase(NamedTuple):
    kernel: str
    start: int
    end: int
    is_alone: bool

    def __str__(self):
        text = source(self.kernel)
        return f"{self.kernel}:{text.count(chr(10), 0, self.start) + 1}:{' '.join(text[self.start : self.end].split())}"


def _matmul(kernel):
    """Three blocks share eight tiles, and each tile goes round the ring several times."""
    generator = np.random.default_rng(0)
    a, b = (generator.standard_normal(shape).astype(np.float32) for shape in ((200, 150), (150, 72)))
    c, batch = np.zeros((200, 72), np.float32), (None, None, None)
    kernel(A=a[batch], B=b[batch], C=c[batch], SEGMENT=0, BLOCKS=3, device="cpu", timeout=20)
    return c, a.astype(np.float64) @ b


def _attention(kernel):
    """Causal, with tiles that the diagonal cuts and tiles that it does not, and with a mask in a pipe of its own."""
    generator, rows, keys = np.random.default_rng(0), 100, 250
    q, k, v = (generator.standard_normal((1, 1, length, 16)).astype(np.float32) for length in (rows, keys, keys))
    out = np.zeros((1, 1, 1, rows, 16), np.float32)
    mask = generator.integers(0, 2, (1, 1, rows, keys), np.uint8)
    arrays = {"QUERIES": q, "KEYS": k, "VALUES": v, "STAGED-MASK": mask, "OUT": out}
    kernel(**arrays, TQ=rows, TK=keys, SCALE=0.25, device="cpu", timeout=20)
    weights = np.exp(q[0, 0].astype(np.float64) @ k[0, 0].T * 0.25) * np.tril(mask[0, 0], keys - rows)
    return out[0, 0, 0], weights / weights.sum(axis=1, keepdims=True) @ v[0, 0]


_OPTIONS = "LOG-WEIGHTS", "CARRIED", "LENGTHS", "TABLE", "Q-STARTS", "K-STARTS", "MASK", "WINDOW", "SOFTCAP"
_ABSENT = {f"{name}?": "FALSE" for name in _OPTIONS}
KERNELS = {
    "matmul": ("gemm/matmul-tiles.forth", {"HEIGHT": "64", "WIDTH": "64", "DEPTH": "16", "STAGES": "2"}, _matmul),
    "attention": ("flash_attention/attention-tiles.forth", {"D": "16", "TILE-KV": "32"} | _ABSENT, _attention),
}


@functools.cache
def source(kernel):
    return (_OPS / KERNELS[kernel][0]).read_text()


def _settings(kernel):
    path, defines, _ = KERNELS[kernel]
    return str(_OPS / path), {"T": "f32", **defines}


@functools.cache
def _checker(kernel):
    return Checker(*_settings(kernel))


def _error_codes(kernel, text):
    return {each.code for each in _checker(kernel).check(text).problems if each.is_error}


def _code_of(text):
    """The text, with all but its words of code blanked."""
    return _NOT_CODE.sub(lambda match: "_" * len(match[0]), text)


def phrases(kernel):
    text = source(kernel)
    code = _code_of(text)
    neutral = [Phrase(kernel, *each.span(), False) for each in _NEUTRAL.finditer(text) if code[each.start()] != "_"]
    return neutral + [Phrase(kernel, *each.span(), True) for each in re.finditer(r"\S+", code) if each[0] in _ALONE]


def mutants(phrase):
    """The texts with a phrase dropped, doubled, and moved to other places in its definition."""
    text = source(phrase.kernel)
    before, words, after = text[: phrase.start], text[phrase.start : phrase.end], text[phrase.end :]
    if phrase.is_alone:
        return [before + each + after for each in _ALONE[words]]
    code = _code_of(before + after)
    first, last = before.rindex("\n: "), code.index(" ;", len(before) - 1)
    gaps = [each.end() for each in re.finditer(r"\S+", code[:last]) if each.start() > first + 1]
    gaps = [gap for gap in gaps if code[min(gap, len(before)) : max(gap, len(before))].strip()]
    random.Random(str(phrase).split(":", 2)[2]).shuffle(gaps)
    moved = (f"{(before + after)[:gap]} {words} {(before + after)[gap:]}" for gap in gaps)

    def in_scope(texts):
        return (each for each in texts if not _error_codes(phrase.kernel, each) & _OUT_OF_SCOPE)

    changed = in_scope([before + after, f"{before}{words} {words}{after}"])
    return [*changed, *(each for _, each in zip(range(MOVES), in_scope(moved), strict=False))]


@functools.cache
def outcome(kernel, text):
    """Raises an error if the mutant hangs, is silently wrong, or faults with no place."""
    if codes := _error_codes(kernel, text):
        return REFUSED_FOR_DEPTH if codes <= DEPTH_CODES else REFUSED
    filename, defines = _settings(kernel)
    try:
        found, expected = KERNELS[kernel][2](wf.compile(text, defines, filename=filename))
    except wf.KernelFault as fault:
        assert fault.code != "timeout" and fault.line, fault
        return FAULTS
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    return RIGHT


def outcomes(kernel):
    return Counter(outcome(kernel, text) for text in {text for phrase in phrases(kernel) for text in mutants(phrase)})


if __name__ == "__main__":
    for name in KERNELS:
        print(name, dict(outcomes(name)))
