\! kernel softmax -- the exponentials of each row of X, scaled to sum to 1
\! type T f32
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
\! const KEEPS FALSE -- whether the exponentials wait in Y to be scaled, where they would be worked out again
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! const AXES 1 -- the leading axes that are in use
\! include "../common/exponential-sums.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES
\! param X T[R0,R1,R2,R3,N] strided
\! param Y T[R0,R1,R2,R3,N] strided
\! param PARTS WIDE[] optional -- for long rows: the sum and the top of each segment
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SHARE i64 -- the rows for a block
\! param PASS i32 -- over the segments, or 0 for all
\! private HELD WIDE[ITEMS]
\! grid 1  ROWS SHARE CEIL/
\! block 32  24 16 PACK 1 > SELECT  32 PARTS? SELECT -- to bound the registers
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input SHARE 32
\! input PASS 0
\! input PARTS none
\! input N 3
\! input X 1 2 3  1000 -inf 1000
\! expect Y 0.0900306 0.2447285 0.665241  0.5 0 0.5

\ A thread group handles a row, and the rows lie along the grid's y. A row of one chunk stays in registers, and so
\ takes one read and one exponential for each element. A group past the last row only joins in the reductions.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: store-scaled { from to count top scale is-held -- }
  count SPAN 0 +DO
    is-held 0= IF
      KEEPS IF  to count I ONWARD HELD 0.0 CHUNK@  ELSE  from count I ONWARD HELD top EXPONENTIALS@  THEN
    THEN
    ITEMS 0 UNROLL DO  I HELD[]@ scale F*  I HELD[]!  LOOP
    HELD  to count I ONWARD  CHUNK!
  STRIDE +LOOP
;

: normalize { from to count -- }
  from count HELD to KEEPS EXPONENTIAL-SUM { sum top factor }
  from to count top  factor sum F/  FITS store-scaled
;

: sum-segments { from to pairs -- }
  N OWN-SEGMENTS +DO
    from N I SEGMENT-OF HELD  to N I SEGMENT-OF DROP  KEEPS EXPONENTIAL-SUM DROP  pairs I PAIR!
  GDIM-X +LOOP
;

: scale-segments { from to pairs lag -- }
  pairs N MERGED-EXPONENTIALS { sum top }
  N lag + OWN-SEGMENTS +DO
    N lag + I LAST-FIRST { nth }
    N  nth SEGMENT * lag -  SEGMENT WINDOW { end column }
    KEEPS IF  pairs nth PAIR@ NIP top F- FEXP  ELSE  1.0  THEN  sum F/ { scale }
    from column []+  to end column ONWARD  top scale FALSE store-scaled
  GDIM-X +LOOP
;

ROWS SHARE BID-Y OWN-ROWS +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 X[]  row indices 0 Y[]  { from to }
  PARTS? IF
    PARTS row N 2 PARTS-OF { pairs }
    PASS 1 MAKES-PASS IF  from to pairs sum-segments  END-PASS  THEN
    PASS 2 MAKES-PASS IF  from to pairs  row N * LAG  scale-segments  THEN
  ELSE
    from to count normalize
  THEN
BLOCK-GROUPS +LOOP
