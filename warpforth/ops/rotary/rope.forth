\! kernel rope -- turns pair p of each head by the token's position times RATIO to the power p, in radians
\! precision f32 fast
\! type T f32
\! type TP i64
\! const HALVES FALSE -- whether a pair is p and p + D/2, and not 2p and 2p + 1
\! const PAIRS 1 -- the pairs that a thread holds
\! const WIDTH 1 -- the elements in one load or store
\! const FETCHES-AHEAD FALSE -- whether a head is on its way from memory while the angles are worked out
\! const ITEMS PAIRS 2*
\! const MOST-PAIRS PAIRS 32 * -- the most pairs for a block
\! param X T[BATCH,TOKENS,HEADS,D] strided
\! param POSITIONS TP[BATCH,TOKENS] strided
\! param Y T[BATCH,TOKENS,HEADS,D] strided
\! param BATCH i32
\! param TOKENS i32
\! param HEADS i32
\! param D i32
\! param RATIO i64 -- theta^(-2/D), as a fraction of 2^64
\! param DIRECTION i32 -- 1, or -1 to turn the other way, as the backward pass does
\! shared COSINES f32[MOST-PAIRS]
\! shared SINES f32[MOST-PAIRS]
\! private HELD f32[ITEMS]
\! private COSINE f32[PAIRS]
\! private SINE f32[PAIRS]
\! assert D ITEMS MOD 0= -- a head must divide evenly into threads' items
\! grid D 2/ MOST-PAIRS CEIL/  BATCH TOKENS * 65535 MIN
\! block 32 4
\! input BATCH 1
\! input TOKENS 2
\! input HEADS 1
\! input D 4
\! input RATIO $4000000000000000
\! input DIRECTION 1
\! input POSITIONS 0 2
\! input X 1 2 3 4  1 0 0 1
\! expect Y 1 2 3 4  -0.4161468 0.9092974 -0.4794255 0.8775826

\ The tokens lie along the grid's y. A block has a run of one token's pairs: its threads work out one angle
\ each, and then the block's x goes along the run, and its y across the heads, which all use those angles.
\ An angle is a 64-bit fraction of a turn. Whole turns overflow and vanish, so a far position loses no digits.

$28BE60DB9391054A CONSTANT RADIAN

: frequency { pair -- angle }
  RADIAN RATIO  BEGIN  pair WHILE  { angle power }
    angle power UMULHI  angle  pair 1 AND SELECT  power power UMULHI
    pair 2/ TO pair
  REPEAT DROP
;

: >radians ( angle -- f )  32 ARSHIFT S>F  PI 2147483648.0 F/ F* ;

: run-start ( -- pair )  BID-X BDIM-X * PAIRS * ;
: own-start ( -- pair )  TID-X PAIRS * run-start + ;

: share-angles { position -- }
  BARRIER  \ other threads may still be reading the last token's angles
  BDIM-X PAIRS *  TID-Y BDIM-X * TID-X +  +DO
    run-start I + frequency position * >radians
    DUP FCOS I COSINES[]!  FSIN I SINES[]!
  BDIM-X BDIM-Y * +LOOP
  BARRIER
  TID-X PAIRS * COSINES[]  COSINE PAIRS []MOVE
  TID-X PAIRS * SINES[]  SINE PAIRS []MOVE
;

: column { slot -- n }
  HALVES IF  slot PAIRS / D 2/ *  slot PAIRS MOD +  own-start +  ELSE  own-start 2* slot +  THEN
;

: slots { n -- first second }  HALVES IF  n  n PAIRS +  ELSE  n 2*  n 2* 1+  THEN ;

: turn-pair { n -- }
  n slots { first second }
  first HELD[]@  second HELD[]@  n COSINE[]@  n SINE[]@  { a b cos sin }
  a cos  b sin F* FNEGATE  FMA  first HELD[]!
  b cos  a sin F*          FMA  second HELD[]!
;

: fetch-head { entry token head -- }
  ITEMS 0 UNROLL DO  entry token head I column X[]  I HELD[]  WIDTH []MOVE  WIDTH +LOOP
;

: turn-head { entry token head -- }
  PAIRS 0 UNROLL DO  I turn-pair  LOOP
  ITEMS 0 UNROLL DO  I HELD[]  entry token head I column Y[]  WIDTH []MOVE  WIDTH +LOOP
;

: turn-token { token entry -- }
  own-start D 2/ <  TID-Y HEADS <  AND { has-work }
  FETCHES-AHEAD has-work AND IF  entry token TID-Y fetch-head  THEN
  entry token POSITIONS[]@ DIRECTION * share-angles
  has-work IF
    HEADS TID-Y +DO
      FETCHES-AHEAD 0=  I TID-Y >  OR IF  entry token I fetch-head  THEN
      entry token I turn-head
    BDIM-Y +LOOP
  THEN
;

BATCH TOKENS * BID-Y +DO  I TOKENS /MOD turn-token  GDIM-Y +LOOP
