"""A model and its vocabulary, by name."""

from dataclasses import replace
from pathlib import Path

import gguf_model
import gguf_vocabulary
import json_vocabulary
import locations
import safetensors_model
from checkpoint import Checkpoint
from errors import Refusal
from gguf_file import MAGIC, GgufFile
from vocabulary import Vocabulary


def load(model: str, tokenizer: str | None = None) -> tuple[Checkpoint, Vocabulary]:
    path = locations.weights(model)
    if _is_gguf(path):
        file = GgufFile(path)
        checkpoint = gguf_model.load(file)
        if tokenizer is None:
            return checkpoint, gguf_vocabulary.load(file.metadata)
        stops = gguf_vocabulary.stops(file.metadata)
    else:
        checkpoint, stops = safetensors_model.load(path), json_vocabulary.stops(path.parent)
    vocabulary = _vocabulary(locations.tokenizer(str(path.parent) if tokenizer is None else tokenizer))
    return checkpoint, replace(vocabulary, stops=stops | vocabulary.stops)


def _vocabulary(path: Path) -> Vocabulary:
    if path.suffix.lower() == ".gguf":
        return gguf_vocabulary.load(GgufFile(path).metadata)
    return json_vocabulary.load(path)


def _is_gguf(path: Path) -> bool:
    """If not, it is safetensors or their index. A suffix is believed, so that its reader can name the damage."""
    with path.open("rb") as file:
        start = file.read(9)
    if start.startswith(MAGIC) or path.suffix.lower() == ".gguf":
        return True
    if start[8:] != b"{" and path.suffix.lower() not in (".safetensors", ".json"):
        raise Refusal(f"{path} is not a safetensors or GGUF file (other formats are not supported)")
    return False
