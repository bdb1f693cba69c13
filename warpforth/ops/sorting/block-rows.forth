\! kernel block-rows -- a radix sort of each row by one block, which keeps it in registers and shared memory
\! type T u32
\! hook >KEY ( bits -- key )
\! const GREATEST -1 -- the bits of an element whose key none exceeds
\! const WIDTH 32 -- of T, in bits
\! const AXES 1
\! const THREADS 256
\! const ITEMS 4 -- the most elements that a thread holds
\! include "keys.forth"
\! include "tile-ranks.forth" WIDTH=WIDTH THREADS=THREADS
\! include "../common/strided-rows.forth"
\! param X T[R0,R1,R2,R3,N] strided
\! param VALUES T[R0,R1,R2,R3,N] strided optional -- the elements, in order. It may be X
\! param ORDER i64[R0,R1,R2,R3,N] strided optional -- where each of them was
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param KEY-BITS i32 -- the low bits of a key, which decide its order
\! private HELD T[ITEMS]
\! private HELD-POSITIONS u32[ITEMS]
\! private RANKS u32[ITEMS]
\! shared STAGED T[THREADS ITEMS *]
\! shared STAGED-POSITIONS u16[THREADS ITEMS *]
\! assert N THREADS ITEMS * <= -- a row fits in a block
\! grid R0 R1 * R2 * R3 *
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 5
\! input KEY-BITS 16
\! input X 700 3 700 256 3
\! expect VALUES 3 3 256 700 700
\! expect ORDER 1 4 3 0 2

\ The row is padded to a whole number of rounds, with elements that stay at its end.

: rounds ( -- n )  N THREADS CEIL/ ;
: index ( round -- index )  32 *  rounds FIRST-INDEX + ;
: row-start ( -- i0 i1 i2 i3 0 )  BID-X R1 R2 R3 AXES ROW-INDICES 0 ;
: digit { round shift -- digit }  round HELD[]@ >KEY shift KEY>DIGIT ;

: load-row ( -- )
  row-start X[] N rounds  HELD GREATEST ITEMS ROUNDS@
  ITEMS 0 UNROLL DO  I index I HELD-POSITIONS[]!  LOOP
;

: stage-by-digit { shift -- }
  CLEAR-COUNTS
  ITEMS 0 UNROLL DO  I rounds < IF  I shift digit RANK-IN-WARP I RANKS[]!  THEN  LOOP
  DIGIT-COUNT DIGIT-START DROP
  ITEMS 0 UNROLL DO
    I rounds < IF
      I RANKS[]@ RANK>SLOT { slot }
      I HELD[]@ slot STAGED[]!
      ORDER? IF  I HELD-POSITIONS[]@ slot STAGED-POSITIONS[]!  THEN
    THEN
  LOOP
  BARRIER
;

: take-staged ( -- )
  ITEMS 0 UNROLL DO
    I rounds < IF
      I index STAGED[]@ I HELD[]!
      ORDER? IF  I index STAGED-POSITIONS[]@ I HELD-POSITIONS[]!  THEN
    THEN
  LOOP
;

: store-row ( -- )
  N TID-X UNROLL +DO
    VALUES? IF  I STAGED[]@  row-start VALUES[] I []+ []!  THEN
    ORDER? IF  I STAGED-POSITIONS[]@  row-start ORDER[] I []+ []!  THEN
  THREADS +LOOP
;

load-row
0 BEGIN  DUP stage-by-digit  DIGIT-BITS +  DUP KEY-BITS < WHILE  take-staged  REPEAT DROP
store-row
