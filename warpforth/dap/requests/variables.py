"""A frame's scopes, and the variables in them."""

import functools
from collections.abc import Callable, Sequence

from warpforth.dap.adapter import Adapter, Handler
from warpforth.dap.arguments import Arguments
from warpforth.dap.wire import Json
from warpforth.debugger import inspection
from warpforth.debugger.inspection import Item
from warpforth.debugger.session import Session
from warpforth.debugger.steps import Step

_LONGEST_ANSWER = 10_000  # variables. More are divided into ranges, for a client that does not ask for pages.
_RANGES = 100


def scopes(adapter: Adapter, arguments: Arguments) -> Json:
    session = adapter.stopped()
    (thread, number), frame = adapter.frames[arguments.required("frameId", int)]
    step = None if number is None else session.threads.step(thread, number)

    def scope(name: str, items: Callable[[Step], Sequence[Item]], **details: object) -> Json:
        made = functools.cache(lambda: items(step) if step else ())
        item = Item(name, size=_LONGEST_ANSWER, children=lambda positions: made()[positions.start : positions.stop])
        return {"name": name, "variablesReference": adapter.items.add(item), "expensive": False, **details}

    found = [
        scope("Stack", lambda step: inspection.value_items(inspection.stack_values(step))),
        scope(
            "Locals",
            lambda step: inspection.value_items(inspection.local_values(step, frame)),
            presentationHint="locals",
        ),
        scope("Warp", lambda step: _warp(session, step, frame)),
        scope("Memory", lambda step: [array(session, step, name) for name in session.kernel.arrays]),
    ]
    return {"scopes": found}


def _warp(session: Session, step: Step, frame: int) -> list[Item]:
    trace = session.threads.trace(step.thread)
    return inspection.warp_items(step, frame, trace.warp, trace.lanes(step.number), session.threads.block_size)


def array(session: Session, step: Step, name: str) -> Item:
    info = session.kernel.arrays[name]
    return inspection.array_item(info, lambda: session.threads.trace(step.thread).memory(step.number, name))


def variables(adapter: Adapter, arguments: Arguments) -> Json:
    adapter.stopped()
    parent = adapter.items[arguments.required("variablesReference", int)]
    positions = range(parent.size)[arguments.count("start") :][: arguments.count("count") or None]
    if arguments.optional("filter", str) == ("named" if parent.is_indexed else "indexed"):
        return {"variables": []}
    items = parent.children(positions) if len(positions) <= _LONGEST_ANSWER else _ranges(parent, positions)
    return {"variables": [{"name": each.name, "value": each.text, **described(adapter, each)} for each in items]}


def _ranges(parent: Item, positions: range) -> list[Item]:
    length = _RANGES
    while len(positions) > length * _RANGES:
        length *= _RANGES
    return [parent.part(positions[start : start + length]) for start in range(0, len(positions), length)]


def described(adapter: Adapter, item: Item) -> Json:
    """What a variable and the result of an evaluation both have."""
    details = {"type": item.type, "evaluateName": item.element, "indexedVariables": item.is_indexed and item.size}
    reference = adapter.items.add(item) if item.size else 0
    return {"variablesReference": reference, **{name: value for name, value in details.items() if value}}


HANDLERS: dict[str, Handler] = {"scopes": scopes, "variables": variables}
