\! kernel attention-scalar -- FlashAttention in f32 arithmetic, with four rows in each thread's registers
\! precision f32 fast
\! include "attention-common.forth"
\! type T f32
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! const D 4
\! const CAUSAL TRUE
\! const RAGGED FALSE
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const WIDTH 1 -- the elements in one load or store of global memory, up to 4
\! const RUN 4 -- elements that a thread takes at once from a row in shared memory
\! const TILE-Q 64
\! const TILE-KV 32
\! const OWN-KEYS TILE-KV 16 /
\! const OWN-FEATURES D 16 CEIL/
\! const FEATURES OWN-FEATURES 16 *
\! const PITCH FEATURES 4 + -- padded, so that neighbouring rows lie in different banks
\! const WEIGHT-PITCH TILE-KV 4 +
\! const CARRIES OWN-FEATURES 2 +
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
\! shared Q-TILE f32[TILE-Q,PITCH]
\! shared K-TILE f32[TILE-KV,PITCH]
\! shared V-TILE f32[TILE-KV,PITCH]
\! shared WEIGHTS f32[TILE-Q,WEIGHT-PITCH]
\! shared FIRST-BAD i32[FEATURES]
\! private LEFT f32[4,RUN]
\! private RIGHT f32[RUN]
\! private SCORES f32[4,OWN-KEYS]
\! private SUMS f32[4,OWN-FEATURES]
\! private TOPS f32[4]
\! private TOTALS f32[4] -- the total weight of the thread's own keys
\! private CARRIED f32[4,CARRIES]
\! private VISIBLE i32[4]
\! grid HEADS ROWS TILE-Q CEIL/ *  SPLITS
\! block 16 TILE-Q 4 / fixed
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

\ A block handles TILE-Q rows of one KV head, and walks along the keys a tile at a time. Sixteen neighbouring
\ threads share four rows. Each scores every sixteenth key for them, and then sums every sixteenth feature.

: own-row ( n -- row )  TID-Y 4 * + ;
: own ( n -- key-or-feature )  16 * TID-X + ;
: rank ( -- n )  TID-Y 16 * TID-X + ;
: threads ( -- n )  TILE-Q 4 * ;

: row-greatest ( f -- f )  4 0 UNROLL DO  DUP 1 I LSHIFT SHFL-XOR FMAX  LOOP ;
: row-total ( f -- f )     4 0 UNROLL DO  DUP 1 I LSHIFT SHFL-XOR F+    LOOP ;

\ Fills a tile from the first `rows` rows at `source`, and then with zeros.
: fetch { source rows tile height -- }
  height FEATURES * rank WIDTH * +DO
    I FEATURES /MOD { feature row }
    tile row PITCH * feature + []+ { target }
    row rows <  feature D <  AND IF
      source row D * feature + []+  target  WIDTH []MOVE
    ELSE
      WIDTH 0 UNROLL DO  0.0 target I []+ []!  LOOP
    THEN
    threads WIDTH * +LOOP ;

\ Zeroes the NaNs and infinities among the values that this thread fetched.
: zero-non-finite-values { start -- }
  TILE-KV FEATURES * rank WIDTH * +DO
    I FEATURES /MOD { feature key }
    feature WIDTH + feature DO  key I V-TILE[]  start key +  I FIRST-BAD[]  ZERO-IF-NON-FINITE  LOOP
    threads WIDTH * +LOOP ;

\ Adds to one sum of each row, in a column of `sums`, the dot product of that row's LEFT with RIGHT.
: add-products { sums stride -- }
  4 0 UNROLL DO
    sums I stride * []+ { sum }
    sum []@  RUN 0 UNROLL DO  J I LEFT[]@ I RIGHT[]@ ROT FMA  LOOP  sum []!
  LOOP ;

: score ( -- )
  4 0 UNROLL DO  OWN-KEYS 0 UNROLL DO  0.0 J I SCORES[]!  LOOP LOOP
  D RUN CEIL/ 0 DO  I RUN * { feature }
    4 0 UNROLL DO  I own-row feature Q-TILE[]  I 0 LEFT[]  RUN []MOVE  LOOP
    OWN-KEYS 0 UNROLL DO  I own feature K-TILE[] RIGHT RUN []MOVE  0 I SCORES[] OWN-KEYS add-products  LOOP
  LOOP ;

\ Turns a row's scores into weights, and rescales its sums if its top score has risen.
: update-softmax { row start -- }
  row TOPS[]@ DUP { before }
  OWN-KEYS 0 UNROLL DO
    row I SCORES[]@ SCALE LOG2-E F* F*  NO-SCORE  start I own + row VISIBLE[]@ < SELECT
    DUP row I SCORES[]!  FMAX
  LOOP
  row-greatest { top }
  top row TOPS[]!
  before top BASELINE F- FEXP2 { factor }
  OWN-FEATURES 0 UNROLL DO  row I SUMS[]@ factor F*  row I SUMS[]!  LOOP
  row TOTALS[]@ factor F*
  OWN-KEYS 0 UNROLL DO  row I SCORES[]@ top BASELINE F- FEXP2  DUP row own-row I own WEIGHTS[]!  F+  LOOP
  row TOTALS[]! ;

: add-values ( -- )
  TILE-KV 0 DO  I { key }
    4 0 UNROLL DO  I own-row key WEIGHTS[]  I 0 LEFT[]  RUN []MOVE  LOOP
    OWN-FEATURES 0 UNROLL DO
      RUN 0 UNROLL DO  key I + J own V-TILE[]@  I RIGHT[]!  LOOP
      0 I SUMS[] OWN-FEATURES add-products
    LOOP
    RUN +LOOP ;

: carry-rows { is-last -- }
  4 0 UNROLL DO  I 0 CARRIED[]  I TOPS[]@  I TOTALS[]  I 0 SUMS[] OWN-FEATURES  is-last CARRY-ROW  LOOP ;

: store { head first n -- }
  first n own-row +  n TOTALS[]@ row-total  { row total }
  row ROWS < IF
    OWN-FEATURES 0 UNROLL DO
      I own D < IF
        n I SUMS[]@ total NORMALISER F*
        CAUSAL IF  n VISIBLE[]@ I own FIRST-BAD[] RESTORE-NAN  THEN
        BID-Y head row I own OUT[]!
      THEN
    LOOP
    SPLITS 1 >  TID-X 0=  AND IF  n TOPS[]@ total LOG-WEIGHT  BID-Y HEADS * head + ROWS * row + LOG-WEIGHTS[]!  THEN
  THEN ;

ROWS TILE-Q BLOCK-ROWS { head first }
head HEADS LENGTHS BATCH TK RAGGED FILLED-KEYS { filled }
filled TILE-KV SPLIT-KEYS { start-key end }
first  first TILE-Q + ROWS MIN 1-  TQ filled CAUSAL VISIBLE-RANGE  end MIN SWAP end MIN  { most fewest }

4 0 UNROLL DO
  NO-SCORE I TOPS[]!  NO-SCORE I 0 CARRIED[]!
  first I own-row +  TQ filled CAUSAL VISIBLE-KEYS most MIN  I VISIBLE[]!
LOOP
CAUSAL IF  FEATURES rank +DO  NO-KEY I FIRST-BAD[]!  threads +LOOP  THEN
head first 0 QUERIES[]  ROWS first -  Q-TILE TILE-Q fetch
BARRIER

most start-key +DO
  head I 0 KEYS[]    most I -  K-TILE TILE-KV fetch
  head I 0 VALUES[]  most I -  V-TILE TILE-KV fetch
  CAUSAL  I TILE-KV + fewest >  AND IF  I zero-non-finite-values  THEN
  BARRIER
  score
  4 0 UNROLL DO  I J update-softmax  LOOP
  WARP-SYNC add-values
  LONG IF  I TILE-KV + most >= carry-rows  THEN  \ each tile adds enough terms to be worth a carry
  BARRIER
TILE-KV +LOOP
4 0 UNROLL DO  head first I store  LOOP
head HEADS LENGTHS BATCH TK RAGGED CHECK-KV-LEN
