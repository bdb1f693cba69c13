"""The return stack, variables and tables: their values, where they lie, and their bounds."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives, instructions

LOCAL = {"excused": {"local memory"}}
OUT = directives("kernel k", "param OUT i64[64]", "param N i64", "block 64")
SQUARES = ": squares, 0 DO I I * , LOOP ;\n"


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        ("1 2 >R 3 R@ R>  4 5 2>R 6 2R@ 2R>  7 >R RDROP  8 9 2>R 2RDROP", [1, 3, 2, 2, 6, 4, 5, 4, 5]),
        ("5 ZERO IF 1 >R ELSE 2 >R ENDIF R>  0 >R BEGIN R> 3 + >R R@ 10 > UNTIL R>", [5, 2, 12]),
        ("ZERO ?DUP IF 1+ ELSE 7 THEN  ZERO 4 + ?DUP 0= IF 9 THEN  3 BEGIN 1- DUP 0< ?DUP UNTIL", [7, 4, -1, -1]),
        ("1e 2e 3e FROT FSWAP FOVER FTUCK FNIP FDUP FDROP F>S 3 ROLL F>S 3 ROLL F>S 3 ROLL F>S", [1, 2, 1, 1]),
        ("CELL FLOAT 3 FLOATS 1 FLOAT+ 5 CHARS 5 CHAR+ 9 ALIGNED 8 ALIGNED", [8, 8, 24, 9, 5, 6, 16, 8]),
        ("DECIMAL 10 3 BOUNDS CHAR Ab : c [CHAR] é ; c BL 10 5 2 /STRING", [13, 10, 65, 233, 32, 12, 3]),
        ("1 2 3 4 5 6 2ROT  ZERO 0<= 1 0<= ZERO 0>= -1 0>=", [3, 4, 5, 6, 1, 2, -1, 0, -1, 0]),
        ("3e F2* F>S 9e F2/ F>S 0.25e 1/F F>S -7 S>D D>F F>D D>S", [6, 4, 4, -7]),
        (": f 2 PAD C! 7 HERE ! PAD COUNT SWAP PAD - HERE @ ; f  ZERO IF BYE THEN", [2, 1, 7]),
        ('S" é ; x" SWAP C@', [6, 195]),
        ("VARIABLE a a ON a @ a OFF a @  2VARIABLE p 1 2 p 2! p @ p 2@", [-1, 0, 2, 1, 2]),
        ("5 VALUE v v 2 +TO v v ZERO TO v v  ZERO 3 + VALUE w w", [5, 7, 0, 3]),
        ("1.5e FVALUE f 2e +TO f f F>S  2.5e FCONSTANT c FVARIABLE g c g F! c g F+! g F@ F>S", [3, 5]),
        ("CREATE t 1 C, ALIGN 2 , 3e F, 4 ALLOT HERE t -  t CELL+ @ t 16 + F@ F>S", [28, 2, 3]),
        ("3 BUFFER: b b 3 254 FILL 3 b C+! b 1+ 1 ERASE b C@ b 1+ C@ b 2 + C@", [1, 0, 254]),
        ("CREATE a 1 , 2 , CREATE b 16 ALLOT a b 16 MOVE b b 1+ 2 CMOVE b b 1+ 1 CMOVE> b 2@", [2, 0x010101]),
    ],
)
def test_words(run, code, stack):
    assert run(code, len(stack), **LOCAL) == stack


def test_printing(device, capfd):
    code = 'VARIABLE v 3 v ! v ? CR 0.5e F. SPACE 7 4 .R 8 1 U.R 2 SPACES ." 5% of it"'
    wf.compile(directives("kernel k") + code).launch([], device=device)
    assert [line.partition("): ")[2] for line in capfd.readouterr().out.splitlines()] == [
        "3",
        "0.5",
        "7",
        "8",
        "5% of it",
    ]


def test_each_thread_starts_each_launch_with_its_own_copy(launch):
    code = "CREATE t 10 , 20 , VARIABLE v  TID-X 0 ?DO 1 v +! 2 t I 1 AND CELLS + +! LOOP  t @ v @ + TID-X OUT[]!"
    for _ in range(2):
        out = np.zeros(64, np.int64)
        launch(OUT + code, [out, 0], **LOCAL)
        assert out.tolist() == [10 + (n + 1) // 2 * 2 + n for n in range(64)]


def test_variables_and_the_return_stack_cost_nothing():
    def ptx(code):
        return instructions(wf.compile(OUT + code).ptx())

    plain = ptx("0 N 0 ?DO I OUT[]@ XOR LOOP TID-X OUT[]!")
    assert ptx("VARIABLE s : mix s @ XOR s ! ; N 0 ?DO I OUT[]@ mix LOOP s @ TID-X OUT[]!") == plain
    assert ptx("TID-X >R 0 N 0 ?DO I OUT[]@ XOR LOOP R> OUT[]!  CREATE unused 5 , 999 ALLOT") == plain


def test_a_table_that_nothing_writes_is_shared_and_may_be_large(launch):
    source = OUT + SQUARES + "CREATE t 70000 ALLOT 64 squares,  t 70000 + TID-X CELLS + @ TID-X OUT[]!"
    out = np.zeros(64, np.int64)
    launch(source, [out, 0])  # which refuses local memory
    assert out.tolist() == [n * n for n in range(64)]
    assert wf.compile(source).launch([out, 0], device="cpu", sanitize=True).findings == []
    with pytest.raises(wf.CompileError, match="`t` is written, and brings private memory to 70,512 bytes"):
        wf.compile(source + " 1 t !").ptx()


@pytest.mark.parametrize("written", ["", "1 t C! "])
@pytest.mark.parametrize("offset", [-1, 10])
def test_data_has_bounds_to_the_byte(written, offset):
    kernel = wf.compile(OUT + f"CREATE t 1 , 2 ALLOT CREATE next 5 , {written} t N + C@ next @ + TID-X OUT[]!")
    kernel.launch([np.zeros(64, np.int64), 9], device="cpu")
    with pytest.raises(wf.KernelFault, match=f"reaches byte {offset} of `t`, which has 10 bytes"):
        kernel.launch([np.zeros(64, np.int64), offset], device="cpu")


def test_an_address_that_has_lost_its_data_is_refused():
    with pytest.raises(wf.CompileError, match="may use an address in `a`"):
        wf.compile(OUT + "CREATE a 8 ALLOT CREATE links 16 ALLOT  a links N + !  links @ @ 0 OUT[]!").ptx()


def test_libraries_and_the_shared_part_have_data(tmp_path, device):
    (tmp_path / "lib.forth").write_text(
        f"DECIMAL VARIABLE seed 42 seed !\n7 VALUE step\n{SQUARES}CREATE t 4 squares,\n: next step seed +! seed @ ;"
    )
    kernels = "".join(f"\\! kernel k{n}\n\\! param OUT i64[1]\n{n} TO step next total 0 OUT[]!\n" for n in (1, 2))
    shared = '\\! include "lib.forth"\nCREATE own 100 ,\n: total own @ + t 3 CELLS + @ + ;\n'
    (tmp_path / "main.forth").write_text(shared + kernels)
    for name, kernel in wf.load_all(tmp_path / "main.forth").items():
        kernel.launch([out := np.zeros(1, np.int64)], device=device)
        assert out[0] == 42 + int(name[1]) + 100 + 9


def test_two_private_arrays_have_different_addresses(run):
    code = "CREATE a 0 , 0 ,  CREATE b 0 , 0 ,  ZERO a !  ZERO b !  a b =  ZERO IF a ELSE b THEN a =  a @ b @ +"
    assert run(code, 3) == [0, 0, 0]
