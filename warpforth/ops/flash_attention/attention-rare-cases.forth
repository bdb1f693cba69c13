\ What attention in block tiles needs only for unusual input: odd scales, huge scores, values that are not finite, and
\ very many keys.
\! precision f32
\! include "attention-common.forth"
\! shared IS-SPOILT i32 -- whether a result of the block is not finite
\! shared FIRST-BAD-KEYS i32[256] -- in a retry, the first key whose value is not finite, for each feature

\ The scale

\ Whether the scale can be folded into the exponent's FMA, which needs the greatest score to stay the greatest.
: FOLDS ( scale -- flag )  1e-30 F> ;

\ The two factors of the scale: one that the mask applies, and one that is folded in, with the change of base.
: UNFOLDED { scale -- f }  1.0 scale  scale FOLDS SELECT ;
: FOLDED { scale -- f }    scale 1.0  scale FOLDS SELECT  LOG2-E F* ;

: NEXT-POWER-OF-TWO ( f -- f' )  F>BITS $7FFFFF + $7F800000 AND BITS>F ;

\ The factor of a row's scores in the FMA. Only the top's product is rounded, and past 2^24 the error could overflow a
\ weight. Scores so large differ by their own rounding errors, so there a power of two serves, whose products are exact.
: RATE { top scale -- f }  scale FOLDED  DUP NEXT-POWER-OF-TWO  top FABS 16777216.0 F< SELECT ;

: SCALED { score scale -- f }  score  score scale FOLDED F* scale RATE  F* ;

\ Values that are not finite

: EXPECT-FINITE ( -- )  TID-X 0= IF  FALSE IS-SPOILT []!  THEN  BARRIER ;

: NOTE-NON-FINITE ( sum -- )  ROW-SUM EACH  DUP IS-FINITE 0= IF  TRUE IS-SPOILT ATOMIC-OR DROP  THEN  ENDEACH DROP ;

\ Whether the block must run again. All of its threads call this.
: NEEDS-RETRY { is-retry -- flag }
  BARRIER  IS-SPOILT []@ 0<>  is-retry 0=  AND
  DUP IF  256 TID-X +DO  NO-KEY I FIRST-BAD-KEYS[]!  BDIM-X +LOOP  BARRIER  THEN
;

\ Fills a panel with a head's values from key `first` on, with zeros in place of those that are not finite.
\ The block's first warpgroup calls this.
: LOAD-FINITE { values first keys features columns panel -- }
  keys columns * TID-X +DO
    I columns /MOD { feature row }
    first row + { key }
    key 0>=  feature features <  AND IF  values key features * feature + []+ []@  ELSE  0.0  THEN
    DUP IS-FINITE 0= IF  DROP 0.0  key feature FIRST-BAD-KEYS[] ATOMIC-MIN DROP  THEN
    row feature panel PANEL!
  128 +LOOP
;

\ Puts a NaN wherever a row sees a value that `LOAD-FINITE` replaced.
: RESTORE-NANS { sum visible -- sum' }  sum EACH  visible ELEMENT THIS-COLUMN FIRST-BAD-KEYS[] RESTORE-NAN  ENDEACH ;

\ Long sums

\ `CARRY` for each element. The totals are rescaled first, and the FMA keeps that from fusing with the addition.
: CARRY-SUM { totals parts factors -- totals' parts' }
  totals EACH  factors ELEMENT 0.0 FMA  parts ELEMENT CARRY DROP  ENDEACH
  totals EACH  factors ELEMENT 0.0 FMA  parts ELEMENT CARRY NIP   ENDEACH
;

\ Carries the parts of a running softmax into what has been carried, and leaves the rounding errors as its new parts.
: CARRY-SOFTMAX { sums old-tops totals sum-parts tops total-parts -- sums' tops totals' sum-parts' tops total-parts' }
  old-tops EACH  tops ELEMENT F- FEXP2  ENDEACH { factors }
  sums sum-parts factors CARRY-SUM { new-sums sum-errors }
  totals total-parts factors CARRY-SUM { new-totals total-errors }
  new-sums tops new-totals  sum-errors tops total-errors
;

\ The whole softmax, straight after a carry.
: CARRIED-SOFTMAX ( sums tops totals sum-parts tops total-parts -- sums tops totals )  2DROP DROP ;
