"""A table of plans, which cannot grow without end."""

from collections import OrderedDict
from contextlib import suppress
from typing import TypeVar

_Value = TypeVar("_Value")


class BoundedTable(OrderedDict[object, _Value]):
    """Drops its oldest entry when it is full. A hit costs only a dict's `get`, so hits do not change the order."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def add(self, key: object, value: _Value) -> None:
        self[key] = value
        with suppress(KeyError):  # another thread is dropping entries too
            while len(self) > self._most:
                self.popitem(last=False)
