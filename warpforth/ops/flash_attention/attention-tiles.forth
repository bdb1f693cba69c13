\! kernel attention-tiles -- softmax(SCALE Q K^T) V in block tiles, in the design of FlashAttention-3
\! precision f32 fast
\! type T f16
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! type PAGE i32
\! type START i32
\! type M bool
\! type STAGED-M u8
\! hook WITH-MASK SHOWN -- or BIASED, for a mask of floats
\! const D 4
\! const DV D
\! const CAUSAL TRUE
\! const ADDS-MASK FALSE -- whether WITH-MASK is BIASED
\! const SAME-MASK FALSE -- whether all the rows of MASK are the same
\! const ROUGH-TANH FALSE
\! const GROUPS 1 -- the workers' warpgroups
\! const STAGES 2
\! const MASK-STAGES 1
\! const TILE-KV 64
\! const PAGE-SIZE 1
\! const LOAD-ROWS TILE-KV -- the keys that one load fetches: a tile, a band of 16, or 0 if each must be looked up
\! const GATHERS-LAST FALSE -- whether to look up each key of the last tile, so as to read no unused slot of a page
\! const SPAN 32 -- the tiles from one carry to the next
\! const TILE-Q GROUPS 64 *
\! const FEATURES D 1 MAX 16 CEIL/ 16 *
\! const V-FEATURES DV 1 MAX 16 CEIL/ 16 *
\! include "attention-common.forth"
\! include "attention-rare-cases.forth"
\! param QUERIES T[BATCH,HEADS,ROWS,D] strided
\! param KEYS T[POOL,KV-HEADS,SLOTS,D] strided -- the entries of the batch, or the pages
\! param VALUES T[POOL,KV-HEADS,SLOTS,DV] strided
\! param OUT RESULT[SPLITS,BATCH,HEADS,ROWS,DV] strided
\! param LOG-WEIGHTS f32[SPLITS,BATCH,HEADS,ROWS] optional
\! param CARRIED f32[] optional -- room for each block's sums, if they are long enough to need compensation
\! param LENGTHS LENGTH[BATCH] strided optional -- the keys of each entry, up to TK
\! param TABLE PAGE[BATCH,PAGES] strided optional
\! param Q-STARTS START[STARTS] optional -- of packed sequences, in a batch of one
\! param K-STARTS START[STARTS] optional
\! param MASK M[BATCH,HEADS,ROWS,CAPACITY] strided optional
\! param STAGED-MASK STAGED-M[BATCH,HEADS,ROWS,CAPACITY] strided optional -- in place of MASK, to be sent in tiles
\! param WINDOW i32 optional
\! param SOFTCAP f32 optional
\! param BATCH i32
\! param HEADS i32
\! param ROWS i32
\! param POOL i32
\! param KV-HEADS i32
\! param SLOTS i32
\! param SPLITS i32
\! param PAGES i32
\! param STARTS i32
\! param CAPACITY i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! const IS-MASKED MASK? STAGED-MASK? OR
\! const SKIPS-KEYS WINDOW? Q-STARTS? OR -- whether a row's keys may start past key 0
\! const HIDES-KEYS CAUSAL IS-MASKED OR Q-STARTS? OR TABLE? OR -- whether it loads keys that some row does not see
\! const SEES-PREFIX SKIPS-KEYS IS-MASKED OR 0=
\! const SCORES-EARLY SOFTCAP? ADDS-MASK OR -- whether the scale cannot wait for the exponent's FMA
\! include "attention-non-finite.forth" HEIGHT=TILE-Q COLUMNS=V-FEATURES SEES=sees FROM-KEY-0=SEES-PREFIX
\! const RUN-ROWS TILE-Q 1 Q-STARTS? SELECT
\! const MASK-ROWS TILE-Q 32 STAGED-MASK? SELECT
\! const MASK-COLUMNS TILE-KV 32 STAGED-MASK? SELECT
\! shared RUNS i32[RUN-ROWS,2] -- the first and the end of the keys that each packed row sees
\! role LOADER 1
\! role WORKER GROUPS turns
\! pipe Q-PIPE 1 LOADER WORKER
\! panel Q-TILE T[TILE-Q,FEATURES]
\! pipe K-PIPE STAGES LOADER WORKER
\! panel K-TILE T[TILE-KV,FEATURES]
\! pipe V-PIPE STAGES LOADER WORKER
\! panel V-TILE T[TILE-KV,V-FEATURES]
\! pipe MASK-PIPE MASK-STAGES LOADER WORKER
\! panel MASK-TILE STAGED-M[MASK-ROWS,MASK-COLUMNS]
\! grid BATCH HEADS * ROWS TILE-Q CEIL/ *  SPLITS
\! input BATCH 1
\! input HEADS 1
\! input ROWS 3
\! input POOL 1
\! input KV-HEADS 1
\! input SLOTS 3
\! input SPLITS 1
\! input TQ 3
\! input TK 3
\! input SCALE 0.5
\! input WINDOW 2
\! input CARRIED none
\! input LENGTHS none
\! input TABLE none
\! input Q-STARTS none
\! input K-STARTS none
\! input MASK none
\! input STAGED-MASK none
\! input SOFTCAP none
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights, so row r is the mean of the rows r - 1 and r of VALUES.
\! expect OUT 0 1 2 3  2 3 4 5  6 7 8 9

\ A block handles TILE-Q rows of one head. The loader sends the queries once, and then the keys and the values a
\ tile at a time. The workers keep a running softmax: each row's top score, its total weight, and its sums of weighted
\ values. They turn one tile's scores into weights while the tensor cores add up the values of the tile before it.
\ Each option is a test of a constant, so a kernel has the code of only those that it is given.

: reach ( -- n )  WINDOW? IF  WINDOW  ELSE  0  THEN ;

ROWS TILE-Q BLOCK-ROWS VALUE first-row  HEADS KV-HEADS SPLIT-HEAD  VALUE kv-head  VALUE head  VALUE entry
LENGTHS? IF  entry LENGTHS[]@ TK WITHIN-CACHE  ELSE  TK  THEN VALUE filled

\ What the rows see

\ Rows past the last stand for it.
: row-at { n -- row }  first-row n + ROWS 1- MIN ;

: keys-seen-by { query -- first end }
  Q-STARTS? IF
    query first-row -  DUP 0 RUNS[]@  SWAP 1 RUNS[]@
  ELSE
    query TQ filled CAUSAL reach KEYS-SEEN
  THEN ;

: run-of { n -- first end }  n row-at TQ QUERY-OF keys-seen-by ;

: sees { n key -- flag }
  key n run-of IS-AMONG
  DUP IF
    MASK? IF  DROP 0.0  entry head n row-at key MASK[]@ WITH-MASK  NO-SCORE F<>  THEN
    STAGED-MASK? IF  DROP 0.0  entry head n row-at key STAGED-MASK[]@ WITH-MASK  NO-SCORE F<>  THEN
  THEN ;

Q-STARTS? K-STARTS? AND IF
  TILE-Q TID-X +DO
    I row-at Q-STARTS K-STARTS STARTS 1- ROWS SLOTS CAUSAL reach PACKED-KEYS-SEEN  I 1 RUNS[]!  I 0 RUNS[]!
  BDIM-X +LOOP
  BARRIER
THEN

\ Some row sees each key from `least` to `most`, and by its place every row sees those from `all-from` to `all-to`.
first-row TILE-Q 1- row-at TQ QUERY-RANGE
keys-seen-by  VALUE most  VALUE all-from
keys-seen-by  VALUE all-to  VALUE least

\ The last tile ends at `most`, so nothing past it is ever read. The first may therefore start below key 0, where loads
\ give zeros. Pages and the copies of a mask need tiles that start at multiples of their length instead.
least  most TABLE? STAGED-MASK? OR IF  TILE-KV CEIL/ TILE-KV *  THEN  TILE-KV SPLIT-TILES
VALUE tiles  VALUE first-key

\ The first step's tile may be cut by the ends of the rows' runs. Then, up to `uncut`, come those that every row sees
\ whole. So the steps begin at the last tile that a window cuts, and go round.
SKIPS-KEYS IF  all-from first-key - TILE-KV CEIL/ tiles MIN 1- 0 MAX  ELSE  0  THEN VALUE first-tile
all-to first-key - 0 MAX TILE-KV / tiles MIN first-tile -  0  SCALE FOLDS SCORES-EARLY OR SELECT VALUE uncut

: key-of { step -- key }
  step  SKIPS-KEYS IF  first-tile +  DUP tiles -  OVER tiles < SELECT  THEN  TILE-KV * first-key + >I32 ;

\ The loader

\ Where a key lies in KEYS and VALUES, and whether it is there.
: place-of { key -- page slot flag }
  key >U32 filled < { is-filled }
  TABLE? IF
    key >U32 PAGE-SIZE /MOD { slot index }
    is-filled IF  entry index TABLE[]@  ELSE  -1  THEN  slot  OVER POOL U<
  ELSE
    entry key is-filled
  THEN ;

\ Where to load from, for a key and those after it in its page. If it is not there, the load gives zeros.
: corner-of { key -- page slot }
  TABLE? IF  key place-of 0= IF  2DROP 0 SLOTS  THEN  ELSE  entry key  THEN ;

\ If pages are shorter than a tile, each lane looks up that of one band.
: load-keys { first panel -- }
  LOAD-ROWS TILE-KV = IF  first corner-of kv-head SWAP 0 panel KEYS[]LOAD EXIT  THEN
  first LANE 16 * + corner-of { pages slots }
  TILE-KV 16 / 0 DO  pages I SHFL kv-head slots I SHFL 0  I panel KEYS[]LOAD-BAND  LOOP ;

: load-values { first panel -- }
  LOAD-ROWS TILE-KV = IF  first corner-of kv-head SWAP 0 panel VALUES[]LOAD EXIT  THEN
  first LANE 16 * + corner-of { pages slots }
  TILE-KV 16 / 0 DO  pages I SHFL kv-head slots I SHFL 0  I panel VALUES[]LOAD-BAND  LOOP ;

\ The loader's four warps take turns, each with 32 neighbouring features of one key.
: gather-keys { first panel -- }
  TILE-KV FEATURES 32 CEIL/ *  WARP-ID +DO
    I FEATURES 32 CEIL/ /MOD  SWAP 32 * LANE + { row feature }
    first row + place-of  feature D < AND IF  kv-head SWAP feature KEYS[]@  ELSE  2DROP 0.0  THEN
    feature FEATURES < IF  row feature panel PANEL!  ELSE  DROP  THEN
    4 +LOOP ;

: gather-values { first panel is-careful -- }
  TILE-KV V-FEATURES 32 CEIL/ *  WARP-ID +DO
    I V-FEATURES 32 CEIL/ /MOD  SWAP 32 *  DUP LANE + { row column feature }
    first row + place-of  feature DV < AND IF  kv-head SWAP feature VALUES[]@  ELSE  2DROP 0.0  THEN
    is-careful IF  first row + column MADE-FINITE  THEN
    feature V-FEATURES < IF  row feature panel PANEL!  ELSE  DROP  THEN
    4 +LOOP ;

: send-queries ( -- )  Q-PIPE RESERVE { stage }  entry head first-row 0 stage Q-TILE QUERIES[]LOAD  stage SEND ;

: needs-gathering { key -- flag }  LOAD-ROWS 0=  GATHERS-LAST key TILE-KV + filled > AND  OR ;

: send-keys { key -- }
  K-PIPE RESERVE { stage }
  key stage K-TILE  key needs-gathering IF  gather-keys  ELSE  load-keys  THEN
  stage SEND ;

\ Clearing the key's low bits changes nothing, but shows the compiler that the copy is aligned.
: send-mask { key -- }
  key -32 AND { left }
  MASK-PIPE RESERVE { stage }  entry head first-row left stage MASK-TILE STAGED-MASK[]LOAD  stage SEND ;

: send-values { key is-careful -- }
  V-PIPE RESERVE { stage }
  key stage V-TILE  key needs-gathering is-careful OR IF  is-careful gather-values  ELSE  load-values  THEN
  stage SEND ;

\ A retry must take care over each tile that has a key that some row does not see.
: fetch { is-retry -- }
  HIDES-KEYS IF  EXPECT-FINITE  THEN
  send-queries
  tiles 0 +DO
    I key-of  HIDES-KEYS is-retry AND  I 0= I uncut >= OR IS-MASKED OR  AND { key is-careful }
    key send-keys
    STAGED-MASK? IF  key send-mask  THEN
    key is-careful send-values
  LOOP ;

\ The workers

\ The scale is applied in two factors: here, and as `folded` in the exponent's FMA.
: scored { product -- score }
  SOFTCAP? IF  product SCALE SOFTCAP ROUGH-TANH CAPPED-SCORE DROP EXIT  THEN
  ADDS-MASK IF  product SCALE SCORE  ELSE  product SCALE UNFOLDED F*  THEN ;

: folded ( -- f )  SCORES-EARLY IF  1.0  ELSE  SCALE FOLDED  THEN ;

: mask-at { n key -- x }
  key >U32 CAPACITY < IF  entry head  SAME-MASK IF 0 ELSE n row-at THEN  key MASK[]@  ELSE  0  THEN ;

\ Hides the keys that are outside each row's run. A score must have the scale's sign by then.
: cut { products key -- scores }
  0 TILE-Q 1 SUM-FILL EACH  DROP THIS-ROW run-of DROP  ENDEACH { firsts }
  firsts EACH  DROP THIS-ROW run-of NIP  ENDEACH { ends }
  products EACH
    scored  key THIS-COLUMN +  SKIPS-KEYS IF firsts ELEMENT ELSE 0 THEN  ends ELEMENT IS-AMONG SHOWN
  ENDEACH ;

: scores-of { products n is-cut -- scores }
  products  is-cut IF  n key-of cut  ELSE  SCORES-EARLY IF  EACH scored ENDEACH  THEN THEN
  MASK? IF  EACH  THIS-ROW n key-of THIS-COLUMN + mask-at WITH-MASK  ENDEACH  THEN
  STAGED-MASK? IF
    MASK-PIPE RECEIVE { stage }
    EACH  THIS-ROW THIS-COLUMN stage MASK-TILE PANEL@ WITH-MASK  ENDEACH
    stage RELEASE
  THEN ;

: rescale { sum factors -- sum' }  sum EACH  factors ELEMENT F*  ENDEACH ;

\ Turns scores into weights. The factors bring what has been summed so far to the rows' new top scores.
: softmax { scores tops totals -- weights tops' totals' factors }
  scores ROW-MAX EACH  folded SCALED  tops ELEMENT FMAX  ENDEACH { new-tops }
  tops EACH  new-tops ELEMENT F- FEXP2  ENDEACH { factors }
  new-tops EACH  folded RATE  ENDEACH { rates }
  scores EACH  rates ELEMENT  new-tops ELEMENT FNEGATE  FMA FEXP2  ENDEACH { weights }
  weights  new-tops
  weights ROW-SUM EACH  totals ELEMENT factors ELEMENT ROT FMA  ENDEACH
  factors ;

\ Each of these starts a product, and leaves the stage that it reads.
: start-scores { q -- scores k }         K-PIPE RECEIVE { k }  q Q-TILE k K-TILE TRANSPOSED MULTIPLY  k ;
: start-sums { sums weights -- sums v }  V-PIPE RECEIVE { v }  sums weights v V-TILE MULTIPLY-ADD  v ;

: finish ( sum stage -- sum )  SWAP SETTLE SWAP RELEASE ;

: first-step { sums tops totals q n -- sums' weights tops' totals' }
  q start-scores finish  n TRUE scores-of  tops totals softmax { weights new-tops new-totals factors }
  sums factors rescale  weights new-tops new-totals ;

\ Scores a tile's keys, and adds the values of the tile before it. The softmax runs while they are added.
: step { sums weights tops totals q n is-cut -- sums' weights' tops' totals' }
  q start-scores  sums weights start-sums  2SWAP finish
  n is-cut scores-of  tops totals softmax { new-weights new-tops new-totals factors }
  finish factors rescale  new-weights new-tops new-totals ;

: attend { sums tops totals q from to -- sums' tops' totals' }
  sums tops totals q from first-step
  uncut to MIN  from 1+ +DO  q I FALSE step  LOOP
  to  uncut from 1+ MAX +DO  q I TRUE step  LOOP
  2>R start-sums finish 2R> ;

: no-keys ( -- sums tops totals )
  0.0 TILE-Q V-FEATURES SUM-FILL  LOWEST-SCORE TILE-Q 1 SUM-FILL  0.0 TILE-Q 1 SUM-FILL ;

\ Sums of very many keys lose accuracy, unless each span of tiles is carried into a compensated total.
: attend-in-spans { sums tops totals q -- sums' tops' totals' }
  CARRIED  BID-Y GDIM-X * BID-X + TILE-Q * V-FEATURES *  []+ { carried }
  sums tops totals carried V-FEATURES START-CARRYING
  tiles 0 +DO
    q  I  I SPAN + tiles MIN  attend
    carried V-FEATURES  I SPAN + tiles >=  CARRY-SOFTMAX
  SPAN +LOOP
  >R 2SWAP 2DROP R> ;

: store-log-weights { tops totals -- }
  tops EACH
    folded TRUE-TOP totals ELEMENT STORED-LOG-WEIGHT
    first-row THIS-ROW + ROWS < IF  DUP BID-Y entry head first-row THIS-ROW + LOG-WEIGHTS[]!  THEN
  ENDEACH DROP ;

: work { is-retry -- }
  Q-PIPE RECEIVE { q }
  no-keys  CARRIED? IF  q attend-in-spans  ELSE  q 0 tiles attend  THEN { sums tops totals }
  q RELEASE
  sums  totals EACH NORMALISER ENDEACH  rescale
  HIDES-KEYS IF  is-retry IF  EACH THIS-ROW THIS-COLUMN RESTORE-NAN ENDEACH  ELSE  DUP NOTE-NON-FINITE  THEN THEN
  BID-Y entry head first-row 0 OUT[]STORE
  LOG-WEIGHTS? IF  tops totals store-log-weights  THEN ;

\ A value that is not finite spoils even the rows that give it no weight. The block then runs again without it.
FALSE BEGIN  { is-retry }
  LOADER IF  is-retry fetch  ELSE  is-retry work  THEN
  HIDES-KEYS IF  NEEDS-RETRY  ELSE  FALSE  THEN
  DUP 0= UNTIL DROP
LENGTHS? IF  entry LENGTHS[]@ TK CHECK-LENGTH  THEN
