"""The formats of ggml's quantised blocks that ggml-blocks.forth decodes."""

from typing import NamedTuple

from warpforth.ops.operation import Operation
from warpforth.text import one_of


class Format(NamedTuple):
    weights: int  # in a block
    size: int  # of a block, in bytes
    alignment: int
    run: int  # the weights that a GPU's lane decodes at once: more where the scales are dear to unpack


_FORMATS = {
    "q4_k": Format(256, 144, 16, 8),
    "q6_k": Format(256, 210, 2, 8),
    "q5_0": Format(32, 22, 2, 4),
    "q8_0": Format(32, 34, 2, 4),
}


def format_named(operation: Operation, name: object) -> Format:
    if not isinstance(name, str) or name not in _FORMATS:
        raise operation.refusal("format", one_of(list(_FORMATS)), name)
    return _FORMATS[name]
