"""A model and its vocabulary, by name."""

from dataclasses import replace

import gguf_model
import gguf_vocabulary
import json_vocabulary
import locations
import safetensors_model
from checkpoint import Checkpoint
from gguf_file import MAGIC, GgufFile
from vocabulary import Vocabulary


def load(model: str, tokenizer: str | None = None) -> tuple[Checkpoint, Vocabulary]:
    path = locations.weights(model)
    with path.open("rb") as start:
        is_gguf = path.suffix.lower() == ".gguf" or start.read(len(MAGIC)) == MAGIC
    if is_gguf:
        file = GgufFile(path)
        checkpoint = gguf_model.load(file)
        if tokenizer is None:
            return checkpoint, gguf_vocabulary.load(file.metadata)
        stops = gguf_vocabulary.stops(file.metadata)
    else:
        checkpoint, stops = safetensors_model.load(path), json_vocabulary.stops(path.parent)
    vocabulary = json_vocabulary.load(locations.tokenizer(str(path.parent) if tokenizer is None else tokenizer))
    return checkpoint, replace(vocabulary, stops=stops or vocabulary.stops)
