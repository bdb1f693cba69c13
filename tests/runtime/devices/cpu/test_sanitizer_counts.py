"""The sanitizer's counts, and its verdicts on random programs, against a model that takes every thread by itself."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import warpforth as wf


def test_counts_by_array():
    kernel = wf.compile("""\\! kernel k
\\! param X f32[ROWS,8]
\\! param Y f32[ROWS,8]
\\! param BINS i32[2]
\\! param ROWS i32
\\! shared S f64[10]
\\! private P f32[4]
\\! grid 3
\\! block 10
TID-X 0 X[] []4@ P []4!  1.0 TID-X S[]!  BARRIER  5 0 DO I S[]@ DROP LOOP  BARRIER
BID-X 0= IF  1.0 TID-X 2 Y[]!  2.0 TID-X 2 Y[]!  3.0 4.0 TID-X 4 Y[] []2!  THEN
1 TID-X 1 AND BINS[] ATOMIC+ DROP  TID-X 3 < IF X ELSE Y THEN []@ DROP""")
    x, y = np.zeros((2, 10, 8), np.float32)
    counts = kernel(x, y, np.zeros(2, np.int32), sanitize=True).counts
    assert (counts.global_loads, counts.global_stores, counts.shared_loads, counts.shared_stores) == (60, 30, 150, 30)
    assert (counts.atomics, counts.barriers) == (30, 6)
    assert counts.bytes_read == {"X": 30 * 16 + 9 * 4, "Y": 21 * 4, "BINS": 120, "S": 150 * 8}
    assert counts.bytes_written == {"X": 0, "Y": 10 * 16, "BINS": 120, "S": 30 * 8}
    assert counts.arrays["Y"].writes.tolist() == [[0, 0, 2, 0, 1, 1, 0, 0]] * 10
    assert (counts.arrays["BINS"].writes.tolist(), counts.arrays["X"].writes) == ([15, 15], None)


def sectors(addresses, width):
    distinct = set(addresses.values())
    return len({address // 32 for address in distinct}), -(-len(distinct) * width // 32)


def passes(addresses, width):
    groups, is_paired = (
        {},
        any(all(addresses.get(lane ^ n, at) == at for lane, at in addresses.items()) for n in (1, 2)),
    )
    for lane, address in addresses.items():
        words = range(address // 4, -(-(address + width) // 4))
        groups.setdefault(lane * max(width, 4) // (128 << is_paired), set()).update(words)
    return sum(max(Counter(word % 32 for word in words).values()) for words in groups.values()), len(groups)


INDICES = {
    "TID-X": lambda x, i: x,
    "TID-X I +": lambda x, i: x + i,
    "I": lambda x, i: i,
    "TID-X 2*": lambda x, i: 2 * x,
    "TID-X 32 * I +": lambda x, i: 32 * x + i,
    "TID-X 33 *": lambda x, i: 33 * x,
    "99 TID-X -": lambda x, i: 99 - x,
    "TID-X DUP * I * 251 MOD": lambda x, i: x * x * i % 251,
}


@pytest.mark.parametrize(
    ("dtype", "word", "width"), [("u8", "[]@", 1), ("f32", "[]@", 4), ("f64", "[]@", 8), ("f32", "[]4@", 16)]
)
@pytest.mark.parametrize(("space", "model"), [("param", sectors), ("shared", passes)])
def test_what_a_gpu_would_spend(space, model, dtype, word, width):
    elements = 4 if word == "[]4@" else 1
    loads = [f"A {index} {elements} * []+ {word} {'DROP ' * elements}" for index in INDICES]
    header = f"\\! kernel k\n\\! {space} A {dtype}[8192]\n\\! block 50\n"
    kernel = wf.compile(header + "\n".join(["5 0 DO TID-X 7 MOD I <> IF", *loads, "THEN LOOP"]))
    args = [np.zeros(8192, {"u8": np.uint8, "f32": np.float32, "f64": np.float64}[dtype])] * (space == "param")
    sites = kernel.launch(args, sanitize=True).counts.sites
    expected = []
    for index in INDICES.values():
        warps = [(i, [x for x in threads if x % 7 != i]) for i in range(5) for threads in (range(32), range(32, 50))]
        costs = [model({x % 32: index(x, i) * width for x in threads}, width) for i, threads in warps]
        expected.append((10, sum(len(threads) for _, threads in warps), *map(sum, zip(*costs, strict=True))))
    assert [(s.requests, s.accesses, s.transactions, s.fewest_transactions) for s in sites] == expected


LANE = np.arange(32)
# What an H100's counters gave for one warp's load of 4, 8 and 16 bytes: global sectors, and shared wavefronts.
ON_AN_H100 = [
    (LANE, (4, 8, 16), (1, 2, 4)),
    (LANE + 1, (5, 9, 17), (1, 2, 4)),
    (2 * LANE, (8, 16, 32), (2, 4, 8)),
    (8 * LANE, (32, 32, 32), (8, 16, 32)),
    (32 * LANE, (32, 32, 32), (32, 32, 32)),
    (33 * LANE, (32, 32, 32), (1, 2, 4)),
    (0 * LANE, (1, 1, 1), (1, 1, 2)),
    (LANE // 2, (2, 4, 8), (1, 1, 2)),
    (LANE % 16, (2, 4, 8), (1, 2, 4)),
    (LANE // 4, (1, 2, 4), (1, 1, 2)),
    (LANE % 8, (1, 2, 4), (1, 2, 4)),
    (np.random.RandomState(0).randint(0, 2000, 32), (32, 32, 32), (3, 6, 9)),
]


@pytest.mark.parametrize(("place", "word"), list(enumerate(["[]@", "[]2@", "[]4@"])))
def test_the_model_gives_a_cards_counts(place, word):
    header = "\\! kernel k\n\\! param AT i32[32]\n\\! param X f32[8192]\n\\! shared S f32[8192]\n\\! block 32\n"
    kernel = wf.compile(header + " ".join(f"LANE AT[]@ {name}[] {word} {'DROP ' * 2**place}" for name in "XS"))
    for indices, *expected in ON_AN_H100:
        sites = kernel(np.int32(indices << place), np.zeros(8192, np.float32), sanitize=True).counts.sites
        assert [site.transactions for site in sites if site.word == word] == [each[place] for each in expected]


BLOCKS, THREADS, LENGTH = 2, 64, 160


def random_statement(rng):
    """Its source, and the access that a thread makes: (kind, array, index), or None."""
    if rng.random() < 0.35:
        return rng.choice(["BARRIER", "BARRIER", "WARP-SYNC"]), None
    kind, array = rng.choice(["load", "load", "store", "store", "atomic"]), rng.choice("GS")
    flip, own_part = rng.choice([0, 0, 0, 1, 5, 32]), rng.random() < 0.85
    sole = rng.choice([None, None, rng.randrange(THREADS)])
    index = f"TID-X {flip} XOR {'BID-X 64 * +' * own_part}" if rng.random() < 0.85 else str(flip)
    word = {
        "load": f"{index} {array}[]@ DROP",
        "store": f"1 {index} {array}[]!",
        "atomic": f"1 {index} {array}[] ATOMIC+ DROP",
    }

    def access(block, thread):
        element = (thread ^ flip) + 64 * block * own_part if "TID" in index else flip
        return (kind, array, element) if sole in (None, thread) else None

    return word[kind] if sole is None else f"TID-X {sole} = IF {word[kind]} THEN", access


def racing_lines(statements):
    """Every pair of accesses, by CUDA's rules."""
    places, barriers, syncs = {}, 0, 0
    for line, (source, access) in enumerate(statements):
        barriers, syncs = barriers + (source == "BARRIER"), syncs + (source == "WARP-SYNC")
        for block, thread in itertools.product(range(BLOCKS), range(THREADS)) if access else ():
            if made := access(block, thread):
                kind, array, element = made
                key = (array, element, block if array == "S" else None)
                places.setdefault(key, []).append((line, kind, block, thread, barriers, syncs))
    pairs = set()
    for accesses in places.values():
        for a, b in itertools.combinations(accesses, 2):
            is_ordered = a[2] == b[2] and (a[3] == b[3] or a[4] != b[4] or (a[3] // 32 == b[3] // 32 and a[5] != b[5]))
            if not is_ordered and (a[1] != b[1] or a[1] == "store"):
                pairs.add((b[0], a[0]))
    return pairs


@pytest.mark.sweep
def test_races_agree_with_a_comparison_of_every_pair():
    header = (
        f"\\! kernel k\n\\! param G i32[{LENGTH}]\n\\! shared S i32[{LENGTH}]\n\\! grid {BLOCKS}\n\\! block {THREADS}\n"
    )
    verdicts = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        statements = [random_statement(rng) for _ in range(rng.randrange(3, 8))]
        kernel = wf.compile(header + "\n".join(source for source, _ in statements))
        schedule_seed = seed if seed % 3 == 0 else None
        findings = kernel(np.zeros(LENGTH, np.int32), sanitize=True, schedule_seed=schedule_seed).findings
        found = {(each.line - 6, each.other.line - 6) for each in findings if each.code == "data-race"}
        expected = racing_lines(statements)
        assert found <= expected and bool(found) == bool(expected), seed
        verdicts[bool(found)] += 1
    assert min(verdicts[True], verdicts[False]) >= 15
