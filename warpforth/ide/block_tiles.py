"""Words block tiles for an editor: the roles, pipes and panels of a header, and the stages and sums on a stack."""

from warpforth.frontend.block_kinds import BlockKind, PendingSum, sum_in
from warpforth.frontend.header.model import Header
from warpforth.frontend.kinds import Kind
from warpforth.ide.markdown import code_span
from warpforth.ir.block_tiles import PANEL_ALIGNMENT, BlockRole, Panel, PanelView, Pipe, PipeEnd, WideSum, shared_bytes
from warpforth.text import count

Declared = BlockRole | Pipe | Panel


def summary(declared: Declared) -> str:
    """Returns what a directive comes to once its constants are computed, such as `f16[128,64]`."""
    if isinstance(declared, BlockRole):
        return count(declared.groups, "warpgroup")
    if isinstance(declared, Pipe):
        return count(declared.stages, "stage")
    return f"{declared.dtype}[{declared.rows},{declared.columns}]"


def explanation(declared: Declared, header: Header) -> str:
    """Describes a role, a pipe or a panel, in Markdown."""
    if isinstance(declared, BlockRole):
        return _of_role(declared, header)
    if isinstance(declared, Pipe):
        return _of_pipe(declared)
    return _of_panel(declared, next(pipe for pipe in header.pipes if declared in pipe.panels))


def _listed(names: list[str]) -> str:
    *others, last = map(code_span, names)
    return f"{', '.join(others)} and {last}" if others else last


def _of_role(role: BlockRole, header: Header) -> str:
    threads = role.threads
    text = f"A role: {summary(role)}, threads {threads[0]} to {threads[-1]}. Its name is true in those threads."
    if sent := [pipe.name for pipe in header.pipes if pipe.sender == role]:
        text += f" It fills {_listed(sent)}."
    if received := [pipe.name for pipe in header.pipes if pipe.receiver == role]:
        text += f" It reads {_listed(received)}."
    turns = " Its warpgroups take turns to start their products." if role.takes_turns else ""
    return f"{text} Its sums have {role.rows} rows.{turns}"


def _of_pipe(pipe: Pipe) -> str:
    text = f"A pipe of {summary(pipe)}, from {code_span(pipe.sender.name)} to {code_span(pipe.receiver.name)}."
    if not pipe.panels:
        return f"{text} It has no panels."
    stage = sum(panel.size for panel in pipe.panels)
    text += f" Each stage holds {_listed([panel.name for panel in pipe.panels])}, in {count(stage, 'byte')}."
    total = shared_bytes([pipe]) - PANEL_ALIGNMENT  # the room to align is the block's, and not one pipe's
    return f"{text} With its barriers, the pipe takes {count(total, 'byte')} of shared memory."


def _of_panel(panel: Panel, pipe: Pipe) -> str:
    text = f"A panel: `{summary(panel)}`, {count(panel.size, 'byte')} in each stage of {code_span(pipe.name)}."
    if panel.element != panel.dtype:
        text += f" It is loaded from an array of `{panel.element}`."
    return text + (" It is paired: blocks 2n and 2n+1 must load the same into it." if panel.is_paired else "")


def held(kind: Kind) -> BlockKind | None:
    """Returns the pipe, stage, panel or sum that a value is. A sum that is pending on any path counts as pending."""
    sums = {sum_in(each) for each in kind}
    if len(sums) == 1 and (sum := sums.pop()):
        return PendingSum(sum) if PendingSum(sum) in kind else sum
    only = next(iter(kind), None)
    return only if isinstance(only, BlockKind) and len(kind) == 1 else None


def slot(value: BlockKind, name: str | None) -> str:
    """Shows a value in a stack diagram, as in `stage:received:SLICES` or `scores:pending:f32[128,64]`."""
    if isinstance(value, PipeEnd):
        parts = ["reserved" if value.is_sending else "received", value.pipe.name]
    elif isinstance(value, PanelView):
        parts = [value.panel.name + "^T" * value.is_transposed, "{}[{},{}]".format(value.panel.dtype, *value.shape)]
    elif isinstance(value, PendingSum):
        parts = ["pending", str(value.sum)]
    elif isinstance(value, WideSum):
        parts = [name or "sum", str(value)]
    else:
        parts = [value.name]
    return ":".join([name, *parts] if name and name.casefold() != parts[0].casefold() else parts)


def noun_phrase(value: BlockKind) -> str:
    """Says what a value is, in Markdown, as in "a received stage of `SLICES`"."""
    if isinstance(value, PipeEnd):
        return f"a {'reserved' if value.is_sending else 'received'} stage of {code_span(value.pipe.name)}"
    if isinstance(value, PanelView):
        state, transposed = "reserved" if value.is_reserved else "received", ", transposed" * value.is_transposed
        return f"the panel {code_span(value.panel.name)} of a {state} stage{transposed}"
    if isinstance(value, PendingSum):
        return f"a sum of `{value.sum}`, which is pending until `SETTLE`"
    if isinstance(value, WideSum):
        return f"a settled {'column' if value.columns == 1 else 'sum'} of `{value}`"
    return f"the pipe {code_span(value.name)}"
