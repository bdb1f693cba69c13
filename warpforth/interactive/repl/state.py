"""What a session keeps from one line to the next, and the trial copy on which a line runs."""

import copy
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from warpforth.interactive.repl.dictionary import Dictionary
from warpforth.interactive.repl.memory import Memory
from warpforth.interactive.repl.output import Lanes
from warpforth.ir.types import Array

_Part = TypeVar("_Part")


@dataclass
class State:
    dictionary: Dictionary
    memory: Memory
    stack: list[Lanes]
    lanes: int
    latest: Array | None = None  # the data that `,` and `ALLOT` add to

    def __contains__(self, key: object) -> bool:
        """Whether the dictionary has a name."""
        return key in self.dictionary.scope

    def on_trial(self) -> "State":
        """A copy whose changes leave this one as it is. Making it takes no longer as the session grows."""
        dictionary, memory = (
            _with_tables(self.dictionary, ChainMap.new_child),
            _with_tables(self.memory, ChainMap.new_child),
        )
        return State(dictionary, memory, self.stack.copy(), self.lanes, self.latest)

    def accepted(self) -> "State":
        """Makes a trial's changes last. The state that it was copied from is then of no use."""
        self.dictionary, self.memory = _with_tables(self.dictionary, _flattened), _with_tables(self.memory, _flattened)
        return self


def _with_tables(part: _Part, change: Callable[[ChainMap[object, object]], ChainMap[object, object]]) -> _Part:
    result = copy.copy(part)
    vars(result).update({name: change(each) for name, each in vars(part).items() if isinstance(each, ChainMap)})
    return result


def _flattened(table: ChainMap[object, object]) -> ChainMap[object, object]:
    *layers, base = table.maps
    for layer in reversed(layers):
        base.update(layer)
    return ChainMap(base)
