\! kernel mandelbrot -- how soon each point escapes
\! precision f32
\! param STEPS i32[N,N]
\! param N i64
\! param SPACING f32
\! param LIMIT i32
\! grid N 16 CEIL/ DUP
\! block 16 16

: square  DUP F* ;

: steps-to-escape { cx cy }
  0.0 0.0  LIMIT 0 +DO  { x y }
    x square  y square F+
    4.0 F> IF  I EXIT  THEN
    x square  y square F-  cx F+
    2.0 x F* y F*  cy F+
  LOOP
  2DROP LIMIT ;

BID-Y BDIM-Y * TID-Y +  BID-X BDIM-X * TID-X +  { row column }
row N <  column N <  AND IF
  column S>F SPACING F* 2.0 F-  row S>F SPACING F* 1.5 F-
  steps-to-escape  row column STEPS[]!
THEN
