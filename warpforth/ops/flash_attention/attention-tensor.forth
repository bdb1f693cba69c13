\! kernel attention-tensor -- FlashAttention-2 for f16 or bf16, on the tensor cores
\! precision f32 fast
\! include tiles
\! include "attention-common.forth"
\! include "../common/staging.forth"
\! type T f16
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! const D 4
\! const CAUSAL TRUE
\! const RAGGED FALSE
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const WIDTH 1 -- 8 if every row is 16-aligned
\! const TILE-Q 64
\! const TILE-KV 64
\! const STRIPS 1 -- the strips of 16 rows for each warp
\! const FEATURE-TILES D 16 CEIL/
\! const KEY-TILES TILE-KV 16 /
\! const FEATURES FEATURE-TILES 16 *
\! const PITCH FEATURES 8 +
\! param QUERIES T[HEADS,ROWS,D]
\! param KEYS T[HEADS,CAPACITY,D]
\! param VALUES T[HEADS,CAPACITY,D]
\! param OUT RESULT[SPLITS,HEADS,ROWS,D]
\! param LOG-WEIGHTS f32[] -- for each row of OUT, if there are several splits
\! param LENGTHS LENGTH[BATCH] -- if RAGGED, the keys of each entry, up to TK
\! param BATCH i32
\! param HEADS i32
\! param ROWS i32
\! param CAPACITY i32
\! param SPLITS i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! shared Q-TILE T[TILE-Q,PITCH]
\! shared K-TILE T[TILE-KV,PITCH]
\! shared V-TILE T[TILE-KV,PITCH]
\! shared FIRST-BAD i32[FEATURES]
\! private LEFT T.a[STRIPS]
\! private SCORES f32.acc[STRIPS,KEY-TILES]
\! private SUMS f32.acc[STRIPS,FEATURE-TILES]
\! private TOPS f32[STRIPS,2]
\! private TOTALS f32[STRIPS,2] -- the total weight of the lane's own columns
\! private CARRIED-SUMS f32[STRIPS,FEATURE-TILES,8]
\! private CARRIED-TOPS f32[STRIPS,2]
\! private CARRIED-TOTALS f32[STRIPS,2]
\! private VISIBLE i32[STRIPS,2]
\! grid HEADS ROWS TILE-Q CEIL/ *  SPLITS
\! block TILE-Q STRIPS / 2* fixed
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

\ A block handles TILE-Q rows of one KV head, and each warp a few strips of them. It walks along the keys a tile at a
\ time, copying the values while it scores the keys, and the next keys while it sums the values. The scores go
\ from one product to the next in registers.

: strip-row { strip -- n }  WARP-ID STRIPS * strip + 16 * ;

: fetch { source rows target height -- }  source D rows D target height FEATURES WIDTH STAGE-HALVES  COPY-COMMIT ;

: score ( -- )
  STRIPS 0 UNROLL DO  KEY-TILES 0 UNROLL DO  TILE-ZERO J I SCORES[]!  LOOP LOOP
  FEATURES 0 UNROLL DO  I { feature }
    STRIPS 0 UNROLL DO  I strip-row feature Q-TILE[] PITCH TILE-A@  I LEFT[]!  LOOP
    KEY-TILES 0 UNROLL DO
      I 16 * feature K-TILE[] PITCH TILE-BT@ { right }
      STRIPS 0 UNROLL DO  I J SCORES[]@  I LEFT[]@ right TILE-MMA  I J SCORES[]!  LOOP
    LOOP
  16 +LOOP
  STRIPS 0 UNROLL DO  KEY-TILES 0 UNROLL DO  J I SCORES[]@ SCALE LOG2-E F* TILE-SCALE  J I SCORES[]!  LOOP LOOP ;

: mask { start -- }
  STRIPS 0 UNROLL DO
    KEY-TILES 0 UNROLL DO
      start I 16 * + { first }
      J I SCORES[]@  J 0 VISIBLE[]@ first -  J 1 VISIBLE[]@ first -  NO-SCORE TILE-MASK  J I SCORES[]!
    LOOP
  LOOP ;

\ Zeroes the NaNs and infinities among the values that this thread copied, the only ones that it has waited for.
: zero-non-finite-values { start -- }
  TILE-KV FEATURES * TID-X WIDTH * +DO
    I FEATURES /MOD { feature key }
    feature WIDTH + feature DO  key I V-TILE[]  start key +  I FIRST-BAD[]  ZERO-IF-NON-FINITE  LOOP
    BDIM-X WIDTH * +LOOP ;

\ Raises a row's top score to at least `candidate`. Gives the factor that rescales the row's sums to the new top.
: raise-top { candidate strip half -- factor }
  strip half TOPS[]@  DUP candidate ROW-GREATEST FMAX { before top }
  top strip half TOPS[]!
  before top BASELINE F- FEXP2 { factor }
  strip half TOTALS[]@ factor F*  strip half TOTALS[]!
  factor ;

\ Turns a strip's scores into weights.
: update-softmax { strip -- }
  NO-SCORE NO-SCORE
  KEY-TILES 0 UNROLL DO  { upper lower }  strip I SCORES[]@ TILE-LANE-MAX  lower FMAX SWAP upper FMAX SWAP  LOOP
  strip 1 raise-top  SWAP strip 0 raise-top  { lower upper }
  FEATURE-TILES 0 UNROLL DO  strip I SUMS[]@ upper lower TILE-ROW*  strip I SUMS[]!  LOOP
  KEY-TILES 0 UNROLL DO
    strip I SCORES[]@  strip 0 TOPS[]@ BASELINE FNEGATE  strip 1 TOPS[]@ BASELINE FNEGATE  TILE-ROW+ TILE-EXP2
    DUP TILE-LANE-SUM  strip 1 TOTALS[] +!  strip 0 TOTALS[] +!
    strip I SCORES[]!
  LOOP ;

: add-values ( -- )
  KEY-TILES 0 UNROLL DO  I { tile }
    STRIPS 0 UNROLL DO  I tile SCORES[]@ V-TILE TILE>A  I LEFT[]!  LOOP
    FEATURE-TILES 0 UNROLL DO
      tile 16 * I 16 * V-TILE[] PITCH TILE-B@ { right }
      STRIPS 0 UNROLL DO  I J SUMS[]@  I LEFT[]@ right TILE-MMA  I J SUMS[]!  LOOP
    LOOP
  LOOP ;

: carry-total { strip half is-last -- factor }
  strip half CARRIED-TOPS[]  strip half TOPS[]@  RESCALING { factor }
  strip half TOTALS[]@  strip half CARRIED-TOTALS[]  factor is-last CARRY-RESCALED  strip half TOTALS[]!
  factor ;

: carry-strip { strip is-last -- }
  strip 0 is-last carry-total  strip 1 is-last carry-total  { upper lower }
  FEATURE-TILES 0 UNROLL DO
    strip I SUMS[]@ TILE>FLOATS
    8 0 UNROLL DO  7 ROLL  strip J I CARRIED-SUMS[]  lower upper I 2 AND SELECT  is-last CARRY-RESCALED  LOOP
    FLOATS>TILE  strip I SUMS[]!
  LOOP ;

\ Stores two neighbouring features of a row.
: store-pair { x y head row feature seen -- }
  row ROWS <  feature D <  AND IF
    CAUSAL IF  x seen feature FIRST-BAD[] RESTORE-NAN  y seen feature 1+ FIRST-BAD[] RESTORE-NAN  ELSE  x y  THEN
    BID-Y head row feature OUT[] { addr }
    WIDTH 1 > IF  addr []2!  ELSE  SWAP addr []!  feature 1+ D < IF  addr 1 []+ []!  ELSE  DROP  THEN THEN
  THEN ;

: store { head first strip -- }
  first strip strip-row + TILE-ROW + { row }
  strip 0 TOTALS[]@ ROW-TOTAL  strip 1 TOTALS[]@ ROW-TOTAL  { upper lower }
  FEATURE-TILES 0 UNROLL DO
    strip I SUMS[]@  upper NORMALISER lower NORMALISER TILE-ROW*  TILE>FLOATS
    I 16 * TILE-COLUMN + { feature }
    head row 8 + feature 8 + strip 1 VISIBLE[]@ store-pair
    head row     feature 8 + strip 0 VISIBLE[]@ store-pair
    head row 8 + feature     strip 1 VISIBLE[]@ store-pair
    head row     feature     strip 0 VISIBLE[]@ store-pair
  LOOP
  SPLITS 1 >  TILE-COLUMN 0=  AND IF
    BID-Y HEADS * head + ROWS * row + { place }
    row ROWS < IF      strip 0 TOPS[]@ upper LOG-WEIGHT  place LOG-WEIGHTS[]!      THEN
    row 8 + ROWS < IF  strip 1 TOPS[]@ lower LOG-WEIGHT  place 8 + LOG-WEIGHTS[]!  THEN
  THEN ;

ROWS TILE-Q BLOCK-ROWS { head first }
head HEADS LENGTHS BATCH TK RAGGED FILLED-KEYS { filled }
filled TILE-KV SPLIT-KEYS { start-key end }
first  first TILE-Q + ROWS MIN 1-  TQ filled CAUSAL VISIBLE-RANGE  end MIN SWAP end MIN  { most fewest }

STRIPS 0 UNROLL DO
  2 0 UNROLL DO
    NO-SCORE J I TOPS[]!  NO-SCORE J I CARRIED-TOPS[]!
    first J strip-row + TILE-ROW + I 8 * +  TQ filled CAUSAL VISIBLE-KEYS most MIN  J I VISIBLE[]!
  LOOP
LOOP
CAUSAL IF  FEATURES TID-X +DO  NO-KEY I FIRST-BAD[]!  BDIM-X +LOOP  THEN
start-key most < IF
  head first 0 QUERIES[]  ROWS first -   Q-TILE TILE-Q fetch
  head start-key 0 KEYS[]    most start-key -  K-TILE TILE-KV fetch
THEN
0 COPY-WAIT BARRIER

most start-key +DO
  I TILE-KV + { next }
  head I 0 VALUES[]  most I -  V-TILE TILE-KV fetch
  score
  0 COPY-WAIT
  next fewest > IF  I mask  CAUSAL IF  I zero-non-finite-values  THEN THEN
  BARRIER
  next most < IF  head next 0 KEYS[]  most next -  K-TILE TILE-KV fetch  THEN
  STRIPS 0 UNROLL DO  I update-softmax  LOOP
  add-values
  LONG IF
    I TILE-KV / CARRY-DUE  next most >=  OR IF  STRIPS 0 UNROLL DO  I  next most >=  carry-strip  LOOP  THEN
  THEN
  0 COPY-WAIT BARRIER
TILE-KV +LOOP
STRIPS 0 UNROLL DO  head first I store  LOOP
head HEADS LENGTHS BATCH TK RAGGED CHECK-KV-LEN
