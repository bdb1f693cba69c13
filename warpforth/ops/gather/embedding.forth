\! kernel embedding -- each row of Y is the row of TABLE that its index names
\! precision f32
\! include "../common/strided-rows.forth"
\! type T f32
\! type TI i64
\! const AXES 1
\! const RUN 1 -- the consecutive elements that a thread moves at once
\! param TABLE T[ENTRIES,WIDTH] strided
\! param INDICES TI[R0,R1,R2,R3,1] strided
\! param Y f32[R0,R1,R2,R3,WIDTH] strided
\! param ENTRIES i32
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param WIDTH i32
\! assert WIDTH RUN MOD 0= -- a row is a whole number of runs
\! grid R0 R1 * R2 * R3 *  BDIM-Y CEIL/
\! block 128
\! input ENTRIES 3
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input WIDTH 2
\! input TABLE arange
\! input INDICES 2 0
\! expect Y 4 5  0 1

\ A thread's y is its row, and its x its place along that.

BID-X BDIM-Y * TID-Y + { row }
row  R0 R1 * R2 * R3 *  >= IF EXIT THEN
row R1 R2 R3 AXES ROW-INDICES { i0 i1 i2 i3 }
i0 i1 i2 i3 0 INDICES[]@ { entry }
entry  entry ENTRIES U< ASSERT" `indices` names a row that `table` lacks"
WIDTH  TID-X RUN * UNROLL +DO  entry I TABLE[]  i0 i1 i2 i3 I Y[]  RUN []MOVE  BDIM-X RUN * +LOOP
