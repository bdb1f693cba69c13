\ Brings a row to unit variance about its mean, or about zero, for the norms and their backward passes.
\! const ITEMS 16
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const INSIDE 0
\! const LONG FALSE
\! const CENTRED TRUE -- whether the mean is taken away
\! include "../common/row-chunks.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS INSIDE=INSIDE LONG=LONG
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
  CENTRED IF  ITEMS 0 UNROLL DO  held I ITEM@  mean 0.0 I count WITHIN-ROW SELECT F-  held I ITEM!  LOOP  THEN
;

\ The FMA keeps the product from fusing with a later sum in some variants and not in others.
: AVERAGE { sum count -- f }  count 1 MAX S>F 1/F  sum 0.0 FMA ;

: find-mean { row count held -- }
  0.0 0.0  count SPAN 0 +DO  row count I ONWARD held visit  held ITEMS-SUM I ADD-TERM  CHUNK +LOOP
  SUMMED GROUP-SUM count AVERAGE TO mean
;

\ The deviations from the mean would average to zero but for its rounding, so their average is the residue.
: find-variance { row count held -- }
  0.0 0.0  0.0 0.0  count SPAN 0 +DO
    row count I ONWARD held visit  count I - held deviate
    2SWAP held ITEMS-SUM I ADD-TERM  2SWAP held held ITEMS-DOT I ADD-TERM
  CHUNK +LOOP
  SUMMED -ROT SUMMED { squares sum }
  CENTRED IF
    squares sum GROUP-SUMS  count AVERAGE TO residue  count AVERAGE { mean-square }
    residue FNEGATE residue mean-square FMA  0.0 FMAX
  ELSE
    squares GROUP-SUM count AVERAGE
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

\ Finds the row's statistics. If the row is one chunk, `held` must have it already. The whole block must reach this.
\ Ordinary rows take one round, and huge equal values take four.
: MEASURE { row count held eps -- }
  1.0 TO gain
  CENTRED IF  row count held find-mean  THEN
  1 BEGIN
    row count held find-variance
    DUP MOST-ROUNDS <  eps unsettled? ANY-GROUP  AND
  WHILE
    eps adjust  row count held hold  1+
  REPEAT DROP
  variance  eps gain SCALED-EPS F+  FRSQRT TO scale
;

\ Puts the standard values of a chunk of the measured row in `held`. For a row of one chunk, do so only once.
: STANDARD@ { from count held -- }
  FITS 0= IF  from count held fetch  count held deviate  THEN
  CENTRED IF  residue scale F* FNEGATE  ELSE  0.0  THEN { offset }
  ITEMS 0 UNROLL DO  held I ITEM@ scale offset FMA  held I ITEM!  LOOP
;

\ Two factors of 1 / sqrt(variance + eps), which itself may be out of range. Equal values leave only eps, which a
\ small gain would lose.
: INVERSE-SPREAD { eps -- f1 f2 }  variance F0=  gain 1.0 F<  AND IF  eps FRSQRT 1.0  ELSE  scale gain  THEN ;
