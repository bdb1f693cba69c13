\! kernel stencil -- each inner point becomes the mean of itself and its four neighbours
\! precision f32
\! param X f32[ROWS,COLUMNS]
\! param Y f32[ROWS,COLUMNS]
\! param ROWS i64
\! param COLUMNS i64
\! grid COLUMNS 32 CEIL/  ROWS 8 CEIL/
\! block 32 8

BID-Y BDIM-Y * TID-Y +  BID-X BDIM-X * TID-X +  { row column }

row 0>  row ROWS 1- < AND  column 0> AND  column COLUMNS 1- < AND IF
  row column X[]@
  row 1- column X[]@ F+  row 1+ column X[]@ F+
  row column 1- X[]@ F+  row column 1+ X[]@ F+
  0.2 F*  row column Y[]!
THEN
