\! kernel warp-sum -- a warp sums each row
\! precision f32
\! include warp
\! param X f32[ROWS,N]
\! param SUMS f32[ROWS]
\! param ROWS i64
\! param N i64
\! assert ROWS 8 MOD 0= -- a block takes eight rows
\! grid ROWS 8 /
\! block 32 8 fixed

BID-X 8 * TID-Y + { row }
0.0  N TID-X +DO  row I X[]@ F+  32 +LOOP
WARP-SUM { sum }
TID-X 0= IF  sum row SUMS[]!  THEN
