"""Words what the sanitizer found, once for each place."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from warpforth.backends.cpu.pointers import Reach
from warpforth.backends.cpu.watch.abi import Kind, WatchedSite
from warpforth.diagnostics.diagnostic import Related
from warpforth.diagnostics.sites import Site, describe_site, diagnostic_at
from warpforth.errors import KernelFault
from warpforth.ir.types import Array
from warpforth.limits import WARP
from warpforth.runtime.devices.cpu.faults import Launch, coordinates
from warpforth.runtime.findings import Finding, OtherAccess
from warpforth.text import count, quoted

_VERBS = {Kind.LOAD: "reads", Kind.STORE: "writes", Kind.ATOMIC: "atomically updates"}


class Party(NamedTuple):
    """One thread's access."""

    watched: WatchedSite
    block: int
    thread: int

    @property
    def site(self) -> Site:
        site: Site = self.watched.op.site
        return site

    @property
    def verb(self) -> str:
        return _VERBS[self.watched.kind]


class Conflict(NamedTuple):
    access: Party
    earlier: Party | None  # None if nothing had written what it read
    array: Array
    element: int
    is_unfinished: bool  # the earlier one is a copy that nobody had waited for


def of(
    conflicts: Sequence[tuple[Conflict, int]], faults: Sequence[tuple[KernelFault, int]], launch: Launch
) -> list[Finding]:
    """Each comes with how often it happened."""
    racing, unwritten = Counter[Site](), Counter[Site]()
    for conflict, times in conflicts:
        for party in filter(None, (conflict.access, conflict.earlier)):
            (racing if conflict.earlier else unwritten)[party.site] += times
    folded: dict[Hashable, tuple[Conflict | KernelFault, int]] = {}

    def fold(key: Hashable, what: Conflict | KernelFault, times: int) -> None:
        first, before = folded.get(key, (what, 0))
        folded[key] = first, before + times

    for conflict, times in conflicts:
        # A read that races with its write has found nothing only because it happened to run first.
        if conflict.earlier or unwritten[conflict.access.site] > racing[conflict.access.site]:
            fold(frozenset({conflict.access.site, conflict.earlier and conflict.earlier.site}), conflict, times)
    for fault, blocks in faults:
        assert fault.diagnostic
        fold((fault.code, fault.line, fault.column, fault.diagnostic.related), fault, blocks)
    found = (
        _of_fault(what, times) if isinstance(what, KernelFault) else _of_conflict(what, times, launch)
        for what, times in folded.values()
    )
    return sorted(found, key=lambda each: (each.line, each.column, each.code))


def _of_fault(fault: KernelFault, blocks: int) -> Finding:
    diagnostic = fault.diagnostic
    assert diagnostic and fault.block and fault.thread
    if blocks > 1:
        diagnostic = dataclasses.replace(
            diagnostic, label=f"{diagnostic.label}, and in {count(blocks - 1, 'more block')}"
        )
    place = (diagnostic.line, diagnostic.column, fault.block, fault.thread)
    return Finding(diagnostic, fault.code, fault.message, *place, fault.array, fault.index, blocks)


def _of_conflict(conflict: Conflict, times: int, launch: Launch) -> Finding:
    def who(party: Party) -> str:
        return f"block {coordinates(party.block, launch.grid)}, thread {coordinates(party.thread, launch.block)}"

    access, other = conflict.access, conflict.earlier
    if other and _position(other.site) > _position(access.site):  # so that it does not matter which ran first
        access, other = other, access
    what = f"{describe_site(access.site)} {access.verb} {_element(conflict, launch)}"
    label = f"in {who(access)}" + (f" ({times:,} times in all)" if times > 1 else "")
    second, related = None, tuple[Related, ...]()
    if other is None:
        note = "shared memory starts undefined in every block: store to it first, and then pass a `BARRIER`"
        code, message = "uninitialized-read", f"{what}, which nothing has written"
    else:
        rival = "another thread" if other.site == access.site else describe_site(other.site)
        order = "before the copy has been waited for" if conflict.is_unfinished else "with nothing to order the two"
        code, message, note = "data-race", f"{what}, and {rival} {other.verb} it, {order}", _advice(conflict)
        related = tuple(_marks(other.site, f"{who(other)} {other.verb} it here", launch))
        place = (other.site.own.line, other.site.own.column)
        second = OtherAccess(*place, coordinates(other.block, launch.grid), coordinates(other.thread, launch.block))
    diagnostic = diagnostic_at(access.site, code, message, launch.analysis.source, label, note)
    diagnostic = dataclasses.replace(diagnostic, related=tuple(dict.fromkeys((*diagnostic.related, *related))))
    block, thread = coordinates(access.block, launch.grid), coordinates(access.thread, launch.block)
    array, index = conflict.array.name, conflict.element
    return Finding(
        diagnostic, code, message, diagnostic.line, diagnostic.column, block, thread, array, index, times, second
    )


def _position(site: Site) -> list[tuple[int, int]]:
    """Where it stands in the kernel once everything is inlined."""
    places = [(site.line, site.column)]
    while site.caller:
        site = site.caller
        places.append((site.line, site.column))
    return places[::-1]


def _marks(site: Site, message: str, launch: Launch) -> Iterator[Related]:
    marked = diagnostic_at(site, "", "", launch.analysis.source)
    yield Related(marked.line, marked.column, marked.end_line, marked.end_column, message)
    yield from (dataclasses.replace(each, message="the other access is called here") for each in marked.related)


def _element(conflict: Conflict, launch: Launch) -> str:
    array, rest, indices = conflict.array, conflict.element, list[int]()
    for extent in reversed(launch.shape_of(array)[1:]):
        rest, index = divmod(rest, extent)
        indices.insert(0, index)
    return quoted(f"{array.name}[{','.join(map(str, [rest, *indices]))}]")


def _advice(conflict: Conflict) -> str:
    access, other = conflict.access, conflict.earlier
    assert other
    if other.watched.op.attribute_as(Reach).is_async:
        return "put `COPY-COMMIT`, `COPY-WAIT` and then a `BARRIER` between them"
    if access.block != other.block:
        return "no barrier spans blocks: use atomics, publish with `FENCE` and an atomic, or launch twice"
    if access.site == other.site:
        return "give each thread an element of its own, let only one store, or use an atomic"
    if access.thread // WARP == other.thread // WARP:
        return (
            "a warp's lanes do not run in step: put a `BARRIER` between them, or a `WARP-SYNC` if no other warp comes"
        )
    return "put a `BARRIER` between them"
