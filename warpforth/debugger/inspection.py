"""What a stopped thread has to show, as trees: its stack, its locals, its warp and the memory."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from warpforth import limits
from warpforth.debugger.elements import Element
from warpforth.debugger.steps import ArrayInfo, Step, Value
from warpforth.dtypes import DType
from warpforth.harness.elements import Data, shortest_numbers

_PREVIEWED = 8  # numbers, in the text of a row or a record
_INACTIVE = "inactive"


@dataclass(frozen=True)
class Item:
    """A row of a tree. Its children are made only when they are asked for."""

    name: str
    text: str = ""
    type: str = ""
    size: int = 0  # how many children it has
    children: Callable[[range], Sequence["Item"]] = lambda positions: ()
    is_indexed: bool = False  # its children are numbered, and may be many
    first: int = 0  # the number of its first child
    element: str | None = None  # its name in full, if it is an element of an array

    def child(self, name: str) -> "Item | None":
        if not self.is_indexed:
            return next((each for each in self.children(range(self.size)) if each.name == name), None)
        match = re.fullmatch(r"\[([0-9]{1,20})\]", name)
        position = int(match[1]) - self.first if match else -1
        return self.children(range(position, position + 1))[0] if 0 <= position < self.size else None

    def part(self, positions: range) -> "Item":
        """Some of its numbered children, as one row."""

        def children(within: range) -> Sequence[Item]:
            return self.children(positions[within.start : within.stop])

        first = self.first + positions.start
        name = f"[{first}..{first + len(positions) - 1}]"
        return Item(name, size=len(positions), children=children, is_indexed=True, first=first)


def group(name: str, text: str, items: Sequence[Item]) -> Item:
    return Item(name, text, "", len(items), lambda positions: items[positions.start : positions.stop])


def value_item(name: str, value: Value) -> Item:
    return Item(name, value.text, value.kind)


def stack_values(step: Step) -> dict[str, Value]:
    """The stack, deepest first, and then the return stack, each value under a name of its own."""
    named: dict[str, Value] = {}
    for prefix, values in (("", step.stack), ("R: ", step.returns)):
        names = [value.name for value in values]
        for position, value in enumerate(values):
            is_unique = value.name and names.count(value.name) == 1
            named[prefix + (str(value.name) if is_unique else f"{value.name or ''}[{position}]")] = value
    return named


def local_values(step: Step, frame: int) -> dict[str, Value]:
    """A call's locals, its loops' indices, and the kernel's variables."""
    call = step.calls[frame]
    named = dict(call.locals)
    others = [*((index.name or "index", index) for index in call.indices), *step.variables.items()]
    for name, value in others:
        primed = (name + "'" * primes for primes in itertools.count())
        named[next(each for each in primed if each not in named)] = value
    return named


def value_items(values: Mapping[str, Value]) -> list[Item]:
    return [value_item(name, value) for name, value in values.items()]


def warp_items(step: Step, frame: int, warp: range, lanes: Mapping[int, Step], block_size: int) -> list[Item]:
    """Which lanes are active, and then each value of the stack and of a call's locals across them."""
    lane_of = {thread: thread % block_size % limits.WARP for thread in warp}

    def across(name: str, texts: Mapping[int, str], summary: str) -> Item:
        items = [Item(f"lane {lane}", texts.get(thread, _INACTIVE)) for thread, lane in lane_of.items()]
        return group(name, summary, items)

    def values_of(each: Step) -> dict[str, Value]:
        stack = stack_values(each)
        return stack | {
            f"{name} (local)" if name in stack else name: v for name, v in local_values(each, frame).items()
        }

    summary = f"{_ranges(lane_of[thread] for thread in sorted(lanes))} ({len(lanes)} of {len(warp)})"
    items = [across("active lanes", dict.fromkeys(lanes, "active"), summary)]
    by_thread = {thread: values_of(each) for thread, each in lanes.items()}
    for name in values_of(step):
        texts = {thread: values[name].text for thread, values in by_thread.items() if name in values}
        if len(texts) > 1 and len(set(texts.values())) == 1:
            items.append(across(name, texts, f"{texts[step.thread]} in every active lane"))
        else:
            items.append(across(name, texts, " ".join(texts.get(thread, "-") for thread in warp)))
    return items


def _ranges(numbers: Iterable[int]) -> str:
    """Ascending numbers as `0-3, 8`."""
    runs = [[number for _, number in run] for _, run in itertools.groupby(enumerate(numbers), lambda e: e[1] - e[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def array_item(array: ArrayInfo, read: Callable[[], Data]) -> Item:
    """An array, by rows and fields. `read` gives its contents, and is called only when the array is opened."""

    @functools.cache
    def opened() -> Item:
        return _item(array.name, array.name, (), read().reshape(array.shape), array.dtype)

    written = _written_type(array.dtype, array.shape)
    size = array.shape[0] if array.shape else 0
    return Item(array.name, f"{array.space} {written}", written, size, lambda at: opened().children(at), True)


def element_item(element: Element, contents: Data) -> Item:
    """An element, or a field of one, of an array with these contents."""
    numbers = element.numbers_in(contents.reshape(element.array.shape)[element.indices])
    return _item(element.name, element.name, (), numbers.reshape(element.shape), element.dtype)


def _item(name: str, path: str, indices: tuple[int, ...], values: Data, dtype: DType) -> Item:
    """The part of the array or the field at `path` that its first `indices` select."""
    item = Item(name, _preview(values, dtype), _written_type(dtype, values.shape))
    if values.shape:

        def rows(positions: range) -> list[Item]:
            return [_item(f"[{at}]", path, (*indices, at), values[at, ...], dtype) for at in positions]

        return replace(item, size=len(values), children=rows, is_indexed=True)
    element = f"{path}[{','.join(map(str, indices))}]" if indices else path

    def fields(positions: range) -> list[Item]:
        chosen = dtype.fields[positions.start : positions.stop]
        return [_item(each.name, f"{element}.{each.name}", (), values[each.name], each.dtype) for each in chosen]

    return replace(item, size=len(dtype.fields), children=fields, element=element)


def _written_type(dtype: DType, shape: Sequence[int]) -> str:
    return f"{dtype}[{','.join(map(str, shape))}]" if shape else str(dtype)


def _preview(values: Data, dtype: DType) -> str:
    """A number, or the start of a row or a record."""
    if dtype.is_record and not values.shape:
        fields = [f"{each.name}: {_preview(values[each.name], each.dtype)}" for each in dtype.fields[:_PREVIEWED]]
        return f"{{{', '.join(fields)}{', ...' if len(dtype.fields) > _PREVIEWED else ''}}}"
    if dtype.is_record or values.ndim > 1:
        return _written_type(dtype, values.shape)
    numbers = ", ".join(map(repr, shortest_numbers(values.reshape(-1)[:_PREVIEWED])))
    return f"[{numbers}{', ...' if math.prod(values.shape) > _PREVIEWED else ''}]" if values.shape else numbers
