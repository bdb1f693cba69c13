"""Types a kernel with roles. A stage and its panels become their slot, and a sum becomes one value of its shape.

The back ends rely on every rule that is checked here. The checker has reported most breaches, with better messages.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

from warpforth import dtypes
from warpforth.dtypes import DType
from warpforth.frontend import block_kinds
from warpforth.frontend.block_kinds import BlockKind
from warpforth.ir import opcodes
from warpforth.ir.attributes import Axis, PanelFill
from warpforth.ir.block_tiles import BlockRole, PanelView, PipeEnd, Product, WideSum
from warpforth.ir.nodes import Const, Node, Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.types import Array, Basic, Precision, Space, Type, value_type
from warpforth.ir.windows import Window
from warpforth.lowering.each_regions import check_each_regions
from warpforth.lowering.kinds import KernelKinds
from warpforth.lowering.typer import Typer, UntypableError
from warpforth.text import quoted

_Kind = TypeVar("_Kind")
_NAMES = {PipeEnd: "a stage", PanelView: "a panel", WideSum: "a settled sum"}


def assign_block_types(body: Sequence[Node], precision: Precision) -> list[Node]:
    typed = _BlockTyper(body, precision).rewrite(body)
    check_each_regions(typed)
    return typed


class _BlockTyper(Typer):
    def __init__(self, body: Sequence[Node], precision: Precision) -> None:
        super().__init__(KernelKinds(body), precision)
        self._role = BlockRole("", 0, 0)
        self._shape: tuple[int, int] | None = None  # of the sum whose `EACH` is open

    def rewrite_op(self, old: Op) -> Value:
        if rule := _RULES.get(old.opcode):
            return rule(self, old)
        if old.opcode is not opcodes.PRINT and any(map(self._is_block_value, old.args)):
            raise self._refuse("cannot take a pipe, a stage, a panel or a sum")
        return super().rewrite_op(old)

    def _refuse(self, complaint: str) -> UntypableError:
        return UntypableError("tile-mismatch", self.site, complaint)

    def _is_block_value(self, old: Value) -> bool:
        return any(isinstance(each, BlockKind) for each in self._kinds.of(old))

    def _type_of(self, old: Value) -> Type:
        sums = {block_kinds.sum_in(each) for each in self._kinds.of(old)}
        if len(sums) > 1:
            raise self._refuse("has a sum on one path, and something else on another")
        return next(iter(sums), None) or super()._type_of(old)

    def _kind(self, old: Value, wanted: type[_Kind]) -> _Kind:
        kind, *others = self._kinds.of(old)
        if others or not isinstance(kind, wanted):
            raise self._refuse(f"needs {_NAMES[wanted]}, of one kind on every path")
        return kind

    def _panel(self, old: Value, *, is_reserved: bool) -> PanelView:
        view = self._kind(old, PanelView)
        if view.is_reserved != is_reserved:
            raise self._refuse(f"needs a panel of a stage that is {'reserved' if is_reserved else 'received'}")
        return view

    def _new_sum(self, old: Op) -> WideSum:
        sum = self._type_of(old)
        if not isinstance(sum, WideSum):
            raise self._tile_mismatch()
        if sum.rows != self._role.rows:
            role = quoted(self._role.name)
            raise self._refuse(f"makes a sum of {sum.rows} rows in the role {role}, whose sums have {self._role.rows}")
        return sum

    def _number(self, dtype: DType, old: Value) -> Value:
        if self._is_block_value(old):
            raise self._refuse("needs a number")
        return self._as(value_type(dtype), old)

    def _role_start(self, old: Op) -> Value:
        self._role = old.attribute_as(BlockRole)
        return self.op(old.opcode, attribute=self._role)

    def _pipe(self, old: Op) -> Value:
        return Const(0)  # the operations that took it know their pipe

    def _arrive(self, old: Op) -> Value:
        end, is_sending = self._kind(old.args[0], PipeEnd), old.opcode is opcodes.SEND
        if end.is_sending != is_sending:
            raise self._refuse(f"needs a stage that is {'reserved' if is_sending else 'received'}")
        return self.op(opcodes.PIPE_ARRIVE, self.value(old.args[0]), attribute=end)

    def _view(self, old: Op) -> Value:
        self._kind(old, PanelView)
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
        array, view = old.attribute_as(Array), self._panel(old.args[0], is_reserved=True)
        if view.is_transposed:
            raise self._refuse("cannot fill a transposed panel")
        if array.dtype != view.panel.element:
            raise self._refuse(f"cannot fill a panel of {view.panel.dtype} from an array of {array.dtype}")
        window, attribute = self._window(array, old.args[1:]), PanelFill(view.panel, array)
        return self.op(old.opcode, self.value(old.args[0]), *window.operands, attribute=attribute)

    def _sum_store(self, old: Op) -> Value:
        array, sum = old.attribute_as(Array), self._kind(old.args[0], WideSum)
        if array.dtype.is_float != sum.dtype.is_float or array.dtype == dtypes.BOOL:
            raise self._refuse(f"cannot store a sum of {sum.dtype} in an array of {array.dtype}")
        return self.op(
            old.opcode, self.value(old.args[0]), *self._window(array, old.args[1:]).operands, attribute=array
        )

    def _panel_access(self, old: Op) -> Value:
        *stored, row, column, stage = old.args
        view = self._panel(stage, is_reserved=bool(stored))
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
        sum = self._new_sum(old)
        return self.op(old.opcode, self._number(sum.dtype, old.args[0]), type=sum)

    def _multiply(self, old: Op) -> Value:
        *added, old_left, old_right = old.args
        right, left_value = self._panel(old_right, is_reserved=False), self.value(old_left)
        is_a_sum = isinstance(left_value.type, WideSum)
        left = self._kind(old_left, WideSum) if is_a_sum else self._panel(old_left, is_reserved=False)
        if complaint := block_kinds.why_not_a_product(left, right):
            raise self._refuse(complaint)
        if (made := block_kinds.product_of(left, right)) != (sum := self._new_sum(old)):
            raise self._refuse(f"cannot add a product of {made} to a sum of {sum}")
        if isinstance(left, WideSum):
            left = left._replace(dtype=right.panel.dtype)
            left_value = self.op(opcodes.SUM_ROUND, left_value, type=left)
        args = [*map(self.value, added), left_value, self.value(old_right)]
        return self.op(old.opcode, *args, attribute=Product(left, right), type=sum)

    def _settle(self, old: Op) -> Value:
        return self.op(old.opcode, self.value(old.args[0]), type=self._new_sum(old))

    def _of_settled(self, old: Op) -> Value:
        sum = self._kind(old.args[0], WideSum)
        if old.opcode is opcodes.EACH:
            self._shape = sum.shape
        return self.op(old.opcode, self.value(old.args[0]), type=self._type_of(old))

    def _element(self, old: Op) -> Value:
        sum = self._kind(old.args[0], WideSum)
        if self._shape and sum.shape != self._shape and sum.columns != 1:
            raise self._refuse("needs a column, or a sum of the shape that its `EACH` has")
        return self._of_settled(old)

    def _end_each(self, old: Op) -> Value:
        sum, self._shape = self._new_sum(old), None
        return self.op(old.opcode, self.value(old.args[0]), self._number(sum.dtype, old.args[1]), type=sum)


_RULES: dict[Opcode, Callable[[_BlockTyper, Op], Value]] = {
    **dict.fromkeys((opcodes.SEND, opcodes.RELEASE), _BlockTyper._arrive),
    **dict.fromkeys((opcodes.PANEL, opcodes.TRANSPOSED), _BlockTyper._view),
    **dict.fromkeys((opcodes.PANEL_LOAD, opcodes.PANEL_STORE), _BlockTyper._panel_access),
    **dict.fromkeys((opcodes.MULTIPLY, opcodes.MULTIPLY_ADD), _BlockTyper._multiply),
    **dict.fromkeys((opcodes.ROW_MAX, opcodes.ROW_SUM, opcodes.EACH), _BlockTyper._of_settled),
    opcodes.ROLE_START: _BlockTyper._role_start,
    opcodes.PIPE: _BlockTyper._pipe,
    **dict.fromkeys((opcodes.THIS_ROW, opcodes.THIS_COLUMN), Rewriter.rewrite_op),
    opcodes.PANEL_FILL: _BlockTyper._panel_fill,
    opcodes.SUM_STORE: _BlockTyper._sum_store,
    opcodes.SUM_FILL: _BlockTyper._sum_fill,
    opcodes.SETTLE: _BlockTyper._settle,
    opcodes.ELEMENT: _BlockTyper._element,
    opcodes.END_EACH: _BlockTyper._end_each,
}
