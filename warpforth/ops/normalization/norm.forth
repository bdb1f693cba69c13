\! kernel norm -- layer_norm or rmsnorm: standardizes each row of X, then weights and shifts its columns
\! precision f32
\! type T f32
\! type TW f32
\! type TB f32
\! const CENTRED TRUE -- whether the mean is taken away, as in layer_norm
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! const AXES 1 -- the leading axes that are in use
\! include "standardizing.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES CENTRED=CENTRED
\! param X T[R0,R1,R2,R3,N] strided
\! param WEIGHT TW[N] optional
\! param BIAS TB[N] optional
\! param Y T[R0,R1,R2,R3,N] strided
\! param PARTS f32[] optional -- for long rows: the statistics of each segment
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SHARE i64 -- the rows for a block
\! param PASS i32 -- over the segments, or 0 for all
\! param EPS f32
\! private HELD f32[ITEMS]
\! private WEIGHTS f32[WIDTH]
\! private BIASES f32[WIDTH]
\! grid 1  ROWS SHARE CEIL/
\! block 32  PACK 1 > IF  24 32 PARTS? SELECT  ELSE  24 16 WARPS PARTS? 0= AND SELECT  THEN -- to bound the registers
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input SHARE 16
\! input PASS 0
\! input PARTS none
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
: finish-access { slot to start -- }
  WEIGHT? IF  WEIGHT start []+ slot ITEM+  WEIGHTS WIDTH []MOVE  THEN
  BIAS? IF  BIAS start []+ slot ITEM+  BIASES WIDTH []MOVE  THEN
  WIDTH 0 UNROLL DO  slot I + HELD[]@ I weigh  slot I + HELD[]!  LOOP
  slot HELD[]  to start []+ slot ITEM+  WIDTH []MOVE
;

: finish-chunk { to start count is-whole -- }
  0.0 0 WEIGHTS[]!  0.0 0 BIASES[]!  \ or the CPU would keep them for the lanes past the end
  ITEMS 0 UNROLL DO  I count is-whole PRESENT? IF  I to start finish-access  THEN  WIDTH +LOOP
;

\ Stores the `count` columns of a measured row from `start` on.
: finish { from to start count -- }
  count SPAN 0 +DO
    from start []+ count I ONWARD HELD STANDARD@
    to  start I +  count I - >I32  DUP WHOLE? IF  TRUE finish-chunk  ELSE  FALSE finish-chunk  THEN
  STRIDE +LOOP
;

: normalize { from to count -- }
  FITS IF  from count HELD 0.0 CHUNK@  THEN
  from count HELD EPS MEASURE
  from to 0 count finish
;

: finish-segments { from to statistics lag -- }
  statistics N HELD EPS MERGE-SEGMENTS
  N lag + OWN-SEGMENTS +DO
    N  N lag + I LAST-FIRST SEGMENT * lag -  SEGMENT WINDOW { end column }
    from end column ONWARD HELD RECALL
    from to column  end column - >I32  finish
  GDIM-X +LOOP
;

ROWS SHARE BID-Y OWN-ROWS +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 X[]  row indices 0 Y[]  { from to }
  PARTS? IF
    PARTS row N STATISTICS-FLOATS PARTS-OF { statistics }
    PASS 1 MAKES-PASS IF  from N HELD EPS statistics MEASURE-SEGMENTS  END-PASS  THEN
    PASS 2 MAKES-PASS IF  from to statistics  row N * LAG  finish-segments  THEN
  ELSE
    from to count normalize
  THEN
BLOCK-GROUPS +LOOP
