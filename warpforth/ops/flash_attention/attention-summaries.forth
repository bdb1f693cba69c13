\! kernel attention-summaries -- the two numbers that attention's backward pass needs for each query
\! precision f32
\! include "attention-gradients.forth"
\! include "../common/thread-groups.forth"
\! type T f32
\! type START i32
\! const DV 2
\! const WIDTH 1 -- the features in one access
\! const LANES 32 -- that share a query
\! const HEIGHT 256 LANES / -- a block's queries
\! param GRADIENT T[BATCH,HEADS,TQ,DV] strided
\! param RESULT T[BATCH,HEADS,TQ,DV] strided
\! param LSE f32[BATCH,HEADS,TQ] strided
\! param LSE-GRADIENT f32[BATCH,HEADS,TQ] strided optional
\! param Q-STARTS START[ENTRIES] optional
\! param SUMMARIES f32[BATCH,HEADS,2,PLACES]
\! param BATCH i32
\! param HEADS i32
\! param TQ i32
\! param PLACES i32 -- a multiple of 4 that is at least TQ + 3
\! param ENTRIES i32
\! private GRADIENTS f32[WIDTH]
\! private FEATURES f32[WIDTH]
\! grid BATCH HEADS * PLACES HEIGHT CEIL/ *
\! block LANES HEIGHT fixed
\! input BATCH 1
\! input HEADS 1
\! input TQ 1
\! input PLACES 4
\! input GRADIENT 6 2
\! input RESULT 0.5 0.5
\! input LSE 0.693147
\! input LSE-GRADIENT 1
\! input Q-STARTS none
\! expect SUMMARIES inf inf inf 1  0 0 0 3

\ A group of lanes handles one query. The mean of dP by the weights is also the product of the result with its gradient.

\ A level so large has no fraction left, and its rounding error could overflow a weight.
16777216.0 CONSTANT HIGHEST-LEVEL

BID-X >U32 PLACES HEIGHT CEIL/ >U32 /MOD  HEADS >U32 /MOD { block head entry }
block HEIGHT * TID-Y + { place }
place  Q-STARTS? IF  ENTRIES 1- Q-STARTS TQ START-OF  ELSE  TQ  THEN  SUMMARY-SHIFT - { query }

0.0 NO-SCORE 0.0 { sum top lse-slope }
query TQ U< IF
  DV LANES WIDTH * CEIL/ 0 UNROLL +DO
    I LANES * TID-X + WIDTH * { feature }
    feature DV < IF
      entry head query feature GRADIENT[] GRADIENTS WIDTH []MOVE
      entry head query feature RESULT[] FEATURES WIDTH []MOVE
      WIDTH 0 UNROLL DO  I GRADIENTS[]@ I FEATURES[]@ sum FMA TO sum  LOOP
    THEN
  LOOP
  entry head query LSE[]@ LOG2-E F* TO top
  LSE-GRADIENT? IF  entry head query LSE-GRADIENT[]@ TO lse-slope  THEN
THEN
sum LANES-SUM lse-slope F- TO sum

\ A query that sees nothing, and a place with no query, get a level that makes every weight 0.
TID-X 0=  place PLACES < AND IF
  top FABS HIGHEST-LEVEL F>= { is-idle }
  FINF top is-idle SELECT  entry head LEVEL place SUMMARIES[]!
  0.0 sum is-idle SELECT  entry head MEAN place SUMMARIES[]!
THEN
