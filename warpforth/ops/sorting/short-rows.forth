\! kernel short-rows -- sorts each row by counting, for each element, those that go before it
\! include "keys.forth"
\! include "../common/strided-rows.forth"
\! type T u32
\! hook >KEY ( bits -- key )
\! const AXES 1
\! const GROUP-SIZE 4 -- the lanes for a row
\! const GROUPS 32 -- the rows for a block
\! const LONGEST 16 -- row
\! param X T[R0,R1,R2,R3,N] strided
\! param VALUES T[R0,R1,R2,R3,N] strided optional -- the elements, in order. It may be X
\! param ORDER i64[R0,R1,R2,R3,N] strided optional -- where each of them was
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! shared KEYS T[GROUPS,LONGEST GROUP-SIZE +] -- padded, so that the rows of a warp lie in different banks
\! shared ELEMENTS T[GROUPS,LONGEST GROUP-SIZE +]
\! assert N LONGEST <= -- a row fits in shared memory
\! grid R0 R1 * R2 * R3 * GROUPS CEIL/
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 5
\! input X 7 3 7 1 3  5 4 3 2 1
\! expect VALUES 1 3 3 7 7  1 2 3 4 5
\! expect ORDER 3 1 4 0 2  4 3 2 1 0

\ A thread's y is its row. The lanes of a row take a few adjacent elements at a time, and all read the same key at once.

: row ( -- n )  BID-X GROUPS * TID-Y + ;
: has-row ( -- flag )  row  R0 R1 * R2 * R3 * < ;
: row-start ( -- i0 i1 i2 i3 0 )  row R1 R2 R3 AXES ROW-INDICES 0 ;
: key-at ( column -- key )  TID-Y SWAP KEYS[]@ ;

: load-row ( -- )
  N 0 +DO
    I TID-X + { column }
    column N < has-row AND IF
      row-start X[] column []+ []@ { bits }
      bits >KEY TID-Y column KEYS[]!
      VALUES? IF  bits TID-Y column ELEMENTS[]!  THEN
    THEN
  GROUP-SIZE +LOOP
;

\ Of two equal keys the earlier goes first. Only among the group's own columns does that differ between its lanes.
: rank { left -- n }
  left TID-X + key-at  left GROUP-SIZE + N MIN { key right }
  0
  left 0 UNROLL +DO  I key-at key U<= - >I32  LOOP
  right left UNROLL +DO  I key-at { other }  other key U<=  other key U<  I left TID-X + < SELECT - >I32  LOOP
  N right UNROLL +DO  I key-at key U< - >I32  LOOP
;

: store-row ( -- )
  N 0 +DO
    I TID-X + { column }
    column N < has-row AND IF
      I rank { place }
      VALUES? IF  TID-Y column ELEMENTS[]@  row-start VALUES[] place []+ []!  THEN
      ORDER? IF  column  row-start ORDER[] place []+ []!  THEN
    THEN
  GROUP-SIZE +LOOP
;

load-row  WARP-SYNC  store-row
