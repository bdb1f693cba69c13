\! kernel attention-vectors -- attention on a processor's vectors, for any sizes of head
\! precision f32
\! type T f32
\! type LENGTH i32
\! type PAGE i32
\! type START i32
\! type M bool
\! hook WITH-MASK SHOWN -- or BIASED, for a mask of floats
\! const CAUSAL TRUE
\! const WIDTH 16 -- the lanes of a vector
\! const ROWS-AT-ONCE 0 -- if there are few, and otherwise 0
\! const FEW-ROWS ROWS-AT-ONCE 0>
\! const STEP 8 4 WIDTH 8 > SELECT -- as many as the registers allow
\! include "vector-softmax.forth" LANES=WIDTH TOGETHER=ROWS-AT-ONCE BAND=STEP ADJUSTED=adjusted KEY@=key-at VALUE@=value-at NEXT=fetch
\! param QUERIES T[BATCH,HEADS,TQ,D] strided
\! param KEYS T[POOL,KV-HEADS,SLOTS,D] strided -- the entries of the batch, or the pages
\! param VALUES T[POOL,KV-HEADS,SLOTS,DV] strided
\! param OUT T[BATCH,HEADS,TQ,DV] strided
\! param LSE f32[BATCH,HEADS,TQ] optional
\! param LENGTHS LENGTH[BATCH] strided optional -- the keys of each entry, up to TK
\! param TABLE PAGE[BATCH,PAGES] strided optional
\! param Q-STARTS START[STARTS] optional -- of packed sequences, in a batch of one
\! param K-STARTS START[STARTS] optional
\! param MASK M[BATCH,HEADS,TQ,CAPACITY] strided optional
\! param WINDOW i32 optional
\! param SOFTCAP f32 optional
\! param BATCH i32
\! param HEADS i32
\! param POOL i32
\! param KV-HEADS i32
\! param SLOTS i32
\! param PAGES i32
\! param STARTS i32
\! param CAPACITY i32
\! param D i32
\! param DV i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! param HEIGHT i32 -- a block's rows
\! shared ROW-HEADS i32[48]
\! shared ROW-QUERIES i32[48]
\! shared FIRSTS i32[48] -- of the keys that each row sees
\! shared ENDS i32[48]
\! shared KEY-PAGES i32[48]
\! shared KEY-SLOTS i32[48]
\! assert HEIGHT 1-  8 WIDTH 3 * FEW-ROWS SELECT U< -- a block has too many rows
\! assert D 1- DV 1- OR 256 U< -- a head has from 1 to 256 features
\! grid BATCH KV-HEADS *  HEADS KV-HEADS / TQ * HEIGHT CEIL/ *
\! block WIDTH fixed
\! input BATCH 1
\! input HEADS 1
\! input POOL 1
\! input KV-HEADS 1
\! input SLOTS 3
\! input D 4
\! input DV 4
\! input TQ 3
\! input TK 3
\! input SCALE 0.5
\! input HEIGHT 8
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

\ A block handles some rows of one KV head, and walks along the keys a tile at a time. The rows go by query and then by
\ head, so a block spans few queries, and its first and last rows bound the keys that it sees.

8192 CONSTANT MOST-UNCOMPENSATED
4 CONSTANT TILES-FOR-A-CARRY

HEADS >U32 KV-HEADS >U32 / VALUE sharers
\ Caches prefer the rows in their order, unless the last see the most keys.
CAUSAL IF  sharers TQ * HEIGHT BLOCK-ROWS  ELSE  BID-X sharers TQ * HEIGHT CEIL/ /MOD SWAP HEIGHT *  THEN
VALUE first-row  >U32 KV-HEADS >U32 /MOD VALUE entry  VALUE kv-head
sharers TQ * first-row - HEIGHT MIN VALUE rows
LENGTHS? IF  entry LENGTHS[]@  DUP TK CHECK-LENGTH  ELSE  TK  THEN VALUE filled
0 VALUE first-key  0 VALUE key-count  \ of the tile

: reach ( -- n )  WINDOW? IF  WINDOW  ELSE  0  THEN ;

: keys-seen-by { query -- first end }
  Q-STARTS? K-STARTS? AND IF
    query Q-STARTS K-STARTS STARTS 1- TQ SLOTS CAUSAL reach PACKED-KEYS-SEEN
  ELSE
    query TQ filled CAUSAL reach KEYS-SEEN
  THEN ;

\ Rows past the last stand for it.
: find-rows ( -- )
  rows 0 +DO  I TID-X + { row }
    row rows 1- MIN first-row + >U32 sharers >U32 /MOD { sharer query }
    kv-head sharers * sharer + row ROW-HEADS[]!  query row ROW-QUERIES[]!
    query keys-seen-by  row ENDS[]!  row FIRSTS[]!
    WIDTH +LOOP ;

: place-of { row -- entry head query }  entry  row ROW-HEADS[]@  row ROW-QUERIES[]@ ;

\ Keys past the tile's last stand for it.
: clamped ( n -- n' )  key-count 1- MIN ;

: find-pages ( -- )
  key-count 0 +DO  I TID-X + { n }
    n clamped first-key + >U32 SLOTS >U32 /MOD  entry SWAP TABLE[]@  DUP POOL CHECK-PAGE  n KEY-PAGES[]!  n KEY-SLOTS[]!
    WIDTH +LOOP ;

: slot-of { n -- page kv-head slot }
  TABLE? IF  n KEY-PAGES[]@ kv-head n KEY-SLOTS[]@  ELSE  entry kv-head first-key n +  THEN ;

: key-at { n feature -- x }    n slot-of feature KEYS[]@ ;
: value-at { n feature -- x }  n slot-of feature VALUES[]@ ;

\ This takes the rows to lie end to end.
: fetch { n is-value -- }
  TABLE? IF  EXIT  THEN
  is-value IF  0 slot-of 0 VALUES[] n []+ PREFETCH  ELSE  0 slot-of 0 KEYS[] TILE-KV D * n + []+ PREFETCH  THEN ;

: stage-queries ( -- )  PADDED-ROWS 0 +DO  I place-of 0 QUERIES[] D I STAGE-ROW  LOOP ;
: stage-keys ( -- )     key-count STEP ROUNDED-UP 0 +DO  I clamped slot-of 0 KEYS[] D I STAGE-ROW  LOOP ;
: stage-values ( -- )   key-count STEP ROUNDED-UP 0 +DO  I clamped slot-of 0 VALUES[] DV I STAGE-ROW  LOOP ;

\ A mask is staged as what it makes of a score of 0.
: stage-mask ( -- )
  PADDED-ROWS 0 +DO
    key-count 0 +DO  I TID-X + { n }
      n key-count < IF  0.0  J place-of first-key n + MASK[]@ WITH-MASK  ELSE  0.0  THEN  J n STAGED!
    WIDTH +LOOP
  LOOP ;

\ With a soft cap, the scale waits for it.
: early-scale ( -- f )  1.0  SOFTCAP? 0= IF  SCALE SCORE  THEN ;

: adjusted { score n slot key -- score' }
  score  SOFTCAP? IF  SCALE SOFTCAP FALSE CAPPED-SCORE DROP  THEN
  MASK? IF  n slot BIAS@  TUCK F+  SWAP NO-SCORE F<> SHOWN  THEN
  key first-key +  slot ROW-OF FIRSTS[]@  slot ROW-OF ENDS[]@  IS-AMONG SHOWN ;

: attend-to-tile ( -- )
  first-key rows 1- FIRSTS[]@ <  first-key key-count + 0 ENDS[]@ >  OR  MASK? OR { hides-keys }
  TABLE? IF  find-pages WARP-SYNC  THEN
  FEW-ROWS 0= IF  stage-keys WARP-SYNC  THEN
  key-count early-scale SCORE-KEYS WARP-SYNC
  MASK? IF  stage-mask  key-count TAKE-BIASES  THEN
  hides-keys SOFTCAP? OR FEW-ROWS OR IF  key-count ADJUST-SCORES  THEN
  FEW-ROWS 0= IF  stage-values  hides-keys IF  key-count MAKE-VALUES-FINITE  THEN THEN
  key-count MAKE-WEIGHTS WARP-SYNC
  key-count ADD-VALUES WARP-SYNC ;

: store-log-sums ( -- )
  SLOT-COUNT 0 +DO
    I LOG-SUM-EXP  I ROW-OF rows <  FEW-ROWS TID-X 0> AND 0= AND IF  I ROW-OF place-of LSE[]!  ELSE  DROP  THEN
  LOOP ;

rows D DV START-SOFTMAX
find-rows WARP-SYNC
stage-queries TAKE-QUERIES

0 FIRSTS[]@  rows 1- ENDS[]@ { least most }
most least - MOST-UNCOMPENSATED > { is-long }
is-long IF  START-CARRIES  THEN
most least +DO
  I TO first-key  most I - TILE-KV MIN TO key-count
  attend-to-tile
  I TILE-KV + most >= { is-last }
  is-long  I TILE-KV / TILES-FOR-A-CARRY MOD 0= is-last OR  AND IF  is-last CARRY-SUMS  THEN
TILE-KV +LOOP

STAGE-RESULTS
rows 0 +DO  I place-of 0 OUT[] I STORE-ROW  LOOP
LSE? IF  store-log-sums  THEN
