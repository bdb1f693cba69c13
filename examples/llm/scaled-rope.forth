\! kernel scaled-rope -- RoPE in place, for a model whose pairs each have a frequency of their own
\! precision f32 fast
\! param X f32[TOKENS,HEADS,D]
\! param POSITIONS i32[TOKENS]
\! param TURNS i64[PAIRS] -- how far each pair turns for one position, as a fraction of 2^64
\! param HALVES i32 -- whether a pair is p and p + D/2, and not 2p and 2p + 1
\! param TOKENS i32
\! param HEADS i32
\! param D i32
\! param PAIRS i32
\! assert PAIRS 2* D = -- each pair needs a frequency
\! grid TOKENS
\! block 32
\! input TOKENS 1
\! input HEADS 1
\! input D 4
\! input HALVES 1
\! input POSITIONS 5
\! input TURNS $4000000000000000 $2000000000000000
\! input X 1 1 2 0
\! expect X -2 -0.7071068 1 -0.7071068

\ Whole turns overflow and vanish, so a far position loses no digits.
: angle { pair -- radians }  pair TURNS[]@ BID-X POSITIONS[]@ *  32 ARSHIFT S>F  PI 2147483648.0 F/ F* ;

: columns { pair -- first second }  HALVES IF  pair  pair PAIRS +  ELSE  pair 2*  pair 2* 1+  THEN ;

: turn { first second cos sin -- }
  first []@  second []@  { a b }
  a cos F*  b sin F* F-  first []!
  b cos F*  a sin F* F+  second []!
;

PAIRS TID-X +DO
  I angle  DUP FCOS  SWAP FSIN  I columns  { cos sin first second }
  HEADS 0 +DO  BID-X I first X[]  BID-X I second X[]  cos sin turn  LOOP
BDIM-X +LOOP
