"""Prints what `warpforth trace` finds, as it finds it."""

import functools
import json
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import PurePath

import click

from warpforth.cli import console
from warpforth.debugger.lines import FinishedLine, Line
from warpforth.debugger.steps import Kind, Place, Value
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.writers import Store
from warpforth.diagnostics.source import Source
from warpforth.harness.elements import json_value
from warpforth.text import printable

_WIDEST_CODE = 80  # the state of a longer line goes below it
_DEEPEST_INDENT = 6  # in calls
_TEXTS_AT_ONCE, _LONGEST_DELAY = 256, 0.05  # the delay is in seconds


def describe_thread(kernel: TracedKernel, number: int) -> str:
    block, thread = kernel.position_of(number)
    return f"thread {number} (block {block}, thread {thread})"


class LineFormat:
    """Shows each line of source with the state after it. The columns are as wide as the lines that may come."""

    def __init__(self, own_file: str, sources: Mapping[str, Source], depths: Mapping[Line, int]) -> None:
        """`depths` has each of those lines, with the most calls that lead to it."""
        self._code = {line: printable(sources[line.file].line(line.number).expandtabs(4)).rstrip() for line in depths}
        self._places = {
            line: f"{'' if line.file == own_file else f'{printable(PurePath(line.file).name)}:'}{line.number}"
            for line in depths
        }
        widths = (len(_indented(self._code[line], depth)) for line, depth in depths.items())
        self._code_width = max((width for width in widths if width <= _WIDEST_CODE), default=0)
        self._place_width = max(map(len, self._places.values()), default=0)
        self._source_of = functools.cache(self._source_text)
        # Elsewhere click would take the colours out again, at some cost.
        self._paint: Callable[[str, str], str] = console.paint if sys.stdout.isatty() else lambda text, _: text
        self._stack_format = f"  {self._paint('%s', 'good')}"
        self._locals_format = f"  {self._paint('{ %s }', 'hint')}"

    def text(self, finished: FinishedLine) -> str:
        line, depth, stack, named = finished
        shown = self._stack_format % printable(" ".join(["(", *map(_value_text, stack), ")"]))
        if named:
            pairs = [f"{name}={_value_text(value)}" for name, value in named.items()]
            shown += self._locals_format % printable(" ".join(pairs))
        return f"{self._source_of(line, depth)}{shown}\n"

    def _source_text(self, line: Line, depth: int) -> str:
        code = _indented(self._code[line], depth)
        shown = f"{self._margin(self._places[line])} {code:{self._code_width}}"
        return shown if len(code) <= self._code_width else f"{shown}\n{self._margin('')} {'':{self._code_width}}"

    def _margin(self, place: str) -> str:
        return self._paint(f"{place:>{self._place_width}} |", "margin")


def _value_text(value: Value) -> str:
    """A description, such as `a sum of f32[64,64]`, is bracketed to show that it is one value."""
    return f"<{text}>" if " " in (text := value.text) else text


def _indented(code: str, depth: int) -> str:
    return "  " * min(depth, _DEEPEST_INDENT) + code


def store_text(kernel: TracedKernel, store: Store) -> str:
    verb = "atomically leaves" if store.is_atomic else "stores"
    value = console.paint(printable(store.text), "good")
    who, element = describe_thread(kernel, store.thread), printable(store.element.name)
    return f"{who} {verb} {value} in {element}{_places_text(store.places)}\n"


@functools.lru_cache
def _places_text(places: tuple[Place, ...]) -> str:
    text = ""
    for position, place in enumerate(places):
        where = printable(f"{place.file}:{place.line}:{place.column}")
        text += f"\n  {'in' if position else 'by'} {printable(place.word)} at {console.paint(where, 'margin')}"
    return text


def line_json(finished: FinishedLine) -> dict[str, object]:
    return {
        "file": finished.line.file,
        "line": finished.line.number,
        "stack": list(map(_value_json, finished.stack)),
        "locals": {name: _value_json(value) for name, value in finished.locals.items()},
    }


def store_json(store: Store) -> dict[str, object]:
    own, *calls = map(_place_json, store.places)
    return {"thread": store.thread, **own, "calls": calls, "value": store.value}


def _place_json(place: Place) -> dict[str, object]:
    return {"file": place.file, "line": place.line, "column": place.column, "word": place.word}


def _value_json(value: Value) -> int | float | str:
    return value.text if value.number is None or value.kind is Kind.ADDRESS else json_value(value.number)


def print_json_list(items: Iterable[object]) -> bool:
    """Prints an item on each line, as it comes, and returns whether there were any. An error still closes the list."""
    separator = "["
    with _batched_output() as write:
        try:
            for item in items:
                write(f"{separator}\n  {json.dumps(item)}")
                separator = ","
        finally:
            write("[]\n" if separator == "[" else "\n]\n")
    return separator != "["


def print_texts(texts: Iterable[str]) -> bool:
    """Prints texts as they come, and returns whether there were any."""
    has_any = False
    with _batched_output() as write:
        for text in texts:
            write(text)
            has_any = True
    return has_any


@contextmanager
def _batched_output() -> Iterator[Callable[[str], None]]:
    """Gives a function that prints many texts with each system call. A thread prints those that have waited a while."""
    waiting, lock, has_ended = deque[str](), threading.RLock(), threading.Event()
    failures: list[object] = []

    def flush() -> None:
        with lock:
            if texts := [waiting.popleft() for _ in range(len(waiting))]:
                click.echo("".join(texts), nl=False)

    def write(text: str) -> None:
        waiting.append(text)
        if len(waiting) >= _TEXTS_AT_ONCE:
            flush()
        if failures:  # as on a closed pipe
            flushing.result()

    def flush_at_intervals() -> None:
        while not has_ended.wait(_LONGEST_DELAY):
            flush()

    with ThreadPoolExecutor(1, "output") as thread:
        flushing = thread.submit(flush_at_intervals)
        flushing.add_done_callback(failures.append)  # only an error ends it early
        try:
            yield write
        finally:
            has_ended.set()
            flushing.result()
            flush()
