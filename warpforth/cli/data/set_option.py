"""`--set NAME=VALUES`: replaces a param's sample data with a list, a string, a pattern or a file."""

import functools

from warpforth.cli import files, options
from warpforth.dtypes import BYTES, DType
from warpforth.errors import ArgumentError
from warpforth.frontend.header import strings
from warpforth.frontend.header.samples import parse_string
from warpforth.frontend.header.syntax import ABSENT, PATTERNS
from warpforth.harness.data import number_parsing
from warpforth.harness.data.input_files import DataFile, require_bytes
from warpforth.harness.initialisers import Initialiser
from warpforth.text import quoted


class SetOption:
    """One `--set`, as the harness's `InputOverride`. Its file is read when the values are first needed."""

    def __init__(self, text: str) -> None:
        self.name, values = options.split_assignment(text, "--set takes NAME=VALUES")
        self.path = files.expand_home(values[1:]) if values.startswith("@") else None
        self._text = options.as_source_text(values)

    @functools.cached_property
    def file(self) -> DataFile | None:
        return None if self.path is None else DataFile(self.path)

    @property
    def leaves_out(self) -> bool:
        return self._text.strip().lower() == ABSENT

    def parse(self, name: str, dtype: DType) -> Initialiser:
        if strings.is_string(self._text):
            require_bytes(name, dtype, "a string")
            try:
                return parse_string(self._text, dtype)
            except strings.BadStringError as error:
                raise ArgumentError(f"{quoted(name)}: {error}: {error.help}") from None
        pattern = self._text.strip().lower()
        return pattern if pattern in PATTERNS else self._numbers(name, dtype)

    def _numbers(self, name: str, dtype: DType) -> list[int | float]:
        try:
            return number_parsing.parse_list(self._text, dtype, quoted(name))
        except ArgumentError as error:
            if dtype not in BYTES or not self._text[:1].isalpha():
                raise
            example = f"--set '{name}=\"text\"'"
            raise ArgumentError(f"{error}: a string needs quotes that the shell leaves, as in {example}") from None
