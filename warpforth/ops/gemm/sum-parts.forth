\! kernel sum-parts -- Y = EPILOGUE(the sum of the rows of PARTS), which ends a product that was split along its sums
\! type T f32
\! type SUM f32 -- f64 if T is
\! precision SUM
\! include activations
\! include "../common/compensated-sums.forth"
\! hook EPILOGUE ( f -- f )
\! param PARTS SUM[] -- SPLITS by N
\! param Y T[]
\! param SPLITS i32
\! param N i64
\! grid N 128 CEIL/
\! block 128 fixed
\! input SPLITS 4
\! input N 2
\! input PARTS 16777216 1  1 2  1 3  2 4
\! expect Y 16777220 10

\ A thread handles one column.

GLOBAL-ID N < IF
  0.0 0.0  SPLITS 0 UNROLL +DO  I N * GLOBAL-ID + PARTS[]@ F+ CARRY  LOOP
  F+ EPILOGUE  GLOBAL-ID Y[]!
THEN
