"""Setting breakpoints, and asking where they can be."""

from collections.abc import Hashable

from warpforth.dap.adapter import Adapter, Handler
from warpforth.dap.arguments import Arguments
from warpforth.dap.breakpoints import ACCESS_TYPES, Entry, InSource, OnData
from warpforth.dap.coordinates import path_of
from warpforth.dap.wire import Json
from warpforth.errors import ArgumentError


def _file(arguments: Arguments) -> str | int:
    source = arguments.object("source")
    return source.count("sourceReference") or source.required("path", str)


def _replace(adapter: Adapter, group: Hashable, entries: list[Entry]) -> Json:
    with adapter.holding_still():
        return {"breakpoints": adapter.breakpoints.replace(group, entries, adapter.session)}


def set_breakpoints(adapter: Adapter, arguments: Arguments) -> Json:
    file = _file(arguments)
    given = arguments.objects("breakpoints")
    if arguments.values.get("breakpoints") is None:
        given = [Arguments({"line": line}) for line in arguments.list_of("lines", int)]
    places = [InSource(file, each.required("line", int), each.optional("column", int)) for each in given]
    entries = list(map(adapter.breakpoints.entry, places, given))
    return _replace(adapter, (InSource, path_of(file) if isinstance(file, str) else file), entries)


def set_function_breakpoints(adapter: Adapter, arguments: Arguments) -> Json:
    entries = [adapter.breakpoints.entry(each.required("name", str), each) for each in arguments.objects("breakpoints")]
    return _replace(adapter, str, entries)


def set_data_breakpoints(adapter: Adapter, arguments: Arguments) -> Json:
    given = arguments.objects("breakpoints")
    places = [OnData(each.required("dataId", str), each.optional("accessType", str) or "write") for each in given]
    return _replace(adapter, OnData, list(map(adapter.breakpoints.entry, places, given)))


def set_exception_breakpoints(adapter: Adapter, arguments: Arguments) -> None:
    """There are no filters: a fault or a finding always stops."""


def data_breakpoint_info(adapter: Adapter, arguments: Arguments) -> Json:
    name = arguments.required("name", str)
    if reference := arguments.optional("variablesReference", int):
        adapter.stopped()
        child = adapter.items[reference].child(name)
        if not child or not child.element:
            return {"dataId": None, "description": "only an element of an array can have a data breakpoint"}
        name = child.element
    session = adapter.launched()
    try:
        element = session.kernel.watchable(name).name
    except ArgumentError as error:
        return {"dataId": None, "description": str(error)}
    return {"dataId": element, "description": element, "accessTypes": ACCESS_TYPES, "canPersist": True}


def breakpoint_locations(adapter: Adapter, arguments: Arguments) -> Json:
    file, line, column = _file(arguments), arguments.required("line", int), arguments.optional("column", int)
    end_line, end_column = arguments.optional("endLine", int), arguments.optional("endColumn", int)
    if not (session := adapter.session) or not (source := adapter.breakpoints.source_of(file, session)):
        return {"breakpoints": []}
    first = line, column or 0
    last = line if end_line is None else end_line, len(source.text) * 2 if end_column is None else end_column
    lines = range(adapter.coordinates.line_from(first[0]), adapter.coordinates.line_from(last[0]) + 1)
    by_line = session.breakpoints.points_in(source.name).by_line
    places = dict.fromkeys(point.place for number, points in by_line.items() if number in lines for point in points)
    spans = (adapter.coordinates.span(source, place) for place in places)
    return {"breakpoints": [each for each in spans if first <= (each["line"], each["column"]) <= last]}


HANDLERS: dict[str, Handler] = {
    "setBreakpoints": set_breakpoints,
    "setFunctionBreakpoints": set_function_breakpoints,
    "setDataBreakpoints": set_data_breakpoints,
    "setExceptionBreakpoints": set_exception_breakpoints,
    "dataBreakpointInfo": data_breakpoint_info,
    "breakpointLocations": breakpoint_locations,
}
