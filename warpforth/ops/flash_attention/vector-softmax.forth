\ A running softmax over some rows, for a block that is one of a processor's vectors. The sizes are run-time values.
\
\ Queries and masks come in through TILE, as rows of f32, and the results go out through it. Every other array
\ holds vectors, by a feature or a key and then by a slot. What the lanes of a slot are is a constant:
\
\ ACROSS   A slot is    Its lanes are                  So that
\ false    LANES rows   those rows                     the products only broadcast from TILE, and no lanes need meet
\ true     one row      neighbouring features or keys  few rows leave no lane idle, and copy no key
\! precision f32
\! include "attention-common.forth"
\! include "../common/transposition.forth"
\! const LANES 16
\! const TOGETHER 0 -- the rows in a pass along the keys, up to 4, if the lanes lie across the rows
\! const ACROSS TOGETHER 0>
\! const BAND 8 -- the keys, or the features, whose sums are in registers at once
\! const SLOTS 8 3 ACROSS SELECT
\! const SPREAD LANES 1 ACROSS SELECT -- the features, or the keys, in a vector
\! const TILE-ROWS 48
\! const WIDEST 256
\! hook ADJUSTED ( score n slot key -- score' ) DROP 2DROP -- the score's vector is the slot's `n`th
\! hook KEY@ ( key feature -- x ) 2DROP 0.0 -- by the key's place in the tile
\! hook VALUE@ ( key feature -- x ) 2DROP 0.0
\! hook NEXT ( n is-value -- ) 2DROP -- an element of the tile's values, or of the next tile's keys, is wanted soon
\! shared TILE f32[TILE-ROWS,WIDEST 16 +] -- padded, so that a column lies in many sets of a cache
\! shared QUERY f32[WIDEST SPREAD /,SLOTS,LANES]
\! shared SUMS f32[WIDEST SPREAD /,SLOTS,LANES]
\! shared SCORES f32[TILE-ROWS SPREAD /,SLOTS,LANES] -- without ACROSS, the weights replace them
\! shared WEIGHTS f32[SLOTS,TILE-ROWS] -- with ACROSS
\! shared BIASES f32[TILE-ROWS SPREAD /,SLOTS,LANES]
\! shared CARRIED f32[WIDEST SPREAD / 2 +,SLOTS,LANES] -- a top, a total, and the sums
\! shared TOPS f32[SLOTS,LANES]
\! shared TILE-TOPS f32[SLOTS,LANES]
\! shared TOTALS f32[SLOTS,LANES]
\! shared FACTORS f32[SLOTS,LANES] -- which bring the sums to the new tops
\! private HELD f32[24]
\! private SQUARE f32[LANES]

TILE-ROWS CONSTANT TILE-KV
0 VALUE slots-used  0 VALUE features  0 VALUE value-features

: ROUNDED-UP { n step -- n' }  n step + 1- step NEGATE AND ;

\ Each of these has a known range, which spares the checks of bounds.
: vectors { count most -- n }  count most UMIN SPREAD CEIL/ ;
: key-vectors ( keys -- n )  TILE-ROWS vectors ;
: sum-vectors ( -- n )  value-features LANES ROUNDED-UP WIDEST vectors ;
: SLOT-COUNT ( -- n )  slots-used SLOTS UMIN ;

: whole-vectors ( count -- n )  WIDEST UMIN LANES / ;
: feature-of ( n -- feature )  LANES * TID-X + ;

: ROW-OF { slot -- row }  ACROSS IF  slot  ELSE  slot LANES * TID-X +  THEN ;
: greater { a b -- f }  a b  a b F> SELECT ;
: row-greatest ( f -- f )  SPREAD 1- POPCOUNT 0 UNROLL +DO  DUP 1 I LSHIFT SHFL-XOR greater  LOOP ;
: row-total ( f -- f )     SPREAD 1- POPCOUNT 0 UNROLL +DO  DUP 1 I LSHIFT SHFL-XOR F+  LOOP ;

\ The rows of TILE that the slots take. Those past the block's last must repeat it.
: PADDED-ROWS ( -- n )  SLOT-COUNT LANES SPREAD / * ;

: START-SOFTMAX { rows key-width value-width -- }
  rows LANES SPREAD / CEIL/ TO slots-used  key-width WIDEST UMIN TO features  value-width WIDEST UMIN TO value-features
  SLOT-COUNT 0 +DO
    NO-SCORE I TID-X TOPS[]!  0.0 I TID-X TOTALS[]!
    sum-vectors 0 +DO  0.0 I J TID-X SUMS[]!  LOOP
  LOOP
;

\ Into TILE, and out of it

: STAGED! ( x row column -- )  TILE[]! ;

\ Copies a row, and fills its last vector with zeros.
: STAGE-ROW { source count row -- }
  count whole-vectors { whole }
  whole 0 +DO  source I feature-of []+ []@  row I feature-of TILE[]!  LOOP
  count LANES 1- AND IF
    whole feature-of count < IF  source whole feature-of []+ []@  ELSE  0.0  THEN  row whole feature-of TILE[]!
  THEN
;

: STORE-ROW { target row -- }
  value-features whole-vectors { whole }
  whole 0 +DO  row I feature-of TILE[]@  target I feature-of []+ []!  LOOP
  whole feature-of value-features < IF  row whole feature-of TILE[]@  target whole feature-of []+ []!  THEN
;

\ Moves the columns of the rows in TILE to the slots, as the queries or as the biases.
: arrange { columns is-query -- }
  SLOT-COUNT 0 +DO  I { slot }
    columns  WIDEST TILE-ROWS is-query SELECT UMIN  LANES CEIL/ 0 +DO
      ACROSS IF
        slot I feature-of TILE[]@  I slot TID-X  is-query IF  QUERY[]!  ELSE  BIASES[]!  THEN
      ELSE
        LANES 0 UNROLL DO  slot LANES * I +  J feature-of TILE[]@  I SQUARE[]!  LOOP
        SQUARE LANES TRANSPOSE
        LANES 0 UNROLL DO  I SQUARE[]@  J LANES * I + slot TID-X  is-query IF  QUERY[]!  ELSE  BIASES[]!  THEN  LOOP
      THEN
    LOOP
  LOOP
;

: TAKE-QUERIES ( -- )      features TRUE arrange ;
: TAKE-BIASES ( keys -- )  FALSE arrange ;
: BIAS@ ( n slot -- f )    TID-X BIASES[]@ ;

: total-of ( slot -- f )  TID-X TOTALS[]@ row-total ;
: LOG-SUM-EXP { slot -- f }  slot TID-X TOPS[]@ slot total-of LOG-WEIGHT LN-2 F* ;

: STAGE-RESULTS ( -- )
  SLOT-COUNT 0 +DO  I  I total-of NORMALISER { slot factor }
    value-features LANES CEIL/ 0 +DO
      ACROSS IF
        I slot TID-X SUMS[]@ factor F*  slot I feature-of TILE[]!
      ELSE
        LANES 0 UNROLL DO  J LANES * I + slot TID-X SUMS[]@ factor F*  I SQUARE[]!  LOOP
        SQUARE LANES TRANSPOSE
        LANES 0 UNROLL DO  I SQUARE[]@  slot LANES * I +  J feature-of TILE[]!  LOOP
      THEN
    LOOP
  LOOP
;

\ The two products, with rows in the lanes. `count` is a constant: the slots that are in use.

: held-sum ( n slot -- addr )  BAND * + HELD[] ;
: clear-held ( count -- )  BAND * 0 UNROLL DO  0.0 I HELD[]!  LOOP ;
: add-product { a b addr -- }  a b addr []@ FMA  addr []! ;

\ Adds the products of one element of TILE with a vector from each slot.
: add-products { x a b c n count -- }
  x a n 0 held-sum add-product
  count 1 > IF  x b n 1 held-sum add-product  THEN
  count 2 > IF  x c n 2 held-sum add-product  THEN
;

: each-slot { first count -- a b c }
  first []@  first count 1- 1 MIN LANES * []+ []@  first count 1- LANES * []+ []@
;

: keep-scores { key scale slot -- }
  slot TID-X TILE-TOPS[]@
  BAND 0 UNROLL DO  I slot held-sum []@ scale F*  DUP key I + slot TID-X SCORES[]!  SWAP greater  LOOP
  slot TID-X TILE-TOPS[]!
;

: score-rows { keys scale count -- }
  keys TILE-ROWS UMIN BAND CEIL/ 0 +DO  I BAND * { key }
    count clear-held
    features 0 +DO
      key features * I BAND * + TRUE NEXT
      I 0 TID-X QUERY[] count each-slot { a b c }
      BAND 0 UNROLL DO  key I + J TILE[]@  a b c I count add-products  LOOP
    LOOP
    key scale 0 keep-scores
    count 1 > IF  key scale 1 keep-scores  THEN
    count 2 > IF  key scale 2 keep-scores  THEN
  LOOP
;

: keep-sums { feature slot -- }
  slot TID-X FACTORS[]@ { factor }
  BAND 0 UNROLL DO  feature I + slot TID-X SUMS[]  DUP []@ factor I slot held-sum []@ FMA  SWAP []!  LOOP
;

: sum-rows { keys count -- }
  value-features BAND CEIL/ 0 +DO  I BAND * { feature }
    count clear-held
    keys key-vectors 0 +DO
      feature TILE-ROWS * I BAND * + FALSE NEXT
      I 0 TID-X SCORES[] count each-slot { a b c }
      BAND 0 UNROLL DO  J feature I + TILE[]@  a b c I count add-products  LOOP
    LOOP
    feature 0 keep-sums
    count 1 > IF  feature 1 keep-sums  THEN
    count 2 > IF  feature 2 keep-sums  THEN
  LOOP
;

\ The same across rows, straight from the cache. A pass along the keys serves TOGETHER slots, and takes `count` vectors
\ of each key from the `n`th: four while there are so many, and then one. A load before each pass makes the
\ checks of bounds that its keys share.

: fours ( features -- vectors )  whole-vectors -4 AND ;
: or-last ( slot -- slot' )  SLOT-COUNT 1- MIN  SLOTS 1- UMIN ;
: own-sum ( n slot -- addr )  4 * + HELD[] ;

\ The lanes' shares of a key's products lie in its row of TILE, a vector for each slot of the pass.
: shares ( key slot -- addr )  feature-of TILE[] ;

: add-key-products { keys slot n count -- }
  TOGETHER 0 UNROLL +DO  count 0 UNROLL DO  n I +  slot J + or-last  TID-X QUERY[]@  I J own-sum []!  LOOP LOOP
  count 0 UNROLL DO  0 n I + feature-of KEY@ DROP  LOOP
  keys TILE-ROWS UMIN 0 +DO  I { key }
    count 0 UNROLL DO  key n I + feature-of KEY@  I SQUARE[]!  LOOP
    TOGETHER 0 UNROLL +DO
      key I shares []@  count 0 UNROLL DO  I SQUARE[]@ I J own-sum []@ ROT FMA  LOOP  key I shares []!
    LOOP
  LOOP
;

\ Adds up the lanes of two vectors by halves, and leaves each one's sums in half of the lanes.
: merge ( a b distance -- c )  EXCHANGE F+ ;
: merge-two { key slot -- f }    key slot shares []@  key 1+ slot shares []@  1 merge ;
: merge-four { key slot -- f }   key slot merge-two  key 2 + slot merge-two  2 merge ;
: merge-eight { key slot -- f }  key slot merge-four  key 4 + slot merge-four  4 merge ;

: score-across { keys scale slot -- }
  keys key-vectors LANES * 0 +DO  TOGETHER 0 UNROLL +DO  0.0 J I shares []!  LOOP LOOP
  features fours 0 +DO  keys slot I 4 add-key-products  4 +LOOP
  features WIDEST vectors  features fours +DO  I feature-of features < IF  keys slot I 1 add-key-products  THEN  LOOP
  SLOT-COUNT slot - TOGETHER UMIN 0 +DO
    keys key-vectors 0 +DO
      I LANES * J merge-eight  LANES 8 > IF  I LANES * 8 + J merge-eight  8 merge  THEN
      scale F*  I slot J + TID-X SCORES[]!
    LOOP
  LOOP
;

\ A slot's weighted values go to its row of TILE.
: weigh-values { keys slot n count -- }
  TOGETHER 4 * 0 UNROLL +DO  0.0 I HELD[]!  LOOP
  count 0 UNROLL DO  0 n I + feature-of VALUE@ DROP  LOOP
  keys TILE-ROWS UMIN 0 +DO  I { key }
    count 0 UNROLL DO  key n I + feature-of VALUE@  I SQUARE[]!  LOOP
    TOGETHER 0 UNROLL +DO
      slot I + or-last key WEIGHTS[]@ { weight }
      count 0 UNROLL DO  I SQUARE[]@ weight I J own-sum add-product  LOOP
    LOOP
  LOOP
  TOGETHER 0 UNROLL +DO  count 0 UNROLL DO  I J own-sum []@  slot J +  n I + feature-of TILE[]!  LOOP LOOP
;

\ The same for one vector, without the keys that the row does not see.
: weigh-values-seen { keys slot n -- f }
  0.0  keys 0 +DO
    I LANES / slot I LANES MOD SCORES[]@ NO-SCORE F<> IF  I n feature-of VALUE@  slot I WEIGHTS[]@  ROT FMA  THEN
  LOOP
;

: sum-across { keys -- }
  SLOT-COUNT 0 +DO  I { slot }
    value-features fours 0 +DO  keys slot I 4 weigh-values  4 +LOOP
    sum-vectors  value-features fours +DO  I feature-of value-features < IF  keys slot I 1 weigh-values  THEN  LOOP
  TOGETHER 1 MAX +LOOP
  SLOT-COUNT 0 +DO
    sum-vectors 0 +DO
      I feature-of value-features < IF
        J I feature-of TILE[]@  DUP FABS FINF F< 0= IF  DROP keys J I weigh-values-seen  THEN { part }
        I J TID-X SUMS[]  DUP []@ J TID-X FACTORS[]@ part FMA  SWAP []!
      THEN
    LOOP
  LOOP
;

\ The steps for a tile of keys, in their order. Without ACROSS its keys, and later its values, are in TILE, where the
\ last is repeated up to a multiple of BAND.

: SCORE-KEYS { keys scale -- }
  ACROSS IF  SLOT-COUNT 0 +DO  keys scale I score-across  TOGETHER 1 MAX +LOOP EXIT  THEN
  SLOT-COUNT 0 +DO  NO-SCORE I TID-X TILE-TOPS[]!  LOOP
  slots-used CASE
    1 OF  keys scale 1 score-rows  ENDOF  2 OF  keys scale 2 score-rows  ENDOF  keys scale 3 score-rows
  ENDCASE
;

\ Replaces each score of a slot. With ACROSS, this must come next, to hide the lanes that are past the last key.
: ADJUST-SCORES { keys -- }
  SLOT-COUNT 0 +DO
    NO-SCORE
    keys key-vectors 0 +DO
      I J TID-X SCORES[]@  I J  ACROSS IF  I LANES * TID-X +  ELSE  I  THEN  ADJUSTED
      DUP I J TID-X SCORES[]!  SWAP greater
    LOOP
    row-greatest I TID-X TILE-TOPS[]!
  LOOP
;

\ A weight of zero would not cancel a value in TILE that is not finite. So that becomes zero, and the rows that see its
\ key get a NaN in that feature.
: MAKE-VALUES-FINITE { keys -- }
  0.0  keys key-vectors 0 +DO
    0.0  value-features LANES CEIL/ 0 +DO  J I feature-of TILE[]@ 0.0 ROT FMA  LOOP  F+
  LOOP
  0.0 F<> BALLOT 0= IF  EXIT  THEN
  keys key-vectors 0 +DO  I { key }
    value-features 0 +DO
      WARP-SYNC  key I TILE[]@ FABS FINF F< 0= IF
        WARP-SYNC  TID-X 0= IF  0.0 key I TILE[]!  THEN
        SLOT-COUNT 0 +DO  key I TID-X SCORES[]@ NO-SCORE F<> IF  FINF FINF F-  J I TID-X SUMS[]!  THEN  LOOP
      THEN
    LOOP
  LOOP
;

: MAKE-WEIGHTS { keys -- }
  SLOT-COUNT 0 +DO
    I TID-X TILE-TOPS[]@ I TID-X TOPS[]@ greater { top }
    I TID-X TOPS[] top RESCALING { factor }
    0.0  keys key-vectors 0 +DO
      I J TID-X SCORES[]@ top BASELINE F- FEXP2
      DUP  ACROSS IF  J I feature-of WEIGHTS[]!  ELSE  I J TID-X SCORES[]!  THEN  F+
    LOOP { part }
    I TID-X TOTALS[]@ factor part FMA  I TID-X TOTALS[]!  factor I TID-X FACTORS[]!
  LOOP
;

: ADD-VALUES { keys -- }
  ACROSS IF  keys sum-across EXIT  THEN
  slots-used CASE  1 OF  keys 1 sum-rows  ENDOF  2 OF  keys 2 sum-rows  ENDOF  keys 3 sum-rows  ENDCASE
;

\ Sums of very many keys are carried into compensated totals.

: START-CARRIES ( -- )
  SLOT-COUNT 0 +DO  NO-SCORE 0 I TID-X CARRIED[]!  sum-vectors 2 + 1 +DO  0.0 I J TID-X CARRIED[]!  LOOP  LOOP
;

: carry-into { part total factor is-last -- }  part []@ total factor is-last CARRY-RESCALED  part []! ;

: CARRY-SUMS { is-last -- }
  SLOT-COUNT 0 +DO
    0 I TID-X CARRIED[]  I TID-X TOPS[]@ RESCALING { factor }
    I TID-X TOTALS[]  1 I TID-X CARRIED[]  factor is-last carry-into
    sum-vectors 0 +DO  I J TID-X SUMS[]  I 2 + J TID-X CARRIED[]  factor is-last carry-into  LOOP
  LOOP
;
