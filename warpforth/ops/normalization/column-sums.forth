\! kernel column-sums -- adds up the parts that norm-backward leaves of its weight's and its bias's gradients
\! precision f32
\! include "../common/compensated-sums.forth"
\! type TW f32
\! type TB f32
\! param WEIGHT-PARTS f32[PARTS,N] optional
\! param BIAS-PARTS f32[PARTS,N] optional
\! param DWEIGHT TW[N] optional
\! param DBIAS TB[N] optional
\! param PARTS i32
\! param N i32
\! shared SHARES f32[1024]
\! assert WEIGHT-PARTS? DWEIGHT? =  BIAS-PARTS? DBIAS? =  AND -- a gradient and its parts go together
\! grid N BDIM-X CEIL/  WEIGHT-PARTS? BIAS-PARTS? AND IF 2 ELSE 1 THEN
\! block 64 16
\! input PARTS 3
\! input N 2
\! input WEIGHT-PARTS 1 2  10 20  100 200
\! input BIAS-PARTS 1 0  1 0  1 -1
\! expect DWEIGHT 111 222
\! expect DBIAS 3 -1

\ The threads along a block's y are a power of two. They take a column's parts in turn, and then add their sums in
\ a tree. The grid's y chooses between the two gradients.

12 CONSTANT BATCH

: share ( y -- addr )  BDIM-X * TID-X + SHARES[] ;

\ The loads of a batch are all on their way at once.
: batch-sum { terms first -- f }
  0.0  BATCH 0 UNROLL DO
    I BDIM-Y * first + { part }
    part PARTS < IF  terms part N * GLOBAL-ID + []+ []@  ELSE  0.0  THEN  F+
  LOOP
;

: own-sum { terms -- f }
  0.0 0.0  GLOBAL-ID N < IF  PARTS TID-Y +DO  terms I batch-sum F+ CARRY  BATCH BDIM-Y * +LOOP  THEN  F+
;

: sum-column { terms sums -- }
  terms own-sum  TID-Y share []!
  10 0 UNROLL DO
    BDIM-Y 2/ I RSHIFT { half }
    half IF  BARRIER  TID-Y half < IF  TID-Y half + share []@  TID-Y share +!  THEN  THEN
  LOOP
  TID-Y 0=  GLOBAL-ID N <  AND IF  0 share []@  sums GLOBAL-ID []+ []!  THEN
;

WEIGHT-PARTS? DWEIGHT? AND  BID-Y 0= AND IF  WEIGHT-PARTS DWEIGHT sum-column  THEN
BIAS-PARTS? DBIAS? AND  BID-Y GDIM-Y 1- = AND IF  BIAS-PARTS DBIAS sum-column  THEN
