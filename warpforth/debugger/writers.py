"""Answers "who wrote this?": each store to one element, in the order of the run."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from warpforth.debugger.elements import Element
from warpforth.debugger.steps import Access, Place
from warpforth.debugger.trace import Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.dtypes import DType
from warpforth.harness.elements import Data, as_objects, json_value, shortest_numbers


class Store(NamedTuple):
    """One thread's store to an element, or its atomic update."""

    thread: int
    ordinal: int  # how many stores that thread had already made to the element
    places: tuple[Place, ...]  # of the word, and then of each call that led to it
    is_atomic: bool
    numbers: Data  # what it leaves in the element, flat
    element: Element

    @property
    def value(self) -> Any:
        """What it leaves in the element, as JSON has it."""
        return self._nested(lambda numbers, _: list(map(json_value, numbers.tolist())))

    @property
    def text(self) -> str:
        return _text(self._nested(lambda numbers, _: shortest_numbers(numbers)))

    def _nested(self, listed: Callable[[Data, DType], list[Any]]) -> Any:
        flat = as_objects(self.numbers, self.element.dtype, listed)
        return np.array(flat, object).reshape(self.element.shape).tolist() if self.element.shape else flat[0]


def stores_to(kernel: TracedKernel, element: Element, *, block: int | None = None) -> Iterator[Store]:
    """The stores by every thread, or by those of one block. It ends by raising the run's `KernelFault`, if any."""
    return _stores(kernel.accesses(element, block=block), element)


def _stores(accesses: Iterator[Access], element: Element) -> Iterator[Store]:
    earlier = Counter[int]()
    for access in accesses:
        numbers = element.numbers_in(access.value)
        yield Store(access.thread, earlier[access.thread], access.places, access.is_atomic, numbers, element)
        earlier[access.thread] += 1


def step_of(trace: Trace, store: Store) -> int:
    """The step of a store's word. `trace` is of the store's thread."""
    step = next(itertools.islice(trace.accesses(store.element), store.ordinal, None)).step
    assert step is not None
    return step


def _text(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {_text(each)}' for name, each in value.items())}}}"
    return f"[{', '.join(map(_text, value))}]" if isinstance(value, list) else repr(value)
