"""Finds the manual, which is installed with the package so that reading it needs no network."""

import re
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# The manual is inside the package in a wheel, and beside it in a checkout.
FOLDER = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parent / "docs"
DIAGNOSTICS = FOLDER / "diagnostics.md"


def link(code: str) -> str:
    """Returns the URL of the manual's section on a diagnostic code."""
    return f"{DIAGNOSTICS.as_uri()}#{code}"


def explanations() -> dict[str, str]:
    """Returns the manual's Markdown for each diagnostic code."""
    sections = re.findall(r"^### (\S+)\n(.*?)(?=^##|\Z)", DIAGNOSTICS.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return {code: text.strip() for code, text in sections}
