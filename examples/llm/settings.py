"""A model's settings, from JSON or GGUF metadata."""

import json
import reprlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from errors import UserError

T = TypeVar("T")
_KINDS = {bool: "true or false", int: "an integer", float: "a number", str: "text", list: "a list", dict: "an object"}


@dataclass(frozen=True)
class Settings:
    """Settings that are checked as they are read. A null counts as absent, and one with no default is required."""

    path: Path
    values: Mapping[str, Any]
    prefix: str = ""  # of every key, in messages

    @classmethod
    def read(cls, path: Path, *, required: bool = True) -> "Settings":
        if not path.exists():
            if required:
                raise UserError(f"{path} is missing")
            return cls(path, {})
        try:
            values = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path} is truncated or is not JSON: {error}") from None
        if not isinstance(values, dict):
            raise UserError(f"{path} does not hold a JSON object")
        return cls(path, values)

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def error_about(self, key: str, complaint: str) -> UserError:
        """An error that names a setting and its value, followed by "but" and the complaint."""
        state = reprlib.repr(self.values[key]) if key in self else "missing"
        return UserError(f"{self.path}: {self.prefix}{key} is {state}, but {complaint}")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        value = self.values[key] if key in self else default
        if type(value) is not kind:
            raise self.error_about(key, f"must be {_KINDS[kind]}")
        return value

    def count(self, key: str, default: int | None = None) -> int:
        if not 0 < (value := self.get(key, int, default)) < 2**31:
            raise self.error_about(key, "must be positive, and below 2^31")
        return value

    def number(self, key: str, default: float | None = None, *, least: float = 0) -> float:
        value: Any = self.values[key] if key in self else default
        if type(value) not in (int, float) or not least <= value <= sys.float_info.max:
            raise self.error_about(key, f"must be a finite number of at least {least}")
        return float(value)

    def items(self, key: str, kind: type[T], length: int | None = None) -> list[T]:
        values = self.get(key, list)
        if any(type(each) is not kind for each in values):
            raise self.error_about(key, f"each item must be {_KINDS[kind]}")
        if length not in (None, len(values)):
            raise self.error_about(key, f"must have {length:,} items, not {len(values):,}")
        return values

    def section(self, key: str) -> "Settings":
        return Settings(self.path, self.get(key, dict, {}), f"{self.prefix}{key}.")

    def starting_with(self, prefix: str) -> "Settings":
        """The settings whose keys have this prefix, by the rest of each key."""
        values = {key.removeprefix(prefix): value for key, value in self.values.items() if key.startswith(prefix)}
        return Settings(self.path, values, self.prefix + prefix)

    def allow_only(self, key: str, *supported: object) -> None:
        """Requires a setting to be absent or one of `supported`, because other values would change the arithmetic."""
        if key in self and self.values[key] not in supported:
            choices = " or ".join(map(repr, supported))
            raise self.error_about(key, f"only {choices} is supported" if supported else "is not supported")
