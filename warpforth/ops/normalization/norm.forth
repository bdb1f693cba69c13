\! kernel norm -- layer_norm or rmsnorm: standardizes each row of X, then weights and shifts its columns
\! precision f32
\! type T f32
\! type TW f32
\! type TB f32
\! const CENTRED TRUE -- whether the mean is taken away, as in layer_norm
\! const GROUP-SIZE 32 -- the threads for a row
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const INSIDE 0
\! const LONG FALSE
\! const AXES 1 -- the leading axes that are in use
\! include "standardizing.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS INSIDE=INSIDE LONG=LONG CENTRED=CENTRED
\! param X T[R0,R1,R2,R3,N] strided
\! param WEIGHT TW[N] optional
\! param BIAS TB[N] optional
\! param Y T[R0,R1,R2,R3,N] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param EPS f32
\! private HELD f32[ITEMS]
\! private WEIGHTS f32[WIDTH]
\! private BIASES f32[WIDTH]
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 2
\! input X 1 5  1000001 1000000
\! input WEIGHT 1 10
\! input BIAS 0 100
\! expect Y -1 110  1 90

\ A thread group handles a row, and the rows lie along the grid's y. A group past the last row only joins in the sums.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: weigh { f n -- f' }
  WEIGHT? IF  f  n WEIGHTS[]@  BIAS? IF  n BIASES[]@  ELSE  0.0  THEN  FMA EXIT  THEN
  f  BIAS? IF  n BIASES[]@ F+  THEN
;

\ Weights, shifts and stores the items of one access. Taking one at a time spares the registers.
: finish { values to column -- }
  WEIGHT? IF  WEIGHT column []+  WEIGHTS WIDTH []MOVE  THEN
  BIAS? IF  BIAS column []+  BIASES WIDTH []MOVE  THEN
  WIDTH 0 UNROLL DO  values I ITEM@ I weigh  values I ITEM!  LOOP
  values  to column []+  WIDTH []MOVE
;

: normalize { from to count -- }
  FITS IF  from count HELD 0.0 CHUNK@  THEN
  from count HELD EPS MEASURE
  count SPAN 0 +DO
    from count I ONWARD HELD STANDARD@
    ITEMS 0 UNROLL DO
      I  count J -  WITHIN-ROW IF  I HELD[]  to  I PACK SLOT>COLUMN J +  finish  THEN
    WIDTH +LOOP
  CHUNK +LOOP
;

ROWS BID-Y GROUPS * +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 X[]  row indices 0 Y[]  count normalize
GDIM-Y GROUPS * +LOOP
