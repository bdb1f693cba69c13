"""Reads a request's arguments, and says which of them is missing or of the wrong type."""

import json
from typing import Any, TypeVar

from warpforth.errors import ArgumentError
from warpforth.text import quoted

_T = TypeVar("_T")
_TYPES = {int: "a whole number", str: "a string", bool: "true or false", list: "a list", dict: "an object"}


class Arguments:
    """A JSON object in a request. A null counts as absent, and unknown names are ignored."""

    def __init__(self, values: object, path: str = "") -> None:
        self._path = path
        self.values: dict[str, Any] = {} if values is None else _checked(values, dict, path or "arguments")

    def _name(self, name: str) -> str:
        return f"{self._path}.{name}" if self._path else name

    def optional(self, name: str, kind: type[_T]) -> _T | None:
        value = self.values.get(name)
        return None if value is None else _checked(value, kind, self._name(name))

    def required(self, name: str, kind: type[_T]) -> _T:
        if (value := self.optional(name, kind)) is None:
            raise ArgumentError(f"{quoted(self._name(name))} is missing: it is {_TYPES[kind]}")
        return value

    def flag(self, name: str, default: bool = False) -> bool:
        value = self.optional(name, bool)
        return default if value is None else value

    def count(self, name: str) -> int | None:
        if (value := self.optional(name, int)) is not None and value < 0:
            raise ArgumentError(f"{quoted(self._name(name))} cannot be negative")
        return value

    def object(self, name: str) -> "Arguments":
        return Arguments(self.values.get(name), self._name(name))

    def list_of(self, name: str, kind: type[_T]) -> list[_T]:
        values = self.optional(name, list) or []
        return [_checked(each, kind, f"{self._name(name)}[{index}]") for index, each in enumerate(values)]

    def objects(self, name: str) -> list["Arguments"]:
        return [Arguments(each, f"{self._name(name)}[{index}]") for index, each in enumerate(self.list_of(name, dict))]


def _checked(value: object, kind: type[_T], name: str) -> _T:
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        written = _TYPES[type(value)] if isinstance(value, (list, dict)) else quoted(json.dumps(value))
        raise ArgumentError(f"{quoted(name)} is {_TYPES[kind]}, not {written}")
    return value
