\! kernel cross-entropy -- the loss of each row of LOGITS: its log-sum-exp, less the logit of its target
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
\! param PARTS f32[] optional -- what segment-exponentials left, if the rows are long
\! param LOSS f32[R0,R1,R2,R3,1] strided
\! param LSE f32[R0,R1,R2,R3,2] strided -- the log-sum-exp in two terms: the top logit, and the rest
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SEGMENTS i32 -- of a row, in PARTS
\! param IGNORED i64 -- the target of a row whose loss is 0
\! private HELD f32[ITEMS]
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 3
\! input SEGMENTS 0
\! input IGNORED -100
\! input LOGITS 1000000 -inf 1000000  nan 2 3
\! input TARGETS 2 -100
\! input PARTS none
\! expect LOSS 0.693147 0

\ A thread group handles a row, and the rows lie along the grid's y. The log-sum-exp is never rounded to one
\ float, which would cost large logits their digits.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: merge-parts { pairs -- sum top }
  LOWEST  SEGMENTS TID-X +DO  pairs I 2* 1+ ITEM@ FMAX  BDIM-X +LOOP { top }
  0.0 0.0  SEGMENTS TID-X +DO  pairs I 2* []+ []2@  top F- FEXP  ROT FMA CARRY  BDIM-X +LOOP
  F+ top
;

: exponentials { row count -- sum top }
  PARTS? IF  PARTS row SEGMENTS * 2* []+ merge-parts  ELSE  row indices 0 LOGITS[] count HELD THREAD-EXPONENTIALS  THEN
  GROUP-EXPONENTIALS
;

: store { loss top rest row -- }
  loss row indices 0 LOSS[]!  top row indices 0 LSE[]!  rest row indices 1 LSE[]!
;

\ Unlike the fast FLOG, FLNP1 keeps its digits near a sum of 1.
: finish { row target sum top -- }
  target  target N U< ASSERT" `targets` has a class that `logits` lacks"
  sum 1.0 F- FLNP1 { rest }
  top  row indices target LOGITS[]@ F-  rest F+  top rest row store
;

ROWS BID-Y GROUPS * +DO
  I ROWS TRUE GROUP-ROW { row is-own }
  row indices 0 TARGETS[]@ { target }
  row  N 0 target IGNORED <> is-own AND SELECT  exponentials { sum top }
  is-own  TID-X 0=  AND IF
    target IGNORED = IF  0.0 0.0 0.0 row store  ELSE  row target sum top finish  THEN
  THEN
GDIM-Y GROUPS * +LOOP
