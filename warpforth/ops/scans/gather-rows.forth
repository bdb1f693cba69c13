\! kernel gather-rows -- copies rows whose elements lie apart to Y, for a scan in place on a core with caches
\! type T f32
\! type TY f32
\! precision TY
\! include "../common/strided-rows.forth"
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
\! param SPAN i32 -- and the columns
\! grid R0 R1 * R2 * R3 * BAND CEIL/  N SPAN CEIL/ *
\! block 1 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 3
\! input BAND 8
\! input SPAN 2
\! input X 1 2 3  10 20 30
\! expect Y 1 2 3  10 20 30

\ A block is one thread, whose scalar loads are faster than a vector's gathers. Its rows share lines of the cache.

: copy-span { i0 i1 i2 i3 left -- }  N left SPAN + MIN  left +DO  i0 i1 i2 i3 I X[]@ TERM  i0 i1 i2 i3 I Y[]!  LOOP ;

BID-X  N SPAN CEIL/  /MOD  BAND *  SWAP SPAN * { top left }
R0 R1 * R2 * R3 *  top BAND + MIN  top +DO  I R1 R2 R3 AXES ROW-INDICES left copy-span  LOOP
