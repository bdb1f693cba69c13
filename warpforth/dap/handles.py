"""The numbers by which a client refers to frames and variables."""

import itertools
from typing import Generic, TypeVar

from warpforth.errors import ArgumentError

_T = TypeVar("_T")


class Handles(Generic[_T]):
    """Things that are valid until the session moves. No number is used twice, so a stale one is always noticed."""

    def __init__(self, noun: str) -> None:
        self._noun, self._numbers = noun, itertools.count(1)
        self._things: dict[int, _T] = {}

    def add(self, thing: _T) -> int:
        self._things[number := next(self._numbers)] = thing
        return number

    def __getitem__(self, number: int) -> _T:
        if number not in self._things:
            raise ArgumentError(f"there is no {self._noun} {number}: each is valid only until the thread moves")
        return self._things[number]

    def clear(self) -> None:
        self._things.clear()
