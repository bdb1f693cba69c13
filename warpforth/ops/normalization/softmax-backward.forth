\! kernel softmax-backward -- DX = Y * (G - the mean of G under the weights Y), for each row
\! type T f32
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! const AXES 1 -- the leading axes that are in use
\! include "../common/row-segments.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES
\! param G T[R0,R1,R2,R3,N] strided -- the gradient of Y
\! param Y T[R0,R1,R2,R3,N] strided -- softmax's result
\! param DX T[R0,R1,R2,R3,N] strided
\! param PARTS WIDE[] optional -- for long rows: the two sums of each segment
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SHARE i64 -- the rows for a block
\! param PASS i32 -- over the segments, or 0 for all
\! private GRADIENTS WIDE[ITEMS]
\! private SHARES WIDE[ITEMS]
\! grid 1  ROWS SHARE CEIL/
\! block 32 16
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input SHARE 16
\! input PASS 0
\! input PARTS none
\! input N 2
\! input G 1 5  7 9
\! input Y 0.25 0.75  1 0
\! expect DX -0.75 0.75  0 0

\ A thread group handles a row, and the rows lie along the grid's y. A group past the last row only joins in the sums.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: fetch { gs ys count column -- }
  gs count column ONWARD GRADIENTS 0.0 CHUNK@  ys count column ONWARD SHARES 0.0 CHUNK@
;

\ The shares are rounded, so they do not quite sum to 1. Unless it is divided out, that error grows with the mean.
: sums { gs ys count -- weighted of-shares }
  NOTHING NOTHING  count SPAN 0 +DO
    gs ys count I fetch
    SWAP GRADIENTS SHARES ITEMS-DOT  SWAP SHARES ITEMS-SUM F+
  STRIDE +LOOP
  ROW-SUMS
;

: differentiate { mean gs ys to count is-held -- }
  count SPAN 0 +DO
    is-held 0= IF  gs ys count I fetch  THEN
    ITEMS 0 UNROLL DO  I GRADIENTS[]@ mean F-  I SHARES[]@ F*  I GRADIENTS[]!  LOOP
    GRADIENTS  to count I ONWARD  CHUNK!
  STRIDE +LOOP
;

: sum-segments { gs ys pairs -- }
  N OWN-SEGMENTS +DO  gs N I SEGMENT-OF DROP  ys N I SEGMENT-OF  sums  pairs I PAIR!  GDIM-X +LOOP
;

: differentiate-segments { gs ys to pairs lag -- }
  pairs N MERGED-SUMS F/ { mean }
  N lag + OWN-SEGMENTS +DO
    N  N lag + I LAST-FIRST SEGMENT * lag -  SEGMENT WINDOW { end column }
    mean  gs column []+  ys column []+  to end column ONWARD  FALSE differentiate
  GDIM-X +LOOP
;

ROWS SHARE BID-Y OWN-ROWS +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 G[]  row indices 0 Y[]  row indices 0 DX[]  { gs ys to }
  PARTS? IF
    PARTS row N 2 PARTS-OF { pairs }
    PASS 1 MAKES-PASS IF  gs ys pairs sum-segments  END-PASS  THEN
    PASS 2 MAKES-PASS IF  gs ys to pairs  row N * LAG  differentiate-segments  THEN
  ELSE
    gs ys count sums F/  gs ys to count FITS differentiate
  THEN
BLOCK-GROUPS +LOOP
