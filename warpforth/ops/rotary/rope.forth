\! kernel rope -- turns pair p of each head by the token's position times RATIO to the power p, in radians
\! precision f32 fast
\! type T f32
\! type TP i64
\! const HALVES FALSE -- whether a pair is p and p + D/2, and not 2p and 2p + 1
\! const PAIRS 1 -- the pairs that a thread holds
\! const WIDTH 1 -- the elements in one load or store
\! const SHARES-ANGLES TRUE -- whether a block's threads share out the heads, and so the angles too
\! const ITEMS PAIRS 2*
\! const MOST-PAIRS PAIRS 128 * 1 SHARES-ANGLES SELECT -- for all of a block's tokens
\! param X T[BATCH,TOKENS,HEADS,D] strided
\! param POSITIONS TP[BATCH,TOKENS] strided
\! param Y T[BATCH,TOKENS,HEADS,D] strided
\! param BATCH i32
\! param TOKENS i32
\! param HEADS i32
\! param D i32
\! param RATIO i64 -- theta^(-2/D), as a fraction of 2^64
\! param DIRECTION i32 -- 1, or -1 to turn the other way, as the backward pass does
\! param SHARE i64 -- the tokens for a block
\! shared COSINES f32[MOST-PAIRS]
\! shared SINES f32[MOST-PAIRS]
\! private HELD f32[ITEMS]
\! private COSINE f32[PAIRS]
\! private SINE f32[PAIRS]
\! assert D ITEMS MOD 0= -- a head must divide evenly into threads' items
\! grid D 2/ BDIM-X PAIRS * CEIL/  BATCH TOKENS * SHARE CEIL/
\! block 32 4
\! input BATCH 1
\! input TOKENS 2
\! input HEADS 1
\! input D 4
\! input RATIO $4000000000000000
\! input DIRECTION 1
\! input SHARE 1
\! input POSITIONS 0 2
\! input X 1 2 3 4  1 0 0 1
\! expect Y 1 2 3 4  -0.4161468 0.9092974 -0.4794255 0.8775826

\ The tokens lie along the grid's y. A block has a run of one token's pairs: its threads work out one angle
\ each, and then the block's x goes along the run, and its y across the heads, which all use those angles.
\ Its z takes more tokens, where one is too small to fill it. On the CPU a thread keeps its pair for many tokens.
\ An angle is a 64-bit fraction of a turn. Whole turns overflow and vanish, so a far position loses no digits.

$28BE60DB9391054A CONSTANT RADIAN

: frequency { pair -- angle }
  RADIAN RATIO  BEGIN  pair WHILE  { angle power }
    angle power UMULHI  angle  pair 1 AND SELECT  power power UMULHI
    pair 2/ TO pair
  REPEAT DROP
;

: >radians ( angle -- f )  32 ARSHIFT S>F  PI 2147483648.0 F/ F* ;

\ Taylor's series, which are good to an eighth of a turn.
: small-sine { r -- f }
  r r F* { square }
  2.7557319e-6  square -1.9841270e-4 FMA  square 8.3333333e-3 FMA  square -0.16666667 FMA  square r F*  r FMA
;

: small-cosine { r -- f }
  r r F* { square }
  -2.7557319e-7  square 2.4801587e-5 FMA  square -1.3888889e-3 FMA  square 4.1666667e-2 FMA  square -0.5 FMA
  square 1.0 FMA
;

\ The CPU's FCOS and FSIN are calls, and must reduce their angle. Here the top bits give the nearest quarter turn.
: cosine-and-sine { angle -- cosine sine }
  angle 1 61 LSHIFT + 62 RSHIFT  angle 2 LSHIFT >radians 0.25 F*  { quarter rest }
  rest small-sine FNEGATE  rest small-cosine  quarter 1 AND SELECT { cosine }
  rest small-cosine  rest small-sine  quarter 1 AND SELECT { sine }
  cosine FNEGATE cosine  quarter 2 AND SELECT  sine FNEGATE sine  quarter 2 AND SELECT
;

: run-start ( -- pair )  BID-X BDIM-X * PAIRS * ;
: own-start ( -- pair )  TID-X PAIRS * run-start + ;

: share-angles { position -- }
  TID-Z BDIM-X * PAIRS * { place }
  BARRIER  \ other threads may still be reading the last token's angles
  BDIM-X PAIRS *  TID-Y BDIM-X * TID-X +  +DO
    run-start I + frequency position * >radians
    DUP FCOS place I + COSINES[]!  FSIN place I + SINES[]!
  BDIM-X BDIM-Y * +LOOP
  BARRIER
  TID-X PAIRS * place + COSINES[]  COSINE PAIRS []MOVE
  TID-X PAIRS * place + SINES[]  SINE PAIRS []MOVE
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

\ The first head is on its way from memory while the angles are worked out.
: turn-together { token entry has-token -- }
  own-start D 2/ <  TID-Y HEADS <  AND has-token AND { has-work }
  has-work IF  entry token TID-Y fetch-head  THEN
  entry token POSITIONS[]@ DIRECTION * share-angles
  has-work IF
    HEADS TID-Y +DO
      I TID-Y > IF  entry token I fetch-head  THEN
      entry token I turn-head
    BDIM-Y +LOOP
  THEN
;

: turn-alone { token entry own-frequency -- }
  entry token POSITIONS[]@ own-frequency * cosine-and-sine  0 SINE[]!  0 COSINE[]!
  HEADS 0 +DO  entry token I fetch-head  entry token I turn-head  LOOP
;

\ The tokens of the first sequence need no division.
: locate { n -- token entry }  n TOKENS < IF  n 0  ELSE  n TOKENS /MOD  THEN ;

BID-Y SHARE *  DUP SHARE + BATCH TOKENS * MIN  { first limit }
SHARES-ANGLES IF
  limit first +DO  I TID-Z +  DUP limit 1- MIN locate  ROT limit <  turn-together  BDIM-Z +LOOP
ELSE
  own-start D 2/ < IF
    own-start frequency DIRECTION * { own-frequency }
    limit first +DO  I locate own-frequency turn-alone  LOOP
  THEN
THEN
