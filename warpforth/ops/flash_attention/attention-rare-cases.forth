\ What attention in block tiles needs only for unusual input: odd scales, huge scores, and keys so many that their sums
\ need compensation.
\! precision f32
\! include "attention-common.forth"

\ The scale

\ Whether the scale can be folded into the exponent's FMA, which needs the greatest score to stay the greatest.
: FOLDS ( scale -- flag )  1e-30 F> ;

\ The two factors of the scale: one that the mask applies, and one that is folded in, with the change of base.
: UNFOLDED { scale -- f }  1.0 scale  scale FOLDS SELECT ;
: FOLDED { scale -- f }    scale 1.0  scale FOLDS SELECT  LOG2-E F* ;

: NEXT-POWER-OF-TWO ( f -- f' )  F>BITS $7FFFFF + $7F800000 AND BITS>F ;

\ The factor of a row's scores in the FMA. Only the top's product is rounded, and past 2^24 the error could overflow a
\ weight. Scores so large differ by their own rounding errors, so there a power of two serves, whose products are exact.
: RATE { top folded -- f }  folded  DUP NEXT-POWER-OF-TWO  top FABS 16777216.0 F< SELECT ;

: SCALED { score folded -- f }  score  score folded F* folded RATE  F* ;

\ What a top would be if `RATE` had not rounded its factor.
: TRUE-TOP { top folded -- f }  top  top folded top folded RATE F/ F*  top FABS 16777216.0 F< SELECT ;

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
