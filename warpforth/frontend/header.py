"""The header: what the `\\!` lines declare."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from warpforth import dtypes, limits
from warpforth.frontend.directives import SYNTAX, Directive, HeaderError, split_directive
from warpforth.frontend.extents import Extent, read_extent
from warpforth.frontend.lexer import Token
from warpforth.frontend.literals import OutOfRangeError, parse_number
from warpforth.frontend.parser import why_not_a_name
from warpforth.frontend.problems import Label, Problem, nearest, one_of
from warpforth.frontend.samples import Sample
from warpforth.frontend.source import has_undecoded_bytes, quoted
from warpforth.frontend.steps import Binding, Gap
from warpforth.ir.types import Array, Scalar, Space

_TYPE = re.compile(r"(?P<dtype>[^\s\[\]]+) ?(?:\[ ?(?P<length>[^\s\[\]]*) ?\])?")


@dataclass(eq=False)
class Header:
    directives: list[Directive] = field(default_factory=list)
    kernel: Directive | None = None
    name: str = ""
    params: list[Scalar | Array] = field(default_factory=list)
    shared: list[Array] = field(default_factory=list)
    scope: dict[str, Binding] = field(default_factory=dict)
    declarations: dict[str, Directive] = field(default_factory=dict)
    extents: dict[str, Extent] = field(default_factory=dict)  # "grid" and "block"
    inputs: dict[str, Sample] = field(default_factory=dict)
    expects: dict[str, Sample] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_header(lines: Sequence[Token], late: Sequence[Token], first_code: Token | None) -> Header:
    """`late` are the lines after `first_code`. They still declare their names, so that no use is unknown."""
    reader = _Reader()
    reader.read([split_directive(line) for line in lines], [split_directive(line) for line in late], first_code)
    return reader.header


class _Reader:
    def __init__(self) -> None:
        self.header = Header()
        self._once: dict[str, Directive] = {}
        self._blamed: set[int] = set()

    def read(self, timely: list[Directive], late: list[Directive], first_code: Token | None) -> None:
        for directive in late:
            assert first_code
            message, note = "a directive cannot follow code", "move it to the top of the file"
            self._report(directive, directive.error(message, Label(first_code, "the code starts here"), help=note))
        directives = self.header.directives = timely + late
        # Names come first, because an expression or a sample may stand above the declaration that it uses.
        for directive in sorted(directives, key=lambda each: each.key in ("grid", "block", "input", "expect")):
            try:
                _READERS.get(directive.key, _Reader._unknown)(self, directive)
            except HeaderError as error:
                self._report(directive, error)
        kernel = self.header.kernel
        if kernel and kernel is not directives[0] and id(kernel) not in self._blamed:
            misplaced = directives[0].error("`kernel` must be the first directive", Label(kernel.span, ""), help="")
            self._report(directives[0], misplaced)

    def _report(self, directive: Directive, error: HeaderError) -> None:
        if id(directive) not in self._blamed:
            self._blamed.add(id(directive))
            self.header.problems.append(error.problem)

    def _only_one(self, directive: Directive) -> None:
        if (first := self._once.setdefault(directive.key, directive)) is not directive:
            raise directive.error(f"a file has only one `{directive.key}`", Label(first.span, "the first"), help="")

    def _unknown(self, directive: Directive) -> None:
        listing = f"the directives are {one_of([f'`{key}`' for key in SYNTAX]).replace(' or ', ' and ')}"
        if directive.keyword is None:
            raise directive.error("this `\\!` has no directive", help=listing)
        meant = nearest(directive.key, SYNTAX, 1)
        if meant == ["kernel"]:
            self.header.kernel = self.header.kernel or directive
        elif directive.arguments and meant in ([], ["param"], ["shared"]):
            name = directive.arguments[0]
            if not why_not_a_name(name.text):
                self.header.scope.setdefault(name.key, Gap.VALUE)
        raise directive.misspelt(
            f"unknown directive {quoted(directive.keyword.text)}", directive.keyword, meant, listing
        )

    def _kernel(self, directive: Directive) -> None:
        self._only_one(directive)
        self.header.kernel = directive
        if len(directive.arguments) != 1:
            raise directive.error("`kernel` takes one name")
        if has_undecoded_bytes(directive.arguments[0].text):
            raise directive.error("the kernel's name is not valid UTF-8", help="")
        self.header.name = directive.arguments[0].text

    def _declare(self, directive: Directive) -> None:
        header = self.header
        if not directive.arguments:
            raise directive.error(f"`{directive.key}` needs a name and a type")
        name = directive.arguments[0]
        if len(directive.arguments) == 2 and _is_a_type(name.text) and not _is_a_type(directive.arguments[1].text):
            header.scope.setdefault(directive.arguments[1].key, Gap.VALUE)
            raise directive.error("the name comes before the type")
        if reason := why_not_a_name(name.text):
            raise directive.error(f"{quoted(name.text)} cannot be a name: {reason}", help="")
        first = header.declarations.setdefault(name.key, directive)
        header.scope[name.key] = Gap.VALUE
        if first is not directive:
            note = "" if first.arguments[0].text == name.text else "names ignore case"
            raise directive.error(f"{quoted(name.text)} is declared twice", Label(first.span, "first here"), help=note)
        dtype, length = _read_type(directive)
        declared: Scalar | Array
        if directive.key == "shared":
            declared = Array(name.text, dtype, length or 1, Space.SHARED)
            header.shared.append(declared)
        else:
            declared = Scalar(name.text, dtype) if length is None else Array(name.text, dtype, length, Space.GLOBAL)
            header.params.append(declared)
        header.scope[name.key] = declared
        self._check_limits(directive, declared)

    def _check_limits(self, directive: Directive, declared: Scalar | Array) -> None:
        if isinstance(declared, Array) and declared.space is Space.SHARED:
            total, most = sum(array.size for array in self.header.shared), limits.SM_90.shared_bytes
            if total - declared.size <= most < total:
                message = f"this brings shared memory to {total:,} bytes, and a block has at most {most:,}"
                raise directive.error(message, help="", code="limit-exceeded")
        elif len(self.header.params) == limits.PARAMS + 1:
            raise directive.error(f"a kernel takes at most {limits.PARAMS} params", help="", code="limit-exceeded")

    def _extent(self, directive: Directive) -> None:
        self._only_one(directive)
        self.header.extents[directive.key] = read_extent(directive, self.header.scope)

    def _sample(self, directive: Directive) -> None:
        if not directive.arguments:
            raise directive.error(f"`{directive.key}` needs a param's name and values")
        name = directive.arguments[0]
        param = self.header.scope.get(name.key)
        if param is Gap.VALUE:
            return
        if not isinstance(param, (Scalar, Array)):
            meant = nearest(name.text, (each.name for each in self.header.params), 1)
            raise directive.misspelt(f"no param is named {quoted(name.text)}", name, meant)
        if isinstance(param, Array) and param.space is Space.SHARED:
            raise directive.error(f"{quoted(param.name)} is shared memory, which the host cannot reach", help="")
        if isinstance(param, Scalar) and directive.key == "expect":
            raise directive.error(f"{quoted(param.name)} is a scalar, which a kernel cannot change", help="")
        samples = self.header.inputs if directive.key == "input" else self.header.expects
        samples.setdefault(param.name, Sample()).extend(directive, param)


def _is_a_type(text: str) -> bool:
    return text.partition("[")[0].lower() in dtypes.DECLARABLE


def _read_type(directive: Directive) -> tuple[dtypes.DType, int | None]:
    spelling = " ".join(token.text for token in directive.arguments[1:])
    if not spelling:
        raise directive.error(f"{quoted(directive.arguments[0].text)} needs a type")
    match = _TYPE.fullmatch(spelling)
    if match is None:
        raise directive.error(f"{quoted(spelling)} is not a type")
    dtype = dtypes.DECLARABLE.get(match["dtype"].lower())
    if dtype is None:
        note = f"a type is {one_of([f'`{name}`' for name in dtypes.DECLARABLE])}, with `[N]` for an array"
        raise directive.error(f"unknown type {quoted(match['dtype'])}", help=note)
    if match["length"] is None:
        return dtype, None
    try:
        length = parse_number(match["length"])
    except OutOfRangeError:
        length = None
    if not isinstance(length, int) or not 1 <= length <= limits.DIMENSION:
        given = f", not {quoted(match['length'])}" if match["length"] else ""
        raise directive.error(f"an array's length is a number from 1 to {limits.DIMENSION:,}{given}")
    return dtype, length


_READERS: dict[str, Callable[[_Reader, Directive], None]] = {
    "kernel": _Reader._kernel,
    "param": _Reader._declare,
    "shared": _Reader._declare,
    "grid": _Reader._extent,
    "block": _Reader._extent,
    "input": _Reader._sample,
    "expect": _Reader._sample,
}
