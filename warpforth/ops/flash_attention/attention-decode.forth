\! kernel attention-decode -- attention for a few rows against a long cache, which it reads once
\! precision f32 fast
\! type T f32
\! type LENGTH i32
\! type PAGE i32
\! type M bool
\! hook WITH-MASK ( score x -- score' ) SHOWN
\! const CAUSAL TRUE
\! const PAGE-SIZE 4 -- SLOTS, if there is a TABLE
\! const D 4
\! const DV D
\! const PADS FALSE -- whether D and DV are only bounds, so that the kernel serves any narrower heads
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const WIDTH 1 -- the elements in one load or store
\! const HEIGHT 4 -- rows for a block
\! const GROUP-SIZE 4 -- neighbouring lanes that share a key: a power of two
\! const AHEAD 4 -- keys that a group fetches before it uses any
\! const GROUPS 32
\! const OWN D GROUP-SIZE WIDTH * CEIL/ WIDTH * -- a key's features for a lane
\! const OWN-V DV GROUP-SIZE WIDTH * CEIL/ WIDTH *
\! include "decoding.forth" GROUP-COUNT=GROUPS MOST-ROWS=HEIGHT FEATURE-COUNT="OWN-V GROUP-SIZE *"
\! param QUERIES T[BATCH,HEADS,TQ,K-WIDTH] strided
\! param KEYS T[PAGES,KV-HEADS,SLOTS,K-WIDTH] strided -- without a TABLE, a page for each entry of the batch
\! param VALUES T[PAGES,KV-HEADS,SLOTS,V-WIDTH] strided
\! param OUT T[BATCH,HEADS,TQ,V-WIDTH] strided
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
\! param K-WIDTH i32
\! param V-WIDTH i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! param WINDOW i32 optional
\! param SOFTCAP f32 optional
\! private QUERY f32[HEIGHT,OWN]
\! private KEY-PARTS T[AHEAD,OWN]
\! private VALUE-PARTS T[AHEAD,OWN-V]
\! private SCORES f32[AHEAD]
\! private SUMS f32[HEIGHT,OWN-V]
\! private TOPS f32[HEIGHT]
\! private TOTALS f32[HEIGHT]
\! private CARRIED f32[HEIGHT,OWN-V 2 +]
\! assert TABLE? 0=  SLOTS 1 MAX PAGE-SIZE =  OR -- PAGE-SIZE is not that of the cache
\! assert K-WIDTH D <= V-WIDTH DV <= AND  K-WIDTH D = V-WIDTH DV = AND  PADS SELECT -- the heads do not suit D and DV
\! grid BATCH KV-HEADS *  HEADS KV-HEADS / TQ * HEIGHT CEIL/ *  SPLITS
\! block GROUP-SIZE GROUPS fixed
\! input BATCH 1
\! input SPLITS 1
\! input PARTS 0
\! input LOG-WEIGHTS 0
\! input HEADS 1
\! input KV-HEADS 1
\! input PAGES 2
\! input SLOTS 4
\! input TABLE-WIDTH 1
\! input K-WIDTH 4
\! input V-WIDTH 4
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
\! expect OUT 16 17 18 19  18 19 20 21  22 23 24 25

\ The groups take the keys in turn, straight from global memory, with the features divided among their lanes.

: key-features ( -- n )    K-WIDTH D PADS SELECT ;
: value-features ( -- n )  V-WIDTH DV PADS SELECT ;

\ The feature of the head at which the lane's `n`th feature lies, where `n` is a multiple of WIDTH.
: feature ( n -- feature )  GROUP-SIZE * TID-X WIDTH * + ;

: nth-key { start n -- key }  start n GROUPS * + TID-Y + ;

\ Loads the lane's features of a row. Features past the end stay zero.
: fetch { source target features most -- }
  most GROUP-SIZE CEIL/ 0 UNROLL +DO
    I feature features < IF  source I feature []+  target I []+  WIDTH []MOVE  THEN
    WIDTH +LOOP ;

: locate { key -- number slot }
  TABLE? IF  ENTRY key PAGE-SIZE / TABLE[]@ PAGES CHECKED-PAGE  key PAGE-SIZE MOD  ELSE  ENTRY key  THEN ;

: group-total ( f -- f )  GROUP-SIZE 1- POPCOUNT 0 UNROLL +DO  DUP 1 I LSHIFT SHFL-XOR F+  LOOP ;

: dot { row n -- f }  0.0  OWN 0 UNROLL DO  row I QUERY[]@ n I KEY-PARTS[]@ ROT FMA  LOOP  group-total ;

: score-of { product row key -- score }
  SOFTCAP? IF  product SCALE SOFTCAP FALSE CAPPED-SCORE DROP  ELSE  product SCALE SCORE  THEN
  MASK? IF  row PLACE key NEAREST MASK[]@ WITH-MASK  THEN
  row key IF-SEEN ;

: accumulate { row start -- }
  row TOPS[]  DUP []@
  AHEAD 0 UNROLL DO  row I dot  row  start I nth-key  score-of  DUP I SCORES[]!  FMAX  LOOP
  RESCALING { factor }
  row TOTALS[]@ factor F*  row TOTALS[]!
  OWN-V 0 UNROLL DO  row I SUMS[]@ factor F*  row I SUMS[]!  LOOP
  AHEAD 0 UNROLL DO
    I SCORES[]@ NO-SCORE F<> IF
      I SCORES[]@ row TOPS[]@ F- FEXP2 { weight }
      weight row TOTALS[] +!
      OWN-V 0 UNROLL DO  weight J I VALUE-PARTS[]@ row I SUMS[]@ FMA  row I SUMS[]!  LOOP
    THEN
  LOOP ;

: carry-rows { is-last -- }
  HEIGHT 0 UNROLL DO  I 0 CARRIED[]  I TOPS[]@  I TOTALS[]  I 0 SUMS[] OWN-V  is-last CARRY-ROW  LOOP ;

: share-softmax { row -- }
  OWN-V 0 UNROLL DO  row I SUMS[]  TID-Y row I feature GROUP-SUM  WIDTH []MOVE  WIDTH +LOOP
  TID-X 0= IF  row TOPS[]@ row TOTALS[]@ TID-Y row SHARE-WEIGHT  THEN ;

HEADS KV-HEADS TQ FIND-ROWS
LENGTHS? IF  ENTRY LENGTHS[]@ TK CHECKED-LENGTH  ELSE  TK  THEN
CAUSAL  WINDOW? IF  WINDOW  ELSE  0  THEN  GROUPS FEWEST-KEYS FIND-KEYS
TID-Y BDIM-X * TID-X + { thread }
IS-SPARE IF  thread ROW-COUNT < IF  NO-SCORE thread BATCH HEADS PART-ROW LOG-WEIGHTS[]!  THEN  EXIT  THEN

HEIGHT 0 UNROLL DO
  I PLACE 0 QUERIES[]  I 0 QUERY[]  key-features D fetch
  NO-SCORE I TOPS[]!  NO-SCORE I 0 CARRIED[]!
LOOP

END-KEY FIRST-KEY +DO
  AHEAD 0 UNROLL DO
    J I nth-key NEAREST locate { number slot }
    number KV-HEAD slot 0 KEYS[]    I 0 KEY-PARTS[]    key-features D fetch
    number KV-HEAD slot 0 VALUES[]  I 0 VALUE-PARTS[]  value-features DV fetch
  LOOP
  HEIGHT 0 UNROLL DO  I J accumulate  LOOP
  LONG IF  I GROUPS AHEAD * / CARRY-DUE IF  FALSE carry-rows  THEN THEN
GROUPS AHEAD * +LOOP
LONG IF  TRUE carry-rows  THEN

HEIGHT 0 UNROLL DO  I share-softmax  LOOP  BARRIER
ROW-COUNT value-features * thread +DO
  I >U32 value-features >U32 /MOD { column row }
  row column MERGE-GROUPS { mean weight }
  SPLITS 1 = IF
    mean  row PLACE column OUT[]!
    LSE?  column 0=  AND IF  weight  row PLACE LSE[]!  THEN
  ELSE
    row BATCH HEADS PART-ROW { part }
    mean  part V-WIDTH * column + PARTS[]!
    column 0= IF  weight part LOG-WEIGHTS[]!  THEN
  THEN
BDIM-X BDIM-Y * +LOOP
