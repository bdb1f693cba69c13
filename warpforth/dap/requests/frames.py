"""The threads, their call stacks, and what else tells where a session stands."""

from warpforth.dap.adapter import Adapter, Frame, Handler
from warpforth.dap.arguments import Arguments
from warpforth.dap.wire import Json
from warpforth.debugger.line_values import line_values as values_of_lines
from warpforth.debugger.problems import Moment
from warpforth.debugger.session import Session
from warpforth.debugger.steps import Place
from warpforth.errors import ArgumentError
from warpforth.limits import Dim3


def threads(adapter: Adapter, arguments: Arguments) -> Json:
    if not (session := adapter.session):
        return {"threads": []}
    listed = session.threads.listed()
    return {"threads": [{"id": adapter.thread_id(each), "name": _thread_name(session, each)} for each in listed]}


def _thread_name(session: Session, thread: int) -> str:
    kernel = session.kernel
    block, within = map(_indices, kernel.position_of(thread), (kernel.grid, kernel.block))
    name = f"Thread {thread}: block {block}, thread {within}"
    if any(each.thread == thread for each in session.stop.others):
        return f"{name} (the other access)"
    return f"{name} (was running)" if thread == session.stop.running else name


def _indices(indices: Dim3, extents: Dim3) -> str:
    used = max((axis + 1 for axis, extent in enumerate(extents) if extent > 1), default=1)
    return ",".join(map(str, indices[:used]))


def stack_trace(adapter: Adapter, arguments: Arguments) -> Json:
    session = adapter.stopped()
    start, levels = arguments.count("startFrame") or 0, arguments.count("levels")
    at = session.threads.glimpse(adapter.thread_in(arguments))
    calls = _calls(session, at)
    frames = []
    for index, (name, place) in list(enumerate(calls))[start:][: levels or None]:
        source = session.kernel.sources[place.file]
        shown = {"name": name, "source": adapter.coordinates.source(source), **adapter.coordinates.span(source, place)}
        frames.append({"id": adapter.frames.add(Frame(at, index)), **shown})
    return {"stackFrames": frames, "totalFrames": len(calls)}


def _calls(session: Session, at: Moment) -> list[tuple[str, Place]]:
    if at.step is not None:
        return [(call.point.definition, call.point.place) for call in session.threads.step(at.thread, at.step).calls]
    if (problem := session.stop.problem) and session.stop.at == at:
        report = problem.diagnostic
        return [("(not reached)", Place(report.file, report.line, report.column, ""))]
    first = session.kernel.points[0]
    return [(f"{first.definition} (not started)", first.place)]


def source(adapter: Adapter, arguments: Arguments) -> Json:
    given = arguments.object("source")
    reference = given.optional("sourceReference", int) or arguments.optional("sourceReference", int)
    file = reference or given.required("path", str)
    if not (found := adapter.breakpoints.source_of(file, adapter.launched())):
        raise ArgumentError("this kernel has no such source")
    return {"content": found.text}


def exception_info(adapter: Adapter, arguments: Arguments) -> Json:
    stop = adapter.stopped().stop
    if not stop.problem:
        raise ArgumentError("the session has not stopped at a fault or a finding")
    problem = stop.problem
    lines = [problem.message]
    lines += [
        f"The other access is thread {each.thread}'s: `:other` in the console goes there." for each in stop.others
    ]
    lines += [f"help: {problem.diagnostic.help}"] if problem.diagnostic.help else []
    return {"exceptionId": problem.code, "description": "\n".join(lines), "breakMode": "always"}


def state(adapter: Adapter, arguments: Arguments) -> Json:
    return adapter.state()


def line_values(adapter: Adapter, arguments: Arguments) -> Json:
    session = adapter.stopped()
    at, index = adapter.frames[arguments.required("frameId", int)]
    source, lines = session.kernel.sources[_calls(session, at)[index][1].file], []
    if at.step is not None:
        lines = values_of_lines(
            session.breakpoints.table, session.threads, session.threads.step(at.thread, at.step), index
        )
    shown = [
        {
            "line": adapter.coordinates.line_to(each.line),
            "text": each.text,
            "stack": [{"name": value.name, "value": value.text, "kind": value.kind} for value in each.stack],
        }
        for each in lines
    ]
    return {"source": adapter.coordinates.source(source), "lines": shown}


HANDLERS: dict[str, Handler] = {
    "threads": threads,
    "stackTrace": stack_trace,
    "source": source,
    "exceptionInfo": exception_info,
    "warpforth/state": state,
    "warpforth/lineValues": line_values,
}
