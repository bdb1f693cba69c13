\ The sum of a row's exponentials, for softmax and cross-entropy. Each thread sums them relative to the top value
\ that it has seen, so none overflows, and the group then agrees on one top.
\! const ITEMS 16
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const INSIDE 0
\! const LONG FALSE
\! include "row-chunks.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS INSIDE=INSIDE LONG=LONG

\ The first top: the least finite float, so that -inf less the top is never a NaN.
FINF FNEGATE F>BITS 1- BITS>F CONSTANT LOWEST

: logits@ ( from count held -- )    FINF FNEGATE CHUNK@ ;
: raise-top { top held -- top' }     top  ITEMS 0 UNROLL DO  held I ITEM@ FMAX  LOOP ;
: exponentiate { held top -- }       ITEMS 0 UNROLL DO  held I ITEM@ top F- FEXP  held I ITEM!  LOOP ;

\ Loads the exponentials of a chunk, relative to `top`.
: EXPONENTIALS@ { from count held top -- }  from count held logits@  held top exponentiate ;

: online-sum { row count held -- sum top }
  0.0 LOWEST  count SPAN 0 +DO  { sum top }
    row count I ONWARD held logits@
    top held raise-top { higher }
    held higher exponentiate
    sum  top higher F- FEXP  held ITEMS-SUM FMA  higher
  CHUNK +LOOP
;

\ Finding the top first spares the sum a rescaling for each chunk, with its exponential and its rounding error.
: two-pass-sum { row count held -- sum top }
  LOWEST  count 0 +DO  row count I ONWARD held logits@  held raise-top  CHUNK +LOOP { top }
  0.0 0.0  count 0 +DO  row count I ONWARD held top EXPONENTIALS@  held ITEMS-SUM I ADD-TERM  CHUNK +LOOP
  SUMMED top
;

\ The thread's own sum and top. If the row is one chunk, `held` is left with the terms of that sum.
: THREAD-EXPONENTIALS ( row count held -- sum top )
  LONG  ITEMS 1 = FITS 0= AND  OR IF  two-pass-sum  ELSE  online-sum  THEN
;

\ The group's sum and top, from those of its threads. The FMA keeps the product from fusing in only some variants.
: GROUP-EXPONENTIALS { sum top -- sum' top' }
  top GROUP-MAX { highest }
  sum  top highest F- FEXP  0.0 FMA GROUP-SUM  highest
;
