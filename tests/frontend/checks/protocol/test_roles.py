"""Each word runs in its own role, with all of that role's threads, and the roles' pipes match."""

import pytest

import warpforth as wf
from tests.frontend import carets
from tests.frontend.checks.protocol.support import cases, check
from tests.support import directives


@cases(r"""
    \ the receiver may reserve
        put  WORKER IF take THEN
      \ ^^^ wrong-role: `RESERVE` belongs in the role `LOADER`

    \ the rows are not the role's
    WORKER IF  0.0 128 64 SUM-FILL keep  THEN
    \                     ^^^^^^^^ wrong-role: whose sums have 64

    \ only one warp
    LOADER IF  WARP-ID 0= IF put THEN  ELSE take THEN
    \                        ^^^ wrong-role: reached by only some threads of `LOADER`

    \ after some threads have ended
    TID-X 200 > IF EXIT THEN  WORKER IF  0.0 64 64 SUM-FILL keep  THEN
    \                                              ^^^^^^^^ wrong-role: they part here

    \ an index differs
    WORKER IF  zeros  N WARP-ID 16 * +  0 C[]STORE  THEN
    \                                     ^^^^^^^^ wrong-role: an operand that differs

    \ an index may differ
    WORKER IF  zeros  TID-X 0 C[]@ F>S  0 C[]STORE  THEN
    \                                     ^^^^^^^^ divergent-barrier: may differ

    \ the same for a whole role
    WORKER IF  TID-X 128 >= IF  zeros  WARP-ID 4 / 0 C[]STORE  THEN THEN

    \ a barrier in one role
    WORKER IF BARRIER THEN
    \         ^^^^^^^ wrong-role: `LOADER` does not reach it

    \ a barrier after the other role has ended
    LOADER IF EXIT THEN  BARRIER

    \ constants rule a word's barriers out
    : never  OFF IF BARRIER THEN ;
    : maybe ( flag -- )  IF BARRIER THEN ;
    WORKER IF  never  OFF maybe  zeros EACH  never  OFF maybe  ENDEACH keep  THEN

    \ a word's barrier in one role
    : wait  BARRIER ;
    WORKER IF wait THEN
    \         ^^^^ wrong-role: needs the whole block

    \ a barrier in every role
    LOADER IF put ELSE take THEN  BARRIER

    \ a word computes the role
    : not  0= ;
    WORKER not IF put ELSE take THEN
""")
def test_roles(snippet):
    check(snippet)


def test_a_kernel_without_roles_cannot_use_block_tiles():
    carets.check(r"""
        : zeros  0.0 64 64 SUM-FILL ;
        1 zeros 2DROP
        \ ^^^^^ wrong-role: add `\! role NAME GROUPS`
    """)


@cases(r"""
    \ peeled at both ends
    LOADER IF  N 0 +DO put LOOP  ELSE  take  N 1- 1 +DO take LOOP  take  THEN

    \ peeled, with a step
    LOADER IF  N 0 +DO put 64 +LOOP  ELSE  take  N 64 +DO take 64 +LOOP  THEN

    \ split in two
    LOADER IF  N 0 +DO put LOOP  ELSE  M 0 +DO take LOOP  N M +DO take LOOP  THEN

    \ bounds that may be equal
    LOADER IF  N 0 +DO put 64 +LOOP  ELSE  M 0 +DO take LOOP  take  THEN

    \ all but the last are guarded
    LOADER IF  put  N 0 +DO  I N 1- < IF put THEN  LOOP  ELSE  N 0 +DO take LOOP  THEN

    \ a variable changes the bound
    0 VALUE left
    LOADER IF  N TO left  left 0 +DO put LOOP  ELSE  N 1- TO left  take  left 0 +DO take LOOP  THEN

    \ the ring takes up the difference in order
    LOADER IF  N 0 +DO put put put-q LOOP  ELSE  N 0 +DO take-q take take LOOP  THEN

    \ the loader runs ahead by all that the ring holds
    LOADER IF  put put  N 2 +DO put LOOP  put-q  ELSE  N 2 MAX 0 +DO take LOOP  take-q  THEN

    \ it deadlocks only if the loop is long
    LOADER IF  N 0 +DO put LOOP put-q  ELSE  take-q N 0 +DO take LOOP  THEN

    \ nobody receives
    LOADER IF put THEN
    \         ^^^ unmatched-pipe: `WORKER` never receives

    \ nobody sends
    WORKER IF take THEN
    \         ^^^^ unmatched-pipe: `LOADER` never sends on `P`

    \ one more before the loop
    LOADER IF  put  N 0 +DO put LOOP  ELSE  N 0 +DO take LOOP  THEN
    \          ^^^ unmatched-pipe: `LOADER` sends 1 more stage

    \ one more for each tile
    : slices  N 64 CEIL/ ;
    M BID-X +DO
      LOADER IF  slices 0 +DO put LOOP  ELSE  slices 0 +DO take LOOP take  THEN
      \                                                              ^^^^ unmatched-pipe: `WORKER` receives more
    GDIM-X +LOOP

    \ two for each one, through a VALUE
    N 2* VALUE end
    LOADER IF  end 0 +DO put put 64 +LOOP  ELSE  end 0 +DO take 64 +LOOP  THEN
    \                        ^^^ unmatched-pipe: sends more

    \ split in two, and one more
    LOADER IF  N 0 +DO put LOOP  ELSE  M 0 +DO take LOOP  take  N M +DO take LOOP  THEN
    \                                                     ^^^^ unmatched-pipe: receives

    \ in a loop that is not counted
    N BEGIN  DUP WHILE  LOADER IF put ELSE take take THEN  1- REPEAT  DROP
    \                                           ^^^^ unmatched-pipe: receives more

    \ two pipes out of step
    LOADER IF  N 0 +DO put put-q LOOP put  ELSE  M 0 +DO take take-q LOOP  THEN
    \                                 ^^^ unmatched-pipe: `P` and `Q`

    \ each waits for the other
    LOADER IF  N 0 +DO  put-q put-q put  LOOP  ELSE  N 0 +DO  take take-q take-q  LOOP  THEN
    \                         ^^^^^ unmatched-pipe: meanwhile

    \ a stage is held until another comes
    LOADER IF  put-q put-q put  ELSE  Q RECEIVE take RELEASE take-q  THEN
    \                ^^^^^ unmatched-pipe: to be released
""")
def test_pipes(snippet):
    check(snippet)


def _kernel(groups, *widths, rounded=0):
    """A loop that carries sums of these widths, and one more that is only a left operand."""
    rows, names = 64 * groups, [f"s{n}" for n in range(len(widths))]
    header = directives("kernel k", "precision f32", "param A f16[N,N]", "param N i32", "role LOADER 1")
    header += directives(f"role WORKER {groups}", "pipe P 1 LOADER WORKER", f"panel R f16[{rounded or 16},16]")
    made = " ".join(f"0.0 {rows} {width} SUM-FILL" for width in (*widths, rounded or 16))
    changed = " ".join(f"{name} EACH 1.0 F+ ENDEACH TO {name}" for name in names)
    product = "left stage R MULTIPLY SETTLE DROP  s0 EACH FEXP ENDEACH TO left" if rounded else ""
    return f"""{header}
        LOADER IF  P RESERVE  0 0 2 PICK R A[]LOAD  SEND  EXIT THEN
        P RECEIVE {made} {{ stage {" ".join(names)} left }}
        N 0 +DO  {changed}  {product}  LOOP
        {" ".join(f"{name} 0 0 A[]STORE" for name in names)}  stage RELEASE
    """


@pytest.mark.parametrize(
    ("source", "excess"),
    [
        (_kernel(2, 256), None),
        (_kernel(2, 128, 128, 128, rounded=128), None),
        (_kernel(3, 128, 64, rounded=128), None),
        (_kernel(2, 256, 256), "256 registers in each thread of `WORKER`, and there is room for 224"),
        (_kernel(3, 128, 128, rounded=128), "160 registers in each thread of `WORKER`, and there is room for 144"),
        (_kernel(4, 256), "128 registers in each thread of `WORKER`, and there is room for 96"),
    ],
    ids=range(6),
)
def test_sums_must_fit_in_the_registers(source, excess):
    found = wf.check(source)
    assert [(each.code, excess in each.message) for each in found] == [("limit-exceeded", True)] * bool(excess), found
