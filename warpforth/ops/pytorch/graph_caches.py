"""Keeps `torch.compile` from reusing a graph that it cached under another version of the ops.

Its key holds an operator's name, but not the schema, the result shapes or the backward pass that the graph relies on.
"""

import functools
import hashlib

import torch

from warpforth.ops.kernels import FOLDER
from warpforth.runtime.untraced import constant_in_compiler


@constant_in_compiler
def tag_keys() -> bool:
    """Adds a digest of the ops' Python to the tag that is part of each key."""
    if _tag() not in torch.compiler.config.cache_key_tag:
        torch.compiler.config.cache_key_tag += _tag()
    return True


@functools.cache
def _tag() -> str:
    source = b"".join(path.read_bytes() for path in sorted(FOLDER.rglob("*.py")))
    return f"+warpforth-{hashlib.sha256(source).hexdigest()[:16]}"
