"""The requests that move a session: forwards, backwards, and to another thread."""

from functools import partial

from warpforth.dap.adapter import Adapter, Handler
from warpforth.dap.arguments import Arguments
from warpforth.dap.wire import Json
from warpforth.debugger.problems import Moment
from warpforth.debugger.session import Session
from warpforth.debugger.stepping import Stride
from warpforth.errors import ArgumentError
from warpforth.limits import Dim3
from warpforth.text import dimensions, quoted


def _origin(adapter: Adapter, arguments: Arguments) -> tuple[Session, Moment]:
    """The session, and where the thread that is to move stands."""
    session = adapter.stopped()
    return session, session.threads.glimpse(adapter.thread_in(arguments))


def _is_by_word(arguments: Arguments) -> bool:
    granularity = arguments.optional("granularity", str) or "line"
    if granularity not in ("statement", "line", "instruction"):
        raise ArgumentError(f"`granularity` is `statement`, `line` or `instruction`, not {quoted(granularity)}")
    return granularity == "instruction"


def proceed(adapter: Adapter, arguments: Arguments) -> Json:
    session, origin = _origin(adapter, arguments)
    adapter.move(session.proceed(origin))
    return {"allThreadsContinued": True}


def reverse_continue(adapter: Adapter, arguments: Arguments) -> None:
    session, origin = _origin(adapter, arguments)
    adapter.move(session.reverse(origin))


def step(stride: Stride, adapter: Adapter, arguments: Arguments) -> None:
    session, origin = _origin(adapter, arguments)
    adapter.move(session.step(origin, stride, by_word=_is_by_word(arguments)))


def step_back(adapter: Adapter, arguments: Arguments) -> None:
    session, origin = _origin(adapter, arguments)
    adapter.move(session.step_back(origin, by_word=_is_by_word(arguments)))


def restart_frame(adapter: Adapter, arguments: Arguments) -> None:
    session = adapter.stopped()
    at, index = adapter.frames[arguments.required("frameId", int)]
    if at.step is None:
        raise ArgumentError(f"thread {at.thread} has not started")
    adapter.move(session.restart_call(at, session.threads.step(at.thread, at.step).calls[index].point))


def pause(adapter: Adapter, arguments: Arguments) -> None:
    adapter.launched()
    adapter.afterwards.append(adapter.pause)


def select_thread(adapter: Adapter, arguments: Arguments) -> None:
    session = adapter.stopped()
    if isinstance(arguments.values.get("thread"), list):
        grid, block = session.kernel.grid, session.kernel.block
        thread = session.kernel.thread_at(_indices(arguments, "block", grid), _indices(arguments, "thread", block))
    else:
        thread = arguments.required("thread", int)
    adapter.move(session.switch(thread))


def _indices(arguments: Arguments, name: str, extents: Dim3) -> Dim3:
    given = arguments.list_of(name, int)
    x, y, z, *_ = *given, 0, 0, 0
    if len(given) > 3 or not all(0 <= index < extent for index, extent in zip((x, y, z), extents, strict=True)):
        raise ArgumentError(f"there is no {name} {quoted(str(given))} among {dimensions(extents)}")
    return x, y, z


def go_to_writer(adapter: Adapter, arguments: Arguments) -> None:
    adapter.move(adapter.stopped().go_to_writer(arguments.required("element", str)))


def other_access(adapter: Adapter, arguments: Arguments) -> None:
    adapter.move(adapter.stopped().go_to_other_access())


HANDLERS: dict[str, Handler] = {
    "continue": proceed,
    "reverseContinue": reverse_continue,
    "next": partial(step, Stride.OVER),
    "stepIn": partial(step, Stride.IN),
    "stepOut": partial(step, Stride.OUT),
    "stepBack": step_back,
    "restartFrame": restart_frame,
    "pause": pause,
    "warpforth/selectThread": select_thread,
    "warpforth/goToWriter": go_to_writer,
    "warpforth/otherAccess": other_access,
}
