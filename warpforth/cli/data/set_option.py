"""`--set NAME=VALUES`: replaces a param's sample data with a list, a pattern or a file."""

import functools

from warpforth.cli import files, options
from warpforth.cli.data import number_parsing
from warpforth.cli.data.input_files import DataFile
from warpforth.dtypes import DType
from warpforth.frontend.header.syntax import PATTERNS
from warpforth.harness.elements import Data
from warpforth.harness.samples import Initialiser
from warpforth.ir.types import Array, Scalar
from warpforth.text import quoted


class SetOption:
    """One `--set`, as the harness's `InputOverride`. Its file is read when the values are first needed."""

    def __init__(self, text: str) -> None:
        self.name, values = options.split_assignment(text, "--set takes NAME=VALUES")
        self.path = files.expand_home(values[1:]) if values.startswith("@") else None
        self._text = options.as_source_text(values)

    @functools.cached_property
    def _file(self) -> DataFile | None:
        return None if self.path is None else DataFile(self.path)

    @property
    def typed_array(self) -> Data | None:
        return self._file.npy if self._file else None

    def read(self, param: Scalar | Array, dtype: DType) -> Initialiser:
        if self._file is None:
            pattern = self._text.strip().lower()
            return pattern if pattern in PATTERNS else number_parsing.parse_list(self._text, dtype, quoted(param.name))
        if self._file.npy is not None:
            return self._file.npy
        return self._file.table(dtype, param.length if isinstance(param, Array) else 1)
