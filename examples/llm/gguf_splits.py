"""A GGUF model that is split among files, named as `NAME-00001-of-00003.gguf`. The first has the metadata."""

import re
from pathlib import Path

from checkpoint import Tensor, add_tensors
from errors import UserError
from gguf_file import GgufFile

_PART = re.compile(r"(?P<model>.*)-\d{5}-of-(?P<count>(?!0{5})\d{5})\.gguf", re.ASCII | re.DOTALL)


def part_names(name: str) -> list[str]:
    """The names of all the parts, given any one. A name that is no part's gives only itself."""
    if (match := _PART.fullmatch(name)) is None:
        return [name]
    return [f"{match['model']}-{n + 1:05}-of-{match['count']}.gguf" for n in range(int(match["count"]))]


def open_parts(path: Path) -> list[GgufFile]:
    """Opens every part of the model that `path` is a part of, or all of."""
    named = GgufFile(path)
    if (count := named.metadata.get("split.count", int, 1)) <= 1:  # a merged file says 0
        return [named]
    paths = [path.with_name(name) for name in part_names(path.name)]
    if len(paths) != count or path not in paths:
        raise named.metadata.error_about("split.count", f"its name is not as in NAME-00001-of-{count:05}.gguf")
    if missing := [each for each in paths if not each.exists()]:
        raise UserError(f"{missing[0]} is missing: it is one of the model's {count} parts")
    parts = [named if each == path else GgufFile(each) for each in paths]
    for number, part in enumerate(parts):
        for key, value in (("split.count", count), ("split.no", number)):
            if part.metadata.values.get(key) != value:
                raise part.metadata.error_about(key, f"its name says {value}")
    return parts


def tensors(parts: list[GgufFile]) -> dict[str, Tensor]:
    found: dict[str, Tensor] = {}
    for part in parts:
        add_tensors(found, part.path, part.tensors().items())
    # Without this check, a lost output head would pass for a tied one.
    if len(parts) > 1 and parts[0].metadata.get("split.tensors.count", int, len(found)) != len(found):
        raise parts[0].metadata.error_about("split.tensors.count", f"the parts hold {len(found)}")
    return found
