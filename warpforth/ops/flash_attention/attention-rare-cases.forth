\ What attention in block tiles needs only for unusual input: odd scales, huge scores, values that are not finite, and
\ keys so many that they are split among blocks, or that their sums need compensation.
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

\ The block's first warpgroup calls this, before it sends anything.
: EXPECT-FINITE ( -- )  TID-X 0= IF  FALSE IS-SPOILT []!  THEN ;

: NOTE-NON-FINITE ( sum -- )  ROW-SUM EACH  DUP IS-FINITE 0= IF  TRUE IS-SPOILT ATOMIC-OR DROP  THEN  ENDEACH DROP ;

\ Whether the block must run again. All of its threads call this. The shuffle shows ptxas that a warp's lanes agree.
: NEEDS-RETRY ( -- flag )
  BARRIER  IS-SPOILT []@ 0 SHFL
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

\ Splits of the keys

: STORE-LOG-WEIGHTS { tops totals addr rows -- }
  tops EACH  totals ELEMENT LOG-WEIGHT  THIS-ROW rows < IF  DUP addr THIS-ROW []+ []!  THEN  ENDEACH DROP
;

\ Long sums. What has been carried of a block's sums lies at `carried`, in rows of `columns`, to spare the registers.

: carried-element { carried columns -- addr }  carried  THIS-ROW columns * THIS-COLUMN +  []+ ;

\ Starts to carry a running softmax that is empty. It puts the carried tops and totals below it.
: START-CARRYING { sums tops totals carried columns -- tops totals sums tops totals }
  sums EACH  DUP carried columns carried-element []!  ENDEACH DROP
  tops totals  sums tops totals
;

\ Carries a running softmax, and leaves the rounding errors in its place. The last carry gives back the whole of it.
: CARRY-SOFTMAX { old-tops old-totals sums tops totals carried columns is-last -- tops old-totals' sums' tops totals' }
  old-tops EACH  tops ELEMENT F- FEXP2  ENDEACH { factors }
  old-totals EACH  factors ELEMENT 0.0 FMA  ENDEACH { rescaled }
  tops
  rescaled EACH  totals ELEMENT F+  ENDEACH
  sums EACH  carried columns carried-element  factors ELEMENT is-last CARRY-RESCALED  ENDEACH
  tops
  rescaled EACH  totals ELEMENT CARRY is-last SELECT  ENDEACH
;
