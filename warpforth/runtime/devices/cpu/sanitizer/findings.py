"""Turns the sanitizer's conflicts and faults into findings, one for each place or pair of places."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from warpforth.backends.cpu.abi.sanitizer import AccessSite, Kind
from warpforth.diagnostics.diagnostic import Related
from warpforth.diagnostics.sites import Site, describe_site, diagnostic_at, related_places, trace_of
from warpforth.errors import KernelFault
from warpforth.ir.types import Array, Space
from warpforth.limits import WARP
from warpforth.runtime.devices.cpu.launch import Launch
from warpforth.runtime.findings import Finding, OtherAccess, element_name
from warpforth.text import count, quoted

_VERBS = {Kind.LOAD: "reads", Kind.STORE: "writes", Kind.ATOMIC: "atomically updates"}


class ThreadAccess(NamedTuple):
    """One access by one thread."""

    origin: AccessSite
    block: int
    thread: int

    @property
    def site(self) -> Site:
        return self.origin.site

    @property
    def verb(self) -> str:
        return _VERBS[self.origin.kind]


class Conflict(NamedTuple):
    """Two accesses that race, or a read of memory that nothing has written."""

    access: ThreadAccess
    earlier: ThreadAccess | None  # None if nothing had written what `access` read
    array: Array
    element: int
    field: str | None  # of a record
    is_pending_copy: bool  # the earlier access is a copy that nobody had waited for
    unreleased: ThreadAccess | None = None  # an atomic that would have ordered the two, had it released


def findings_of(
    conflicts: Sequence[tuple[Conflict, int]], faults: Sequence[tuple[KernelFault, int]], launch: Launch
) -> list[Finding]:
    """The findings in the order of the source. Each conflict and each fault comes with how often it happened."""
    racing, unwritten = Counter[Site](), Counter[Site]()
    for conflict, times in conflicts:
        racing_or_unwritten = racing if conflict.earlier else unwritten
        for access in filter(None, (conflict.access, conflict.earlier)):
            racing_or_unwritten[access.site] += times
    merged: dict[Hashable, tuple[Conflict | KernelFault, int]] = {}

    def merge(key: Hashable, what: Conflict | KernelFault, times: int) -> None:
        first, before = merged.get(key, (what, 0))
        merged[key] = first, before + times

    for conflict, times in conflicts:
        # A read that races with its write has found nothing written only because it happened to run first.
        if conflict.earlier or unwritten[conflict.access.site] > racing[conflict.access.site]:
            merge(frozenset({conflict.access.site, conflict.earlier and conflict.earlier.site}), conflict, times)
    for fault, blocks in faults:
        merge((fault.code, fault.trace), fault, blocks)
    found = (
        _of_fault(what, times) if isinstance(what, KernelFault) else _of_conflict(what, times, launch)
        for what, times in merged.values()
    )
    return sorted((_with_seed(each, launch) for each in found), key=lambda each: (each.line, each.column, each.code))


def _with_seed(finding: Finding, launch: Launch) -> Finding:
    if not launch.program.code.is_seeded:
        return finding
    label = f"{finding.diagnostic.label}, with schedule seed {launch.seed}"
    diagnostic = dataclasses.replace(finding.diagnostic, label=label)
    return dataclasses.replace(finding, diagnostic=diagnostic, schedule_seed=launch.seed)


def _of_fault(fault: KernelFault, blocks: int) -> Finding:
    diagnostic = fault.diagnostic
    assert diagnostic and fault.block and fault.thread
    if blocks > 1:
        label = f"{diagnostic.label}, and in {count(blocks - 1, 'more block')}"
        diagnostic = dataclasses.replace(diagnostic, label=label)
    return Finding(
        diagnostic=diagnostic,
        code=fault.code,
        message=fault.message,
        file=diagnostic.file,
        line=diagnostic.line,
        column=diagnostic.column,
        trace=fault.trace,
        block=fault.block,
        thread=fault.thread,
        array=fault.array,
        index=fault.index,
        field=fault.field,
        count=blocks,
    )


def _of_conflict(conflict: Conflict, times: int, launch: Launch) -> Finding:
    def who(access: ThreadAccess) -> str:
        return f"block {launch.block_coordinates(access.block)}, thread {launch.thread_coordinates(access.thread)}"

    access, other, source = conflict.access, conflict.earlier, launch.program.source
    if other and _position(other.site) > _position(access.site):  # so that it does not matter which ran first
        access, other = other, access
    element = element_name(conflict.array.name, launch.shape_of(conflict.array), conflict.element, conflict.field)
    what = f"{describe_site(access.site)} {access.verb} {quoted(element)}"
    label = f"in {who(access)}" + (f" ({times:,} times in all)" if times > 1 else "")
    other_access, related = None, list[Related]()
    if other is None:
        note = _why_undefined(conflict.array)
        code, message = "uninitialized-read", f"{what}, which nothing has written"
    else:
        other_word = "another thread" if other.site == access.site else describe_site(other.site)
        order, note = _why_unordered(conflict)
        code, message = "data-race", f"{what}, and {other_word} {other.verb} it, {order}"
        related = related_places(
            other.site, access.site, f"{who(other)} {other.verb} it here", "the other access is called here"
        )
        if flag := conflict.unreleased:
            related += related_places(flag.site, access.site, "this does not release", "the atomic is called here")
        other_access = OtherAccess(
            file=source.name,
            line=other.site.own.line,
            column=other.site.own.column,
            trace=trace_of(other.site, source),
            block=launch.block_coordinates(other.block),
            thread=launch.thread_coordinates(other.thread),
        )
    diagnostic = diagnostic_at(access.site, code, message, source, label, note)
    return Finding(
        diagnostic=dataclasses.replace(diagnostic, related=(*diagnostic.related, *related)),
        code=code,
        message=message,
        file=diagnostic.file,
        line=diagnostic.line,
        column=diagnostic.column,
        trace=trace_of(access.site, source),
        block=launch.block_coordinates(access.block),
        thread=launch.thread_coordinates(access.thread),
        array=conflict.array.name,
        index=conflict.element,
        field=conflict.field,
        count=times,
        other=other_access,
    )


def _why_undefined(array: Array) -> str:
    if array.space is Space.SHARED:
        return "shared memory starts undefined in every block: store to it first, and then pass a `BARRIER`"
    if array.is_scratch:
        return "scratch memory starts undefined in every launch: store to it first, or declare it `zeroed`"
    return "the array is from `wf.empty`, whose values are undefined: write it first, by a launch or a copy"


def _position(site: Site) -> list[tuple[int, int]]:
    """Where a site stands in the kernel once everything is inlined, as a key for sorting."""
    places = [(site.line, site.column)]
    while site.caller:
        site = site.caller
        places.append((site.line, site.column))
    return places[::-1]


def _why_unordered(conflict: Conflict) -> tuple[str, str]:
    """The end of a race's message, and its advice."""
    assert conflict.earlier
    unordered, both = "with nothing to order the two", (conflict.access.origin, conflict.earlier.origin)
    plain = {each.kind for each in both if not each.is_atomic}
    if conflict.is_pending_copy:
        return "before the copy has been waited for", _advice(conflict)
    if flag := conflict.unreleased:
        advice = "publish with `ATOMIC!`, or put a `FENCE` before the atomic"
        return f"{unordered}: {describe_site(flag.site)} publishes its flag without a release", advice
    if Kind.STORE in plain and any(each.is_atomic and each.kind is Kind.LOAD for each in both):
        return f"{unordered}: the flag is published without a release", "store it with `ATOMIC!`"
    if Kind.LOAD in plain and any(each.releases for each in both):
        return f"{unordered}: the flag is read without an acquire", "load it with `ATOMIC@`"
    return unordered, _advice(conflict)


def _advice(conflict: Conflict) -> str:
    access, other = conflict.access, conflict.earlier
    assert other
    if other.origin.access.is_async:
        return "put `COPY-COMMIT`, `COPY-WAIT` and then a `BARRIER` between them"
    if access.block != other.block:
        return "no barrier spans blocks: use atomics, publish with `ATOMIC!` and wait with `ATOMIC@`, or launch twice"
    if access.site == other.site:
        return "give each thread an element of its own, let only one store, or use an atomic"
    if access.thread // WARP == other.thread // WARP:
        return (
            "a warp's lanes do not run in step: put a `BARRIER` between them, or a `WARP-SYNC` if no other warp comes"
        )
    return "put a `BARRIER` between them"
