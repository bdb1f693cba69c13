"""Matches a caller's arguments to a kernel's params, by position or by name in any case."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.ir.types import Array, Scalar
from warpforth.text import count, nearest, quoted


class ParamNames:
    def __init__(self, kernel: str, params: Sequence[Scalar | Array], overridable: Collection[str] = ()) -> None:
        """`overridable` are the casefolded names of the constants, types and hooks."""
        self._kernel = kernel
        self._overridable = overridable
        self._names = [param.name for param in params]
        self._dimensions = {param.name for param in params if isinstance(param, Scalar) and param.is_dimension}
        self._all = set(self._names)
        self._required = self._all - self._dimensions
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
            if str(name).casefold() in self._overridable:
                advice = "that is settled when compiling, by `defines` or `-D`"
            raise ArgumentError(f"{quoted(self._kernel)} has no param named {quoted(str(name))}: {advice}")
        return position

    def by_name(self, args: object) -> dict[str, object]:
        if isinstance(args, (dict, Mapping)):
            return self.match((), args)
        if isinstance(args, (list, tuple)):
            return self.match(args, {})
        raise ArgumentError(f"the arguments are a dict by name or a list in order, not {type(args).__name__}")

    def match(self, positional: Sequence[object], named: Mapping[Any, object]) -> dict[str, object]:
        """A dimension may be left out. By position, it is passed over unless the next value is an integer."""
        if not positional and self._required <= named.keys() <= self._all:
            return dict(named)
        if not named and len(positional) == len(self._names):
            return dict(zip(self._names, positional, strict=True))
        values: dict[str, object] = {}
        names = iter(self._names)
        may_skip = len(positional) < len(self._names)
        for value in positional:
            for name in names:
                if not (may_skip and name in self._dimensions) or _is_integer(value):
                    values[name] = value
                    break
            else:
                given = count(len(positional), "argument")
                raise ArgumentError(f"{quoted(self._kernel)} was given {given}, but {self._listing()}")
        for key, value in named.items():
            if (name := self._names[self.position(key)]) in values:
                raise ArgumentError(f"{quoted(name)} is given twice")
            values[name] = value
        if not self._required <= values.keys():
            missing = [quoted(name) for name in self._names if name in self._required and name not in values]
            raise ArgumentError(f"{quoted(self._kernel)} is missing {', '.join(missing)}")
        return values

    def _listing(self) -> str:
        return f"it takes {', '.join(map(quoted, self._names)) or 'none'}"


def _is_integer(value: object) -> bool:
    return hasattr(value, "__index__") and not getattr(value, "ndim", 0)
