\! kernel attention-tiles -- softmax(SCALE Q K^T) V in block tiles, in the design of FlashAttention-3
\! precision f32 fast
\! include "attention-common.forth"
\! include "attention-rare-cases.forth"
\! type T f16
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! const D 4
\! const CAUSAL TRUE
\! const RAGGED FALSE
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const GROUPS 1 -- the workers' warpgroups
\! const STAGES 2
\! const TILE-KV 64
\! const SPAN 32 -- if LONG, the tiles from one carry to the next
\! const TILE-Q GROUPS 64 *
\! const FEATURES D 16 CEIL/ 16 *
\! param QUERIES T[HEADS,ROWS,D]
\! param KEYS T[HEADS,CAPACITY,D]
\! param VALUES T[HEADS,CAPACITY,D]
\! param OUT RESULT[SPLITS,HEADS,ROWS,D]
\! param LOG-WEIGHTS f32[] -- for each row of OUT, if there are several splits
\! param CARRIED f32[] -- if LONG, room for each block's sums
\! param LENGTHS LENGTH[BATCH] -- if RAGGED, the keys of each entry, up to TK
\! param BATCH i32
\! param HEADS i32
\! param ROWS i32
\! param CAPACITY i32
\! param SPLITS i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! role LOADER 1
\! role WORKER GROUPS turns
\! pipe Q-PIPE 1 LOADER WORKER
\! panel Q-TILE T[TILE-Q,FEATURES]
\! pipe K-PIPE STAGES LOADER WORKER
\! panel K-TILE T[TILE-KV,FEATURES]
\! pipe V-PIPE STAGES LOADER WORKER
\! panel V-TILE T[TILE-KV,FEATURES]
\! grid HEADS ROWS TILE-Q CEIL/ *  SPLITS
\! input BATCH 1
\! input HEADS 1
\! input ROWS 3
\! input CAPACITY 3
\! input SPLITS 1
\! input TQ 3
\! input TK 3
\! input SCALE 0.5
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights, so row r is the mean of the rows of VALUES from 0 to r.
\! expect OUT 0 1 2 3  2 3 4 5  4 5 6 7

\ A block handles TILE-Q rows of one KV head. The loader sends the queries once, and then the keys and the values a
\ tile at a time. The workers keep a running softmax: each row's top score, its total weight, and its sums of weighted
\ values. They turn one tile's scores into weights while the tensor cores add up the values of the tile before it.
\
\ The last tile ends at the last key that a row sees, so nothing past it is ever read. The first tile may therefore
\ start below key 0, where loads give zeros.

ROWS TILE-Q BLOCK-ROWS  VALUE first-row  VALUE head
head HEADS LENGTHS BATCH TK RAGGED FILLED-KEYS VALUE filled
first-row  first-row TILE-Q + ROWS MIN 1-  TQ filled CAUSAL VISIBLE-RANGE  VALUE most  VALUE fewest
most TILE-KV SPLIT-TILES  VALUE tiles  VALUE first-key

\ The leading tiles that lie wholly before the causal diagonal. After the first, they need no mask.
fewest first-key - 0 MAX TILE-KV /  0  SCALE FOLDS SELECT VALUE unmasked

: key-of { tile -- key }  first-key tile TILE-KV * + >I32 ;

\ The loader

: send-queries ( -- )    Q-PIPE RESERVE { stage }  head first-row 0 stage Q-TILE QUERIES[]LOAD  stage SEND ;
: send-keys { tile -- }  K-PIPE RESERVE { stage }  head tile key-of 0 stage K-TILE KEYS[]LOAD  stage SEND ;

: send-values { tile is-retry -- }
  V-PIPE RESERVE { stage }
  CAUSAL is-retry AND  tile unmasked >=  AND IF
    VALUES head CAPACITY * D * []+  tile key-of TILE-KV D FEATURES  stage V-TILE LOAD-FINITE
  ELSE
    head tile key-of 0 stage V-TILE VALUES[]LOAD
  THEN
  stage SEND ;

: fetch { is-retry -- }
  CAUSAL IF  EXPECT-FINITE  THEN
  send-queries
  tiles 0 +DO  I send-keys  I is-retry send-values  LOOP ;

\ The workers

\ How many of the leading keys each row sees.
: visible ( -- column )
  0 TILE-Q 1 SUM-FILL EACH  DROP  first-row THIS-ROW + TQ filled CAUSAL VISIBLE-KEYS 0 MAX  ENDEACH ;

: mask { scores tile -- scores' }
  visible { limits }
  scores EACH  SCALE UNFOLDED F*  NO-SCORE  tile key-of THIS-COLUMN + >U32 limits ELEMENT < SELECT  ENDEACH ;

: rescale { sum factors -- sum' }  sum EACH  factors ELEMENT F*  ENDEACH ;

\ Turns scores into weights. The factors bring what has been summed so far to the rows' new top scores.
: softmax { scores tops totals -- weights tops' totals' factors }
  scores ROW-MAX EACH  SCALE SCALED  tops ELEMENT FMAX  ENDEACH { new-tops }
  tops EACH  new-tops ELEMENT F- FEXP2  ENDEACH { factors }
  new-tops EACH  SCALE RATE  ENDEACH { rates }
  scores EACH  rates ELEMENT  new-tops ELEMENT FNEGATE  FMA FEXP2  ENDEACH { weights }
  weights  new-tops
  weights ROW-SUM EACH  totals ELEMENT factors ELEMENT ROT FMA  ENDEACH
  factors ;

\ Each of these starts a product, and leaves the stage that it reads.
: start-scores { q -- scores k }         K-PIPE RECEIVE { k }  q Q-TILE k K-TILE TRANSPOSED MULTIPLY  k ;
: start-sums { sums weights -- sums v }  V-PIPE RECEIVE { v }  sums weights v V-TILE MULTIPLY-ADD  v ;

: finish ( sum stage -- sum )  SWAP SETTLE SWAP RELEASE ;

: first-step { sums tops totals q tile -- sums' weights tops' totals' }
  q start-scores finish  tile mask  tops totals softmax { weights new-tops new-totals factors }
  sums factors rescale  weights new-tops new-totals ;

\ Scores a tile's keys, and adds the values of the tile before it. The softmax runs while they are added.
: step { sums weights tops totals q tile is-masked -- sums' weights' tops' totals' }
  q start-scores  sums weights start-sums  2SWAP finish
  is-masked IF  tile mask  THEN
  tops totals softmax { new-weights new-tops new-totals factors }
  finish factors rescale  new-weights new-tops new-totals ;

: attend { sums tops totals q from to -- sums' tops' totals' }
  sums tops totals q from first-step
  unmasked to MIN  from 1+ +DO  q I FALSE step  LOOP
  to  unmasked from 1+ MAX +DO  q I TRUE step  LOOP
  2>R start-sums finish 2R> ;

: no-keys ( -- sums tops totals )
  0.0 TILE-Q FEATURES SUM-FILL  LOWEST-SCORE TILE-Q 1 SUM-FILL  0.0 TILE-Q 1 SUM-FILL ;

\ Sums of very many keys lose accuracy, unless each span of tiles is carried into a compensated total.
: attend-in-spans { sums tops totals q -- sums' tops' totals' }
  CARRIED  BID-Y GDIM-X * BID-X + TILE-Q * FEATURES *  []+ { carried }
  sums tops totals carried FEATURES START-CARRYING
  tiles 0 +DO
    q  I  I SPAN + tiles MIN  attend
    carried FEATURES  I SPAN + tiles >=  CARRY-SOFTMAX
  SPAN +LOOP
  >R 2SWAP 2DROP R> ;

: work { is-retry -- }
  Q-PIPE RECEIVE { q }
  no-keys  LONG IF  q attend-in-spans  ELSE  q 0 tiles attend  THEN { sums tops totals }
  q RELEASE
  sums  totals EACH NORMALISER ENDEACH  rescale
  CAUSAL IF  is-retry IF  visible RESTORE-NANS  ELSE  DUP NOTE-NON-FINITE  THEN THEN
  BID-Y head first-row 0 OUT[]STORE
  SPLITS 1 > IF
    tops totals  LOG-WEIGHTS BID-Y HEADS * head + ROWS * first-row + []+  ROWS first-row -  STORE-LOG-WEIGHTS
  THEN ;

\ A value that is not finite spoils even the rows that give it no weight. The block then runs again without it.
FALSE BEGIN  { is-retry }
  LOADER IF  is-retry fetch  ELSE  is-retry work  THEN
  CAUSAL IF  NEEDS-RETRY  ELSE  FALSE  THEN
  DUP 0= UNTIL DROP
head HEADS LENGTHS BATCH TK RAGGED CHECK-KV-LEN
