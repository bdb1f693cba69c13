"""What the server and its workers send each other. Each message is one pickle, after its length."""

import pickle
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from warpforth.diagnostics.diagnostic import Diagnostic
from warpforth.diagnostics.source import Source
from warpforth.frontend.program.includes import IncludeError
from warpforth_lsp.command_types import Fallible, Machine, PtxResult, RunResult

LENGTH = struct.Struct("<Q")

Result = TypeVar("Result", bound=Fallible)


def encode(message: object) -> bytes:
    data = pickle.dumps(message)
    return LENGTH.pack(len(data)) + data


@dataclass(frozen=True, kw_only=True)
class Program:
    """A file and all that it includes, at one revision. A worker reads no source, as any may be an unsaved buffer."""

    uri: str
    source: Source  # under its short name, which is what messages should call it
    revision: str
    # Each include's text or error, by the including file's name and the path as written.
    included: Mapping[tuple[str, str], Source | IncludeError]
    uris: Mapping[str, str]  # of the included files, unreadable ones too, by name
    encoding: str  # in which the client counts columns

    def read(self, includer: str, path: str) -> Source:
        found = self.included[includer, path]
        if isinstance(found, IncludeError):
            raise found
        return found


class Job(ABC, Generic[Result]):
    @abstractmethod
    def empty_result(self) -> Result:
        """The result before any work, which the worker fills in as far as it gets."""


class DeviceJob(Job[Machine]):
    def empty_result(self) -> Machine:
        return {}


@dataclass(frozen=True, kw_only=True)
class PtxJob(Job[PtxResult]):
    program: Program
    kernel: str | None
    arch: str | None
    assemble: bool
    general: bool

    def empty_result(self) -> PtxResult:
        return {"revision": self.program.revision, "ptx": None, "arch": self.arch, "lines": []}


@dataclass(frozen=True, kw_only=True)
class RunJob(Job[RunResult]):
    program: Program
    kernel: str | None
    device: str | None
    sanitize: bool
    limit: int
    timeout: float

    def empty_result(self) -> RunResult:
        result = RunResult(
            revision=self.program.revision,
            ok=False,
            device=None,
            seconds=None,
            outputs={},
            shapes={},
            truncated=[],
            expect=None,
            printed="",
            printedIsCut=False,
        )
        if self.sanitize:
            result["findings"], result["counts"] = [], None
        return result


@dataclass(kw_only=True)
class Reply(Generic[Result]):
    """A worker's last message about a job. Any earlier ones are strings, which report its progress."""

    result: Result
    kernel: str | None = None  # as its header names it, once a run has found it
    diagnostics: Sequence[Diagnostic] = ()  # that only running or compiling could find
    retires_worker: bool = False  # its process is unfit for another job

    def fail(self, code: str, message: str) -> None:
        self.result["failure"], self.result["error"] = code, message
