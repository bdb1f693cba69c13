\! kernel scan-serial -- the running sums of short rows, on a core with caches
\! type T f32
\! type TY f32
\! type SUM f32 -- the type of the arithmetic
\! precision SUM
\! include "../common/strided-rows.forth"
\! hook ZERO -0.0 -- the sum of nothing. Adding 0.0 would lose the sign of -0.0
\! hook TERM ( x -- x ) -- what an element counts as
\! const AXES 1 -- the leading axes that have more than one element
\! param X T[R0,R1,R2,R3,N] strided
\! param Y TY[R0,R1,R2,R3,N] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param BAND i32 -- the rows for a block
\! grid R0 R1 * R2 * R3 * BAND CEIL/
\! block 1 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 3
\! input BAND 8
\! input X 1 2 3  10 20 30
\! expect Y 1 3 6  10 30 60

\ A block is one thread, so the code is scalar. The processor overlaps the additions of one row with the next's.

: scan-row { i0 i1 i2 i3 -- }  ZERO  N 0 +DO  i0 i1 i2 i3 I X[]@ TERM ANY+  DUP i0 i1 i2 i3 I Y[]!  LOOP  DROP ;

BID-X BAND * { top }
R0 R1 * R2 * R3 *  top BAND + MIN  top +DO  I R1 R2 R3 AXES ROW-INDICES scan-row  LOOP
