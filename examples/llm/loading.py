"""Loads a model and its vocabulary by name, in either file format."""

from dataclasses import replace
from pathlib import Path

import gguf_model
import gguf_splits
import gguf_vocabulary
import json_vocabulary
import locations
import safetensors_model
from checkpoint import Checkpoint
from errors import UserError
from gguf_file import MAGIC
from vocabulary import Vocabulary


def load(model: str, tokenizer: str | None = None) -> tuple[Checkpoint, Vocabulary]:
    path = locations.weights(model)
    if _is_gguf(path):
        parts = gguf_splits.open_parts(path)
        checkpoint, metadata = gguf_model.load(parts), parts[0].metadata
        if tokenizer is None:
            return checkpoint, gguf_vocabulary.load(metadata)
        stop_tokens = gguf_vocabulary.stop_tokens(metadata)
    else:
        checkpoint, stop_tokens = safetensors_model.load(path), json_vocabulary.stop_tokens(path.parent)
    vocabulary = _vocabulary(locations.tokenizer(str(path.parent) if tokenizer is None else tokenizer))
    return checkpoint, replace(vocabulary, stop_tokens=stop_tokens | vocabulary.stop_tokens)


def _vocabulary(path: Path) -> Vocabulary:
    if path.suffix.lower() == ".gguf":
        return gguf_vocabulary.load(gguf_splits.open_parts(path)[0].metadata)
    return json_vocabulary.load(path)


def _is_gguf(path: Path) -> bool:
    """Whether a file is GGUF, and not safetensors or their index. A suffix is trusted, so its reader reports damage."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(MAGIC) or path.suffix.lower() == ".gguf":
        return True
    if start[8:] != b"{" and path.suffix.lower() not in (".safetensors", ".json"):
        raise UserError(f"{path} is not a safetensors or GGUF file (other formats are not supported)")
    return False
