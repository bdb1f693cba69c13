"""The words that reach memory: raw, typed, wide and atomic."""

import operator
from collections.abc import Callable

from tests.oracle.cells import from_float, to_float, wrap
from tests.oracle.elements import ELEMENTS, Element
from tests.oracle.faults import Fault
from tests.oracle.thread import Primitive, Thread

# The prefix of `@` and `!`, and the element that it moves.
RAW = {"": "I64", "F": "F64", "I8": "I8", "I16": "I16", "I32": "I32", "HF": "F16", "BF": "BF16", "F32": "F32"}
COMMUTING = {"ATOMIC+": operator.add, "ATOMIC-MIN": min, "ATOMIC-MAX": max}


def push(thread: Thread, element: Element, bits: int) -> None:
    (thread.push_float if element.is_float else thread.stack.append)(element.to_cell(bits))


def load(spelled: Element | None = None, count: int = 1) -> Primitive:
    def run(thread: Thread) -> None:
        array, offset = thread.memory.find(*thread.take(1))
        element = spelled or array.element
        for each in array.run_of(offset, element.width, count):
            push(thread, element, array.load(each, element.width, thread.who))

    return run


def store(spelled: Element | None = None, count: int = 1) -> Primitive:
    def run(thread: Thread) -> None:
        *cells, address = thread.take(count + 1)
        array, offset = thread.memory.find(address)
        element = spelled or array.element
        for each, cell in zip(array.run_of(offset, element.width, count), cells, strict=True):
            array.store(each, element.width, thread.who, element.to_bits(cell))

    return run


def combine(element: Element, function: Callable, bits: int, operand: int) -> int:
    old, other = element.to_cell(bits), element.to_cell(element.to_bits(operand))
    if element.is_float:
        return element.to_bits(from_float(function(to_float(old), to_float(other))))
    return element.to_bits(function(old, other))


def modify(function: Callable, *, gives_old: bool = True) -> Primitive:
    """The old value depends on who came first, so this counts as a plain load and store, and must not race."""

    def run(thread: Thread) -> None:
        operand, address = thread.take(2)
        array, offset = thread.memory.find(address)
        element = array.element
        old = array.load(offset, element.width, thread.who)
        array.store(offset, element.width, thread.who, combine(element, function, old, operand))
        if gives_old:
            push(thread, element, old)

    return run


def compare_and_swap(thread: Thread) -> None:
    expected, new, address = thread.take(3)
    array, offset = thread.memory.find(address)
    element = array.element
    old = array.load(offset, element.width, thread.who)
    array.store(offset, element.width, thread.who, element.to_bits(new) if old == element.to_bits(expected) else old)
    push(thread, element, old)


def contribute(word: str) -> Primitive:
    """An atomic whose old value is dropped. Threads that all use the same word need no order among them."""

    def run(thread: Thread) -> None:
        operand, address = thread.take(2)
        array, offset = thread.memory.find(address)
        array.contribute(offset, thread.who, word, lambda old: combine(array.element, COMMUTING[word], old, operand))

    return run


def move_on(thread: Thread) -> None:
    address, count = thread.take(2)
    thread.stack.append(wrap(address + count * thread.memory.find(address)[0].element.width))


def locate(name: str) -> Primitive:
    """`X[]`, for the array of that name."""

    def run(thread: Thread) -> None:
        address = thread.names[name]
        array, number = thread.memory.find(address)[0], 0
        for index, extent in zip(thread.take(len(array.shape)), array.shape, strict=True):
            if not 0 <= index < extent:
                raise Fault("out-of-bounds", f"index {index} in a dimension of {extent} of {name}")
            number = number * extent + index
        thread.stack.append(address + number * array.element.width)

    return run


ACCESSES: dict[str, Primitive] = {
    # An address decides its own space, so the shared spellings mean the same as the global ones.
    **{f"{space}{prefix}@": load(ELEMENTS[name]) for prefix, name in RAW.items() for space in ("", "S")},
    **{f"{space}{prefix}!": store(ELEMENTS[name]) for prefix, name in RAW.items() for space in ("", "S")},
    **{f"{name}@": load(ELEMENTS[name]) for name in ("U8", "U16", "U32")},
    "C@": load(ELEMENTS["U8"]),
    "C!": store(ELEMENTS["U8"]),
    "[]@": load(),
    "[]!": store(),
    "[]+": move_on,
    "+!": modify(operator.add, gives_old=False),
    **{f"[]{count}@": load(count=count) for count in (2, 4, 8)},
    **{f"[]{count}!": store(count=count) for count in (2, 4, 8)},
    "U32X4@": load(ELEMENTS["U32"], 4),
    "U32X4!": store(ELEMENTS["U32"], 4),
    **{word: modify(function) for word, function in COMMUTING.items()},
    "ATOMIC-SWAP": modify(lambda _, new: new),
    "ATOMIC-CAS": compare_and_swap,
}
