"""Runs command lines, each in a fork of this process with caps on its memory, its processor time and its output.

Standard input lists them as JSON: [folder, arguments, the file for standard input or null to close it]. Each leaves
`status`, `out` and `err` in its folder.
"""

import importlib
import json
import os
import resource
import sys
import traceback
from pathlib import Path

from warpforth.cli.main import main

MOST_BYTES, MOST_SECONDS, MOST_OUTPUT = 2**30, 20, 2**24  # the first is on top of what the imports have mapped


def run(arguments, stdin):
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    caps = {resource.RLIMIT_AS: mapped + MOST_BYTES, resource.RLIMIT_CPU: MOST_SECONDS}
    for kind, most in (caps | {resource.RLIMIT_FSIZE: MOST_OUTPUT, resource.RLIMIT_CORE: 0}).items():
        resource.setrlimit(kind, (most, most))
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv, sys.stdin = ["warpforth", *arguments], stdin and Path(stdin).open()  # noqa: SIM115
    try:
        main()
    except SystemExit as ending:
        return ending.code
    except BaseException:
        traceback.print_exc()
        return 99
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    for module in ("cli.commands.compile", "cli.data.set_option", "cli.reports.run", "backends.nvptx.compiler"):
        importlib.import_module(f"warpforth.{module}")
    importlib.import_module("warpforth.backends.cpu.compiler")
    for folder, arguments, stdin in json.load(sys.stdin):
        os.chdir(folder)
        if not (child := os.fork()):
            os._exit(run(arguments, stdin))
        Path("status").write_text(str(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
