\ What the library's own ops compute for each element, as hooks of elementwise.forth.
\! include activations

\ `up` times the SiLU of `gate`.
: SWIGLU { gate up -- f }  gate SILU up F* ;

\ The gradients of SWIGLU's two inputs, from that of its result.
: SWIGLU-GRADIENTS { gradient gate up -- dgate dup }
  gate SIGMOID { open }
  gate 1.0 open F- 1.0 FMA  open F*  up F* gradient F*
  gate open F* gradient F*
;

\ Batch normalisation by the results of batch-statistics.forth.
: RESCALED { x gain mean residue scale bias -- f }  x gain mean FNEGATE FMA residue F-  scale bias FMA ;

\ Batch normalisation by given statistics. A value's distance from a huge mean may overflow, unless both are halved.
: NORMALIZED { x mean variance eps weight bias -- f }
  variance eps F+ FRSQRT  mean FABS 1e30 F>  { scale is-huge }
  0.5 1.0 is-huge SELECT { gain }
  x gain  mean gain F*  0.0  scale 2.0 F* scale is-huge SELECT weight F*  bias RESCALED
;
