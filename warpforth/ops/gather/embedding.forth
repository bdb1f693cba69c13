\! kernel embedding -- each row of Y is the row of TABLE that its index names
\! precision f32
\! include "../common/strided-rows.forth"
\! type T f32
\! type TI i64
\! const AXES 1
\! const RUN 1 -- the consecutive elements that a thread moves at once
\! const LANES 0 -- the block's threads, if it is one vector of the CPU's
\! param TABLE T[ENTRIES,WIDTH] strided
\! param INDICES TI[R0,R1,R2,R3,1] strided
\! param Y f32[R0,R1,R2,R3,WIDTH] strided
\! param ENTRIES i32
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param WIDTH i32
\! param SHARE i32 -- the rows for a block
\! assert WIDTH RUN MOD 0= -- a row is a whole number of runs
\! grid R0 R1 * R2 * R3 *  SHARE CEIL/
\! block 128
\! input ENTRIES 3
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input WIDTH 2
\! input SHARE 1
\! input TABLE arange
\! input INDICES 2 0
\! expect Y 4 5  0 1

\ A thread's y is its row, and its x its place along that. On the CPU a block takes a run of rows, one at a time.

: copy-run { from to column -- }  from column []+  to column []+  RUN []MOVE ;

\ Only the last vector of a row needs a mask.
: copy-vectors { from to -- }
  WIDTH LANES NEGATE AND { whole }
  whole 0 +DO  from to  I TID-X +  copy-run  LANES 1 MAX +LOOP
  whole TID-X + WIDTH < IF  from to  whole TID-X +  copy-run  THEN
;

: copy-row { row -- }
  row R1 R2 R3 AXES ROW-INDICES { i0 i1 i2 i3 }
  i0 i1 i2 i3 0 INDICES[]@ { entry }
  entry  entry ENTRIES U< ASSERT" `indices` names a row that `table` lacks"
  entry 0 TABLE[]  i0 i1 i2 i3 0 Y[]  { from to }
  LANES IF  from to copy-vectors  ELSE  WIDTH  TID-X RUN * UNROLL +DO  from to I copy-run  BDIM-X RUN * +LOOP  THEN
;

R0 R1 * R2 * R3 *  BID-X SHARE *  { rows first }
LANES IF
  first SHARE + rows MIN  first +DO  I copy-row  LOOP
ELSE
  first TID-Y + rows < IF  first TID-Y + copy-row  THEN
THEN
