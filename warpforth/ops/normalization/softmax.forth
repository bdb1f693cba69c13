\! kernel softmax -- the exponentials of each row of X, scaled to sum to 1
\! type T f32
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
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
\! param X T[R0,R1,R2,R3,N] strided
\! param Y T[R0,R1,R2,R3,N] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! private HELD WIDE[ITEMS]
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 3
\! input X 1 2 3  1000 -inf 1000
\! expect Y 0.0900306 0.2447285 0.665241  0.5 0 0.5

\ A thread group handles a row, and the rows lie along the grid's y. A row of one chunk stays in registers, and so
\ takes one read and one exponential for each element. A group past the last row only joins in the reductions.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;
: rescale { scale -- }            ITEMS 0 UNROLL DO  I HELD[]@ scale F*  I HELD[]!  LOOP ;

: normalize { from to count lag -- }
  from count HELD THREAD-EXPONENTIALS { own-sum own-top }
  own-sum own-top GROUP-EXPONENTIALS { sum top }
  FITS IF  own-top top F- FEXP  ELSE  1.0  THEN  sum F/ { scale }
  count lag + SPAN 0 +DO
    count lag I LAST-PASS { end column }
    FITS 0= IF  from end column ONWARD HELD top EXPONENTIALS@  THEN
    scale rescale
    HELD  to end column ONWARD  CHUNK!
  CHUNK +LOOP
;

ROWS BID-Y GROUPS * +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 X[]  row indices 0 Y[]  count  row N * LAG  normalize
GDIM-Y GROUPS * +LOOP
