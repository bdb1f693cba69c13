"""What the sanitizer finds, and what it must not."""

import re

import numpy as np
import pytest

import warpforth as wf
from tests.support import EXAMPLES
from warpforth.diagnostics.source import Source
from warpforth.frontend.program.checker import analyse
from warpforth.frontend.program.includes import STANDARD_FOLDER, read_from_disk
from warpforth.harness import samples
from warpforth.runtime.kernel import kernel_of

HEADER = """\\! kernel k
\\! include block
\\! param OUT i64[256]
\\! param FLAG i32[4]
\\! shared TMP i64[64]
"""
FIRST_LINE = HEADER.count("\n") + 1


def sanitize(code, grid=1, block=64, header=HEADER, **options):
    kernel = wf.compile(header + code)
    return kernel.launch(
        samples.arguments(kernel._declared.analysis.header), grid, block, sanitize=True, **{"timeout": 60, **options}
    )


def codes(*args, **options):
    return [finding.code for finding in sanitize(*args, **options).findings]


FILL = "TID-X TID-X TMP[]! "
RACE, CLEAN = ["data-race"], []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (FILL + "TID-X TMP[]@ DROP", CLEAN),
        (FILL + "BARRIER 63 TID-X - TMP[]@ DROP", CLEAN),
        (FILL + "TID-X 1 XOR TMP[]@ DROP", RACE),  # in one warp
        (FILL + "WARP-SYNC TID-X 1 XOR TMP[]@ DROP", CLEAN),
        (FILL + "WARP-SYNC TID-X 32 XOR TMP[]@ DROP", RACE),
        (FILL + "0 1 SHFL-XOR DROP TID-X 1 XOR TMP[]@ DROP", RACE),  # a shuffle orders no memory
        (FILL + "BARRIER TID-X 1 XOR TMP[]@ TID-X TMP[]!", RACE),
        (FILL + "BARRIER TID-X 1 XOR TMP[]@ WARP-SYNC TID-X TMP[]!", CLEAN),
        (FILL + "BARRIER 0 TMP[]@ WARP-SYNC TID-X 0= IF 0 TMP[]! ELSE DROP THEN", RACE),
        (FILL + "BARRIER 0 TMP[]@ WARP-SYNC TID-X 63 = IF 0 TMP[]! ELSE DROP THEN", RACE),
        (FILL + "TID-X 9 > IF EXIT THEN BARRIER 63 TMP[]@ DROP", CLEAN),
        ("7 0 TMP[]!", RACE),
        ("7 0 OUT[]!", RACE),
        ("TID-X TID-X 2/ OUT[]!", RACE),
        ("TID-X OUT TID-X + C!", CLEAN),
        ("TID-X OUT TID-X + C!  TID-X 0= IF OUT @ DROP THEN", RACE),
        ("1 2 TID-X 2* OUT[] []2!  TID-X 2* 1+ OUT[]@ DROP", CLEAN),
        ("1 2 TID-X 2* OUT[] []2!  TID-X 2* 2 + OUT[]@ DROP", RACE),
        ("1 FLAG ATOMIC+ DROP", CLEAN),
        ("1 FLAG +!", RACE),
        ("1 FLAG ATOMIC+ DROP  0 FLAG[]@ DROP", RACE),
        ("1 FLAG ATOMIC+ DROP BARRIER 0 FLAG[]@ DROP", CLEAN),
        ("TID-X 0= IF 0 0 TMP[]! THEN  1 TMP ATOMIC+ DROP", RACE),
        ("TID-X 0= IF 0 0 TMP[]! THEN BARRIER 1 TMP ATOMIC+ DROP", CLEAN),
        ("1 TID-X 1 AND IF OUT ELSE OUT 64 CELLS + THEN 1 XOR 1 XOR TID-X 2/ CELLS + !", CLEAN),  # an unknown array
        ("1 OUT 1 XOR 1 XOR TID-X 2/ CELLS + !", RACE),
        ("0 TMP[]@ DROP", ["uninitialized-read"]),
        ("1 TMP ATOMIC+ DROP", ["uninitialized-read"]),
        ("1 TMP ATOMIC-SWAP DROP BARRIER 0 TMP[]@ DROP", CLEAN),
        ("TID-X 63 < IF " + FILL + "THEN BARRIER TID-X TMP[]@ DROP", ["uninitialized-read"]),
        ("1 TID-X TMP[] C! TID-X TMP[]@ DROP", ["uninitialized-read"]),
        ("TID-X 40 < IF BARRIER THEN", ["divergent-barrier"]),
        ("TID-X 32 < IF BARRIER THEN", ["divergent-barrier"]),
        ("TID-X 32 < IF BARRIER THEN EXIT", ["divergent-barrier"]),
        ("TID-X 32 >= IF BARRIER THEN EXIT", ["divergent-barrier"]),
        ("2 0 DO I WARP-ID = IF BARRIER THEN LOOP", ["divergent-barrier"]),
        ("2 0 DO WARP-ID I XOR 1+ 0 DO BARRIER LOOP LOOP", ["divergent-barrier"]),
        ("3 0 DO WARP-ID 0 +DO LOOP  I 0 +DO BARRIER LOOP LOOP", CLEAN),
        ("TID-X 0= IF 1 1 TMP[]! THEN TID-X TMP[]@ DROP", ["data-race", "uninitialized-read"]),
        ("WARP-ID 0= IF " + FILL + "THEN FENCE 1 FLAG ATOMIC+ DROP WARP-ID IF LANE TMP[]@ DROP THEN", RACE),
        ("TID-X 32 < IF BARRIER ELSE EXIT THEN", CLEAN),
        ("3 0 DO BARRIER WARP-ID I = IF EXIT THEN LOOP", CLEAN),
        ("BARRIER WARP-ID IF EXIT THEN BARRIER", CLEAN),
        ("LANE 3 < IF WARP-SYNC THEN", ["divergent-barrier"]),
        ("WARP-ID IF EXIT THEN 1 BLOCK-SUM DROP", ["divergent-barrier"]),
        ("TID-X 193 + OUT[]@ DROP", ["out-of-bounds"]),
        ("OUT TID-X 7 AND + @ DROP", ["misaligned"]),
        ("1 TID-X 5 - / DROP", ["division-by-zero"]),
        ("TID-X 9 <> ASSERT", ["assertion"]),
    ],
)
def test_within_a_block(code, expected):
    assert codes(code) == expected


def only(thread, code):
    return f"GLOBAL-ID {thread} = IF {code} THEN "


# Another lane, another warp and another block, each both earlier and later in the order that they run in.
@pytest.mark.parametrize(("one", "other"), [(0, 1), (1, 0), (3, 40), (40, 3), (5, 69), (69, 5)])
@pytest.mark.parametrize("second", ["9 OUT[]@ DROP", "2 9 OUT[]!", "2 9 OUT[] ATOMIC+ DROP"])
def test_a_race_is_the_same_whichever_thread_runs_first(one, other, second):
    (race,) = sanitize(only(one, "1 9 OUT[]!") + "\n" + only(other, second), grid=2).findings
    assert (race.code, race.array, race.index, race.count) == ("data-race", "OUT", 9, 1)
    assert (race.line, race.block[0], race.thread[0]) == (FIRST_LINE + 1, *divmod(other, 64))
    assert (race.other.line, race.other.block[0], race.other.thread[0]) == (FIRST_LINE, *divmod(one, 64))


def test_a_barrier_does_not_order_blocks():
    assert codes("GLOBAL-ID GLOBAL-ID OUT[]! BARRIER GLOBAL-ID 64 XOR OUT[]@ DROP", grid=2) == RACE


def test_each_block_must_write_its_own_shared_memory():
    (finding,) = sanitize(f"BID-X 0= IF {FILL} THEN BARRIER TID-X TMP[]@ DROP", grid=3).findings
    assert (finding.code, finding.block, finding.count) == ("uninitialized-read", (1, 0, 0), 128)


LAST_BLOCK = """TID-X 0= IF
  BID-X BID-X OUT[]! {fence} 1 FLAG ATOMIC+ GDIM-X 1- = 0 TMP[]!
THEN BARRIER
0 TMP[]@ {condition} TID-X GDIM-X < AND IF TID-X OUT[]@ DROP THEN"""
LOCK = """BEGIN
  0 1 FLAG ATOMIC-CAS 0= DUP IF {acquire} 1 OUT +! {release} 0 FLAG ATOMIC-SWAP DROP THEN
UNTIL"""
RELAY = """TID-X 0= IF
  BID-X IF BEGIN 0 BID-X 1- FLAG[] ATOMIC+ UNTIL ELSE 5 OUT ! THEN {fence} 1 BID-X FLAG[] ATOMIC+ DROP """


@pytest.mark.parametrize(
    ("code", "races"),
    [
        (LAST_BLOCK.format(fence="FENCE", condition=""), False),
        (LAST_BLOCK.format(fence="", condition=""), True),
        ("FENCE " + LAST_BLOCK.format(fence="", condition=""), True),
        (LAST_BLOCK.format(fence="FENCE", condition="DROP TRUE"), True),
        (LOCK.format(acquire="FENCE", release="FENCE"), False),
        (LOCK.format(acquire="FENCE", release=""), True),
        ("TID-X 0= IF 0 1 FLAG ATOMIC-CAS DROP FENCE 1 OUT +! FENCE 0 FLAG ATOMIC-SWAP DROP THEN", True),
        (RELAY.format(fence="FENCE") + "BID-X 3 = IF OUT @ DROP THEN THEN", False),
        (RELAY.format(fence="BID-X 1 <> IF FENCE THEN") + "BID-X 3 = IF OUT @ DROP THEN THEN", True),
        (
            """GLOBAL-ID DUP OUT[]! FENCE BARRIER
            TID-X 0= IF 1 FLAG ATOMIC+ 3 = 0 TMP[]! THEN BARRIER
            0 TMP[]@ IF 256 TID-X DO I OUT[]@ DROP 64 +LOOP THEN""",
            False,
        ),
    ],
)
def test_fences_and_atomics_publish(code, races):
    assert set(codes(code, grid=4)) == ({"data-race"} if races else set())


@pytest.mark.parametrize(
    ("between", "element", "expected"),
    [
        ("COPY-COMMIT 0 COPY-WAIT BARRIER", "63 TID-X -", CLEAN),
        ("COPY-COMMIT 0 COPY-WAIT", "TID-X 2*", CLEAN),
        ("COPY-COMMIT COPY-COMMIT 1 COPY-WAIT WARP-SYNC", "63 TID-X -", CLEAN),
        ("", "TID-X 2*", RACE),
        ("COPY-COMMIT BARRIER", "63 TID-X -", RACE),
        ("0 COPY-WAIT BARRIER", "63 TID-X -", RACE),
        ("COPY-COMMIT 1 COPY-WAIT BARRIER", "63 TID-X -", RACE),
        ("COPY-COMMIT BARRIER 0 COPY-WAIT", "63 TID-X -", RACE),
    ],
)
def test_an_asynchronous_copy_must_be_waited_for(between, element, expected):
    code = f"TID-X 2* OUT[] TID-X 2* TMP[] COPY-ASYNC {between} {element} TMP[]@ DROP"
    assert codes(code, grid=2, block=32) == expected


@pytest.mark.parametrize(("before", "after", "expected"), [("", "0 COPY-WAIT", RACE), ("0 COPY-WAIT", "", CLEAN)])
def test_the_source_of_a_copy_must_stay_as_it_is_until_then(before, after, expected):
    copy = "GLOBAL-ID 2* OUT[] TID-X 2* TMP[] COPY-ASYNC COPY-COMMIT"
    assert codes(f"{copy} {before} BARRIER -1 GLOBAL-ID 1 XOR 2* OUT[]! {after}", grid=2, block=32) == expected


@pytest.mark.parametrize(("shift", "expected"), [(0, CLEAN), (1, RACE), (64, CLEAN)])
def test_params_that_overlap_are_one_memory(shift, expected):
    kernel = wf.compile("\\! kernel k\n\\! param X i32[64]\n\\! param Y i32[64]\n\\! block 64\nTID-X X[]@ TID-X Y[]!")
    data = np.zeros(128, np.int32)
    assert [each.code for each in kernel(data, data[shift:], sanitize=True).findings] == expected


def test_a_report_names_both_accesses_and_their_callers():
    code = ": put ( n -- ) TID-X TMP[]! ;\n: get 63 TID-X - TMP[]@ ;\n: fetch get ;\n1 put\nfetch DROP"
    (race,) = sanitize(code, grid=5).findings
    assert (race.line, race.other.line, race.count) == (FIRST_LINE + 1, FIRST_LINE, 5 * 64)
    assert [each.line - FIRST_LINE for each in race.diagnostic.related if each.message.endswith("called here")] == [
        2,
        4,
        3,
    ]
    assert re.search(r"`TMP\[\]@` reads `TMP\[\d+\]`, and `TMP\[\]!` writes it.*320 times", str(race), re.DOTALL)


def test_a_fault_stops_its_block_and_not_the_others():
    result = sanitize("BID-X 1 AND IF 300 TID-X OR OUT[]@ DROP THEN 1 GLOBAL-ID 2 / OUT[]!", grid=6)
    assert [(each.code, each.count) for each in result.findings] == [("out-of-bounds", 3), ("data-race", 96)]
    assert result.counts.global_stores == 3 * 64


def test_a_runaway_loop_is_reported_at_its_first_stray_access():
    header = "\\! kernel k\n\\! param X f64[N]\n\\! param N i64\n\\! input N 1\n"
    result = sanitize("0.0 N 1 DO\nI CELLS X + F@ F+ LOOP DROP", header=header)
    assert [(each.code, each.line, each.index) for each in result.findings] == [("out-of-bounds", 6, 1)]
    assert result.counts.global_loads == 0


def test_a_timeout_is_a_finding():
    assert codes("BEGIN 0 FLAG[]@ UNTIL", grid=1000, timeout=0.05) == ["timeout"]


def test_it_runs_on_the_cpu_whatever_is_asked_for():
    assert sanitize("", device="cuda").device == "cpu"
    assert sanitize("0 TMP[]@ DROP", grid=0).findings == []
    with pytest.raises(wf.ArgumentError, match="unknown device"):
        sanitize("", device="tpu")


def small(path):
    """Its source, and sample arguments that are quick to sanitize."""
    text = path.read_text()
    dimensions = {"N": 64} if "matmul" in path.name else {}
    return text, samples.arguments(analyse(text).header, dimensions=dimensions)


def without_each_barrier(text):
    code = re.sub(r"\\ .*|\\!.*", lambda comment: " " * len(comment[0]), text)
    for barrier in re.finditer(r"(?<!\S)(FULL-)?BARRIER(?!\S)", code):
        yield text.count("\n", 0, barrier.start()) + 1, text[: barrier.start()] + text[barrier.end() :]


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_are_clean(path):
    text, args = small(path)
    result = wf.compile(text).launch(args, sanitize=True)
    assert result.findings == []
    assert result.counts.global_stores + result.counts.atomics > 0


@pytest.mark.parametrize(
    ("path", "text"),
    [
        pytest.param(path, text, id=f"{path.stem}:{line}")
        for path in EXAMPLES
        for line, text in without_each_barrier(path.read_text())
    ],
)
def test_every_barrier_of_the_examples_is_needed(path, text):
    assert {each.code for each in wf.compile(text).launch(small(path)[1], sanitize=True).findings} == {"data-race"}


def library_words(name):
    return re.findall(r"^: (\S+) [({] [fx] -- ", (STANDARD_FOLDER / f"{name}.forth").read_text(), re.MULTILINE)


@pytest.mark.parametrize("block", [1, 33, (16, 6), 1024])
def test_the_standard_library_is_clean(block):
    words = [word for name in ("warp", "block", "activations") for word in library_words(name)]
    assert {"WARP-SCAN", "BLOCK-SUM", "BLOCK-SCAN", "GELU"} <= set(words)
    header = "\\! kernel k\n\\! include block\n\\! include activations\n"
    assert codes(f"2 0 DO TID-X S>F {' '.join(words)} DROP LOOP", 2, block, header) == []


@pytest.mark.parametrize(
    "library",
    [
        pytest.param(text, id=f"{path.stem}:{line}")
        for path in STANDARD_FOLDER.glob("*.forth")
        for line, text in without_each_barrier(path.read_text())
    ],
)
def test_every_barrier_of_the_standard_library_is_needed(library):
    source = '\\! kernel k\n\\! include "copy.forth"\n\\! block 96\nTID-X BLOCK-SUM BLOCK-MAX LANE BLOCK-ARGMAX'

    def read(includer, path):
        return Source(library, path) if path == "copy.forth" else read_from_disk(includer, path)

    findings = kernel_of(analyse(source, read=read))(sanitize=True).findings
    assert {(each.code, each.line) for each in findings} == {("data-race", 4)}
    assert "(copy.forth:" in findings[0].message
