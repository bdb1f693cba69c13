"""Evaluates a watch, a hover or a line in the console: a name, an element, a Forth phrase or a command."""

import re

from warpforth.dap.adapter import Adapter, Frame, Handler
from warpforth.dap.arguments import Arguments
from warpforth.dap.requests import variables
from warpforth.dap.wire import Json
from warpforth.debugger import inspection
from warpforth.debugger.elements import find_element
from warpforth.debugger.inspection import Item
from warpforth.debugger.motions import Motion
from warpforth.debugger.session import Session
from warpforth.debugger.steps import Step
from warpforth.debugger.watches import Watch, WatchError
from warpforth.errors import ArgumentError
from warpforth.text import quoted

_KEPT_WATCHES = 64
_ELEMENT = re.compile(r"([^\s\[\]]+)(\[\s*-?[0-9][-0-9,\s]*\](\.\S+)?)?")


def evaluate(adapter: Adapter, arguments: Arguments) -> Json:
    session, text = adapter.stopped(), arguments.required("expression", str).strip()
    if re.match(r":\S", text) and arguments.optional("context", str) in ("repl", None):
        motion = _command(session, text)
        thread = adapter.thread_id(session.stop.at.thread)
        adapter.afterwards.append(lambda: adapter.writer.event("continued", threadId=thread, allThreadsContinued=True))
        adapter.move(motion)
        return {"result": "", "variablesReference": 0}
    frame_id = arguments.optional("frameId", int)
    (thread, number), frame = Frame(session.stop.at) if frame_id is None else adapter.frames[frame_id]
    if number is None:
        raise ArgumentError(f"thread {thread} has not started")
    step = session.threads.step(thread, number)
    item = _named(session, step, frame, text) or _phrase(adapter, session, step, frame, text)
    return {"result": item.text, **variables.described(adapter, item)}


def _command(session: Session, text: str) -> Motion:
    match text.split(maxsplit=1):
        case [":thread", number] if re.fullmatch(r"-?[0-9]{1,30}", number):
            return session.switch(int(number))
        case [":writer", element]:
            return session.go_to_writer(element)
        case [":other"]:
            return session.go_to_other_access()
    raise ArgumentError(f"the commands are `:thread N`, `:writer NAME[i,j]` and `:other`, not {quoted(text)}")


def _named(session: Session, step: Step, frame: int, text: str) -> Item | None:
    """A local, an array or an element, none of which needs compiling."""
    for name, value in reversed(list(step.calls[frame].locals.items())):
        if name.casefold() == text.casefold():
            return inspection.value_item(name, value)
    arrays = {name.casefold(): name for name in session.kernel.arrays}
    if not (match := _ELEMENT.fullmatch(text)) or not (array := arrays.get(match[1].casefold())):
        return None
    if not match[2]:
        return variables.array(session, step, array)
    element = find_element(session.kernel.arrays, text)
    return inspection.element_item(element, session.threads.trace(step.thread).view(step.number, array))


def _phrase(adapter: Adapter, session: Session, step: Step, frame: int, text: str) -> Item:
    key = session.kernel, text
    adapter.watches[key] = watch = adapter.watches.pop(key, None) or Watch(*key)
    if len(adapter.watches) > _KEPT_WATCHES:
        del adapter.watches[next(iter(adapter.watches))]
    try:
        values = watch.values(session.threads.trace(step.thread), step, frame)
    except WatchError:  # a stack comment's name is no word, and must hide none
        if not (values := [each for each in step.stack if each.name and each.name.casefold() == text.casefold()][-1:]):
            raise
    return Item(text, " ".join(each.text for each in values) or "( )", " ".join(each.kind for each in values))


HANDLERS: dict[str, Handler] = {"evaluate": evaluate}
