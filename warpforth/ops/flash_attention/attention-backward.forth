\! kernel attention-backward -- the gradients of attention, in block tiles: of the queries, or of the keys and values
\! precision f32 fast
\! include "attention-gradients.forth"
\! include "../common/compensated-sums.forth"
\! type T f16
\! type RESULT T -- f32 if there are several splits, or if LONG
\! type LENGTH i32
\! type START i32
\! type M bool
\! hook WITH-MASK SHOWN
\! const D 2
\! const DV 2
\! const BY-KEY TRUE -- whether a block's rows are keys, and not queries
\! const GIVES-FEATURES TRUE -- the gradient of the rows' own features: dK or dQ
\! const GIVES-VALUES BY-KEY -- dV
\! const ROUGH-TANH FALSE -- whether a soft cap may use the GPU's rough tanh
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const GROUPS 1 -- the workers' warpgroups
\! const STAGES 2
\! const COLUMNS 64
\! const SPAN 32 -- if LONG, the tiles from one carry to the next
\! const ROWS GROUPS 64 *
\! const FEATURES D 1 MAX 16 CEIL/ 16 *
\! const VALUE-FEATURES DV 1 MAX 16 CEIL/ 16 *
\! const SUMMARY-COLUMNS COLUMNS 16 BY-KEY SELECT
\! param QUERIES T[BATCH,Q-HEADS,TQ,D] strided
\! param KEYS T[BATCH,KV-HEADS,CAPACITY,D] strided
\! param VALUES T[BATCH,KV-HEADS,CAPACITY,DV] strided
\! param GRADIENT T[BATCH,Q-HEADS,TQ,DV] strided -- of attention's result
\! param SUMMARIES f32[BATCH,Q-HEADS,2,PLACES] -- from `attention-summaries`
\! param FEATURE-SUMS RESULT[FEATURE-SPLITS,BATCH,HEADS,TOKENS,D] strided
\! param VALUE-SUMS RESULT[VALUE-SPLITS,BATCH,HEADS,TOKENS,DV] strided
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
\! param FEATURE-SPLITS i32
\! param VALUE-SPLITS i32
\! param TK i32
\! param CAUSAL bool
\! param WINDOW i32
\! param SECTION i32 -- the heads whose tiles fit in the cache together
\! param SCALE f32
\! param SOFTCAP f32 optional
\! role LOADER 1
\! role WORKER GROUPS turns
\! pipe HELD 1 LOADER WORKER
\! panel ROW-FEATURES T[ROWS,FEATURES] -- K or Q
\! panel ROW-VALUES T[ROWS,VALUE-FEATURES] -- V or dO
\! pipe PASSING STAGES LOADER WORKER
\! panel TILE-FEATURES T[COLUMNS,FEATURES] -- Q or K
\! panel TILE-VALUES T[COLUMNS,VALUE-FEATURES] -- dO or V
\! panel TILE-SUMMARIES f32[16,SUMMARY-COLUMNS] -- BY-KEY, those of its queries, in the first two rows
\! grid BATCH HEADS * TOKENS ROWS CEIL/ *  FEATURE-SPLITS VALUE-SPLITS MAX
\! input BATCH 1
\! input Q-HEADS 1
\! input KV-HEADS 1
\! input HEADS 1
\! input TQ 1
\! input CAPACITY 2
\! input TOKENS 2
\! input PLACES 4
\! input FEATURE-SPLITS 1
\! input VALUE-SPLITS 1
\! input TK 2
\! input CAUSAL true
\! input WINDOW 0
\! input SECTION 1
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

\ With the weights P = softmax(SCALE Q K^T), and dO for GRADIENT:
\
\   dP = dO V^T     dS = P * (dP - mean)     dQ = SCALE dS K     dK = SCALE dS^T Q     dV = P^T dO
\
\ The formulas for the keys are the transposes of those for the queries, so one kernel serves both. A block holds ROWS
\ queries, or BY-KEY so many keys, and the tokens of the other side pass by as the columns of tiles. For each tile the
\ workers work out P and dP again, and add to their rows' sums. No sum is shared between blocks, so none needs atomics.
\
\ Packed sequences are one long sequence, in which a row sees only the columns of its own. The last tile ends where the
\ last row's columns do, so nothing past the tokens in use is ever multiplied.

\ A sum that is not wanted is a column, which nothing touches.
FEATURES 1 GIVES-FEATURES SELECT CONSTANT FEATURE-COLUMNS
VALUE-FEATURES 1 GIVES-VALUES SELECT CONSTANT VALUE-COLUMNS

0 VALUE entry  0 VALUE head  0 VALUE first-row  0 VALUE filled
0 VALUE first-column  0 VALUE tiles
0 VALUE common-first  0 VALUE common-end  \ the columns that all the rows see

: group ( -- n )      Q-HEADS >U32 KV-HEADS >U32 / ;
: live-rows ( -- n )  filled TQ BY-KEY SELECT ;
: shift ( -- n )      Q-STARTS? IF  ENTRIES 1- Q-STARTS TQ START-OF  ELSE  TQ  THEN  SUMMARY-SHIFT ;

\ The rows with the most columns start first, within each section of the heads.
: take-rows ( -- )
  TOKENS ROWS CEIL/ { blocks }
  BID-X SECTION blocks * >U32 /MOD SECTION * { within first-head }
  within  BATCH HEADS * first-head - SECTION MIN >U32 /MOD { offset rank }
  first-head offset + >U32 HEADS >U32 /MOD  TO entry  TO head
  rank  blocks rank - 1-  BY-KEY SELECT  ROWS * >I32 TO first-row
  LENGTHS? IF  entry LENGTHS[]@ 0 MAX TK MIN  ELSE  TK  THEN  TO filled ;

\ The run of columns that a row sees. Neither end of it falls as the row moves on.
: columns-of { row -- first end }
  row live-rows 1- MIN { token }
  Q-STARTS? K-STARTS? AND IF
    token Q-STARTS K-STARTS ENTRIES 1- TQ CAPACITY CAUSAL WINDOW BY-KEY PACKED-TOKENS-MET
  ELSE
    token TQ filled CAUSAL WINDOW BY-KEY TOKENS-MET
  THEN  >I32 SWAP >I32 SWAP ;

\ BY-KEY the end is rounded up, to where the tile's summaries lie on 16 bytes.
: find-tiles ( -- )
  first-row columns-of  TO common-end { first }
  first-row ROWS + 1- columns-of  SWAP TO common-first { last-end }
  BY-KEY IF  last-end shift + 3 + -4 AND shift -  ELSE  last-end  THEN { end }
  end first - COLUMNS CEIL/  0  first last-end <  first-row live-rows < AND  SELECT >U32 TO tiles
  end tiles COLUMNS * - >I32 TO first-column ;

\ Keys meet the queries of each head in their group.
: steps ( -- n )  BY-KEY IF  tiles group * >U32  ELSE  tiles  THEN ;

: locate { step -- q-head column }
  BY-KEY IF  step >U32 tiles /MOD head group * + >U32 SWAP  ELSE  head step  THEN
  COLUMNS * first-column + >I32 ;

\ The loader

: send-rows ( -- )
  HELD RESERVE { stage }
  entry head first-row 0 stage ROW-FEATURES  BY-KEY IF  KEYS[]LOAD  ELSE  QUERIES[]LOAD  THEN
  entry head first-row 0 stage ROW-VALUES    BY-KEY IF  VALUES[]LOAD  ELSE  GRADIENT[]LOAD  THEN
  stage SEND ;

: send-tile { q-head column -- }
  BY-KEY IF  q-head  ELSE  q-head >U32 group /  THEN { tile-head }
  PASSING RESERVE { stage }
  entry tile-head column 0 stage TILE-FEATURES  BY-KEY IF  QUERIES[]LOAD  ELSE  KEYS[]LOAD  THEN
  entry tile-head column 0 stage TILE-VALUES    BY-KEY IF  GRADIENT[]LOAD  ELSE  VALUES[]LOAD  THEN
  entry q-head 0  column shift + >I32 -4 AND 0 BY-KEY SELECT  stage TILE-SUMMARIES SUMMARIES[]LOAD
  stage SEND ;

: fetch ( -- )  send-rows  steps BID-Y +DO  I locate send-tile  GDIM-Y +LOOP ;

\ The workers

: this-token ( -- n )  first-row THIS-ROW + ;

: row-summaries { which -- column }
  0.0 ROWS 1 SUM-FILL
  BY-KEY 0= IF  EACH  DROP  entry head which  this-token TQ 1- MIN shift +  SUMMARIES[]@  ENDEACH  THEN ;

\ A summary of this element's query.
: summary { of-rows tile which -- f }
  BY-KEY IF  which THIS-COLUMN tile TILE-SUMMARIES PANEL@  ELSE  of-rows ELEMENT  THEN ;

\ An element outside the mask is never seen, so any place serves for it.
: mask-place { q-head column -- entry head query key }
  this-token  column THIS-COLUMN +  BY-KEY IF  SWAP  THEN { query key }
  entry q-head  query >U32 TQ 1- MIN  key >U32 MASK-KEYS 1- MIN ;

\ With a soft cap, `products` have become its ratios, and the cap is their scale.
: weigh { products levels tile q-head column -- weights }
  products EACH
    SOFTCAP? IF  SOFTCAP  ELSE  SCALE  THEN  SCORE
    MASK? IF  q-head column mask-place MASK[]@ WITH-MASK  THEN
    levels tile LEVEL summary F- FEXP2
  ENDEACH ;

: hide-unseen { weights firsts ends column -- weights' }
  weights  column common-first <  column COLUMNS + common-end >  OR IF
    EACH  0.0  column THIS-COLUMN + firsts ELEMENT ends ELEMENT IS-AMONG SELECT  ENDEACH
  THEN ;

: centred { dp means tile -- f }  dp means tile MEAN summary F- ;

\ Applies a soft cap's slope to dP at once, so that the weights can then take the registers of its ratios.
: cap { products dp means tile -- ratios dp' }
  products EACH  SCALE SOFTCAP ROUGH-TANH CAPPED-SCORE NIP  ENDEACH { ratios }
  ratios  dp GIVES-FEATURES IF  SETTLE EACH  means tile centred  ratios ELEMENT CAP-SLOPE F*  ENDEACH  THEN ;

\ The weights are worked out while the tensor cores make dP. The results' sums are left pending.
: add-tile { feature-sums value-sums held firsts ends levels means step -- feature-sums' value-sums' }
  PASSING RECEIVE { tile }
  held ROW-FEATURES  tile TILE-FEATURES TRANSPOSED MULTIPLY
  GIVES-FEATURES IF  held ROW-VALUES  tile TILE-VALUES TRANSPOSED MULTIPLY  ELSE  means  THEN
  step locate { q-head column }
  SWAP SETTLE SWAP  SOFTCAP? IF  means tile cap  THEN { dp }
  levels tile q-head column weigh  firsts ends column hide-unseen { p }
  dp GIVES-FEATURES IF  SETTLE EACH  SOFTCAP? 0= IF  means tile centred  THEN  p ELEMENT F*  ENDEACH  THEN { ds }
  value-sums    GIVES-VALUES IF  p tile TILE-VALUES MULTIPLY-ADD  THEN
  feature-sums  GIVES-FEATURES IF  ds tile TILE-FEATURES MULTIPLY-ADD  THEN
  SWAP  tile RELEASE ;

\ Long sums lose accuracy, unless they are carried now and then into totals, which lie where the results will.

: has-total { is-values -- flag }  this-token TOKENS <  THIS-COLUMN  DV D is-values SELECT <  AND ;

: total@ { is-values -- f }
  BID-Y entry head this-token THIS-COLUMN  is-values IF  VALUE-SUMS[]@  ELSE  FEATURE-SUMS[]@  THEN ;

: total! { total is-values -- }
  total  BID-Y entry head this-token THIS-COLUMN  is-values IF  VALUE-SUMS[]!  ELSE  FEATURE-SUMS[]!  THEN ;

: carry-sums { sums is-values is-first -- sums' }
  sums SETTLE EACH
    is-values has-total IF  is-first IF  0.0  ELSE  is-values total@  THEN  SWAP CARRY SWAP is-values total!  THEN
  ENDEACH ;

: add-tiles { held firsts ends -- feature-sums value-sums }
  LEVEL row-summaries  MEAN row-summaries { levels means }
  0.0 ROWS FEATURE-COLUMNS SUM-FILL  0.0 ROWS VALUE-COLUMNS SUM-FILL  0 { feature-sums value-sums count }
  steps BID-Y +DO
    feature-sums value-sums held firsts ends levels means I add-tile  TO value-sums  TO feature-sums
    LONG  count SPAN MOD 0= AND IF
      GIVES-FEATURES IF  feature-sums FALSE count 0= carry-sums TO feature-sums  THEN
      GIVES-VALUES IF  value-sums TRUE count 0= carry-sums TO value-sums  THEN
    THEN
    count 1+ TO count
  GDIM-Y +LOOP
  feature-sums SETTLE  value-sums SETTLE ;

\ A row that has no columns gets zeros, whatever it holds.
: store { sums is-values factor has-columns -- }
  LONG IF
    sums EACH
      is-values has-total IF
        DUP  steps BID-Y > IF  is-values total@ F+  THEN  factor F*  0.0 has-columns ELEMENT SELECT  is-values total!
      THEN
    ENDEACH DROP
  ELSE
    sums EACH  factor F*  0.0 has-columns ELEMENT SELECT  ENDEACH
    BID-Y entry head first-row 0  is-values IF  VALUE-SUMS[]STORE  ELSE  FEATURE-SUMS[]STORE  THEN
  THEN ;

: work ( -- )
  0 ROWS 1 SUM-FILL EACH  DROP  this-token columns-of DROP  ENDEACH { firsts }
  0 ROWS 1 SUM-FILL EACH  DROP  this-token columns-of NIP  ENDEACH { ends }
  HELD RECEIVE { held }
  held firsts ends add-tiles { feature-sums value-sums }
  held RELEASE
  firsts EACH  ends ELEMENT <  this-token live-rows < AND  ENDEACH { has-columns }
  GIVES-VALUES IF  value-sums TRUE 1.0 has-columns store  THEN
  GIVES-FEATURES IF  feature-sums FALSE SCALE has-columns store  THEN ;

take-rows  find-tiles
LOADER IF  fetch  ELSE  work  THEN
