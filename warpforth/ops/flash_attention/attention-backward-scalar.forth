\! kernel attention-backward-scalar -- `attention-backward` for a GPU that has no block tiles, or no room for them
\! precision f32 fast
\! include warp
\! include "attention-gradients.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! type LENGTH i32
\! type START i32
\! type M bool
\! hook WITH-MASK SHOWN
\! const D 2
\! const DV 2
\! const BY-KEY TRUE -- whether the rows are keys, and not queries
\! const SLOTS D DV MAX 1 MAX 32 CEIL/ -- a lane's features
\! param QUERIES T[BATCH,Q-HEADS,TQ,D] strided
\! param KEYS T[BATCH,KV-HEADS,CAPACITY,D] strided
\! param VALUES T[BATCH,KV-HEADS,CAPACITY,DV] strided
\! param GRADIENT T[BATCH,Q-HEADS,TQ,DV] strided -- of attention's result
\! param SUMMARIES f32[BATCH,Q-HEADS,2,PLACES] -- from `attention-summaries`
\! param FEATURE-SUMS T[BATCH,HEADS,TOKENS,D] strided -- dK or dQ
\! param VALUE-SUMS T[BATCH,HEADS,TOKENS,DV] strided optional -- dV
\! param MASK M[BATCH,Q-HEADS,TQ,MASK-KEYS] strided optional
\! param LENGTHS LENGTH[BATCH] strided optional -- the keys of each entry, up to TK
\! param Q-STARTS START[ENTRIES] optional
\! param K-STARTS START[ENTRIES] optional
\! param BATCH i32
\! param Q-HEADS i32
\! param KV-HEADS i32
\! param HEADS i32 -- of the rows
\! param TQ i32
\! param CAPACITY i32
\! param TOKENS i32 -- of the rows
\! param PLACES i32
\! param ENTRIES i32
\! param MASK-KEYS i32
\! param TK i32
\! param CAUSAL bool
\! param WINDOW i32
\! param SCALE f32
\! param SOFTCAP f32 optional
\! private ROW f32[2,SLOTS] -- K and V, or Q and dO
\! private COLUMN f32[2,SLOTS] -- the other two
\! private PARTS f32[2,SLOTS]
\! private TOTALS f32[2,SLOTS]
\! grid BATCH HEADS * TOKENS 8 CEIL/ *
\! block 32 8 fixed
\! input BATCH 1
\! input Q-HEADS 1
\! input KV-HEADS 1
\! input HEADS 1
\! input TQ 1
\! input CAPACITY 2
\! input TOKENS 2
\! input PLACES 4
\! input TK 2
\! input CAUSAL true
\! input WINDOW 0
\! input SCALE 1
\! input MASK none
\! input LENGTHS none
\! input Q-STARTS none
\! input K-STARTS none
\! input SOFTCAP none
\! input QUERIES 1 2
\! input VALUES 1 0  0 1
\! input GRADIENT 6 2
\! input SUMMARIES 0 0 0 1  0 0 0 4
\ The keys are zeros, so each has half of the weight.
\! expect FEATURE-SUMS 1 2  -1 -2
\! expect VALUE-SUMS 3 1  3 1

\ A warp handles one row, and meets its columns one at a time. Each lane has every 32nd feature.

BID-X TOKENS 8 CEIL/ /MOD  HEADS /MOD  VALUE entry  VALUE head  8 * TID-Y + VALUE token
LENGTHS? IF  entry LENGTHS[]@ 0 MAX TK MIN  ELSE  TK  THEN VALUE filled
Q-STARTS? IF  ENTRIES 1- Q-STARTS TQ START-OF  ELSE  TQ  THEN  SUMMARY-SHIFT VALUE shift
Q-HEADS KV-HEADS / VALUE group

: feature { slot -- n }  slot 32 * LANE + ;

: load { source width target -- }
  SLOTS 0 UNROLL DO  I feature width < IF  source I feature []+ []@  ELSE  0.0  THEN  target I []+ []!  LOOP ;

: load-query { q-head query target -- }
  D IF  entry q-head query 0 QUERIES[] D target load  THEN
  DV IF  entry q-head query 0 GRADIENT[] DV target SLOTS []+ load  THEN ;

: load-key { kv-head key target -- }
  D IF  entry kv-head key 0 KEYS[] D target load  THEN
  DV IF  entry kv-head key 0 VALUES[] DV target SLOTS []+ load  THEN ;

: product { half -- f }  0.0  SLOTS 0 UNROLL DO  half I ROW[]@ half I COLUMN[]@ ROT FMA  LOOP  WARP-SUM ;

: add-column { factor half -- }
  SLOTS 0 UNROLL DO  factor half I COLUMN[]@ half I PARTS[]@ FMA  half I PARTS[]!  LOOP ;

: meet { q-head query key -- }
  BY-KEY IF  q-head query COLUMN load-query  ELSE  q-head group / key COLUMN load-key  THEN
  0 product  SOFTCAP? IF  SCALE SOFTCAP FALSE CAPPED-SCORE CAP-SLOPE  ELSE  SCALE SCORE 1.0  THEN { slope }
  MASK? IF  entry q-head query key MASK[]@ WITH-MASK  THEN
  entry q-head LEVEL query shift + SUMMARIES[]@ F- FEXP2 { p }
  1 product  entry q-head MEAN query shift + SUMMARIES[]@ F-  p F* slope F*  0 add-column
  BY-KEY IF  p 1 add-column  THEN ;

: columns ( -- first end )
  Q-STARTS? K-STARTS? AND IF
    token Q-STARTS K-STARTS ENTRIES 1- TQ CAPACITY CAUSAL WINDOW BY-KEY PACKED-TOKENS-MET
  ELSE
    token TQ filled CAUSAL WINDOW BY-KEY TOKENS-MET
  THEN ;

: meet-all { q-head -- }
  columns SWAP +DO
    q-head  BY-KEY IF  I token  ELSE  token I  THEN  meet
    I CARRY-DUE IF  TOTALS PARTS SLOTS 2* CARRY-EACH  THEN
  LOOP
  TOTALS PARTS SLOTS 2* CARRY-EACH ;

token TOKENS < IF
  BY-KEY IF
    head token ROW load-key
    token filled < IF  group 0 +DO  head group * I + meet-all  LOOP  THEN
  ELSE
    head token ROW load-query  head meet-all
  THEN
  SLOTS 0 UNROLL DO
    I feature D < IF  0 I TOTALS[]@ SCALE F*  entry head token I feature FEATURE-SUMS[]!  THEN
    VALUE-SUMS?  I feature DV < AND IF  1 I TOTALS[]@  entry head token I feature VALUE-SUMS[]!  THEN
  LOOP
THEN
