"""Adds up the sanitizer's tables, by array and by word of the source."""

from collections import Counter
from collections.abc import Hashable
from pathlib import PurePath

import numpy as np

from warpforth.backends.cpu.pointers import Reach
from warpforth.backends.cpu.watch.abi import COUNTERS, Descriptor, Kind, Record, State
from warpforth.ir.types import Array
from warpforth.runtime.devices.cpu.faults import Launch
from warpforth.runtime.devices.cpu.sanitizer.tables import Tables
from warpforth.runtime.findings import ArrayCounts, Counts, SiteCounts


def of(tables: Tables, launch: Launch) -> Counts:
    totals = tables.records[1:, Record.TOTALS : Record.TOTALS + COUNTERS]
    accesses, moved = Counter[tuple[Array, Kind]](), Counter[tuple[Array, Kind]]()
    for (op, kind, *_), (_, number, _, _) in zip(tables.sites, totals.tolist(), strict=True):
        if len(op.attribute_as(Reach).arrays) == 1:
            accesses[op.attribute_as(Reach).arrays[0], kind] += number
            moved[op.attribute_as(Reach).arrays[0], kind] += number * op.attribute_as(Reach).width

    def of_array(array: Array) -> ArrayCounts:
        descriptor, writes = tables.descriptor(array).tolist(), tables.writes.get(array)
        loads, stores, atomics = (accesses[array, kind] + descriptor[Descriptor.ACCESSES + kind] for kind in Kind)
        loaded, stored, updated = (moved[array, kind] + descriptor[Descriptor.BYTES + kind] for kind in Kind)
        writes = None if writes is None else writes.reshape(launch.shape_of(array))
        return ArrayCounts(array.space.value, loads, stores, atomics, loaded + updated, stored + updated, writes)

    declared = [array for array in launch.function.arrays if array in tables.arrays]
    arrays = {_name(array): of_array(array) for array in declared}
    by_space = [
        sum(getattr(each, what) for each in arrays.values() if each.space == space)
        for space in ("global", "shared")
        for what in ("loads", "stores")
    ]
    atomics, barriers = sum(each.atomics for each in arrays.values()), int(tables.state[State.BARRIERS])
    return Counts(by_space[0], by_space[1], by_space[2], by_space[3], atomics, barriers, arrays, _by_site(tables))


def _name(array: Array) -> str:
    return f"{PurePath(array.library).stem}:{array.name}" if array.library else array.name


def _by_site(tables: Tables) -> tuple[SiteCounts, ...]:
    """Unrolling makes many sites of one word."""
    copies: dict[Hashable, list[int]] = {}
    for number, (op, kind, *_) in enumerate(tables.sites, 1):
        if tables.records[number, Record.TOTALS]:
            copies.setdefault((op.site, kind), []).append(number)
    found = []
    for numbers in copies.values():
        op, kind, *_ = tables.sites[numbers[0] - 1]
        site, reach = op.site.own, op.attribute_as(Reach)
        totals = tables.records[numbers, Record.TOTALS : Record.TOTALS + COUNTERS].sum(axis=0, dtype=np.uint64).tolist()
        names = tuple(map(_name, reach.arrays))
        found.append(
            SiteCounts(site.line, site.column, site.text, kind.name.lower(), reach.space.value, names, *totals)
        )
    return tuple(found)
