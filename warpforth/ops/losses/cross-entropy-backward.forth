\! kernel cross-entropy-backward -- DLOGITS = G * (the softmax of LOGITS, less 1 at the target)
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
\! include "../common/row-segments.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES
\! param G f32[R0,R1,R2,R3,1] strided -- the gradient of each row's loss
\! param LOGITS T[R0,R1,R2,R3,N] strided
\! param TARGETS TI[R0,R1,R2,R3,1] strided
\! param LSE f32[R0,R1,R2,R3,2] strided -- as cross-entropy left it
\! param DLOGITS T[R0,R1,R2,R3,N] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SHARE i64 -- the rows for a block
\! param IGNORED i64 -- the target of a row whose gradient is 0
\! private HELD f32[ITEMS]
\! grid 1  ROWS SHARE CEIL/
\! block 32 8
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 3
\! input SHARE 8
\! input IGNORED -100
\! input G 4 1
\! input LOGITS 1000000 -inf 1000000  nan 2 3
\! input TARGETS 2 -100
\! input LSE 1000000 0.693147  0 0
\! expect DLOGITS 2 0 -2  0 0 0

\ A thread group handles a segment of a row. The segments lie along the grid's x, and the rows along its y.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: lower-target { column -- }
  ITEMS 0 UNROLL DO  I ITEM>COLUMN column = IF  I HELD[]@ 1.0 F-  I HELD[]!  THEN  LOOP
;

: differentiate { from count target gradient top rest -- }
  from count HELD 0.0 CHUNK@
  ITEMS 0 UNROLL DO  I HELD[]@ top F- rest F- FEXP  I HELD[]!  LOOP
  target CHUNK U< IF  target lower-target  THEN
  ITEMS 0 UNROLL DO  I HELD[]@ gradient F*  I HELD[]!  LOOP
;

: clear ( -- )  ITEMS 0 UNROLL DO  0.0 I HELD[]!  LOOP ;

: segment-of { row -- }
  row indices 0 TARGETS[]@ { target }
  target  target N U<  target IGNORED =  OR ASSERT" `targets` has a class that `logits` lacks"
  row indices 0 G[]@  row indices 0 LSE[]@  row indices 1 LSE[]@  { gradient top rest }
  BID-X SEGMENT *  row N * LAG - { start }
  N start SEGMENT WINDOW DROP start - SPAN  0 +DO
    FITS IF  N 0  ELSE  N start I + CHUNK WINDOW  THEN { end column }
    target IGNORED = IF
      clear
    ELSE
      row indices 0 LOGITS[] end column ONWARD  target column -  gradient top rest differentiate
    THEN
    HELD  row indices 0 DLOGITS[] end column ONWARD  CHUNK!
  STRIDE +LOOP
;

ROWS SHARE BID-Y OWN-ROWS +DO  I TID-Y +  DUP ROWS < IF  segment-of  ELSE  DROP  THEN  BLOCK-GROUPS +LOOP
