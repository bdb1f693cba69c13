\! kernel transpose -- Y is X with its rows and columns exchanged
\! precision f32
\! const TILE 32
\! const PADDED TILE 1+ -- so that the elements of a column lie in different banks
\! const PASS 8 -- the rows that a block moves at once
\! param X f32[ROWS,COLUMNS]
\! param Y f32[COLUMNS,ROWS]
\! param ROWS i64
\! param COLUMNS i64
\! shared STAGE f32[TILE,PADDED]
\! assert TILE PASS MOD 0= -- a tile must take a whole number of passes
\! grid COLUMNS TILE CEIL/  ROWS TILE CEIL/
\! block TILE PASS fixed
\! input ROWS 100
\! input COLUMNS 70
\! input X arange
\! expect Y 0 70 140 210 ... 6859 6929 6999

\ A block turns one tile over in shared memory, so that a warp both reads and writes along a row.

BID-Y TILE *  BID-X TILE *  { top left }

TILE 0 UNROLL DO
  I TID-Y + { line }
  top line +  left TID-X +  { row column }
  row ROWS <  column COLUMNS <  AND IF  row column X[]@  line TID-X STAGE[]!  THEN
PASS +LOOP
BARRIER
TILE 0 UNROLL DO
  I TID-Y + { line }
  top TID-X +  left line +  { row column }
  row ROWS <  column COLUMNS <  AND IF  TID-X line STAGE[]@  column row Y[]!  THEN
PASS +LOOP
