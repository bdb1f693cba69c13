"""The start and the end of a session."""

from warpforth.dap import launch as launching
from warpforth.dap.adapter import Adapter, Handler
from warpforth.dap.arguments import Arguments
from warpforth.dap.wire import Json
from warpforth.debugger.session import Session
from warpforth.errors import ArgumentError

_CAPABILITIES = (
    "supportsBreakpointLocationsRequest",
    "supportsCancelRequest",
    "supportsConditionalBreakpoints",
    "supportsConfigurationDoneRequest",
    "supportsDataBreakpoints",
    "supportsDelayedStackTraceLoading",
    "supportsEvaluateForHovers",
    "supportsExceptionInfoRequest",
    "supportsFunctionBreakpoints",
    "supportsHitConditionalBreakpoints",
    "supportsLogPoints",
    "supportsRestartFrame",
    "supportsRestartRequest",
    "supportsStepBack",
    "supportsSteppingGranularity",
    "supportsTerminateRequest",
)


def initialize(adapter: Adapter, arguments: Arguments) -> Json:
    if adapter.is_initialized:
        raise ArgumentError("`initialize` may be sent only once")
    adapter.meet(arguments)
    adapter.is_initialized = True
    adapter.afterwards.append(lambda: adapter.writer.event("initialized"))
    return dict.fromkeys(_CAPABILITIES, True)


def launch(adapter: Adapter, arguments: Arguments) -> None:
    if adapter.session:
        raise ArgumentError("a kernel has been launched already: `restart` launches another")
    adapter.open(_session(adapter, arguments), arguments)


def restart(adapter: Adapter, arguments: Arguments) -> None:
    """Reads the files afresh. If that fails, the session goes on as it was."""
    given = arguments.object("arguments")
    if not (latest := given if given.values else adapter.launch_arguments):
        raise ArgumentError("no kernel has been launched")
    session = _session(adapter, latest)
    adapter.close()
    adapter.open(session, latest)


def _session(adapter: Adapter, arguments: Arguments) -> Session:
    adapter.coordinates.buffers = launching.buffers_of(arguments)
    return launching.open_session(arguments, adapter.read_set, adapter.console)


def attach(adapter: Adapter, arguments: Arguments) -> None:
    raise ArgumentError("a kernel is debugged by running it again, so there is nothing to attach to: use `launch`")


def configuration_done(adapter: Adapter, arguments: Arguments) -> None:
    adapter.is_configured = True
    adapter.start_if_ready()


def terminate(adapter: Adapter, arguments: Arguments) -> None:
    adapter.close()
    adapter.afterwards.append(lambda: adapter.writer.event("terminated"))


def disconnect(adapter: Adapter, arguments: Arguments) -> None:
    adapter.terminate()
    adapter.is_disconnected = True


def cancel(adapter: Adapter, arguments: Arguments) -> None:
    """The inbox has done the work, as the request came in."""


HANDLERS: dict[str, Handler] = {
    "initialize": initialize,
    "launch": launch,
    "restart": restart,
    "attach": attach,
    "configurationDone": configuration_done,
    "terminate": terminate,
    "disconnect": disconnect,
    "cancel": cancel,
}
