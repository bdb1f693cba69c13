"""Resolves the name of a model or a tokenizer to a local file, downloading it from the hub if need be."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from errors import UserError
from gguf_splits import part_names
from safetensors_model import INDEX, shards

_WEIGHTS = "model.safetensors"
_TOKENIZER = "tokenizer.json"
_MODEL_FILES = ("config.json", "generation_config.json", "model*.safetensors", INDEX)
_TOKENIZER_FILES = (_TOKENIZER, "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja")
_HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:/(?P<file>.+\.gguf))?", re.ASCII)


def weights(name: str) -> Path:
    """The path of a model's weights: a GGUF file, a safetensors file, or an index of safetensors files."""
    if (path := _local(name)) is None:
        repository, file = _on_hub(name)
        if file:
            parts = part_names(file)
            has_parts = lambda folder: all((folder / part).exists() for part in parts)  # noqa: E731
            return _fetch(name, repository, parts, has_parts) / parts[0]
        path = _fetch(name, repository, [*_MODEL_FILES, *_TOKENIZER_FILES], _has_model)
    if path.is_dir():
        return _weights_in(path)
    index = path.with_name(INDEX)
    return index if path.suffix == ".safetensors" and index.exists() and path in shards(index) else path


def tokenizer(name: str) -> Path:
    """The path of a tokenizer: a tokenizer.json, or a GGUF file."""
    if (path := _local(name)) is None:
        repository, file = _on_hub(name)
        path = weights(name) if file else _fetch(name, repository, _TOKENIZER_FILES, _has_tokenizer)
    return path / _TOKENIZER if path.is_dir() else path


def _local(name: str) -> Path | None:
    if not name:
        raise UserError("the name of a model or a tokenizer cannot be empty")
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UserError(f"{path} is not a regular file or a folder")
    return path if path.exists() else None


def _on_hub(name: str) -> tuple[str, str | None]:
    """Splits a name on the hub into its repository and its GGUF file, if any."""
    match = _HUB_NAME.fullmatch(name)
    if match is None or match["repository"].endswith((".gguf", ".safetensors", ".json")):
        raise UserError(f"{name}: no such file or folder (a name on the hub is OWNER/REPO, or OWNER/REPO/FILE.gguf)")
    return match["repository"], match["file"]


def _weights_in(folder: Path) -> Path:
    for pattern in (_WEIGHTS, INDEX, "*.safetensors", "*.gguf"):
        found = sorted(folder.glob(pattern))
        if found and set(part_names(found[0].name)).issuperset(each.name for each in found):
            return found[0]
        if found:
            raise UserError(f"{folder} has {len(found)} {pattern[2:]} files and no index: name one, as {found[0]}")
    raise UserError(f"{folder} has no .safetensors or .gguf file (other formats are not supported)")


def _has_tokenizer(folder: Path) -> bool:
    return (folder / _TOKENIZER).exists() and (folder / "tokenizer_config.json").exists()


def _has_model(folder: Path) -> bool:
    files = shards(folder / INDEX) if (folder / INDEX).exists() else [folder / _WEIGHTS]
    return _has_tokenizer(folder) and all(file.exists() for file in files)


def _fetch(name: str, repository: str, patterns: Sequence[str], is_complete: Callable[[Path], bool]) -> Path:
    """Downloads the files that match `patterns`, of which the first must exist, and returns their folder.

    If the hub's cache already has a folder that `is_complete`, no network is needed.
    """
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    first, folder = patterns[0], None
    try:
        if isinstance(cached := try_to_load_from_cache(repository, first), str):
            folder = Path(cached).parents[first.count("/")]
        if folder is None or not is_complete(folder):
            folder = Path(snapshot_download(repository, allow_patterns=list(patterns)))
    except Exception as error:  # the client's errors, and those of its transports, have no common class
        if folder is None:
            cause = " ".join(str(error).split())
            raise UserError(f"{name} is not a file or folder, and cannot be fetched from the hub: {cause}") from None
    if not (folder / first).exists():
        advice = "" if first.endswith(".gguf") else " (name a GGUF model as OWNER/REPO/FILE.gguf)"
        raise UserError(f"{repository} has no {first}, on the hub or in its cache{advice}")
    return folder
