"""Reads the `input` and `expect` directives, once the params are known."""

import math
from functools import cached_property

from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.directives import Directive, HeaderError
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.header.syntax import ABSENT, Form
from warpforth.frontend.syntax.problems import nearest_header_name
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

    def read(self, directive: Directive) -> None:
        """Adds the values of one `input` or `expect` directive to its param's sample."""
        if not directive.arguments:
            raise directive.error(f"`{directive.key}` needs a param's name and values")
        header, name = self._header, directive.arguments[0]
        param = header.scope.get(name.key)
        if param is Placeholder.VALUE:
            return
        if not isinstance(param, (Scalar, Array)):
            meant = nearest_header_name(name.text, (each.name for each in header.params))
            raise directive.misspelt(f"no param is named {quoted(name.text)}", name, meant)
        if isinstance(param, Array) and (param.space is not Space.GLOBAL or param.is_scratch):
            space = "scratch" if param.is_scratch else param.space
            raise directive.error(f"{quoted(param.name)} is {space} memory, which the host cannot reach", help="")
        if isinstance(param, Scalar) and directive.takes(Form.ARRAY_PARAM):
            raise directive.error(f"{quoted(param.name)} is a scalar, which a kernel cannot change", help="")
        try:
            self._samples(directive).setdefault(param.name, Sample()).extend(
                directive, param, may_cut=self._is_overridden
            )
        except HeaderError:
            if header.written_types[name.key].element.key not in header.types or not self._is_overridden:
                raise

    def require_presence(self, directive: Directive) -> None:
        """Refuses an `expect` for a param that the sample data leaves out, since nothing could fail it."""
        name = getattr(self._header.scope.get(directive.arguments[0].key), "name", "")
        given = self._header.inputs.get(name)
        if directive.key == "expect" and given and given.pattern == ABSENT:
            message = f"the `input` of {quoted(name)} is `{ABSENT}`, so there is no array to compare"
            raise directive.error(message, help="remove one of the two lines")

    def check_length(self, directive: Directive) -> None:
        """Checks that a sample fits an array whose dimensions come from other samples, once all have been read."""
        array = self._header.scope.get(directive.arguments[0].key)
        sample = self._samples(directive).get(getattr(array, "name", ""))
        if sample and not (sample.values or sample.pattern or sample.has_string) and not self._is_overridden:
            raise directive.error(f"this gives no values for {quoted(directive.arguments[0].text)}")
        if isinstance(array, Array) and array.length is None and array.shape != (None,) and not self._is_overridden:
            length = math.prod(sample_shapes.shape(self._header, array, self._dimensions))
            listed = self._samples(directive)[array.name].tokens
            if len(listed) > length and listed[length] in directive.arguments:
                room = f"with the sample data {quoted(array.name)} holds {count(length, 'value')}"
                message = f"{room}, but this makes {len(listed):,}"
                raise directive.error(message, help="give each of its dimensions an `input`")

    def _samples(self, directive: Directive) -> dict[str, Sample]:
        return self._header.inputs if directive.key == "input" else self._header.expects

    @cached_property
    def _dimensions(self) -> dict[str, int]:
        return sample_shapes.dimensions(self._header, {})
