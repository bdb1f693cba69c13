"""Writes the model of what one warp's request would cost a GPU: its transactions, and the fewest that would do."""

from warpforth.backends.cpu.abi.sanitizer import BANK_BYTES, BANKS, SECTOR_BYTES
from warpforth.backends.cpu.emit.lane_loops import each_lane
from warpforth.backends.llvm.text import I1, I32, I64, Code, Operand, constant
from warpforth.limits import WARP


def global_sectors(code: Code, offsets: Operand, mask: Operand, width: Operand) -> tuple[Operand, Operand]:
    """The cost in global memory, which moves aligned sectors of 32 bytes."""
    touched, places = code.variable(I64, 0), code.variable(I64, 0)
    numbers = code.binary("ashr", offsets, SECTOR_BYTES.bit_length() - 1)
    with each_lane(code, mask) as lane:
        for total, values in ((touched, numbers), (places, offsets)):
            is_first = code.compare("eq", code.binary("and", _alike(code, values, lane), _below(code, mask, lane)), 0)
            code.set(total, code.binary("add", code.get(total), code.cast("zext", is_first, I64)))
    needed = code.binary("add", code.binary("mul", code.get(places), width), SECTOR_BYTES - 1)
    return code.get(touched), code.binary("udiv", needed, SECTOR_BYTES)


def shared_passes(
    code: Code, offsets: Operand, mask: Operand, width: Operand, is_load: Operand
) -> tuple[Operand, Operand]:
    """The cost in shared memory.

    That serves a group of lanes that ask for 128 bytes at a time, and one word from each bank in a pass. A load
    in which the lanes come in pairs that read the same address has groups of twice as many lanes.
    """
    one = constant(I64, 1)
    shift = code.intrinsic("cttz", code.intrinsic("umax", width, BANK_BYTES), constant(I1, False))
    group_size = code.binary("lshr", constant(I64, BANKS * BANK_BYTES), shift)
    words = code.binary("ashr", offsets, code.splat(shift, WARP))
    banks = code.binary("and", words, code.splat(code.binary("sub", group_size, 1), WARP))
    is_paired = code.binary("and", is_load, _is_paired(code, offsets, mask))
    group_size = code.binary("shl", group_size, code.cast("zext", is_paired, I64))
    total, groups, deepest, distinct = (code.variable(I64, 0) for _ in range(4))
    with each_lane(code, mask) as lane:
        group_start = code.binary("and", lane, code.binary("sub", constant(I64, 0), group_size))
        earlier = code.binary("xor", _below(code, mask, lane), _below(code, mask, group_start))
        with code.when(code.compare("eq", earlier, 0)):
            code.set(groups, code.binary("add", code.get(groups), 1))
            code.set(deepest, 0)
        with code.when(code.compare("eq", code.binary("and", _alike(code, words, lane), earlier), 0)):
            queue = code.binary("and", _alike(code, banks, lane), code.binary("and", earlier, code.get(distinct)))
            with code.when(code.compare("uge", code.intrinsic("ctpop", queue), code.get(deepest))):
                for each in (total, deepest):
                    code.set(each, code.binary("add", code.get(each), 1))
            code.set(distinct, code.binary("or", code.get(distinct), code.binary("shl", one, lane)))
    return code.get(total), code.get(groups)


def _is_paired(code: Code, offsets: Operand, mask: Operand) -> Operand:
    """Whether each lane has the offset of its neighbour, or else of the lane two away, wherever both are active."""
    active = code.value(I1.times(WARP), f"bitcast {code.cast('trunc', mask, I32)} to {I1.times(WARP)}")
    clashes = []
    for distance in 1, 2:
        partners = [lane ^ distance for lane in range(WARP)]
        differs = code.compare("ne", offsets, code.pick(offsets, partners))
        clashes.append(code.any(code.all_of([differs, active, code.pick(active, partners)])))
    return code.compare("eq", code.all_of(clashes), 0)


def _alike(code: Code, values: Operand, lane: Operand) -> Operand:
    """The mask of the lanes that have the same value as `lane`."""
    same = code.compare("eq", values, code.splat(code.lane(values, lane), WARP))
    return code.cast("zext", code.value(I32, f"bitcast {same} to i32"), I64)


def _below(code: Code, mask: Operand, lane: Operand) -> Operand:
    """The lanes of `mask` that come before `lane`."""
    return code.binary("and", mask, code.binary("sub", code.binary("shl", constant(I64, 1), lane), 1))
