"""`--set NAME=VALUES`: replaces a param's sample data with a list, a string, a pattern or a file."""

import functools

from warpforth.cli import files, options
from warpforth.cli.data import number_parsing
from warpforth.cli.data.input_files import DataFile, require_bytes
from warpforth.dtypes import BYTES, DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header import strings
from warpforth.frontend.header.samples import parse_string
from warpforth.frontend.header.syntax import ABSENT, PATTERNS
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
    def leaves_out(self) -> bool:
        return self._text.strip().lower() == ABSENT

    @property
    def typed_array(self) -> Data | None:
        return self._file.npy if self._file else None

    def read(self, param: Scalar | Array, dtype: DType) -> Initialiser:
        if self._file is None and strings.is_string(self._text):
            require_bytes(param.name, dtype, "a string")
            try:
                return parse_string(self._text, dtype)
            except strings.BadStringError as error:
                raise ArgumentError(f"{quoted(param.name)}: {error}: {error.help}") from None
        if self._file is None:
            pattern = self._text.strip().lower()
            return pattern if pattern in PATTERNS else self._numbers(param.name, dtype)
        if self._file.npy is not None:
            return self._file.npy_for(param.name, dtype)
        if self._file.is_raw:
            require_bytes(param.name, dtype, self._file.name)
            return self._file.raw(dtype)
        return self._file.table(dtype, param.length if isinstance(param, Array) else 1)

    def _numbers(self, name: str, dtype: DType) -> list[int | float]:
        try:
            return number_parsing.parse_list(self._text, dtype, quoted(name))
        except ArgumentError as error:
            if dtype not in BYTES or not self._text[:1].isalpha():
                raise
            example = f"--set '{name}=\"text\"'"
            raise ArgumentError(f"{error}: a string needs quotes that the shell leaves, as in {example}") from None
