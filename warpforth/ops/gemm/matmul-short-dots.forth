\! kernel matmul-short-dots -- C = EPILOGUE(SCALE A B + BIAS), for a processor's vectors, as many short dot products
\! type T f32
\! type TB T
\! type SUM f32 -- f64 if T is
\! type RESULT T
\! type TBIAS f32
\! precision SUM
\! include activations
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! const LANES 8 -- or 2 or 4
\! param A T[] -- each is all the memory of a batch of matrices. In A and in B the terms of a sum are adjacent.
\! param B TB[]
\! param C RESULT[]
\! param BIAS TBIAS[] optional
\! param SCALE SUM optional
\! param A-FIRST i64 -- where the first element lies
\! param A-STEP0 i64 -- the strides for the result's five axes, which may come in any order
\! param A-STEP1 i64
\! param A-STEP2 i64
\! param A-DOWN i64
\! param A-ALONG i64
\! param A-READABLE i64 -- the length of A if it has no gaps and no negative stride, and otherwise 0
\! param B-FIRST i64
\! param B-STEP0 i64
\! param B-STEP1 i64
\! param B-STEP2 i64
\! param B-DOWN i64
\! param B-ALONG i64
\! param B-READABLE i64
\! param C-FIRST i64
\! param C-STEP0 i64
\! param C-STEP1 i64
\! param C-STEP2 i64
\! param C-DOWN i64
\! param C-ALONG i64
\! param BIAS-FIRST i64
\! param BIAS-STEP0 i64
\! param BIAS-STEP1 i64
\! param BIAS-STEP2 i64
\! param BIAS-DOWN i64
\! param BIAS-ALONG i64
\! param B0 i32 -- the lengths of those axes
\! param B1 i32
\! param B2 i32
\! param M i32
\! param N i32
\! param TERMS i32
\! param HEIGHT i32 -- of a tile
\! param WIDTH i32
\! private FACTORS SUM[LANES]
\! private SUMS SUM[LANES]
\! assert HEIGHT WIDTH MIN TERMS MIN 0> -- a block has some work
\! grid M HEIGHT CEIL/  N WIDTH CEIL/ *  B0 * B1 * B2 *
\! block LANES fixed
\! input A-DOWN 3
\! input B-ALONG 3
\! input C-DOWN 2
\! input C-ALONG 1
\! input BIAS-ALONG 1
\! input B0 1
\! input B1 1
\! input B2 1
\! input M 2
\! input N 2
\! input TERMS 3
\! input HEIGHT 2
\! input WIDTH 2
\! input A 1 2 3  4 5 6
\! input B 1 0 1  0 1 1
\! input C 0 0  0 0
\! input BIAS 100 200
\! input SCALE 2
\! expect C 108 210  120 222

\ A block is one vector, with its lanes along the sums. It takes as many dot products at once as it has lanes, and adds
\ them all up together, so that each lane is left with one. Locals named `in-a` and so on are indices into the arrays.

: head ( -- n )  TERMS 1- LANES 1- AND 1+ ;  \ the terms that come before the whole vectors
: is-in-head ( -- flag )  TID-X head < ;

: load-heads { array start step heads count -- }
  count 0 UNROLL DO  array  I step * start + TID-X +  []+ []@  heads I []+ []!  LOOP ;

\ A load with idle lanes is slow, so they read on past a row's end if the array has elements there.
: heads! { array start step readable heads count -- }
  TERMS LANES >=  count 1- step * start + LANES + readable <=  OR IF
    array start step heads count load-heads
  ELSE
    count 0 UNROLL DO  0.0 heads I []+ []!  LOOP
    is-in-head IF  array start step heads count load-heads  THEN
  THEN ;

\ The sums have so many different `rows` of A: one, or one each.
: multiply { in-a in-b a-step b-step rows -- }
  A in-a a-step A-READABLE FACTORS rows heads!  B in-b b-step B-READABLE SUMS LANES heads!
  LANES 0 UNROLL DO  I rows MOD FACTORS[]@ I SUMS[]@ F*  0.0 is-in-head SELECT  I SUMS[]!  LOOP
  TERMS head +DO
    LANES 0 UNROLL DO
      I rows MOD a-step * in-a + J + TID-X + A[]@  I b-step * in-b + J + TID-X + B[]@  I SUMS[]@ FMA  I SUMS[]!
    LOOP
    LANES +LOOP ;

\ Halves the vectors of sums. Lanes that are `distance` apart each keep one of a pair, and give the other away.
: fold { distance -- }
  TID-X distance AND { is-right }
  distance LANES < IF
    LANES distance 2* / 0 UNROLL DO
      I 2* SUMS[]@  I 2* 1+ SUMS[]@ { even odd }
      odd even is-right SELECT  even odd is-right SELECT distance SHFL-XOR  F+  I SUMS[]!
    LOOP
  THEN ;

: store { sum in-c in-bias c-step bias-step -- }
  sum  SCALE? IF  SCALE F*  THEN  BIAS? IF  TID-X bias-step * in-bias + BIAS[]@ F+  THEN  EPILOGUE
  TID-X c-step * in-c + C[]! ;

\ With a `step` of 0 all the lanes compute the same element.
: compute { in-a in-b in-c in-bias step -- }
  in-a in-b  A-ALONG step *  B-ALONG step *  A-ALONG IF  LANES multiply  ELSE  1 multiply  THEN
  1 fold  2 fold  4 fold  0 SUMS[]@ in-c in-bias
  step  C-ALONG 1 =  AND  BIAS? IF  BIAS-ALONG 1 = AND  THEN IF
    1 1 store
  ELSE
    TID-X 0= step OR IF  C-ALONG BIAS-ALONG store  ELSE  DROP 2DROP  THEN
  THEN ;

\ The last vector of results overlaps the one before. A row that is shorter than one is taken an element at a time.
: compute-row { in-a in-b in-c in-bias width -- }
  1 0 width LANES >= SELECT { step }
  LANES 1 step SELECT { at-once }
  width 0 +DO
    I width at-once - MIN { n }
    n A-ALONG * in-a +  n B-ALONG * in-b +  n C-ALONG * in-c +  n BIAS-ALONG * in-bias +  step compute  WARP-SYNC
    at-once +LOOP ;

M HEIGHT CEIL/ { down }
BID-X  down N WIDTH CEIL/ *  B0 B1 B2 FIND-JOB DROP { tile i0 i1 i2 }
tile down /MOD  WIDTH *  SWAP HEIGHT * { left top }
A-FIRST     i0 A-STEP0 * +     i1 A-STEP1 * +     i2 A-STEP2 * +     left A-ALONG * + { in-a }
B-FIRST     i0 B-STEP0 * +     i1 B-STEP1 * +     i2 B-STEP2 * +     left B-ALONG * + { in-b }
C-FIRST     i0 C-STEP0 * +     i1 C-STEP1 * +     i2 C-STEP2 * +     left C-ALONG * + { in-c }
BIAS-FIRST  i0 BIAS-STEP0 * +  i1 BIAS-STEP1 * +  i2 BIAS-STEP2 * +  left BIAS-ALONG * + { in-bias }
top HEIGHT + M MIN  top DO
  I A-DOWN * in-a +  I B-DOWN * in-b +  I C-DOWN * in-c +  I BIAS-DOWN * in-bias +  N left - WIDTH MIN  compute-row
LOOP
