"""Reads the `input` and `expect` directives, once the params are known."""

import math
from functools import cached_property

from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.declarations import AlreadyReportedError
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.sample_targets import NoSuchFieldError, SampleTarget, splits
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.header.syntax import ABSENT, Form
from warpforth.frontend.syntax.problems import Label, nearest_header_name
from warpforth.frontend.syntax.resolved_tokens import Placeholder
from warpforth.ir.types import Array, Scalar, Space
from warpforth.text import count, quoted


class SampleReader:
    """Fills in a header's `inputs` and `expects`.

    Samples are written for the default constants and types, so a sample that does not suit the caller's overrides is no
    error.
    """

    def __init__(self, header: Header, *, is_overridden: bool) -> None:
        self._header = header
        self._is_overridden = is_overridden
        self._sample_of: dict[int, Sample] = {}  # by the directive's identity

    def read(self, directive: Directive) -> None:
        """Adds the values of one `input` or `expect` directive to the sample of its param or field."""
        param, path = self._param(directive)
        try:
            target = _target(directive, param, path)
            samples = self._header.inputs if directive.key == "input" else self._header.expects
            sample = self._sample_of[id(directive)] = samples.setdefault(target.name, Sample(target))
            sample.extend(directive, may_cut=self._is_overridden)
        except HeaderError:
            has_named_type = self._header.written_types[param.name.casefold()].element.key in self._header.types
            if not self._is_overridden or not (has_named_type or param.dtype.is_record):
                raise

    def _param(self, directive: Directive) -> tuple[Scalar | Array, str | None]:
        """The param that a directive names, and the path of the field after it, if there is one."""
        if not directive.arguments:
            raise directive.error(f"`{directive.key}` needs a param's name and values")
        header, name = self._header, directive.arguments[0]
        param, path = header.scope.get(name.key), None
        for start, rest in () if isinstance(param, (Scalar, Array)) else splits(name.text):
            if isinstance(owner := header.scope.get(start.casefold()), (Array, Placeholder)):
                param, path = owner, rest
                break
        if param is Placeholder.VALUE:
            raise AlreadyReportedError
        if not isinstance(param, (Scalar, Array)):
            start, dot, rest = name.text.partition(".")
            meant = nearest_header_name(name.text, (each.name for each in header.params))
            if dot:  # it may name the record, as a field's word does
                holders = [each for each in header.params if each.dtype.is_record]
                owners = [each.name for each in holders if each.dtype.name.casefold() == start.casefold()]
                owners = owners or list(nearest_header_name(start, (each.name for each in holders)))
                meant = [f"{each}.{rest}" for each in owners] or meant
            raise directive.misspelt(f"no param is named {quoted(name.text)}", name, meant)
        if isinstance(param, Array) and (param.space is not Space.GLOBAL or param.is_scratch):
            space = "scratch" if param.is_scratch else param.space
            raise directive.error(f"{quoted(param.name)} is {space} memory, which the host cannot reach", help="")
        if isinstance(param, Scalar) and directive.takes(Form.ARRAY_PARAM):
            raise directive.error(f"{quoted(param.name)} is a scalar, which a kernel cannot change", help="")
        return param, path

    def require_presence(self, directive: Directive) -> None:
        """Refuses more for a param that the sample data leaves out, since nothing could use it or fail it."""
        sample = self._sample_of.get(id(directive))
        given = sample and self._header.inputs.get(sample.target.param.name)
        if given and given is not sample and given.pattern == ABSENT:
            use = "compare" if directive.key == "expect" else "fill"
            message = f"the `input` of {quoted(given.target.name)} is `{ABSENT}`, so there is no array to {use}"
            raise directive.error(message, help="remove one of the two lines")

    def check_length(self, directive: Directive) -> None:
        """Checks that a sample fits an array whose dimensions come from other samples, once all have been read."""
        if self._is_overridden or (sample := self._sample_of.get(id(directive))) is None:
            return
        if not (sample.values or sample.pattern or sample.has_string or sample.file):
            raise directive.error(f"this gives no values for {quoted(directive.arguments[0].text)}")
        width, last = len(sample.target.leaves), 0 if sample.ellipsis is None else len(sample.values) - sample.ellipsis
        if sample.target.dtype.is_record and last % width and sample.tokens[-1] in directive.arguments:
            raise directive.error(f"the values after `...` must be whole records, of {width:,} each", help="")
        array = sample.target.param
        if (
            isinstance(array, Array)
            and array.length is None
            and array.shape != (None,)
            and not self._awaits_a_file(array)
        ):
            room = math.prod(sample_shapes.shape(self._header, array, self._dimensions)) * width
            if len(sample.tokens) > room and sample.tokens[room] in directive.arguments:
                holds = f"with the sample data {quoted(sample.target.name)} holds {count(room, 'value')}"
                message = f"{holds}, but this makes {len(sample.tokens):,}"
                raise directive.error(message, help="give each of its dimensions an `input`")

    def _awaits_a_file(self, array: Array) -> bool:
        """Whether a file may decide one of an array's dimensions. Only a run reads files."""
        return self._has_files and bool(sample_shapes.unknown_names(self._header, array, self._header.inputs))

    @cached_property
    def _has_files(self) -> bool:
        return any(each.file for each in self._sample_of.values())

    @cached_property
    def _dimensions(self) -> dict[str, int]:
        return sample_shapes.dimensions(self._header, {})


def _target(directive: Directive, param: Scalar | Array, path: str | None) -> SampleTarget:
    try:
        return SampleTarget(param) if path is None else SampleTarget(param).within(path)
    except NoSuchFieldError as error:
        raise directive.error(str(error), Label(directive.arguments[0], ""), help=error.help) from None
