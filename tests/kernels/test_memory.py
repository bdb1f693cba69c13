import numpy as np
import pytest

import warpforth as wf
from tests.support import header


@pytest.mark.parametrize(
    ("index", "oracle"),
    [
        ("TID-X 3 +", lambda x, y: x + 3),
        ("TID-Y", lambda x, y: y),
        ("TID-X 5 * TID-Y +", lambda x, y: 5 * x + y),
        ("99 TID-X -", lambda x, y: 99 - x),
        ("TID-X 64 /", lambda x, y: x // 64),
        ("TID-X 100 MOD TID-Y +", lambda x, y: x + y),
        ("TID-X DUP * 97 MOD", lambda x, y: x * x % 97),
    ],
)
@pytest.mark.parametrize("block", [(16, 4), (40, 1)], ids=str)
def test_patterns_of_loads_under_a_mask(launch, index, oracle, block):
    y, x = np.indices(block[::-1])
    args = {"A": np.arange(200) ** 2, "OUT": np.full(x.shape, -1)}
    code = f"TID-X 3 MOD IF  {index} CELLS A + @  TID-Y BDIM-X * TID-X + CELLS OUT + !  THEN"
    launch(header(args) + code, args, block=block)
    np.testing.assert_array_equal(args["OUT"], np.where(x % 3, oracle(x, y) ** 2, -1))


def test_buffers_swap_in_a_loop(launch):
    args = {"A": np.arange(32.0), "B": np.zeros(32)}
    code = "A B 3 0 DO  OVER 31 TID-X - CELLS + F@ 2.0 F*  OVER TID-X CELLS + F!  BARRIER SWAP LOOP DROP DROP"
    launch(header(args) + code, args, block=32)
    assert args["A"].tolist() == list(range(0, 128, 4))
    assert args["B"].tolist() == list(range(248, -1, -8))


def test_each_thread_picks_its_array(launch):
    args = {"A": np.zeros(8, np.int64), "B": np.zeros(9, np.int64)}
    launch(header(args) + "TID-X 1 +  TID-X 1 AND IF A ELSE B THEN TID-X CELLS + !", args, block=8)
    assert (args["A"].tolist(), args["B"].tolist()) == ([0, 2, 0, 4, 0, 6, 0, 8], [1, 0, 3, 0, 5, 0, 7, 0, 0])


def test_addresses_go_through_memory(launch):
    args = {"P": np.zeros(2, np.int64), "OUT": np.zeros(4, np.int64)}
    code = """TID-X 0= IF  OUT P !  T P 8 + !  THEN BARRIER
        TID-X 7 * P 8 + @ TID-X CELLS + S!  TID-X CELLS T + S@ P @ TID-X CELLS + !"""
    launch(header(args, "shared PAD i64[3]", "shared T i64[4]") + code, args, block=4)
    assert args["OUT"].tolist() == [0, 7, 14, 21]


def test_the_array_decides_the_space_not_the_spelling(launch):
    args = {"OUT": np.zeros(1, np.int64)}
    launch(header(args, "shared T i64") + "6 T ! T S@ OUT S!", args, warnings=["address-space"] * 2)
    assert args["OUT"][0] == 6


def test_overlapping_arguments_overlap_in_the_kernel(launch):
    memory = np.zeros(6, np.int64)
    args = {"A": memory[:4], "B": memory[2:]}
    launch(header(args) + "5 A 16 + !  B @ 1 + B 24 + !", args)
    assert memory.tolist() == [0, 0, 5, 0, 0, 6]


def test_shared_memory_past_48_kib(launch):
    args = {"OUT": np.zeros(64, np.int64)}
    source = header(args, "shared SMALL i64[65]", "shared BIG i64[7000]") + (
        "TID-X 6999 TID-X - CELLS BIG + S!  1000 TID-X CELLS SMALL + S!  BARRIER "
        "6936 TID-X + CELLS BIG + S@  TID-X CELLS SMALL + S@ +  TID-X CELLS OUT + !"
    )
    launch(source, args, block=64)
    assert args["OUT"].tolist() == list(range(1063, 999, -1))
    kernel = wf.compile(source)
    assert kernel.shared_bytes == kernel.dynamic_shared_bytes == 528 + 56000
    assert "56528 bytes of dynamic shared memory" in kernel.ptx()


@pytest.mark.parametrize("array", ["G", "T"])
def test_addresses_compare_and_subtract_below_their_array(launch, array):
    args = {"OUT": np.zeros(4, np.int64), "G": np.zeros(4, np.int64), "N": 16}
    code = f"""0 {array} N + BEGIN DUP {array} >= WHILE 8 - SWAP 1 + SWAP REPEAT DROP OUT !
        {array} N - {array} - OUT 8 + !  {array} N - {array} < OUT 16 + !  N IF {array} ELSE 0 THEN 0 <> OUT 24 + !"""
    launch(header(args, "shared T i64[4]") + code, args, timeout=5)
    assert args["OUT"].tolist() == [3, -16, -1, -1]


def test_a_reinterpreted_address_keeps_its_space(launch):
    args = {"X": np.array([0, 1.5], np.float32), "OUT": np.zeros(1, np.int64)}
    launch(header(args, "shared S f32[1]") + ": bits REINTERPRET U32@ ;  1 X[]@ S []!  S bits OUT !", args)
    assert args["OUT"][0] == args["X"].view(np.uint32)[1]
