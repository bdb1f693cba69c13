"""Types a kernel with roles. A stage and its panels become their slot, and a sum becomes one value of its shape.

The back ends rely on the rules for operands and for `EACH`. They are applied again here, since the checker says nothing
where it cannot tell which way a branch goes when compiling, and does not follow variables.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from warpforth import dtypes
from warpforth.diagnostics.sites import Site
from warpforth.dtypes import DType
from warpforth.frontend import block_kinds
from warpforth.frontend.block_kinds import BlockKind
from warpforth.frontend.block_rules import BlockRules, BrokenRuleError, UnknownKindError, described
from warpforth.frontend.checks.protocol.each_regions import check_each_regions
from warpforth.frontend.checks.protocol.findings import ProtocolError
from warpforth.ir import opcodes
from warpforth.ir.attributes import Axis, PanelFill, ProbedKind
from warpforth.ir.block_tiles import BlockRole, PanelView, Pipe, PipeEnd, Product, WideSum
from warpforth.ir.nodes import Const, Node, Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Basic, Precision, Space, Type, value_type
from warpforth.ir.windows import Window
from warpforth.lowering.kinds import KernelKinds
from warpforth.lowering.typer import Typer, UntypableError

_Kind = TypeVar("_Kind")
_Checked = TypeVar("_Checked", Op, Value)
_NOUNS: dict[type, str] = {Pipe: "pipe", PipeEnd: "stage", PanelView: "panel"}


def assign_block_types(body: Sequence[Node], precision: Precision) -> list[Node]:
    typed = _BlockTyper(body, precision).rewrite(body)
    try:
        check_each_regions(typed, is_whole=True)
    except ProtocolError as error:
        code, site, complaint, _, note, _ = error.finding
        raise UntypableError(code, cast(Site, site), complaint, note) from None
    return typed


class _BlockTyper(Typer):
    def __init__(self, body: Sequence[Node], precision: Precision) -> None:
        super().__init__(KernelKinds(body), precision)
        self._rules = BlockRules(self._kinds.of, None)

    def rewrite_op(self, old: Op) -> Value:
        self._apply(self._rules.check, old)
        if rule := _RULES.get(old.opcode):
            return rule(self, old)
        if old.opcode not in (opcodes.PRINT, opcodes.PROBE) and any(map(self._is_block_value, old.args)):
            raise UntypableError("tile-mismatch", self.site, "cannot take a pipe, a stage, a panel or a sum")
        return super().rewrite_op(old)

    def _apply(self, rule: Callable[[_Checked], None], checked: _Checked) -> None:
        try:
            rule(checked)
        except BrokenRuleError as error:
            raise UntypableError(error.code, self.site, error.complaint, error.help) from None
        except UnknownKindError:
            raise self._tile_mismatch() from None

    def _is_block_value(self, old: Value) -> bool:
        return any(isinstance(each, BlockKind) for each in self._kinds.of(old))

    def _probed_kind(self, old: Value) -> ProbedKind:
        kinds = [each for each in self._kinds.of(old) if isinstance(each, BlockKind)]
        if not kinds:
            return super()._probed_kind(old)
        kind = min(kinds, key=described)
        return ProbedKind(_NOUNS.get(type(kind), "sum"), described(kind))

    def _type_of(self, old: Value) -> Type:
        sum = next(filter(None, map(block_kinds.sum_in, self._kinds.of(old))), None)
        if sum is None:
            return super()._type_of(old)
        self._apply(self._rules.check_meeting, old)
        return sum

    def _kind(self, old: Value, wanted: type[_Kind]) -> _Kind:
        """The kind of an operand, which the rules have passed."""
        kind = next(block_kinds.sum_in(each) or each for each in self._kinds.of(old))
        assert isinstance(kind, wanted)
        return kind

    def _number(self, dtype: DType, old: Value) -> Value:
        if self._is_block_value(old):
            raise self._tile_mismatch()
        return self._as(value_type(dtype), old)

    def _role_start(self, old: Op) -> Value:
        self._rules = BlockRules(self._kinds.of, old.attribute_as(BlockRole))
        return self.op(old.opcode, attribute=old.attribute)

    def _pipe(self, old: Op) -> Value:
        return Const(0)  # the operations that took it know their pipe

    def _arrive(self, old: Op) -> Value:
        return self.op(opcodes.PIPE_ARRIVE, self.value(old.args[0]), attribute=self._kind(old.args[0], PipeEnd))

    def _view(self, old: Op) -> Value:
        return self.value(old.args[0])

    def _window(self, array: Array, old_indices: Sequence[Value]) -> Window:
        axes = [Axis(array, number) for number in range(len(array.shape))]
        indices, extents = [self._number(dtypes.I64, each) for each in old_indices], list(map(self._extent, axes))
        for number, axis in enumerate(axes[:-2]):
            indices[number] = self.op(opcodes.BOUNDED, indices[number], extents[number], attribute=axis)
        if array.is_strided:
            strides = [self.op(opcodes.PARAM, attribute=each, type=Basic.INT) for each in array.strides]
        else:
            strides = [Const(1), extents[-1]]
            for extent in extents[-2:0:-1]:
                strides.append(self.op(opcodes.MUL, strides[-1], extent))
            strides.reverse()
        return Window(array, self._start_of(array), tuple(indices), tuple(extents), tuple(strides))

    def _panel_fill(self, old: Op) -> Value:
        array, view = old.attribute_as(Array), self._kind(old.args[0], PanelView)
        window, attribute = self._window(array, old.args[1:]), PanelFill(view.panel, array)
        return self.op(old.opcode, self.value(old.args[0]), *window.operands, attribute=attribute)

    def _band_fill(self, old: Op) -> Value:
        array, panel = old.attribute_as(Array), self._kind(old.args[0], PanelView).panel
        window = self._window(array, old.args[1:-1])
        axis = Axis(Array(f"{panel} bands", panel.element, (panel.bands,), Space.SHARED), 0)
        band = self.op(opcodes.BOUNDED, self._number(dtypes.I64, old.args[-1]), panel.bands, attribute=axis)
        place = self.op(opcodes.ADD, self.op(opcodes.MUL, self.value(old.args[0]), panel.bands), band)
        return self.op(opcodes.PANEL_FILL, place, *window.operands, attribute=PanelFill(panel, array, is_band=True))

    def _sum_store(self, old: Op) -> Value:
        array = old.attribute_as(Array)
        return self.op(
            old.opcode, self.value(old.args[0]), *self._window(array, old.args[1:]).operands, attribute=array
        )

    def _panel_access(self, old: Op) -> Value:
        *stored, row, column, stage = old.args
        view = self._kind(stage, PanelView)
        panel = view.panel
        matrix = Array(panel.name, panel.element, (panel.rows, panel.columns), Space.SHARED)
        place = [
            self.op(opcodes.BOUNDED, self._number(dtypes.I64, index), self._extent(axis), attribute=axis)
            for number, index in enumerate((column, row) if view.is_transposed else (row, column))
            for axis in [Axis(matrix, number)]
        ]
        values, type = [self._number(panel.dtype, each) for each in stored], value_type(panel.dtype)
        return self.op(old.opcode, *values, *place, self.value(stage), attribute=panel, type=None if stored else type)

    def _sum_fill(self, old: Op) -> Value:
        sum = self._kind(old, WideSum)
        return self.op(old.opcode, self._number(sum.dtype, old.args[0]), type=sum)

    def _multiply(self, old: Op) -> Value:
        *added, old_left, old_right = old.args
        right, left_value = self._kind(old_right, PanelView), self.value(old_left)
        left = left_value.type if isinstance(left_value.type, WideSum) else self._kind(old_left, PanelView)
        if isinstance(left, WideSum):
            left = left._replace(dtype=right.panel.dtype)
            left_value = self.op(opcodes.SUM_ROUND, left_value, type=left)
        args = [*map(self.value, added), left_value, self.value(old_right)]
        return self.op(old.opcode, *args, attribute=Product(left, right), type=self._kind(old, WideSum))

    def _of_sum(self, old: Op) -> Value:
        return self.op(old.opcode, self.value(old.args[0]), type=self._type_of(old))

    def _end_each(self, old: Op) -> Value:
        sum = self._kind(old, WideSum)
        return self.op(old.opcode, self.value(old.args[0]), self._number(sum.dtype, old.args[1]), type=sum)


_RULES: dict[Opcode, Callable[[_BlockTyper, Op], Value]] = {
    **dict.fromkeys((opcodes.SEND, opcodes.RELEASE), _BlockTyper._arrive),
    **dict.fromkeys((opcodes.PANEL, opcodes.TRANSPOSED), _BlockTyper._view),
    **dict.fromkeys((opcodes.PANEL_LOAD, opcodes.PANEL_STORE), _BlockTyper._panel_access),
    **dict.fromkeys(opcodes.PRODUCTS, _BlockTyper._multiply),
    **dict.fromkeys(
        (opcodes.ROW_MAX, opcodes.ROW_SUM, opcodes.EACH, opcodes.SETTLE, opcodes.ELEMENT), _BlockTyper._of_sum
    ),
    opcodes.ROLE_START: _BlockTyper._role_start,
    opcodes.PIPE: _BlockTyper._pipe,
    **dict.fromkeys((opcodes.THIS_ROW, opcodes.THIS_COLUMN), Rewriter.rewrite_op),
    opcodes.PANEL_FILL: _BlockTyper._panel_fill,
    opcodes.BAND_FILL: _BlockTyper._band_fill,
    opcodes.SUM_STORE: _BlockTyper._sum_store,
    opcodes.SUM_FILL: _BlockTyper._sum_fill,
    opcodes.END_EACH: _BlockTyper._end_each,
}
