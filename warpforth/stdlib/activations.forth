\ The activation functions of neural networks, defined as PyTorch defines them. Each passes a NaN on.

\ `x` where it is positive, and otherwise 0.
: RELU ( f -- f )  0.0 FMAX ;

\ `x` where it is positive, and otherwise `x` times `slope`.
: LEAKY-RELU { x slope -- f }  x slope F*  x  x F0< SELECT ;

\ 1 / (1 + exp(-x)).
: SIGMOID ( f -- f )  FNEGATE FEXP 1.0 F+  1.0 SWAP F/ ;

\ x sigmoid(x), also called swish.
: SILU { x -- f }  x  x FNEGATE FEXP 1.0 F+  F/ ;

\ x times the normal distribution's integral up to x.
: GELU { x -- f }  x 0.7071067811865476 F* FERF 1.0 F+  x 0.5 F* F* ;

\ GELU's approximation by tanh, which GPT-2 and its successors were trained with.
: GELU-TANH { x -- f }
  x x F* 0.044715 1.0 FMA  x F*  0.7978845608028654 F* FTANH 1.0 F+  x 0.5 F* F*
;

\ log(1 + exp(x)), which neither overflows for a large `x` nor loses its digits for a very negative one.
: SOFTPLUS { x -- f }  x FABS FNEGATE FEXP FLNP1  x RELU F+ ;
