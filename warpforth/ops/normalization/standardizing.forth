\ Brings a row to unit variance about its mean, or about zero, for the norms and their backward passes.
\! const ITEMS 16
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! const CENTRED TRUE -- whether the mean is taken away
\! include "../common/row-segments.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES
\! include "scaling.forth"

\ A standard value is (x * gain - mean - residue) * scale. The residue is the rounding error of the mean.
1.0 FVALUE gain
0.0 FVALUE mean
0.0 FVALUE residue
0.0 FVALUE variance
1.0 FVALUE scale

5 CONSTANT MOST-ROUNDS

: fetch { from count held -- }  from count held 0.0 CHUNK@  held ITEMS gain APPLY-GAIN ;
: hold { row count held -- }    FITS IF  row count held fetch  THEN ;
: visit { from count held -- }  FITS 0= IF  from count held fetch  THEN ;

: deviate { count held -- }
  CENTRED 0= IF  EXIT  THEN
  count WHOLE? IF
    ITEMS 0 UNROLL DO  held I ITEM@ mean F-  held I ITEM!  LOOP
  ELSE
    ITEMS 0 UNROLL DO  held I ITEM@  mean 0.0 I count WITHIN-ROW SELECT F-  held I ITEM!  LOOP
  THEN
;

\ The FMA keeps the product from fusing with a later sum in some variants and not in others.
: AVERAGE { sum count -- f }  count 1 MAX S>F 1/F  sum 0.0 FMA ;

: sum-values { row count held -- sum }
  NOTHING  count SPAN 0 +DO  row count I ONWARD held visit  held ITEMS-SUM F+  STRIDE +LOOP
;

: sum-deviations { row count held -- squares sum }
  NOTHING NOTHING  count SPAN 0 +DO
    row count I ONWARD held visit  count I - >I32 held deviate
    SWAP held held ITEMS-DOT  SWAP held ITEMS-SUM F+
  STRIDE +LOOP
;

\ A segment's statistics are its mean, its residue, its variance and its gain.
4 CONSTANT STATISTICS-FLOATS

\ Those of segment `n`, as they are with the row's gain.
: segment@ { statistics n -- mean residue variance }
  statistics n 2* PAIR@  statistics n 2* 1+ PAIR@  { own-mean own-residue own-variance own-gain }
  gain own-gain F/ { ratio }
  own-mean ratio F*  own-residue ratio F*  own-variance ratio F* ratio F*
;

: sum-segments { statistics count -- sum }
  0.0 0.0  count SEGMENTS TID-X +DO
    statistics I segment@ DROP F+  count I SEGMENT-SIZE S>F F* ADD-TERM
  GROUP-THREADS +LOOP
  F+
;

: sum-segment-deviations { statistics count -- squares sum }
  0.0 0.0  0.0 0.0  count SEGMENTS TID-X +DO
    statistics I segment@  count I SEGMENT-SIZE S>F  { own-mean own-residue own-variance size }
    own-mean mean F- own-residue F+ { gap }
    2SWAP gap gap own-variance FMA size F* ADD-TERM  2SWAP gap size F* ADD-TERM
  GROUP-THREADS +LOOP
  F+ -ROT F+ SWAP
;

\ Here and below, `row` is the statistics of the row's segments if it `is-merged`.
: find-mean { row count held is-merged -- }
  is-merged IF  row count sum-segments  ELSE  row count held sum-values  THEN  ROW-SUM count AVERAGE TO mean
;

\ The deviations from the mean would average to zero but for its rounding, so their average is the residue.
: find-variance { row count held is-merged -- }
  is-merged IF  row count sum-segment-deviations  ELSE  row count held sum-deviations  THEN { squares sum }
  CENTRED IF
    squares sum ROW-SUMS  count AVERAGE TO residue  count AVERAGE { mean-square }
    residue FNEGATE residue mean-square FMA  0.0 FMAX
  ELSE
    squares ROW-SUM count AVERAGE
  THEN  TO variance
;

\ The gain that the values need. Once they have one, they keep it.
: wanted-gain { eps -- f }  mean variance eps F+ GAIN-FOR  gain  gain 1.0 F= SELECT ;

\ Whether the residue is so large beside the spread that subtracting its square has cost the variance its digits.
: off-centre? ( -- flag )  residue residue F*  variance F2*  F>  CENTRED AND ;

: unsettled? { eps -- flag }  eps wanted-gain gain F<>  off-centre?  OR ;

\ The mean moves first, or a gain could overflow the deviations of equal values. A mean that has overflowed
\ starts again from zero.
: adjust { eps -- }
  off-centre? IF  mean residue F+ TO mean  THEN
  eps wanted-gain gain F<> IF
    eps wanted-gain TO gain
    mean gain F*  0.0  mean FABS FINF F< SELECT TO mean
  THEN
;

\ Ordinary rows take one round, and huge equal values take four.
: find-statistics { row count held eps is-merged -- }
  1.0 TO gain
  CENTRED IF  row count held is-merged find-mean  THEN
  1 BEGIN
    row count held is-merged find-variance
    DUP MOST-ROUNDS <  eps unsettled? ANY-GROUP  AND
  WHILE
    eps adjust  is-merged 0= IF  row count held hold  THEN  1+
  REPEAT DROP
  variance  eps gain SCALED-EPS F+  FRSQRT TO scale
;

\ Finds the row's statistics. If the row is one chunk, `held` must have it already. The whole block must reach this.
: MEASURE ( row count held eps -- )  FALSE find-statistics ;

\ Leaves the statistics of the block's segments of a long row.
: MEASURE-SEGMENTS { row count held eps statistics -- }
  count OWN-SEGMENTS +DO
    FITS IF  row count I SEGMENT-OF held 0.0 CHUNK@  THEN
    row count I SEGMENT-OF held eps MEASURE
    mean residue statistics I 2* PAIR!  variance gain statistics I 2* 1+ PAIR!
  GDIM-X +LOOP
;

\ Finds a long row's statistics from those of all its segments.
: MERGE-SEGMENTS ( statistics count held eps -- )  TRUE find-statistics ;

\ Loads a segment of that row as `MEASURE` would have left it, for `STANDARD@`.
: RECALL { from count held -- }  FITS IF  from count held fetch  count held deviate  THEN ;

\ Puts the standard values of a chunk of the measured row in `held`. For a row of one chunk, do so only once.
: STANDARD@ { from count held -- }
  FITS 0= IF  from count held fetch  count held deviate  THEN
  CENTRED IF  residue scale F* FNEGATE  ELSE  0.0  THEN { offset }
  ITEMS 0 UNROLL DO  held I ITEM@ scale offset FMA  held I ITEM!  LOOP
;

\ Two factors of 1 / sqrt(variance + eps), which itself may be out of range. Equal values leave only eps, which a
\ small gain would lose.
: INVERSE-SPREAD { eps -- f1 f2 }  variance F0=  gain 1.0 F<  AND IF  eps FRSQRT 1.0  ELSE  scale gain  THEN ;
