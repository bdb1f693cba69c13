"""Adds up the sanitizer's tables, by array and by word of the source."""

from collections import Counter
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpforth.backends.cpu.abi.sanitizer import AccessSite, Kind, SiteState
from warpforth.diagnostics.sites import Site, trace_of
from warpforth.diagnostics.source import Source
from warpforth.dtypes import DType
from warpforth.ir.types import Array, Space
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.devices.cpu.sanitizer.tables import Tables, counted_bytes
from warpforth.runtime.findings import ArrayCounts, Counts, SiteCounts


def counts_of(tables: Tables, launch: Launch) -> Counts:
    arrays = _by_array(tables, launch)
    in_global = [each for each in arrays.values() if each.space == Space.GLOBAL]
    in_shared = [each for each in arrays.values() if each.space == Space.SHARED]
    return Counts(
        global_loads=sum(each.loads for each in in_global),
        global_stores=sum(each.stores for each in in_global),
        shared_loads=sum(each.loads for each in in_shared),
        shared_stores=sum(each.stores for each in in_shared),
        atomics=sum(each.atomics for each in arrays.values()),
        barriers=tables.state.barriers,
        arrays=arrays,
        sites=_by_site(tables, launch.program.source),
    )


def _by_array(tables: Tables, launch: Launch) -> dict[str, ArrayCounts]:
    accesses, moved = Counter[tuple[Array, Kind]](), Counter[tuple[Array, Kind]]()
    for site, site_state in tables.sites:
        if len(site.access.arrays) == 1:  # the native code counts the others' by array
            accesses[site.access.arrays[0], site.kind] += site_state.accesses
            moved[site.access.arrays[0], site.kind] += site_state.accesses * site.access.width

    def of_array(array: Array) -> ArrayCounts:
        state, writes = tables.arrays[array], tables.write_counts.get(array)
        loads, stores, atomics = (accesses[array, kind] + state.accesses[kind] for kind in Kind)
        loaded, stored, updated = (moved[array, kind] + state.bytes_moved[kind] for kind in Kind)
        return ArrayCounts(
            space=array.space.value,
            loads=loads,
            stores=stores,
            atomics=atomics,
            bytes_read=loaded + updated,
            bytes_written=stored + updated,
            writes=None if writes is None else _by_element(writes, array, launch),
        )

    declared = (*launch.program.code.params, *launch.program.code.shared)
    return {_name(array): of_array(array) for array in declared if isinstance(array, Array)}


def _by_element(counts: NDArray[np.uint32], array: Array, launch: Launch) -> NDArray[Any]:
    """Gives the counts for an array's memory the array's own shape, and its fields."""
    unit = counted_bytes(array.dtype)
    units = array.dtype.size // unit
    shape, element_bytes = (*launch.shape_of(array), units), units * counts.itemsize
    if array.is_strided and counts.size:
        strides = [*(stride * element_bytes for stride in launch.strides_of(array)), counts.itemsize]
        counts = np.ndarray(shape, counts.dtype, counts, launch.origin_of(array) * element_bytes, strides)
    return _by_field(counts.reshape(shape), array.dtype, unit)


def _by_field(counts: NDArray[np.uint32], dtype: DType, unit: int) -> NDArray[Any]:
    """Replaces the last axis, which has a count for each `unit` bytes of an element, by that element's fields."""
    if not dtype.is_record:
        return counts[..., 0] if dtype.size == unit else np.asarray(counts.max(axis=-1))
    shape, parts = counts.shape[:-1], {}
    for field in dtype.fields:
        own = counts[..., field.offset // unit : (field.offset + field.size) // unit]
        parts[field] = _by_field(own.reshape(*shape, *field.shape, field.dtype.size // unit), field.dtype, unit)
    records = np.empty(shape, [(field.name, part.dtype, field.shape) for field, part in parts.items()])
    for field, part in parts.items():
        records[field.name] = part
    return records


def _by_site(tables: Tables, source: Source) -> tuple[SiteCounts, ...]:
    """The totals of each word that ran. Unrolling makes many sites of one word, and those are added together."""
    copies: dict[tuple[Site, Kind], tuple[AccessSite, list[SiteState]]] = {}
    for site, state in tables.sites:
        if state.requests:
            copies.setdefault((site.site, site.kind), (site, []))[1].append(state)
    return tuple(
        SiteCounts(
            file=source.name,
            line=site.site.own.line,
            column=site.site.own.column,
            word=site.site.own.text,
            trace=trace_of(site.site, source),
            kind=site.kind.name.lower(),
            space=site.access.space.value,
            arrays=tuple(map(_name, site.access.arrays)),
            requests=sum(state.requests for state in states),
            accesses=sum(state.accesses for state in states),
            transactions=sum(state.transactions for state in states),
            fewest_transactions=sum(state.fewest_transactions for state in states),
        )
        for site, states in copies.values()
    )


def _name(array: Array) -> str:
    return f"{PurePath(array.library).stem}:{array.name}" if array.library else array.name
