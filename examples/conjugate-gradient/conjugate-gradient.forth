\ The vector steps of conjugate gradient. Each scalar lives in an array of one element, so the host never needs it.
\! include block
\! const THREADS 256
\! const SPAN THREADS 16 * -- the elements for a block

\ The limit and the start of a loop, with a step of THREADS, over this thread's elements of its block's span.
: own-elements { n -- limit start }  BID-X 1+ SPAN * n MIN  BID-X SPAN * TID-X + ;

\ The sum over the whole grid, and whether this is the one thread that has it. The block that ends last adds the
\ blocks' parts, in their own order, so every run gives the same bits.
: grid-sum { x parts finished -- sum has-it }
  x BLOCK-SUM { part }
  TID-X 0= IF  part parts BID-X []+ []!  FENCE  1 finished ATOMIC+ 1+  ELSE  0  THEN
  BLOCK-MAX GDIM-X = { is-last }
  0.0  is-last IF  GDIM-X TID-X +DO  parts I []+ []@ F+  THREADS +LOOP  THEN  BLOCK-SUM
  is-last TID-X 0= AND
;

\ Once the solution is exact, both are zero, and further steps must change nothing.
: ratio { a b -- f }  b F0= IF  0.0  ELSE  a b F/  THEN ;


\! kernel dot -- RESULT is the dot product of U and V
\! param U f64[N]
\! param V f64[N]
\! param RESULT f64[1]
\! param N i32
\! scratch PARTS f64[N SPAN CEIL/]
\! scratch FINISHED i32 zeroed
\! grid N SPAN CEIL/
\! block THREADS fixed
\! input N 5000
\! input U arange
\! input V ones
\! expect RESULT 12497500

0.0  N own-elements +DO  I U[]@ I V[]@ ROT FMA  THREADS +LOOP
PARTS FINISHED grid-sum { sum has-it }
has-it IF  sum RESULT []!  THEN


\! kernel descend -- moves X to the lowest point along P, and updates the residual R
\! param X f64[N]
\! param R f64[N]
\! param P f64[N]
\! param AP f64[N] -- the matrix times P
\! param CURVATURE f64[1] -- the dot product of P and AP
\! param SQUARES f64[1] -- the dot product of R with itself
\! param SHRINKAGE f64[1] -- the new SQUARES over the old
\! param N i32
\! scratch PARTS f64[N SPAN CEIL/]
\! scratch FINISHED i32 zeroed
\! grid N SPAN CEIL/
\! block THREADS fixed
\! input R 1 1
\! input P 1 1
\! input AP 1 3
\! input CURVATURE 4
\! input SQUARES 2
\! expect X 0.5 0.5
\! expect R 0.5 -0.5
\! expect SQUARES 0.5
\! expect SHRINKAGE 0.25

SQUARES []@ { old }
old CURVATURE []@ ratio { step }
0.0  N own-elements +DO
  step I P[]@ F*  I X[] +!
  I R[]@  step I AP[]@ F* F- { residual }
  residual I R[]!
  residual residual ROT FMA
THREADS +LOOP
PARTS FINISHED grid-sum { new has-it }
has-it IF  new SQUARES []!  new old ratio SHRINKAGE []!  THEN


\! kernel turn -- makes P the next direction, which is conjugate to the earlier ones
\! param P f64[N]
\! param R f64[N]
\! param SHRINKAGE f64[1]
\! param N i32
\! grid N THREADS CEIL/
\! block THREADS fixed
\! input P 1 1
\! input R 0.5 -0.5
\! input SHRINKAGE 0.25
\! expect P 0.75 -0.25

GLOBAL-ID N < IF  SHRINKAGE []@ GLOBAL-ID P[]@  GLOBAL-ID R[]@ FMA  GLOBAL-ID P[]!  THEN
