"""Matches a caller's arguments to a kernel's params, by position or by name in any case."""

from collections.abc import Mapping, Sequence
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.ir.types import Scalar
from warpforth.runtime.interface import Signature
from warpforth.text import count, nearest, quoted

LEFT_OUT: Any = type("LeftOut", (), {})()  # the value of an optional param, or of a dimension that the arrays decide


class Binder:
    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._names = [param.name for param in signature.params]
        dimensions = {param.name for param in signature.params if isinstance(param, Scalar) and param.is_dimension}
        dimensions.difference_update(signature.scratch_dimensions)  # which no array can decide
        self._is_dimension = [name in dimensions for name in self._names]
        optional = set(signature.optional)
        self._optional = [position for position, name in enumerate(self._names) if name in optional]
        self._required = [n for n, name in enumerate(self._names) if not self._is_dimension[n] and name not in optional]
        folded = {name.casefold(): position for position, name in enumerate(self._names)}
        # A Python keyword cannot hold a hyphen.
        self._positions = {key.replace("-", "_"): position for key, position in folded.items()} | folded

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._positions

    def bind(self, positional: Sequence[object], named: Mapping[Any, object]) -> list[Any]:
        """The value of each param, in order.

        A dimension may be left out. By position, it is passed over unless the next value is an integer.
        """
        total = len(self._names)
        if len(positional) == total:
            values = list(positional)
        else:
            values, may_skip = [], len(positional) < total
            for value in positional:
                while may_skip and len(values) < total and self._is_dimension[len(values)]:
                    if hasattr(value, "__index__") and not getattr(value, "ndim", 0) and type(value) is not bool:
                        break
                    values.append(LEFT_OUT)
                values.append(value)
            if len(values) > total:
                given = count(len(positional), "argument")
                raise ArgumentError(f"{quoted(self._signature.name)} was given {given}, but {self._listing()}")
            values += [LEFT_OUT] * (total - len(values))
        for name, value in named.items():
            position = self._positions.get(name.casefold()) if type(name) is str else None
            if values[position := self.position(name) if position is None else position] is not LEFT_OUT:
                raise ArgumentError(f"{quoted(self._names[position])} is given twice")
            values[position] = value
        for position in self._required:
            if values[position] is LEFT_OUT:
                missing = [quoted(self._names[each]) for each in self._required if values[each] is LEFT_OUT]
                raise ArgumentError(f"{quoted(self._signature.name)} is missing {', '.join(missing)}")
        return values

    def absent_among(self, values: Sequence[object]) -> tuple[int, ...]:
        """The positions of the optional params that a bound call leaves out, or gives as None."""
        return tuple([n for n in self._optional if values[n] is None or values[n] is LEFT_OUT])

    def position(self, name: object) -> int:
        """The place among the params of the one that a caller names."""
        position = self._positions.get(name.casefold()) if isinstance(name, str) else None
        if position is None:
            meant = nearest(str(name), self._names, 1)
            advice = f"did you mean {quoted(meant[0])}?" if meant else self._listing()
            if str(name).casefold() in self._signature.overridable:
                advice = "that is settled when compiling, by `defines` or `-D`"
            elif any(str(name).casefold() == each.name.casefold() for each in self._signature.scratch):
                advice = "that is scratch memory, which the launch supplies"
            elif str(name).casefold() in map(str.casefold, self._signature.absent):
                advice = f"it is compiled without that, since {quoted(f'{name}?')} is defined as false"
            raise ArgumentError(f"{quoted(self._signature.name)} has no param named {quoted(str(name))}: {advice}")
        return position

    def _listing(self) -> str:
        return f"it takes {', '.join(map(quoted, self._names)) or 'none'}"
