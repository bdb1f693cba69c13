\! kernel cross-entropy -- the loss of each row of LOGITS: its log-sum-exp, less the logit of its target
\! precision f32 fast
\! type T f32
\! type TI i64
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! const AXES 1 -- the leading axes that are in use
\! include "../common/exponential-sums.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES
\! param LOGITS T[R0,R1,R2,R3,N] strided
\! param TARGETS TI[R0,R1,R2,R3,1] strided
\! param LOSS f32[R0,R1,R2,R3,1] strided
\! param LSE f32[R0,R1,R2,R3,2] strided -- the log-sum-exp in two terms: the top logit, and the rest
\! param PARTS f32[] optional -- for long rows: the sum and the top of each segment
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SHARE i64 -- the rows for a block
\! param PASS i32 -- over the segments, or 0 for all
\! param IGNORED i64 -- the target of a row whose loss is 0, and which is not read
\! private HELD f32[ITEMS]
\! grid 1  ROWS SHARE CEIL/
\! block 32 8
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input SHARE 16
\! input PASS 0
\! input PARTS none
\! input N 3
\! input IGNORED -100
\! input LOGITS 1000000 -inf 1000000  nan 2 3
\! input TARGETS 2 -100
\! expect LOSS 0.693147 0

\ A thread group handles a row, and the rows lie along the grid's y. The log-sum-exp is never rounded to one
\ float, which would cost large logits their digits.

: indices ( row -- i0 i1 i2 i3 )         R1 R2 R3 AXES ROW-INDICES ;
: logits-of ( row -- addr )              indices 0 LOGITS[] ;
: exponentials ( from count -- sum top )  HELD HELD FALSE EXPONENTIAL-SUM DROP ;

: store { loss top rest row -- }
  loss row indices 0 LOSS[]!  top row indices 0 LSE[]!  rest row indices 1 LSE[]!
;

\ Unlike the fast FLOG, FLNP1 keeps its digits near a sum of 1.
: finish { sum top row target -- }
  target IGNORED = IF  0.0 0.0 0.0 row store  EXIT  THEN
  target  target N U< ASSERT" `targets` has a class that `logits` lacks"
  sum 1.0 F- FLNP1 { rest }
  top  row indices target LOGITS[]@ F-  rest F+  top rest row store
;

ROWS SHARE BID-Y OWN-ROWS +DO
  I ROWS -1 GROUP-ROW { row is-own }
  row indices 0 TARGETS[]@ { target }
  N 0 target IGNORED <> is-own AND SELECT  is-own TID-X 0= AND  { count stores }
  PARTS? IF
    PARTS row N 2 PARTS-OF { pairs }
    PASS 1 MAKES-PASS IF
      N OWN-SEGMENTS +DO  row logits-of count I SEGMENT-OF exponentials  pairs I PAIR!  GDIM-X +LOOP
      END-PASS
    THEN
    PASS 2 MAKES-PASS IF  pairs N MERGED-EXPONENTIALS  stores IF  row target finish  ELSE  2DROP  THEN  THEN
  ELSE
    N IF  row logits-of count exponentials  ELSE  0.0 0.0  THEN
    stores IF  row target finish  ELSE  2DROP  THEN
  THEN
BLOCK-GROUPS +LOOP
