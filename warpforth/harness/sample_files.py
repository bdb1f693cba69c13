"""Reads the files that a header's `input` and `expect` lines name."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.program import sample_files
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness.data.input_files import DataFile


class SampleFiles:
    """The sample files of one source, each of which is read once, however many configurations use it.

    `source` is the source's path, if that is not its name in messages.
    """

    def __init__(self, source: str | None = None) -> None:
        self._source = source
        self._files: dict[tuple[bool, str, str], DataFile] = {}

    def read(self, analysis: Analysis, sample: Sample) -> DataFile:
        """Raises `CompileError`, at the file's name, if it is missing or damaged."""
        assert sample.file
        # A launch writes to an input's own array, so no two samples share one.
        key = analysis.header.inputs.get(sample.target.name) is sample, sample.target.name, sample.file.name
        if key not in self._files:
            source = self._source or analysis.source.name
            if missing := sample_files.why_missing(analysis, sample.file, source):
                raise CompileError([missing])
            with blaming(analysis, sample):
                self._files[key] = DataFile(sample_files.path_of(sample.file, source), sample.file.name)
        return self._files[key]


@contextmanager
def blaming(analysis: Analysis, sample: Sample | None) -> Iterator[None]:
    """Turns an `ArgumentError` into a `CompileError` at the name of a sample's file. With no sample it does nothing."""
    try:
        yield
    except ArgumentError as error:
        if sample is None or sample.file is None:
            raise
        raise CompileError([sample_files.error_at(analysis, sample.file, str(error))]) from None
