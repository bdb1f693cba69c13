"""The manual, which is installed with the package so that it needs no network."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds it inside the package, and a checkout beside it.
FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"
DIAGNOSTICS = FOLDER / "diagnostics.md"


def link(code: str) -> str:
    return f"{DIAGNOSTICS.as_uri()}#{code}"


def explanations() -> dict[str, str]:
    """The Markdown under each code's heading."""
    sections = re.findall(r"^### (\S+)\n(.*?)(?=^##|\Z)", DIAGNOSTICS.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return {code: text.strip() for code, text in sections}
