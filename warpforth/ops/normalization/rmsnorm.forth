\! kernel rmsnorm -- scales each row of X to unit root mean square, and weights its columns
\! precision f32
\! include "../common/thread-groups.forth"
\! include "../common/compensated-sums.forth"
\! include "scaling.forth"
\! type T f32
\! type TW f32
\! const GROUP-SIZE 32 -- the threads for a row
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const CHUNK GROUP-SIZE ITEMS *
\! param X T[]
\! param WEIGHT TW[N]
\! param Y T[]
\! param ROWS i64
\! param N i32
\! param EPS f32
\! private HELD f32[ITEMS]
\! private WEIGHTS f32[ITEMS]
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input ROWS 2
\! input N 2
\! input X 3 3  1 7
\! input WEIGHT 1 10
\! expect Y 1 10  0.2 14

\ A thread group handles a row, and the rows lie along the grid's y. A row of one chunk stays in the
\ group's registers, and so is read once. A group past the last row has a count of 0, and only joins in the sum.

: fetch ( chunk count held -- )  0.0 ITEMS PACK WIDTH ITEMS@ ;
: store ( held chunk count -- )  ITEMS PACK WIDTH ITEMS! ;
: fetch-values { from count gain -- }  from count HELD fetch  HELD ITEMS gain APPLY-GAIN ;

: squares ( -- f )  0.0  ITEMS 0 UNROLL DO  I HELD[]@ DUP ROT FMA  LOOP ;

: rescale { scale -- }
  ITEMS 0 UNROLL DO  I HELD[]@ scale F*  I WEIGHTS[]@ F*  I HELD[]!  LOOP
;

: mean-square { from count gain -- f }
  0.0 0.0  N 0 +DO
    from I []+  count I -  gain fetch-values  squares F+  I CHUNK / LONG CARRY-IF-DUE
  CHUNK +LOOP
  LONG CARRIED-SUM GROUP-SUM N S>F F/  EPS gain SCALED-EPS F+
;

: write-row { from to count gain scale -- }
  N 0 +DO
    N CHUNK > IF  from I []+  count I -  gain fetch-values  THEN
    WEIGHT I []+  count I -  WEIGHTS fetch
    scale rescale
    HELD  to I []+  count I -  store
  CHUNK +LOOP
;

: normalize { from to count -- }
  from count 1.0 mean-square { square }
  0.0 square GAIN-FOR { gain }
  gain 1.0 F<> ANY-GROUP IF
    from to count gain  from count gain mean-square FRSQRT  write-row
  ELSE  \ a constant gain costs no multiplication
    from to count 1.0  square FRSQRT  write-row
  THEN
;

ROWS BID-Y GROUPS * +DO
  I TID-Y + { row }
  X row N * []+  Y row N * []+  N 0 row ROWS < SELECT  normalize
GDIM-Y GROUPS * +LOOP
