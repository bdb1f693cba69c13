\! kernel attention-scalar -- FlashAttention in f32 arithmetic, with four rows in each thread's registers
\! precision f32 fast
\! type T f32
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! type PAGE i32
\! type START i32
\! type M bool
\! hook WITH-MASK SHOWN -- or BIASED, for a mask of floats
\! const D 4
\! const DV D
\! const PADS FALSE -- whether D and DV are only bounds, so that the kernel serves any narrower heads
\! const CAUSAL TRUE
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const PAGE-SIZE 1
\! const WIDTH 1 -- the elements in one load of global memory, up to 4
\! const RUN 4 -- elements that a thread takes at once from a row in shared memory
\! const TILE-Q 64
\! const TILE-KV 32
\! const OWN-KEYS TILE-KV 16 /
\! const OWN-FEATURES DV 1 MAX 16 CEIL/
\! const FEATURES D 1 MAX 16 CEIL/ 16 *
\! const V-FEATURES OWN-FEATURES 16 *
\! const PITCH FEATURES 4 + -- padded, so that neighbouring rows lie in different banks
\! const V-PITCH V-FEATURES 4 +
\! const WEIGHT-PITCH TILE-KV 4 +
\! const CARRIES OWN-FEATURES 2 +
\! include "attention-common.forth"
\! param QUERIES T[BATCH,HEADS,ROWS,K-WIDTH] strided
\! param KEYS T[POOL,KV-HEADS,SLOTS,K-WIDTH] strided -- the entries of the batch, or the pages
\! param VALUES T[POOL,KV-HEADS,SLOTS,V-WIDTH] strided
\! param OUT RESULT[SPLITS,BATCH,HEADS,ROWS,V-WIDTH] strided
\! param LOG-WEIGHTS f32[] optional -- one for each row of OUT, if WEIGHS
\! param LENGTHS LENGTH[BATCH] strided optional -- the keys of each entry, up to TK
\! param TABLE PAGE[BATCH,PAGES] strided optional
\! param Q-STARTS START[STARTS] optional -- of packed sequences, in a batch of one
\! param K-STARTS START[STARTS] optional
\! param MASK M[BATCH,HEADS,ROWS,CAPACITY] strided optional
\! param WINDOW i32 optional
\! param SOFTCAP f32 optional
\! param BATCH i32
\! param HEADS i32
\! param ROWS i32
\! param POOL i32
\! param KV-HEADS i32
\! param SLOTS i32
\! param SPLITS i32
\! param WEIGHS bool
\! param PAGES i32
\! param STARTS i32
\! param CAPACITY i32
\! param K-WIDTH i32
\! param V-WIDTH i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! const HIDES-KEYS CAUSAL MASK? OR Q-STARTS? OR -- whether it loads keys that some row does not see
\! const SEES-PREFIX WINDOW? Q-STARTS? OR MASK? OR 0=
\! include "attention-non-finite.forth" HEIGHT=TILE-Q COLUMNS=V-FEATURES SEES=sees FROM-KEY-0=SEES-PREFIX
\! shared Q-TILE f32[TILE-Q,PITCH]
\! shared K-TILE f32[TILE-KV,PITCH]
\! shared V-TILE f32[TILE-KV,V-PITCH]
\! shared WEIGHTS f32[TILE-Q,WEIGHT-PITCH]
\! private LEFT f32[4,RUN]
\! private RIGHT f32[RUN]
\! private SCORES f32[4,OWN-KEYS]
\! private SUMS f32[4,OWN-FEATURES]
\! private TOPS f32[4]
\! private TOTALS f32[4] -- the total weight of the thread's own keys
\! private CARRIED f32[4,CARRIES]
\! private FIRSTS i32[4] -- of the keys that each row sees
\! private ENDS i32[4]
\! assert K-WIDTH D <= V-WIDTH DV <= AND  K-WIDTH D = V-WIDTH DV = AND  PADS SELECT -- the heads do not suit D and DV
\! grid BATCH HEADS * ROWS TILE-Q CEIL/ *  SPLITS
\! block 16 TILE-Q 4 / fixed
\! input BATCH 1
\! input HEADS 1
\! input ROWS 3
\! input POOL 1
\! input KV-HEADS 1
\! input SLOTS 3
\! input SPLITS 1
\! input WEIGHS true
\! input K-WIDTH 4
\! input V-WIDTH 4
\! input TQ 3
\! input TK 3
\! input SCALE 0.5
\! input WINDOW 2
\! input LENGTHS none
\! input TABLE none
\! input Q-STARTS none
\! input K-STARTS none
\! input MASK none
\! input SOFTCAP none
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights, so row r is the mean of the rows r - 1 and r of VALUES.
\! expect OUT 0 1 2 3  2 3 4 5  6 7 8 9

\ A block handles TILE-Q rows of one head, and walks along the keys a tile at a time. Sixteen neighbouring
\ threads share four rows. Each scores every sixteenth key for them, and then sums every sixteenth feature.

: key-features ( -- n )    K-WIDTH D PADS SELECT ;
: value-features ( -- n )  V-WIDTH DV PADS SELECT ;
: padded ( features -- n )  1 MAX 15 + -16 AND ;
: divided { n features -- feature row }  n >U32 features padded >U32 /MOD ;

: own-row ( n -- row )  TID-Y 4 * + ;
: own ( n -- key-or-feature )  16 * TID-X + ;
: rank ( -- n )  TID-Y 16 * TID-X + ;
: threads ( -- n )  TILE-Q 4 * ;

: row-greatest ( f -- f )  4 0 UNROLL DO  DUP 1 I LSHIFT SHFL-XOR FMAX  LOOP ;
: row-total ( f -- f )     4 0 UNROLL DO  DUP 1 I LSHIFT SHFL-XOR F+    LOOP ;

: reach ( -- n )  WINDOW? IF  WINDOW  ELSE  0  THEN ;

ROWS TILE-Q BLOCK-ROWS VALUE first-row  HEADS KV-HEADS SPLIT-HEAD  VALUE kv-head  VALUE head  VALUE entry
LENGTHS? IF  entry LENGTHS[]@ TK WITHIN-CACHE  ELSE  TK  THEN VALUE filled

\ Rows past the last stand for it.
: row-at { n -- row }  first-row n + ROWS 1- MIN ;

: keys-seen-by { query -- first end }
  Q-STARTS? K-STARTS? AND IF
    query Q-STARTS K-STARTS STARTS 1- ROWS SLOTS CAUSAL reach PACKED-KEYS-SEEN
  ELSE
    query TQ filled CAUSAL reach KEYS-SEEN
  THEN ;

: run-of { n -- first end }  n row-at TQ QUERY-OF keys-seen-by ;

: masked { score n key first end -- score' }
  key first end IS-AMONG { is-among }
  score  MASK? IF  is-among IF  entry head n row-at key MASK[]@ WITH-MASK  THEN THEN  is-among SHOWN ;

: sees { n key -- flag }  0.0 n key n run-of masked NO-SCORE F<> ;

\ Some row sees each key from `least` to `most`, and by its place every row sees those from `all-from` to `all-to`.
first-row TILE-Q 1- row-at TQ QUERY-RANGE
keys-seen-by  VALUE most  VALUE all-from
keys-seen-by  VALUE all-to  VALUE least
most least - 0 MAX TILE-KV SPLIT-KEYS  least + VALUE end-key  least + VALUE first-key

\ Where a key lies in KEYS and VALUES, and whether it is there.
: place-of { key -- page slot flag }
  TABLE? IF
    key >U32 PAGE-SIZE /MOD { slot index }
    key end-key < IF  entry index TABLE[]@  ELSE  -1  THEN  slot  OVER POOL U<
  ELSE
    entry key  key end-key <
  THEN ;

: zeros { target -- }  WIDTH 0 UNROLL DO  0.0 target I []+ []!  LOOP ;

: fetch-queries ( -- )
  TILE-Q key-features padded * rank WIDTH * +DO
    I key-features divided  2DUP SWAP Q-TILE[] { feature n target }
    feature key-features < IF  entry head n row-at feature QUERIES[] target WIDTH []MOVE  ELSE  target zeros  THEN
    threads WIDTH * +LOOP ;

: fetch-keys { start -- }
  TILE-KV key-features padded * rank WIDTH * +DO
    I key-features divided  2DUP SWAP K-TILE[] { feature n target }
    start n + place-of { page slot is-there }
    feature key-features < is-there AND
    IF  page kv-head slot feature KEYS[] target WIDTH []MOVE  ELSE  target zeros  THEN
    threads WIDTH * +LOOP ;

: fetch-values { start -- }
  TILE-KV value-features padded * rank WIDTH * +DO
    I value-features divided  2DUP SWAP V-TILE[] { feature n target }
    start n + place-of { page slot is-there }
    feature value-features < is-there AND
    IF  page kv-head slot feature VALUES[] target WIDTH []MOVE  ELSE  target zeros  THEN
    threads WIDTH * +LOOP ;

\ The warps take the tile's keys in turn.
: make-values-finite { start -- }
  TILE-KV WARP-ID +DO
    value-features padded 0 DO  I LANE + { feature }
      feature value-features padded < IF  J feature V-TILE[]@  ELSE  0.0  THEN { x }
      x start J + I MADE-FINITE x F<> IF  0.0 J feature V-TILE[]!  THEN
    32 +LOOP
    threads 32 / +LOOP ;

\ Adds to one sum of each row, in a column of `sums`, the dot product of that row's LEFT with RIGHT.
: add-products { sums stride -- }
  4 0 UNROLL DO
    sums I stride * []+ { sum }
    sum []@  RUN 0 UNROLL DO  J I LEFT[]@ I RIGHT[]@ ROT FMA  LOOP  sum []!
  LOOP ;

: multiply-keys ( -- )
  4 0 UNROLL DO  OWN-KEYS 0 UNROLL DO  0.0 J I SCORES[]!  LOOP LOOP
  key-features RUN CEIL/ 0 +DO  I RUN * { feature }
    4 0 UNROLL DO  I own-row feature Q-TILE[]  I 0 LEFT[]  RUN []MOVE  LOOP
    OWN-KEYS 0 UNROLL DO  I own feature K-TILE[] RIGHT RUN []MOVE  0 I SCORES[] OWN-KEYS add-products  LOOP
  LOOP ;

\ Turns a row's scores into weights, and rescales its sums if its top score has risen.
: update-softmax { row start -- }
  row TOPS[]@ DUP { before }
  OWN-KEYS 0 UNROLL DO
    row I SCORES[]@ SCALE  SOFTCAP? IF  SOFTCAP FALSE CAPPED-SCORE DROP  ELSE  SCORE  THEN
    row own-row  start I own +  row FIRSTS[]@ row ENDS[]@ masked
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
      I 16 * value-features < IF
        RUN 0 UNROLL DO  key I + J own V-TILE[]@  I RIGHT[]!  LOOP
        0 I SUMS[] OWN-FEATURES add-products
      THEN
    LOOP
    RUN +LOOP ;

: carry-rows { is-last -- }
  4 0 UNROLL DO  I 0 CARRIED[]  I TOPS[]@  I TOTALS[]  I 0 SUMS[] OWN-FEATURES  is-last CARRY-ROW  LOOP ;

: store { n -- }
  first-row n own-row +  n TOTALS[]@ row-total  { row total }
  row ROWS < IF
    OWN-FEATURES 0 UNROLL DO
      I own value-features < IF
        n I SUMS[]@ total NORMALISER F*
        HIDES-KEYS IF  n own-row I own RESTORE-NAN  THEN
        BID-Y entry head row I own OUT[]!
      THEN
    LOOP
    LOG-WEIGHTS?  TID-X 0= WEIGHS AND  AND IF
      n TOPS[]@ total STORED-LOG-WEIGHT  BID-Y BATCH * entry +  HEADS * head +  ROWS * row + LOG-WEIGHTS[]!
    THEN
  THEN ;

4 0 UNROLL DO
  NO-SCORE I TOPS[]!  NO-SCORE I 0 CARRIED[]!
  I own-row run-of  end-key MIN OVER MAX I ENDS[]!  I FIRSTS[]!
LOOP
HIDES-KEYS IF  NONE-SPOILT  THEN
fetch-queries
BARRIER

end-key first-key +DO
  I fetch-keys  I fetch-values
  BARRIER
  HIDES-KEYS  MASK? I all-from < OR I TILE-KV + all-to > OR  AND IF  I make-values-finite  BARRIER  THEN
  multiply-keys
  4 0 UNROLL DO  I J update-softmax  LOOP
  WARP-SYNC add-values
  LONG IF  I TILE-KV + end-key >= carry-rows  THEN  \ each tile adds enough terms to be worth a carry
  BARRIER
TILE-KV +LOOP
4 0 UNROLL DO  I store  LOOP
LENGTHS? IF  entry LENGTHS[]@ TK CHECK-LENGTH  THEN
