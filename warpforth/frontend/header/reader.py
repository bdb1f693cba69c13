"""Reads the directives into a `Header`, in stages, so that each is read after those that it can depend on."""

import math
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.diagnostics.source_files import has_undecoded_bytes
from warpforth.dtypes import DType
from warpforth.frontend.header import declarations, overrides, records
from warpforth.frontend.header.block_tiles import BlockTileReader
from warpforth.frontend.header.declarations import AlreadyReportedError, WrittenType
from warpforth.frontend.header.dimension_formulas import read_formula
from warpforth.frontend.header.directives import Directive, HeaderError, split_directive
from warpforth.frontend.header.expressions import Expression, read_expression
from warpforth.frontend.header.model import MAX_BYTES, Header, HookDeclaration, Include, budgeted_bytes
from warpforth.frontend.header.sample_reader import SampleReader
from warpforth.frontend.header.syntax import NEW_NAMES, SYNTAX, Form, keys_taking
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.lexer import ChunkLayout, tokens_within
from warpforth.frontend.syntax.parser import why_not_a_name
from warpforth.frontend.syntax.problems import Label
from warpforth.frontend.syntax.resolved_tokens import Binding, Constant, Placeholder
from warpforth.frontend.syntax.tokens import Chunk, Token, TokenKind, detached_span, end_of_line
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.types import Array, Dimension, Precision, Scalar, Space
from warpforth.meter import Meter
from warpforth.text import nearest, one_of, quoted
from warpforth.words import presence

_PRECISIONS = {"f64": Precision(), "f32": Precision(dtypes.F32), "f32 fast": Precision(dtypes.F32, is_fast=True)}
_FLAG_VALUES = {"true": True, "-1": True, "1": True, "false": False, "0": False}
_DECLARING = keys_taking(*NEW_NAMES)
_WITH_A_TYPE = keys_taking(Form.TYPE)
_SAMPLES = keys_taking(Form.VALUES)


class FileContext(NamedTuple):
    """What a file's header depends on besides its own text."""

    defines: Mapping[str, str]
    # For a file that is included: its name, and the kernel's precision.
    library: str = ""
    precision: Precision | None = None
    is_shared: bool = False  # whether this is the part above a file's first kernel
    shared: Header | None = None  # for a kernel, the header of that part
    elsewhere: tuple[str, ...] = ()  # what a caller may override in the file's other kernels, to explain a wrong define
    included: tuple[Constant | DType, ...] = ()  # the libraries' constants and records that its directives mention
    replaced: tuple[tuple[str, UserWord], ...] = ()  # for a library, each hook's key with its includer's code
    given_records: tuple[DType, ...] = ()  # for a library, those of its includer's that `defines` name


class HeaderLines(NamedTuple):
    """A file's directive lines. While they stay the same, its header need not be read again."""

    leading: tuple[Token, ...]
    # A directive after the code is an error, but still declares its name, so that its uses are not reported too.
    late: tuple[Token, ...]
    first_code: Token | None  # None unless a directive is late


def header_lines(section: ChunkLayout) -> HeaderLines:
    """Collects a section's directives, and tells those before the code from those after it."""
    chunks, lines = section.chunks, section.directives
    first_code = _first_code(chunks)
    # A definition is code, so whatever precedes the code is in the first chunk.
    leading = [
        line
        for line in lines
        if line.chunk is chunks[0]
        and not (first_code and first_code.chunk is line.chunk and first_code.start < line.start)
    ]
    late = lines[len(leading) :]
    return HeaderLines(tuple(leading), tuple(late), first_code if late else None)


def _first_code(chunks: Sequence[Chunk]) -> Token | None:
    """Finds the first word of code. It skips a line such as `\\note`, which is likely a comment lacking its space."""
    for chunk in chunks:
        start = 0
        for token in chunk.tokens if chunk.needs_checking else ():
            if token.kind is TokenKind.WORD and token.start >= start:
                if token.text[0] != "\\":
                    return token
                start = end_of_line(token)
    return None


def read_header(lines: HeaderLines, context: FileContext) -> Header:
    reader = _Reader(context)
    reader.read(list(map(split_directive, lines.leading)), list(map(split_directive, lines.late)), lines.first_code)
    return reader.header


class _Reader:
    """Builds one `Header`, with a method for each stage in `_STAGES`."""

    def __init__(self, context: FileContext) -> None:
        self.header = context.shared.inherited() if context.shared else Header(context.precision or Precision())
        self._context = context
        self._defines = {name.casefold(): text for name, text in context.defines.items()}
        self._singletons: dict[str, Directive] = {}
        self._reported: set[int] = set()
        self._abandoned = set(map(id, self.header.declarations.values()))  # the shared ones have been read
        self._inherited = len(self.header.declarations)
        self._dimensions: set[str] = set()
        self._has_roles = False
        for each in context.included:
            if isinstance(each, Constant):
                self.header.scope[each.name.casefold()] = each
            else:
                self.header.records[each.name.casefold()] = each

    def read(self, leading: list[Directive], late: list[Directive], first_code: Token | None) -> None:
        header = self.header
        for directive in late:
            assert first_code
            message, note = "a directive cannot follow code", "move it above the code"
            self._report(directive, directive.error(message, Label(first_code, "the code starts here"), help=note))
        directives = header.directives = leading + late
        self._read_each(self._unknown, [each for each in directives if each.syntax is None])
        keyed = [(each.key, each) for each in directives]
        self._has_roles = any(key == "role" for key, _ in keyed)
        for read, keys in _STAGES:
            self._read_each(partial(read, self), [each for key, each in keyed if key in keys])
        self._read_records(directives)
        self._read_each(self._array, [each for each in directives if each.space])
        tiles = BlockTileReader(
            header, lambda directive, tokens: _value(self._formula(directive, tokens), header.steps)
        )
        for wanted, stage in (("role", tiles.role), ("pipe", tiles.pipe), ("panel", tiles.panel)):
            self._read_each(stage, [each for key, each in keyed if key == wanted])
        tiles.finish()
        for read, keys in _LAUNCH_STAGES:
            self._read_each(partial(read, self), [each for key, each in keyed if key in keys])
        own = islice(header.declarations.items(), self._inherited, None)
        declared = (header.scope.get(key) for key, each in own if each.key == "param")
        for param in (each for each in declared if isinstance(each, (Scalar, Array))):
            flag = header.flags.get(param.name.casefold() + presence.SUFFIX)
            (header.absent if flag and not flag.is_present else header.params).append(param)
        samples = SampleReader(header, is_overridden=bool(self._defines))
        for stage in (samples.read, samples.require_presence, samples.check_length):
            self._read_each(stage, [each for key, each in keyed if key in _SAMPLES])
        self._check_order_and_count()
        header.bad_defines += overrides.unknown_name_errors(header, self._context.defines, self._context.elsewhere)

    def _read_each(self, read: Callable[[Directive], None], directives: Sequence[Directive]) -> None:
        """Runs one stage on its directives. A directive that fails is left out of the later stages."""
        for directive in directives:
            try:
                if id(directive) not in self._abandoned:
                    read(directive)
            except (HeaderError, AlreadyReportedError) as error:
                self._abandoned.add(id(directive))
                if isinstance(error, HeaderError):
                    self._report(directive, error)

    def _report(self, directive: Directive, error: HeaderError) -> None:
        """Records an error, unless its directive already has one."""
        if id(directive) not in self._reported:
            self._reported.add(id(directive))
            self.header.problems.append(error.problem)

    def _check_order_and_count(self) -> None:
        header, kernel = self.header, self.header.kernel
        if kernel and kernel is not (first := header.directives[0]) and id(kernel) not in self._reported:
            self._report(first, first.error("`kernel` must be the first directive", Label(kernel.span, ""), help=""))
        misplaced = (each for each in header.directives if each.syntax and not each.syntax.is_shareable)
        if self._context.is_shared and not kernel and (own := next(misplaced, None)):
            message = f"`{own.key}` belongs to one kernel, and this is above the first"
            self._report(own, own.error(message, help="move it below a `kernel` line"))
        for param in [*header.params, *header.scratch][limits.PARAMS : limits.PARAMS + 1]:
            declaration = header.declarations[param.name.casefold()]
            message = f"a kernel takes at most {limits.PARAMS} params" + (
                ", with its scratch" if header.scratch else ""
            )
            self._report(declaration, declaration.error(message, help="", code="limit-exceeded"))

    def _require_unique(self, directive: Directive) -> None:
        if (first := self._singletons.setdefault(directive.key, directive)) is not directive:
            raise directive.error(f"a header has only one `{directive.key}`", Label(first.span, "the first"), help="")

    def _unknown(self, directive: Directive) -> None:
        """Reports an unknown directive, and declares what it probably meant to, so that no more errors follow."""
        listing = f"the directives are {one_of([f'`{key}`' for key in SYNTAX]).replace(' or ', ' and ')}"
        if directive.keyword is None:
            raise directive.error("this `\\!` has no directive", help=listing)
        meant = nearest(directive.key, SYNTAX, 1)
        if meant == ["kernel"]:
            self.header.kernel = self.header.kernel or directive
        elif directive.arguments and (not meant or meant[0] in _DECLARING):
            name = directive.arguments[0]
            if not why_not_a_name(name.text):
                self.header.scope.setdefault(name.key, Placeholder.VALUE)
        raise directive.misspelt(
            f"unknown directive {quoted(directive.keyword.text)}", directive.keyword, meant, listing
        )

    def _kernel(self, directive: Directive) -> None:
        self.header.kernel = directive
        if len(directive.arguments) != 1:
            raise directive.error("`kernel` takes one name")
        if has_undecoded_bytes(directive.arguments[0].text):
            raise directive.error("the kernel's name is not valid UTF-8", help="")
        if len(directive.arguments[0].text) > limits.NAME_CHARACTERS:
            raise directive.error(f"the kernel's name is longer than {limits.NAME_CHARACTERS} characters", help="")
        self.header.name = directive.arguments[0].text

    def _precision(self, directive: Directive) -> None:
        words = [token.key for token in directive.words[1:]]
        if words[:1] and words[0] in self.header.types:
            dtype = declarations.named_type(directive, directive.arguments[0], self.header.types)
            if dtype.is_record:
                raise directive.error(f"{quoted(directive.arguments[0].text)} is a record, which has no precision")
            words = ["f64"] if dtype == dtypes.F64 and words[1:] in ([], ["fast"]) else ["f32", *words[1:]]
        precision = _PRECISIONS.get(" ".join(words))
        if precision is None:
            raise directive.error(
                f"the precision is {one_of([f'`{name}`' for name in _PRECISIONS])}", help="or name a `type`"
            )
        self.header.precision = self._context.precision or precision

    def _include(self, directive: Directive) -> None:
        rest, pairs = directive.rest, directive.overrides
        target = rest.chunk.text[rest.start : pairs[0].name.start if pairs else rest.end]
        if match := re.fullmatch(r'"([^"]+)"', target.strip()):
            self.header.includes.append(Include(directive, match[1], is_standard=False))
        elif len(directive.arguments) == 1 and '"' not in directive.arguments[0].text:
            self.header.includes.append(Include(directive, directive.arguments[0].text, is_standard=True))
        elif any("=" in each.text for each in directive.arguments[1:]):
            note = 'put no space around the `=`, and a value with spaces in quotation marks, as in `ACT="2.0 F*"`'
            raise directive.error("each override is written `NAME=VALUE`", help=note)
        else:
            raise directive.error(
                "`include` takes a library's name, or one path in quotation marks, and then any `NAME=VALUE`"
            )

    def _declare_name(self, directive: Directive) -> None:
        """Checks the name that a directive declares, and binds it to a placeholder until a later stage reads it."""
        header, arguments = self.header, directive.arguments
        if not arguments:
            raise directive.error(f"`{directive.key}` needs a name")
        name = arguments[0]
        starts_with_a_type = _is_a_type(name) and name.key not in dtypes.ELEMENTS.keys() - dtypes.RESERVED_NAMES
        if directive.takes(Form.TYPE) and len(arguments) == 2 and starts_with_a_type and not _is_a_type(arguments[1]):
            header.scope.setdefault(arguments[1].key, Placeholder.VALUE if directive.space else Placeholder.EFFECT)
            raise directive.error("the name comes before the type")
        is_taken = directive.key == "type" and name.key in dtypes.RESERVED_NAMES
        why_not = records.why_not_a_part if directive.key == "record" else why_not_a_name
        if reason := "it is a type already" if is_taken else why_not(name.text):
            raise directive.error(f"{quoted(name.text)} cannot be a name: {reason}", help="")
        if directive.key == "type":
            header.types[name.key] = None
        elif directive.key == "record":
            header.records[name.key] = records.unread(name.text)
        else:
            header.scope[name.key] = Placeholder.VALUE
        if (first := header.declarations.setdefault(name.key, directive)) is not directive:
            self._abandoned.add(id(first))  # either may be the one that is meant
            note = "" if first.arguments[0].text == name.text else "names ignore case"
            raise directive.error(f"{quoted(name.text)} is declared twice", Label(first.span, "first here"), help=note)

    def _presence(self, directive: Directive) -> None:
        """Makes an optional param's flag, which is true unless the caller has defined it otherwise."""
        if not directive.has("optional"):
            return
        header, name = self.header, directive.arguments[0]
        key, flag = name.key + presence.SUFFIX, quoted(name.text + presence.SUFFIX)
        if other := header.declarations.get(key):
            raise directive.error(f"its flag {flag} is declared already", Label(other.span, "here"), help="")
        given = self._defines.get(key, "true")
        if (is_present := _FLAG_VALUES.get(given.strip().casefold())) is None:
            header.bad_defines.append(f"the flag {flag} is `TRUE` or `FALSE`, not {quoted(given)}")
        header.flags[key] = presence.flag_of(name.text, is_present is not False)

    def _split_type(self, directive: Directive) -> None:
        written = declarations.split_type(directive, self.header.declarations)
        self.header.written_types[directive.arguments[0].key] = written
        self._dimensions.update(word.key for word in written.words)

    def _type(self, directive: Directive) -> None:
        if len(directive.arguments) != 2:
            raise directive.error("`type` takes a name and an element type")
        header, (name, default) = self.header, directive.arguments
        self._refuse_forward_references(
            directive, [default], "is not a type here: a `type` sees only the types above it"
        )
        types = header.named_types
        resolve = declarations.element_type if declarations.split_tile(default, types) else declarations.named_type
        header.types[name.key] = resolve(directive, default, types)
        if (given := self._defines.get(name.key)) is None:
            return
        known = {**dtypes.NAMED, **header.records}
        known |= {each.name.casefold(): each for each in self._context.given_records}
        if (key := given.strip().casefold()) in known:
            header.types[name.key] = known[key]
        else:
            choices = " ".join(each.name for each in known.values() if each)
            header.bad_defines.append(
                f"the type {quoted(name.text)} cannot be {quoted(given)}: the types are {choices}"
            )

    def _scalar(self, directive: Directive) -> None:
        header, name = self.header, directive.arguments[0]
        element, dimensions, _ = header.written_types[name.key]
        if dimensions is None:
            if directive.has("strided"):
                raise directive.error("only an array can be `strided`", help="for an array, add `[N]`")
            dtype = declarations.scalar_type(directive, element, header.named_types)
            is_dimension, is_optional = name.key in self._dimensions, directive.has("optional")
            if is_dimension and is_optional:
                note = "a caller may leave out a dimension anyway, for the arrays to decide"
                raise directive.error(f"{quoted(name.text)} is a dimension, and cannot be `optional`", help=note)
            header.scope[name.key] = Scalar(name.text, dtype, is_dimension, is_optional=is_optional)

    def _constant(self, directive: Directive) -> None:
        header, (name, *tokens) = self.header, directive.arguments
        formula = self._formula(directive, tokens)
        header.formulas[name.key] = formula
        value = _value(formula, header.steps)
        if (given := self._defines.get(name.key)) is not None:
            value = self._override(directive, given, value)
        header.scope[name.key] = header.constants[name.key] = Constant(name.text, repr(value))

    def _formula(self, directive: Directive, tokens: Sequence[Token]) -> Expression:
        self._refuse_forward_references(
            directive, tokens, "has no value here: a `const` sees only the constants above it"
        )
        return self._expression(directive, tokens)

    def _refuse_forward_references(self, directive: Directive, tokens: Sequence[Token], reason: str) -> None:
        """Reports a name that is still a placeholder only because its directive has not been read yet."""
        header = self.header
        for token in tokens:
            other = header.declarations.get(token.key)
            is_placeholder = header.scope.get(token.key) is Placeholder.VALUE or not header.types.get(token.key, True)
            if other and is_placeholder and id(other) not in self._abandoned:
                if other.takes(Form.BLOCK_TILE_NAME):
                    reason = f"is a {other.key}, which only code can use"
                raise directive.error(f"{quoted(token.text)} {reason}", Label(token, ""), help="")

    def _override(self, directive: Directive, given: str, default: int | float) -> int | float:
        """Evaluates a caller's value for a `const`. If that is wrong, records why and returns the default."""
        header, tokens = self.header, tokens_within(detached_span(given))
        try:
            value = _value(self._formula(directive, tokens), header.steps)
            if isinstance(value, int) or isinstance(default, float):
                is_narrowed = isinstance(value, int) and isinstance(default, float) and header.precision.is_single
                return dtypes.to_f32(value) if is_narrowed else type(default)(value)
            reason = "it is an integer"
        except HeaderError as error:
            reason = error.problem.message
        header.bad_defines.append(
            f"the const {quoted(directive.arguments[0].text)} cannot be {quoted(given)}: {reason}"
        )
        return default

    def _hook(self, directive: Directive) -> None:
        name = directive.arguments[0]
        if replacement := dict(self._context.replaced).get(name.key):
            self.header.scope[name.key] = replacement
            return
        code, given = tuple(directive.tokens_of(Form.CODE)), self._defines.get(name.key)
        self.header.hooks[name.key] = HookDeclaration(name, code, None if given is None else detached_span(given))
        self.header.scope[name.key] = UserWord(name.text, None, self._context.library, is_hook=True)

    def _read_records(self, directives: Sequence[Directive]) -> None:
        reader = records.RecordReader(self.header, self._shape)
        for lines in records.lines_of_records(directives):
            first = lines[0]
            if first.key == "field":
                self._report(first, first.error("a `field` line comes straight after its `record`", help=""))
            elif id(first) not in self._abandoned:
                self._read_each(partial(reader.read, fields=lines[1:]), [first])
            elif first.new_name and first.new_name.key in self.header.records:
                reader.settle(first.new_name, None)

    def _array(self, directive: Directive) -> None:
        header, name, space = self.header, directive.arguments[0], directive.space
        assert space
        element, dimensions, merges_leading = written = header.written_types[name.key]
        if dimensions is None and directive.key == "param":
            return
        dtype = declarations.element_type(directive, element, header.named_types)
        shape = self._shape(directive, written)
        array = Array(name.text, dtype, shape, space, self._context.library, is_optional=directive.has("optional"))
        array = array._replace(is_strided=directive.has("strided"), merges_leading=merges_leading)
        if self._has_roles and space is Space.GLOBAL and len(shape) > 1 and not dtype.is_record:
            array = array._replace(has_windows=True)
        if directive.key == "scratch":
            array = array._replace(is_scratch=True, is_zeroed=directive.has("zeroed"))
        if math.prod(each for each in shape if isinstance(each, int)) > limits.ARRAY_ELEMENTS:
            raise directive.error("an array has at most 2^56 elements", help="", code="limit-exceeded")
        header.scope[name.key] = array
        if array.is_scratch:
            header.scratch.append(array)
        if space is Space.GLOBAL:
            return
        arrays = header.shared if space is Space.SHARED else header.private
        arrays.append(array)
        header.bytes[space] += budgeted_bytes(array)
        total, most = header.bytes[space], MAX_BYTES[space]
        if total - budgeted_bytes(array) <= most < total:
            owner = "block" if space is Space.SHARED else "thread"
            message = f"this brings {space} memory to {total:,} bytes, and a {owner} has at most {most:,}"
            note = f"each array is padded to a multiple of {limits.WIDEST_ACCESS} bytes"
            is_padded = total > sum(each.size for each in arrays)
            raise directive.error(message, help=note if is_padded else "", code="limit-exceeded")

    def _shape(self, directive: Directive, written: WrittenType) -> tuple[Dimension, ...]:
        self._refuse_forward_references(directive, written.words, "is an array, and cannot be a dimension")
        if written.merges_leading and directive.key != "param":
            raise directive.error(f"{declarations.owner_in(directive)} has no leading axes for a `*` to merge", help="")
        if written.dimensions is None:
            return (1,)
        compute = partial(self._computed_dimension, directive)
        return declarations.shape(directive, written.dimensions, self.header.scope, compute)

    def _computed_dimension(self, directive: Directive, dimension: Token) -> int | Scalar:
        header = self.header
        formula = read_formula(
            directive, dimension, header.scope, partial(self._expression_in, directive), header.steps
        )
        return header.dimension_formulas.setdefault(formula.expression.text.casefold(), formula).extent

    def _assertion(self, directive: Directive) -> None:
        self.header.assertions.append(self._expression(directive, directive.arguments))

    def _expression(self, directive: Directive, tokens: Sequence[Token]) -> Expression:
        header = self.header
        scope = ChainMap[str, Binding](header.scope, dict(header.flags)) if header.flags else header.scope
        return self._expression_in(directive, tokens, scope)

    def _expression_in(self, directive: Directive, tokens: Sequence[Token], scope: Mapping[str, Binding]) -> Expression:
        if self.header.steps.is_exhausted:
            raise AlreadyReportedError
        return read_expression(directive, tokens, scope, self.header.precision, self.header.steps)

    def _extent(self, directive: Directive) -> None:
        if directive.key == "block" and self._has_roles:
            raise directive.error("the roles make up the block", help="remove this line")
        self.header.extents[directive.key] = self._expression(directive, directive.arguments)


def _is_a_type(token: Token) -> bool:
    return token.key.partition("[")[0] in dtypes.ELEMENTS


def _value(formula: Expression, steps: Meter) -> int | float:
    if not formula.is_sound:
        raise AlreadyReportedError
    try:
        return formula.values(steps=steps)[0]
    except EvaluationError as error:
        code = "limit-exceeded" if steps.is_exhausted else "bad-header"
        raise formula.directive.error(f"the expression {error}", help="", code=code) from None


_STAGES: list[tuple[Callable[[_Reader, Directive], None], Sequence[str]]] = [
    (_Reader._require_unique, [key for key, syntax in SYNTAX.items() if syntax.is_unique]),
    (_Reader._kernel, ["kernel"]),
    (_Reader._include, ["include"]),
    (_Reader._declare_name, _DECLARING),
    (_Reader._presence, ["param"]),
    (_Reader._split_type, _WITH_A_TYPE),
    (_Reader._type, ["type"]),
    (_Reader._precision, ["precision"]),
    (_Reader._scalar, ["param"]),
    (_Reader._hook, ["hook"]),
    (_Reader._constant, ["const"]),
]
# These follow the block tiles, whose names they must know in order to refuse them.
_LAUNCH_STAGES: list[tuple[Callable[[_Reader, Directive], None], Sequence[str]]] = [
    (_Reader._assertion, ["assert"]),
    (_Reader._extent, ["grid", "block"]),
]
