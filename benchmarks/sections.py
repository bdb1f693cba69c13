"""The sections, in the order in which they run. Each is a module of this package, as `harness` describes."""

import importlib

from benchmarks.harness import Settings, Unavailable
from benchmarks.results import Table
from warpforth.errors import DeviceError, ToolError

# With whether naming a workload implies it.
SECTIONS = {
    "cpu": True,
    "gpu": True,
    "strides": False,
    "compiling": True,
    "sanitizer": True,
    "debugger": False,
    "scaling": False,
    "launch": False,
    "second_process": False,
    "leaks": False,
    "server": False,
    "tables": False,
    "ops": False,
    "llm": False,
}


def run_section(name: str, settings: Settings) -> list[Table]:
    try:
        section = importlib.import_module(f"benchmarks.{name}")
    except ModuleNotFoundError as error:
        raise Unavailable(f"it needs the package {error.name}: `make bench` installs all that is needed") from None
    tables = []
    try:
        for table in section.run(settings):
            if table.rows:
                table.print()
                tables.append(table)
    except (DeviceError, ToolError) as error:
        raise Unavailable(str(error)) from None
    return tables
