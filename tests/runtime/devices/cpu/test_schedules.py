"""The sanitizer on protocols between threads: what it finds by trying several schedules, and what it leaves behind."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import ROOT, directives
from warpforth.runtime.devices.cpu.sanitizer.tables import Tables

SCAN = (ROOT / "examples/single-pass-scan.forth").read_text()
TABLE = (ROOT / "examples/hash-table.forth").read_text()


def changed(source, old, new):
    assert source.count(old) == 1
    return wf.compile(source.replace(old, new))


def scan(kernel, tiles=40, **options):
    x, totals = np.arange(128 * tiles, dtype=np.int32), np.zeros(128 * tiles, np.int64)
    return kernel(x, totals, sanitize=True, timeout=30, **options).findings


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("STATES[] ATOMIC!", "STATES[] ATOMIC-SWAP DROP", "`ATOMIC-SWAP` publishes its flag without a release"),
        pytest.param(
            "STATES[] ATOMIC!", "STATES[]!", "the flag is published without a release", marks=pytest.mark.sweep
        ),
        ("STATES[] ATOMIC@", "STATES[]@", "the flag is read without an acquire"),
    ],
)
def test_the_scan_needs_its_release_and_its_acquire(old, new, complaint):
    findings = scan(changed(SCAN, old, new))
    assert {(each.code, each.schedule_seed) for each in findings} == {("data-race", 0)}
    assert any(complaint in each.message for each in findings)
    assert "SUMS" in {each.array for each in findings}


@pytest.mark.sweep
def test_a_fence_may_stand_for_the_release():
    assert scan(changed(SCAN, "STATES[] ATOMIC!", "STATES[] FENCE ATOMIC-SWAP DROP")) == []


def test_a_look_back_by_block_index_needs_a_grid_that_surely_fits():
    kernel = changed(SCAN, "take-tile { tile }", "BID-X { tile }")
    assert scan(kernel, tiles=16) == []
    for tiles in (17, 200):
        (finding,) = scan(kernel, tiles)
        assert (finding.code, finding.trace[0].word, finding.trace[1].word) == (
            "nonresident-block",
            "BEGIN",
            "published",
        )
        assert f"with schedule seed {finding.schedule_seed}" in str(finding)
        assert scan(kernel, tiles, schedule_seed=finding.schedule_seed) == [finding]
    assert scan(kernel, schedule_seed=0) == []


@pytest.mark.sweep
def test_the_table_needs_its_release():
    kernel = changed(TABLE, "LOCKS[] ATOMIC!", "LOCKS[] ATOMIC-SWAP DROP")
    tables = [np.zeros((4, 3), np.uint32), np.zeros((4, 3), np.int32), np.zeros(4, np.int32)]
    findings = kernel(np.arange(100, dtype=np.uint32) % 12, *tables, sanitize=True).findings
    assert findings and all("`ATOMIC-SWAP` publishes its flag without a release" in each.message for each in findings)


def sanitize(code, grid, block=32, out=None, **options):
    header = directives("kernel k", "param OUT i64[N] strided", "param N i64", "scratch FLAGS i32[2] zeroed")
    out = np.zeros(grid * block, np.int64) if out is None else out
    return wf.compile(header + code).launch({"OUT": out}, grid, block, sanitize=True, **options)


GRID_BARRIER = "TID-X 0= IF  1 FLAGS ATOMIC+ DROP  BEGIN FLAGS ATOMIC@ GDIM-X = UNTIL  THEN  BARRIER"


@pytest.mark.parametrize(("grid", "codes"), [(8, []), (9, ["nonresident-block"]), (2000, ["nonresident-block"])])
def test_a_barrier_across_the_grid_needs_every_block_resident(grid, codes):
    assert [each.code for each in sanitize(GRID_BARRIER, grid, 256).findings] == codes


def test_a_wait_that_no_block_ends_is_not_blamed_on_residency():
    assert [each.code for each in sanitize("BEGIN FLAGS ATOMIC@ UNTIL", 100, timeout=0.2).findings] == ["timeout"]


def test_a_lock_that_is_held_for_long_is_not_either():
    code = """TID-X 0= IF  BEGIN 0 1 FLAGS ATOMIC-CAS 0= UNTIL  THEN
        BID-X 5 = IF  2000 0 DO BARRIER LOOP  THEN
        TID-X 0= IF  1 0 OUT[] +!  0 FLAGS ATOMIC!  THEN"""
    assert sanitize(code, 100).findings == []


def test_a_wait_that_gives_up_is_not_either():
    code = "TID-X 0= IF  1 FLAGS ATOMIC+ DROP  3000 0 DO  FLAGS ATOMIC@ GDIM-X = IF LEAVE THEN  LOOP  THEN"
    assert sanitize(code, 20, 256).findings == []


def test_two_locks_that_are_taken_in_either_order():
    code = """: take { n -- }  BEGIN 0 1 n FLAGS[] ATOMIC-CAS 0= UNTIL ;
        TID-X 0= IF  BID-X 1 AND DUP take  1 XOR take  0 0 FLAGS[] ATOMIC!  0 1 FLAGS[] ATOMIC!  THEN"""
    (finding,) = sanitize(code, 16).findings
    assert finding.code == "timeout" and "would wait for ever" in finding.message and finding.schedule_seed


def test_a_flag_that_is_read_once_is_right_only_in_order():
    code = "TID-X 0= IF  BID-X IF  FLAGS ATOMIC@ 0 OUT[]@ + 1 OUT[]!  ELSE  7 0 OUT[]!  1 FLAGS ATOMIC!  THEN THEN"
    (finding,) = sanitize(code, 2).findings
    assert finding.code == "data-race" and finding.schedule_seed


def test_the_results_the_counts_and_the_output_are_the_first_run_s(capsys):
    whole = np.arange(400)
    result = sanitize("1 FLAGS ATOMIC+ 1000 *  GLOBAL-ID OUT[] +!  GLOBAL-ID 0= IF 77 . THEN", 4, out=whole[255::-2])
    expected = np.arange(400)
    expected[255::-2] += 1000 * np.arange(128)
    assert (result.findings, result.counts.atomics, whole.tolist()) == ([], 128, expected.tolist())
    assert capsys.readouterr().out.count("77") == 1


def test_each_try_starts_from_the_same_unwritten_memory():
    """Only a block that does not come first reads what nothing has written, and the first run then writes that."""
    code = "1 FLAGS ATOMIC+ 0=  BID-X 0<> AND IF  GLOBAL-ID OUT[]@ DROP  THEN  1 GLOBAL-ID OUT[]!"
    (finding,) = sanitize(code, 8, out=(out := wf.empty(256, "i64", device="cpu"))).findings
    assert finding.code == "uninitialized-read" and finding.schedule_seed
    assert sanitize("GLOBAL-ID OUT[]@ DROP", 8, out=out).findings == []


def test_resident_blocks_have_shared_memory_of_their_own():
    source = directives("kernel k", "param NEXT i32[1]", "shared OWN i32[32]", "grid 6", "block 32") + (
        """BID-X 4 <> IF  BID-X TID-X OWN[]!  THEN  1 NEXT ATOMIC+ 0>= ASSERT
        BARRIER  31 TID-X - OWN[]@  BID-X 4 <> IF  BID-X = ASSERT  ELSE  DROP  THEN"""
    )
    (finding,) = wf.compile(source)(np.zeros(1, np.int32), sanitize=True, schedule_seed=2).findings
    assert (finding.code, finding.block, finding.count) == ("uninitialized-read", (4, 0, 0), 32)


BLOCKS, THREADS, ROUNDS = 6, 40, 3
STEPS = BLOCKS * THREADS * ROUNDS
WEB = directives(
    "kernel web",
    f"param AWAITED i32[{STEPS},2]",
    f"param TARGETS i32[{STEPS}]",
    f"scratch DONE i32[{STEPS}] zeroed",
    f"scratch DATA i32[{STEPS}]",
    f"grid {BLOCKS}",
    f"block {THREADS}",
) + (
    f"""{ROUNDS} 0 DO
      I {BLOCKS * THREADS} * GLOBAL-ID + {{ step }}
      2 0 DO  step I AWAITED[]@ {{ other }}  other 0>= IF  BEGIN other DONE[] ATOMIC@ UNTIL  THEN  LOOP
      1 step TARGETS[]@ DATA[]!
      step 1 AND IF  1 step DONE[] ATOMIC!  ELSE  FENCE 1 step DONE[] ATOMIC+ DROP  THEN
      BARRIER
    LOOP"""
)


def test_races_are_the_pairs_that_no_path_of_waits_and_barriers_joins():
    """Each step waits for up to two others, and then stores to an element that it shares with one more step."""
    kernel, in_a_round = wf.compile(WEB), BLOCKS * THREADS
    for seed in range(8):
        rng = np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(in_a_round) + in_a_round * each for each in range(ROUNDS)])
        awaited, follows = np.full((STEPS, 2), -1, np.int32), np.eye(STEPS, dtype=bool)
        for position, step in enumerate(order):
            waits = [order[position - rng.integers(1, min(position, 30) + 1)] for _ in range(2) if position]
            waits = [each for each in waits if rng.random() < (0.03, 0.3, 0.9)[seed % 3]]
            awaited[step, : len(waits)] = waits
            first = step // THREADS * THREADS - in_a_round  # of the block's round before
            follows[step] |= follows[[*waits, *range(max(first, 0), max(first + THREADS, 0))]].any(0)
        pairs, targets = rng.permutation(STEPS).reshape(-1, 2), np.empty(STEPS, np.int32)
        targets[pairs] = np.arange(len(pairs))[:, None]
        racing = sum(not (follows[one, other] or follows[other, one]) for one, other in pairs)
        findings = kernel(awaited, targets, sanitize=True, schedule_seed=seed, timeout=30).findings
        assert 0 < racing < len(pairs) and sum(each.count for each in findings) == racing


def test_vector_clocks_are_freed(monkeypatch):
    """Each turn makes new clocks, far more in all than one supply of nodes would hold."""
    supplies, add_nodes = [], Tables.add_nodes
    monkeypatch.setattr(Tables, "add_nodes", lambda self: supplies.append(add_nodes(self)))
    code = "400 0 DO  FENCE  1 FLAGS ATOMIC+ GLOBAL-ID OUT[]!  I 1 FLAGS[] ATOMIC!  BARRIER  LOOP"
    assert sanitize(code, 4, 64, schedule_seed=1).findings == []
    assert len(supplies) == 1
