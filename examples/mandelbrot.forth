\! kernel mandelbrot -- how soon each point escapes
\! const SIDE 512
\! param STEPS i32[SIDE,SIDE]
\! grid SIDE BDIM-X CEIL/  SIDE BDIM-Y CEIL/
\! block 16 16
\ The first points start outside the circle of radius 2, and the last are outside it after two steps.
\! expect STEPS 1 1 1 1 ... 2 2 2 2

\ Each thread follows one point of the picture.
: row     BID-Y BDIM-Y * TID-Y + ;
: column  BID-X BDIM-X * TID-X + ;
: square  DUP F* ;
: scaled  S>F 200.0 F/ ;

: steps-to-escape { cx cy }
  0.0 0.0  40 0 DO  { x y }
    x square  y square F+
    4.0 F> IF  I EXIT  THEN
    x square  y square F-  cx F+
    2.0 x F* y F*  cy F+
  LOOP
  2DROP 40 ;

row SIDE <  column SIDE <  AND IF
  column scaled 2.0 F-  row scaled 1.28 F-
  steps-to-escape
  row column STEPS[]!
THEN
