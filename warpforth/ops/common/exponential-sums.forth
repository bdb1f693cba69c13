\ The sum of a row's exponentials, for softmax and cross-entropy. They are relative to a top value, so none overflows.
\! const ITEMS 16
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! include "row-segments.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES

\ The first top: the least finite float, so that -inf less the top is never a NaN.
FINF FNEGATE F>BITS 1- BITS>F CONSTANT LOWEST

: logits@ ( from count held -- )    FINF FNEGATE CHUNK@ ;
: raise-top { top held -- top' }     top  ITEMS 0 UNROLL DO  held I ITEM@ HIGHER  LOOP ;
: exponentiate { held top -- }       ITEMS 0 UNROLL DO  held I ITEM@ top F- FEXP  held I ITEM!  LOOP ;

\ Loads the exponentials of a chunk, relative to `top`.
: EXPONENTIALS@ { from count held top -- }  from count held logits@  held top exponentiate ;

\ The group's sum and top, from those of its threads. The FMA keeps the product from fusing in only some variants.
: group-exponentials { sum top -- sum' top' }
  top ROW-TOP { highest }
  sum  top highest F- FEXP  0.0 FMA ROW-SUM  highest
;

\ Each thread sums relative to the top that it has seen, so warps need not wait for each other, or read twice.
: online-sum { row count held -- sum top factor }
  0.0 LOWEST  count SPAN 0 +DO  { sum top }
    row count I ONWARD held logits@
    top held raise-top { raised }
    held raised exponentiate
    FITS IF  held ITEMS-SUM  ELSE  sum  top raised F- FEXP  held ITEMS-SUM FMA  THEN  raised
    STRIDE +LOOP  { own-sum own-top }
  own-sum own-top group-exponentials  own-top OVER F- FEXP
;

: group-top { row count held -- top }
  LOWEST  count SPAN 0 +DO  row count I ONWARD held logits@  held raise-top  STRIDE +LOOP  ROW-TOP
;

\ A group within a warp finds its top first, and so takes only one exponential for each element.
: two-pass-sum { row count held kept keeps -- sum top factor }
  row count held group-top { top }
  NOTHING  count SPAN 0 +DO
    FITS 0= IF  row count I ONWARD held logits@  THEN
    held top exponentiate  held ITEMS-SUM F+
    keeps IF  held  kept count I ONWARD  CHUNK!  THEN
  STRIDE +LOOP
  ROW-SUM  top 1.0
;

\ The sum and the top of a row or a segment. If that is one chunk, `held` is left with the sum's terms, once they are
\ multiplied by `factor`. If the group `keeps` the terms, which it may only without WARPS, it stores them at `kept`.
: EXPONENTIAL-SUM ( row count held kept keeps -- sum top factor )
  WARPS IF  2DROP online-sum  ELSE  two-pass-sum  THEN
;

\ The sum and the top of a row whose parts are those of its segments.
: MERGED-EXPONENTIALS { pairs count -- sum top }
  LOWEST  count SEGMENTS TID-X +DO  pairs I PAIR@ NIP FMAX  GROUP-THREADS +LOOP { top }
  0.0 0.0  count SEGMENTS TID-X +DO  pairs I PAIR@  top F- FEXP  ROT FMA CARRY  GROUP-THREADS +LOOP
  F+ top group-exponentials
;
