\! kernel rmsnorm -- scales each row of X to unit root mean square, and weights its columns
\! precision f32
\! include "../common/thread-groups.forth"
\! include "../common/compensated-sums.forth"
\! include "scaling.forth"
\! type T f32
\! type TW f32
\! const TEAM 32 -- the threads for a row
\! const TEAMS 4 -- the rows for a block
\! const SHARE 16 -- the elements that a thread holds
\! const PACK 1 -- how many of those are neighbours
\! const WIDTH 1 -- how many of those move at once
\! const LONG FALSE -- whether the sums are long enough to need carrying
\! const STRETCH TEAM SHARE *
\! param X T[]
\! param WEIGHT TW[N]
\! param Y T[]
\! param ROWS i64
\! param N i32
\! param EPS f32
\! private HELD f32[SHARE]
\! private WEIGHTS f32[SHARE]
\! grid 1  ROWS TEAMS CEIL/ 65535 MIN
\! block TEAM TEAMS fixed
\! input ROWS 2
\! input N 2
\! input X 3 3  1 7
\! input WEIGHT 1 10
\! expect Y 1 10  0.2 14

\ A team of threads serves a row, and the rows lie along the grid's y. A row of one stretch stays in the
\ team's registers, and so is read once. A team past the last row has a count of 0, and only joins in the sum.

: fetch ( stretch count held -- )  0.0 SHARE PACK WIDTH SHARE@ ;
: store ( held stretch count -- )  SHARE PACK WIDTH SHARE! ;
: fetch-values { from count gain -- }  from count HELD fetch  HELD SHARE gain AMPLIFY ;

: squares ( -- f )  0.0  SHARE 0 UNROLL DO  I HELD[]@ DUP ROT FMA  LOOP ;

: rescale { scale -- }
  SHARE 0 UNROLL DO  I HELD[]@ scale F*  I WEIGHTS[]@ F*  I HELD[]!  LOOP
;

: mean-square { from count gain -- f }
  0.0 0.0  N 0 +DO
    from I []+  count I -  gain fetch-values  squares F+  I STRETCH / LONG CARRY-IF-DUE
  STRETCH +LOOP
  LONG CARRIED-SUM TEAM-SUM N S>F F/  EPS gain SCALED-EPS F+
;

: write-row { from to count gain scale -- }
  N 0 +DO
    N STRETCH > IF  from I []+  count I -  gain fetch-values  THEN
    WEIGHT I []+  count I -  WEIGHTS fetch
    scale rescale
    HELD  to I []+  count I -  store
  STRETCH +LOOP
;

: normalize { from to count -- }
  from count 1.0 mean-square { square }
  0.0 square GAIN-FOR { gain }
  gain 1.0 F<> ANY-TEAM IF
    from to count gain  from count gain mean-square FRSQRT  write-row
  ELSE  \ a constant gain costs no multiplication
    from to count 1.0  square FRSQRT  write-row
  THEN
;

ROWS BID-Y TEAMS * +DO
  I TID-Y + { row }
  X row N * []+  Y row N * []+  N 0 row ROWS < SELECT  normalize
GDIM-Y TEAMS * +LOOP
