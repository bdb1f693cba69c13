"""Matches a caller's arguments to a kernel's params, by position or by name in any case."""

from collections.abc import Mapping, Sequence
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.frontend.problems import count, nearest
from warpforth.frontend.source import quoted
from warpforth.ir.types import Array, Scalar


class ParamNames:
    def __init__(self, kernel: str, params: Sequence[Scalar | Array]) -> None:
        self._kernel = kernel
        self._names = [param.name for param in params]
        exact = {name.casefold(): position for position, name in enumerate(self._names)}
        # A Python keyword cannot hold a hyphen.
        self._positions = {key.replace("-", "_"): position for key, position in exact.items()} | exact

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._positions

    def position(self, name: object) -> int:
        position = self._positions.get(name.casefold()) if isinstance(name, str) else None
        if position is None:
            meant = nearest(str(name), self._names, 1)
            advice = f"did you mean {quoted(meant[0])}?" if meant else self._listing()
            raise ArgumentError(f"{quoted(self._kernel)} has no param named {quoted(str(name))}: {advice}")
        return position

    def in_order(self, args: object) -> list[object]:
        if isinstance(args, Mapping):
            return self.match((), args)
        if isinstance(args, (list, tuple)):
            return self.match(args, {})
        raise ArgumentError(f"the arguments are a dict by name or a list in order, not {type(args).__name__}")

    def match(self, positional: Sequence[object], named: Mapping[Any, object]) -> list[object]:
        if len(positional) > len(self._names):
            given = count(len(positional), "argument")
            raise ArgumentError(f"{quoted(self._kernel)} was given {given}, but {self._listing()}")
        values = dict(enumerate(positional))
        for name, value in named.items():
            if (position := self.position(name)) in values:
                raise ArgumentError(f"{quoted(self._names[position])} is given twice")
            values[position] = value
        if len(values) < len(self._names):
            missing = ", ".join(quoted(name) for n, name in enumerate(self._names) if n not in values)
            raise ArgumentError(f"{quoted(self._kernel)} is missing {missing}")
        return [values[position] for position in range(len(values))]

    def _listing(self) -> str:
        return f"it takes {', '.join(map(quoted, self._names)) or 'none'}"
