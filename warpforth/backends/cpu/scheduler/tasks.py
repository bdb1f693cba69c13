"""Splits a warp into tasks, so that lanes which wait hold up no others, and joins those where a word needs them all.

A task is split by copying its frame. Two that stand at one place, in one iteration of each loop, have the same uniform
values, because no load that they made apart counts as uniform. So joining them only has to blend their vectors.
"""

import functools

from warpforth.backends.cpu.emit.calling import ResidentBlock, Task, TaskState
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.emit.tracing import is_probed_block
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.scheduler.slots import Slot
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Module, Operand, Type


def is_in_state(code: Code, task: TableRef, state: TaskState) -> Operand:
    return code.compare("eq", task[Task.state], int(state))


def missing_lanes(code: Code, task: TableRef) -> Operand:
    """The lanes for which a gathering task is waiting."""
    needed = code.binary("and", task[Task.wanted], task[Task.live_lanes])
    return code.binary("and", needed, code.binary("xor", task[Task.active_lanes], -1))


def share_ended_lanes(code: Code, slot: Slot, task: TableRef) -> None:
    """Tells the other tasks of a warp which lanes have ended in this one."""
    with slot.each_task() as other, code.when(code.compare("eq", other[Task.warp], task[Task.warp])):
        other[Task.live_lanes] = code.binary("and", other[Task.live_lanes], task[Task.live_lanes])


def split(code: Code, slot: Slot, task: TableRef, done: str) -> None:
    """If a task has lanes that are not waiting, moves those that are to a new task, and jumps to `done`."""
    active = task[Task.active_lanes]
    others = code.binary("xor", code.binary("and", task[Task.lanes], task[Task.live_lanes]), active)
    with code.leaving_if(code.compare("ne", others, 0)):
        waiting = slot.task(code.binary("sub", slot.block.add(ResidentBlock.tasks, 1), 1))
        slot.copy_task(task, waiting)
        waiting[Task.lanes] = active
        task[Task.lanes], task[Task.active_lanes], task[Task.idle_turns] = others, 0, 0
        task[Task.state] = TaskState.READY
        code.jump(done)


def join_any(code: Code, warp: WarpFunction, slot: Slot, done: str) -> None:
    """If two tasks of a warp are gathering at one place, makes them one, and jumps to `done`."""
    is_gathering = functools.partial(is_in_state, code, state=TaskState.GATHERING)
    with slot.each_task() as first, code.when(is_gathering(first)), slot.each_task() as second:
        alike = (Task.state, Task.warp, Task.place, Task.iterations)
        tests = [code.compare("eq", first[field], second[field]) for field in alike]
        with code.leaving_if(code.all_of([*tests, code.compare("ult", first.address, second.address)])):
            lanes = second[Task.active_lanes]
            _blend(code, warp, slot, first.address, second.address, lanes)
            first[Task.lanes] = first[Task.active_lanes] = code.binary("or", first[Task.active_lanes], lanes)
            first[Task.state] = TaskState.READY  # it asks again for any that it still lacks
            last = slot.task(slot.block.add(ResidentBlock.tasks, -1))
            with code.when(code.compare("ne", last.address, second.address)):
                slot.copy_task(last, second)
            code.jump(done)


def _blend(code: Code, warp: WarpFunction, slot: Slot, *args: Operand) -> None:
    """The frames of a block that runs the function with the probes have another layout."""
    blender = Operand(PTR, f"@{_blender(code.module, warp)}")
    if warp.probed:
        probed = Operand(PTR, f"@{_blender(code.module, warp.probed)}")
        blender = code.select(is_probed_block(code, slot.block[ResidentBlock.number]), probed, blender)
    code.do(f"call void {blender.name}({', '.join(map(str, args))})")


def _blender(module: Module, warp: WarpFunction) -> str:
    """Defines `void f(target, source, lanes)`, which copies those lanes of each vector in a frame."""
    if (name := f"blend_frames_of_{warp.name}") not in module.functions:
        target, source, lanes = Operand(PTR, "%target"), Operand(PTR, "%source"), Operand(I64, "%lanes")
        code = Code(module, name, f"internal void @{name}({target}, {source}, {lanes}) noinline nounwind")
        mask_type = I1.times(warp.layout.lanes)
        mask = code.value(mask_type, f"bitcast {code.cast('trunc', lanes, Type(f'i{mask_type.lanes}'))} to {mask_type}")
        for offset, type in warp.saved_vectors:
            kept, brought = (code.load(type, code.offset(frame, offset)) for frame in (target, source))
            code.store(code.select(mask, brought, kept), code.offset(target, offset))
        code.do("ret void")
    return name
