"""Loads a tokenizer as Transformers saves it: tokenizer.json, and the files beside it."""

import codecs
import itertools
from pathlib import Path

from tokenizers import Tokenizer

from errors import UserError
from settings import Settings
from vocabulary import END_MARKERS, END_MARKERS_IF_SPECIAL, Vocabulary


def load(path: Path) -> Vocabulary:
    if not path.exists():
        raise UserError(f"{path} is missing: name a tokenizer with --tokenizer")
    try:
        tokenizer = Tokenizer.from_buffer(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise UserError(f"{path} is truncated, or is not a tokenizer: {error}") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    settings = Settings.read(path.with_name("tokenizer_config.json"), required=False)
    named = _named_tokens(Settings.read(path.with_name("special_tokens_map.json"), required=False))
    named |= _named_tokens(settings)
    special = {each.content for each in tokenizer.get_added_tokens_decoder().values() if each.special}
    ends = {*END_MARKERS, *(END_MARKERS_IF_SPECIAL & special), named.get("eos_token", "")}
    stop_tokens = frozenset(token for token in map(tokenizer.token_to_id, ends) if token is not None)
    return Vocabulary(tokenizer, _start_tokens(tokenizer), stop_tokens, _chat_template(settings), named)


def stop_tokens(folder: Path) -> frozenset[int]:
    """The tokens that end a text, according to the model in this folder."""
    for name in ("generation_config.json", "config.json"):
        settings = Settings.read(folder / name, required=False)
        if isinstance(settings.values.get("eos_token_id"), list):
            return frozenset(settings.items("eos_token_id", int))
        if "eos_token_id" in settings:
            return frozenset([settings.get("eos_token_id", int)])
    return frozenset()


def _start_tokens(tokenizer: Tokenizer) -> list[int]:
    """The tokens that the tokenizer puts before a text. Those that it puts after one would end the text too soon."""
    sample = tokenizer.encode(tokenizer.id_to_token(0) or "")
    return list(sample.ids[: len(list(itertools.takewhile(bool, sample.special_tokens_mask)))])


def _named_tokens(settings: Settings) -> dict[str, str]:
    tokens = {key: value for key, value in settings.values.items() if key.endswith("_token")}
    texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in tokens.items()}
    return {key: text for key, text in texts.items() if isinstance(text, str)}


def _chat_template(settings: Settings) -> str | None:
    if (file := settings.path.with_name("chat_template.jinja")).exists():
        return file.read_text("utf-8-sig", "replace")
    if isinstance(settings.values.get("chat_template"), list):
        default = next((each for each in settings.items("chat_template", dict) if each.get("name") == "default"), {})
        return Settings(settings.path, default, "chat_template.").get("template", str, "")
    return settings.get("chat_template", str, "")
