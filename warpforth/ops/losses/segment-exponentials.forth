\! kernel segment-exponentials -- the top of each segment of a long row of logits, and its exponentials' sum
\! precision f32 fast
\! type T f32
\! type TI i64
\! const GROUP-SIZE 32 -- the threads for a row
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const INSIDE 0
\! const LONG FALSE
\! const AXES 1 -- the leading axes that are in use
\! include "../common/exponential-sums.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS INSIDE=INSIDE LONG=LONG
\! param LOGITS T[R0,R1,R2,R3,N] strided
\! param TARGETS TI[R0,R1,R2,R3,1] strided
\! param PARTS f32[] -- a sum and a top, for each segment of each row
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SEGMENT i32
\! param IGNORED i64 -- the target of a row that is not to be read
\! private HELD f32[ITEMS]
\! grid N SEGMENT CEIL/  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 3
\! input SEGMENT 2
\! input IGNORED -100
\! input LOGITS 5 5 7  1000 -inf 0
\! input PARTS 0 0 0 0  0 0 0 0
\! expect PARTS 2 5  1 7  1 1000  1 0

\ A thread group handles a segment. The segments lie along the grid's x, and the rows along its y.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

ROWS BID-Y GROUPS * +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 LOGITS[]  count 0  row indices 0 TARGETS[]@ IGNORED <> SELECT
  BID-X SEGMENT * ONWARD  SEGMENT MIN  HELD THREAD-EXPONENTIALS GROUP-EXPONENTIALS { sum top }
  count 0>  TID-X 0=  AND IF  sum top  PARTS row GDIM-X * BID-X + 2* []+  []2!  THEN
GDIM-Y GROUPS * +LOOP
