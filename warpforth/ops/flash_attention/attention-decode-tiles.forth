\! kernel attention-decode-tiles -- `attention-decode` for halves, with a KV head's rows on the tensor cores
\! precision f32 fast
\! type T f16
\! type LENGTH i32
\! type PAGE i32
\! type M bool
\! hook WITH-MASK ( score x -- score' ) SHOWN
\! const CAUSAL TRUE
\! const PAGE-SIZE 4 -- SLOTS, if there is a TABLE
\! const D 16 -- a multiple of 16, as DV is
\! const DV D
\! const HEIGHT 4 -- rows for a block: at most 16
\! const WARPS 4
\! const STAGES 2
\! include tiles
\! include "decoding.forth" GROUP-COUNT=WARPS MOST-ROWS=HEIGHT FEATURE-COUNT=DV
\! param QUERIES T[BATCH,HEADS,TQ,D] strided
\! param KEYS T[PAGES,KV-HEADS,SLOTS,D] strided -- without a TABLE, a page for each entry of the batch
\! param VALUES T[PAGES,KV-HEADS,SLOTS,DV] strided
\! param OUT T[BATCH,HEADS,TQ,DV] strided
\! param LSE f32[BATCH,HEADS,TQ] optional
\! param PARTS f32[] -- takes the place of OUT, once for each split, if there are several
\! param LOG-WEIGHTS f32[] -- and this of LSE
\! param LENGTHS LENGTH[BATCH] strided optional -- the keys of each entry, up to TK
\! param TABLE PAGE[BATCH,TABLE-WIDTH] strided optional
\! param MASK M[BATCH,HEADS,TQ,MASK-WIDTH] strided optional
\! param BATCH i32
\! param SPLITS i32 -- of the keys
\! param HEADS i32
\! param KV-HEADS i32
\! param PAGES i32
\! param SLOTS i32
\! param TABLE-WIDTH i32
\! param MASK-WIDTH i32
\! param FEWEST-KEYS i32 -- in a split
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! param WINDOW i32 optional
\! param SOFTCAP f32 optional
\! shared QUERY-TILES T[16,D 8 +] -- padded, so that eight rows lie in different banks
\! shared KEY-TILES T[WARPS,STAGES,16,D 8 +]
\! shared VALUE-TILES T[WARPS,STAGES,16,DV 8 +]
\! private SUMS f32.acc[DV 16 /]
\! private TOPS f32[2] -- of the lane's upper row and its lower
\! private TOTALS f32[2] -- of the lane's own columns
\! private FIRST-PAGES PAGE[STAGES]
\! assert TABLE? 0=  SLOTS 1 MAX PAGE-SIZE =  OR -- PAGE-SIZE is not that of the cache
\! grid BATCH KV-HEADS *  HEADS KV-HEADS / TQ * HEIGHT CEIL/ *  SPLITS
\! block 32 WARPS fixed
\! input BATCH 1
\! input SPLITS 1
\! input PARTS 0
\! input LOG-WEIGHTS 0
\! input HEADS 1
\! input KV-HEADS 1
\! input PAGES 2
\! input SLOTS 4
\! input TABLE-WIDTH 1
\! input TQ 3
\! input TK 4
\! input FEWEST-KEYS 0
\! input SCALE 0.5
\! input WINDOW 2
\! input SOFTCAP none
\! input MASK none
\! input LENGTHS 3
\! input TABLE 1
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights. The keys are the first three of page 1, and each row is the mean of its last two values.
\! expect OUT 64 65 66 ... 101 102 103

\ The warps take tiles of 16 keys in turn. Each copies its own into a ring of stages, so none waits for another, and
\ the copies in flight need no registers. Every key is looked up by itself, so a tile may cross any number of pages.

WARPS 16 * CONSTANT STEP

\ Fetching

\ The page of one of the tile's keys: lane `n` has that of key `n`.
: look-up { start -- number }  TABLE? IF  ENTRY  start LANE 15 AND + NEAREST PAGE-SIZE /  TABLE[]@  ELSE  0  THEN ;

\ Eight lanes copy a row, so a warp copies four.
: row-of-four ( -- n )  LANE 3 RSHIFT ;
: copy-row { source target features -- }
  features 0 UNROLL DO
    LANE 7 AND 8 * I + { feature }
    feature features < IF  source feature []+  target feature []+  COPY-ASYNC  THEN
    64 +LOOP ;

: fetch-queries ( -- )
  16  TID-Y 4 * row-of-four +  +DO  I PLACE 0 QUERIES[]  I 0 QUERY-TILES[]  D copy-row  WARPS 4 * +LOOP
  COPY-COMMIT ;

: fetch { start looked-up stage -- }
  start END-KEY < IF
    TABLE? IF  looked-up PAGES CHECKED-PAGE  ELSE  0  THEN { numbers }
    16 0 UNROLL DO
      I row-of-four + { n }
      start n + NEAREST  TABLE? IF  PAGE-SIZE MOD  numbers n SHFL  ELSE  ENTRY  THEN { slot number }
      number KV-HEAD slot 0 KEYS[]    TID-Y stage n 0 KEY-TILES[]    D copy-row
      number KV-HEAD slot 0 VALUES[]  TID-Y stage n 0 VALUE-TILES[]  DV copy-row
    4 +LOOP
  THEN
  COPY-COMMIT ;

\ Scores

: score-of { product row key -- score }
  SOFTCAP? IF  product SCALE SOFTCAP FALSE CAPPED-SCORE DROP  ELSE  product SCALE SCORE  THEN
  MASK? IF  row PLACE key NEAREST MASK[]@ WITH-MASK  THEN
  row key IF-SEEN ;

\ The place of a lane's `n`th element of an accumulator.
: row-of ( n -- row )  2 AND 4 * TILE-ROW + ;
: column-of { n -- column }  n 1 AND  n 4 AND 2* +  TILE-COLUMN + ;

: tile-scores { start stage -- acc }
  TILE-ZERO  D 0 UNROLL DO
    0 I QUERY-TILES[] D 8 + TILE-A@  TID-Y stage 0 I KEY-TILES[] D 8 + TILE-BT@  TILE-MMA
  16 +LOOP
  TILE>FLOATS  8 0 UNROLL DO  7 ROLL  I row-of  I column-of start +  score-of  LOOP  FLOATS>TILE ;

\ Values

: times-values { acc left stage n -- acc' }  acc left  TID-Y stage 0 n 16 * VALUE-TILES[] DV 8 + TILE-B@  TILE-MMA ;

: add-values { weights stage -- }
  weights VALUE-TILES TILE>A { left }
  DV 16 / 0 UNROLL DO  I SUMS[]@ left stage I times-values  I SUMS[]!  LOOP ;

\ A weight of zero does not cancel a NaN or an infinity. So a tile that has one, and keys that some row does not see,
\ is added one key at a time.

: any-hidden? ( scores -- flag )  TILE>FLOATS  FMIN FMIN FMIN FMIN FMIN FMIN FMIN  NO-SCORE F> 0= BALLOT ;

: any-non-finite? { stage -- flag }
  TILE-ZERO VALUE-TILES TILE>A { zeros }
  TILE-ZERO  DV 16 / 0 UNROLL DO  zeros stage I times-values  LOOP  TILE-LANE-SUM DROP F0<> BALLOT ;

: in-column { acc n -- upper lower }
  acc TILE>FLOATS  LANE 28 AND n 2/ 3 AND +  { a b c d' e f g h owner }
  f e n 1 AND SELECT  b a n 1 AND SELECT  n 8 AND SELECT  owner SHFL
  h g n 1 AND SELECT  d' c n 1 AND SELECT  n 8 AND SELECT  owner SHFL ;

: add-if-seen { sum exponent x -- sum' }  sum  exponent FEXP2 x sum FMA  exponent NO-SCORE F= SELECT ;

: add-seen-values { exponents stage -- }
  16 0 DO
    exponents I in-column  TID-Y stage I 0 VALUE-TILES[]  { upper lower source }
    DV 16 / 0 UNROLL DO
      I SUMS[]@ TILE>FLOATS
      8 0 UNROLL DO  7 ROLL  lower upper I 2 AND SELECT  source J 16 * I column-of + []+ []@  add-if-seen  LOOP
      FLOATS>TILE I SUMS[]!
    LOOP
  LOOP ;

\ The running softmax

\ Raises the top of one of the lane's two rows, and gives the factor for that row's sums.
: raise { greatest half -- factor }
  half TOPS[]  DUP []@ greatest FMAX  RESCALING
  DUP half TOTALS[]@ F*  half TOTALS[]! ;

: accumulate { scores stage -- }
  scores TILE-ROW-MAX  1 raise SWAP 0 raise { lower upper }
  DV 16 / 0 UNROLL DO  I SUMS[]@ upper lower TILE-ROW*  I SUMS[]!  LOOP
  scores  0 TOPS[]@ BASELINE FNEGATE  1 TOPS[]@ BASELINE FNEGATE  TILE-ROW+  DUP TILE-EXP2 { exponents weights }
  weights TILE-LANE-SUM  1 TOTALS[] +!  0 TOTALS[] +!
  scores any-hidden? IF  stage any-non-finite?  ELSE  FALSE  THEN
  IF  exponents stage add-seen-values  ELSE  weights stage add-values  THEN ;

: share-softmax ( -- )
  DV 16 / 0 UNROLL DO  I SUMS[]@  TID-Y 0 I 16 * GROUP-SUM DV  HEIGHT 16 TILE-CORNER!  LOOP
  2 0 UNROLL DO
    I TOPS[]@  I TOTALS[]@ ROW-TOTAL  I 8 * TILE-ROW +  { top total row }
    row HEIGHT <  TILE-COLUMN 0=  AND IF  top total TID-Y row SHARE-WEIGHT  THEN
  LOOP ;

HEADS KV-HEADS TQ FIND-ROWS
LENGTHS? IF  ENTRY LENGTHS[]@ TK CHECKED-LENGTH  ELSE  TK  THEN
CAUSAL  WINDOW? IF  WINDOW  ELSE  0  THEN  STEP FEWEST-KEYS FIND-KEYS
TID-Y BDIM-X * TID-X + { thread }
IS-SPARE IF  thread ROW-COUNT < IF  NO-SCORE thread BATCH HEADS PART-ROW LOG-WEIGHTS[]!  THEN  EXIT  THEN

TID-Y 16 * FIRST-KEY + { own-first }
fetch-queries
own-first END-KEY < IF  STAGES 0 UNROLL DO  I STEP * own-first + look-up  I FIRST-PAGES[]!  LOOP  THEN
STAGES 0 UNROLL DO  I STEP * own-first +  I FIRST-PAGES[]@  I fetch  LOOP
NO-SCORE 0 TOPS[]!  NO-SCORE 1 TOPS[]!
STAGES COPY-WAIT  BARRIER

0 { stage }
END-KEY own-first +DO
  I STAGES STEP * +  DUP look-up { ahead looked-up }
  STAGES 1- COPY-WAIT  WARP-SYNC
  I stage tile-scores  stage accumulate
  WARP-SYNC  ahead looked-up stage fetch
  stage 1+ STAGES MOD TO stage
STEP +LOOP

share-softmax  BARRIER
ROW-COUNT DV * thread +DO
  I DV /MOD { column row }
  row column MERGE-GROUPS { mean weight }
  SPLITS 1 = IF
    mean  row PLACE column OUT[]!
    LSE?  column 0=  AND IF  weight  row PLACE LSE[]!  THEN
  ELSE
    row BATCH HEADS PART-ROW { part }
    mean  part DV * column + PARTS[]!
    column 0= IF  weight part LOG-WEIGHTS[]!  THEN
  THEN
BDIM-X BDIM-Y * +LOOP
