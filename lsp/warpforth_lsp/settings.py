"""The user's settings."""

import os
import re
from typing import Any, NamedTuple


class Settings(NamedTuple):
    shows_stacks: bool = True
    shows_effects: bool = True
    timeout: float = 30.0
    include_path: tuple[str, ...] = ()  # each folder is absolute, or relative to a folder of the workspace


def is_seconds(value: Any) -> bool:
    """Whether a JSON value is a valid timeout."""
    return type(value) in (int, float) and 0 < value < 2**31


def read(section: object) -> Settings:
    """Reads the settings from the client's JSON. A value of the wrong kind counts as absent."""

    def get(group: str, name: str) -> Any:
        fields = section.get(group) if isinstance(section, dict) else None
        return fields.get(name) if isinstance(fields, dict) else None

    timeout = get("run", "timeout")
    folders = section.get("includePath") if isinstance(section, dict) else None
    return Settings(
        shows_stacks=get("inlayHints", "stacks") is not False,
        shows_effects=get("inlayHints", "effects") is not False,
        timeout=timeout if is_seconds(timeout) else Settings().timeout,
        include_path=tuple(_folder(each) for each in folders if isinstance(each, str))
        if isinstance(folders, list)
        else (),
    )


def _folder(setting: str) -> str:
    """Expands `~`. VS Code's users often write `${workspaceFolder}`, where a relative path starts anyway."""
    folder = re.sub(r"^\$\{workspaceFolder\}[/\\]*", "", setting)
    return os.path.expanduser(folder) if folder.isprintable() else folder  # noqa: PTH111
