\! kernel softmax-backward -- DX = Y * (G - the mean of G under the weights Y), for each row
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
\! include "../common/row-chunks.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS INSIDE=INSIDE LONG=LONG
\! param G T[R0,R1,R2,R3,N] strided -- the gradient of Y
\! param Y T[R0,R1,R2,R3,N] strided -- softmax's result
\! param DX T[R0,R1,R2,R3,N] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! private GRADIENTS WIDE[ITEMS]
\! private SHARES WIDE[ITEMS]
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 2
\! input G 1 5  7 9
\! input Y 0.25 0.75  1 0
\! expect DX -0.75 0.75  0 0

\ A thread group handles a row, and the rows lie along the grid's y. A group past the last row only joins in the sums.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: fetch { g y count column -- }  g count column ONWARD GRADIENTS 0.0 CHUNK@  y count column ONWARD SHARES 0.0 CHUNK@ ;

\ The shares are rounded, so they do not quite sum to 1. Unless it is divided out, that error grows with the mean.
: weighted-mean { g y count -- f }
  0.0 0.0  0.0 0.0  count SPAN 0 +DO
    g y count I fetch
    2SWAP SHARES ITEMS-SUM I ADD-TERM  2SWAP GRADIENTS SHARES ITEMS-DOT I ADD-TERM
  CHUNK +LOOP
  SUMMED -ROT SUMMED  GROUP-SUMS F/
;

: differentiate { g y dx count lag -- }
  g y count weighted-mean { mean }
  count lag + SPAN 0 +DO
    count lag I LAST-PASS { end column }
    FITS 0= IF  g y end column fetch  THEN
    ITEMS 0 UNROLL DO  I GRADIENTS[]@ mean F-  I SHARES[]@ F*  I GRADIENTS[]!  LOOP
    GRADIENTS  dx end column ONWARD  CHUNK!
  CHUNK +LOOP
;

ROWS BID-Y GROUPS * +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 G[]  row indices 0 Y[]  row indices 0 DX[]  count  row N * LAG  differentiate
GDIM-Y GROUPS * +LOOP
