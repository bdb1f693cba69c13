\! kernel reduce-rows -- folds each segment of each row of X into one value, and may say where that was found
\! precision f32
\! include "../common/thread-groups.forth"
\! include "ranking.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! type TY f32
\! type WIDE f32 -- what is computed in: f32 or i64
\! hook FOLD ANY+
\! hook IDENTITY 0.0
\! hook CARRY-FOLD CARRY -- nothing, for integers
\! hook BEATS FLOAT-BEATS -- whether one value would take the maximum's place from another
\! const FINDS FALSE -- whether FOLD is the maximum, and FOUND is to have its first column
\! const RESUMES FALSE -- whether X is an earlier launch's Y, and ORIGINS its FOUND
\! const LONG FALSE -- whether FOLD is a sum of floats, and long enough to need carrying
\! const TEAM 32 -- the threads for a segment
\! const TEAMS 4 -- the rows for a block
\! const SHARE 16 -- the elements that a thread holds
\! const PACK 1 -- how many of those are neighbours
\! const WIDTH 1 -- how many of those move at once
\! const STRETCH TEAM SHARE *
\! param X T[]
\! param Y TY[]
\! param ORIGINS i64[]
\! param FOUND i64[]
\! param ROWS i64
\! param N i64
\! param SEGMENT i32
\! private HELD WIDE[SHARE]
\! grid N SEGMENT CEIL/ 1 MAX  ROWS TEAMS CEIL/ 65535 MIN
\! block TEAM TEAMS fixed
\! input ROWS 2
\! input N 3
\! input SEGMENT 2
\! input X 1 2 3  10 20 30
\! expect Y 3 3  30 30

\ The grid's x cuts a row into segments, and the rows lie along its y. A team of threads folds a segment, always
\ in the same order. A second launch folds the segments' results.

: fetch ( stretch count -- )  HELD IDENTITY SHARE PACK WIDTH SHARE@ ;

\ Folding a share by itself first keeps a long sum's rounding small.
: fold-share ( value -- value' )  0 HELD[]@  SHARE 1 UNROLL +DO  I HELD[]@ FOLD  LOOP  FOLD ;

\ A thread meets its elements in order, so of equal ones it keeps the first.
: search-share { value place start -- value' place' }
  SHARE 0 UNROLL DO
    I PACK SLOT>COLUMN start +  place  I HELD[]@ value BEATS SELECT TO place
    value I HELD[]@ FOLD TO value
  LOOP
  value place
;

: fold-team ( value -- value' )
  5 0 UNROLL DO
    1 I LSHIFT TEAM < IF  DUP 1 I LSHIFT SHFL-XOR FOLD  THEN
  LOOP
  TEAM 32 > IF
    DUP LANE 0= PUBLISH-WARP-RESULT
    DUP 0 WARP-RESULT  BLOCK-WARPS 1 UNROLL +DO  OVER I WARP-RESULT FOLD  LOOP  NIP
  THEN
;

: fold-stretches { value from count -- value' place }
  value 0  count 0 +DO
    from I []+  count I -  fetch
    FINDS IF  I search-share  ELSE  SWAP fold-share SWAP  THEN
  STRETCH +LOOP
;

: long-sum { from count -- sum }
  CARRY-INTERVAL STRETCH * { span }
  IDENTITY IDENTITY  count 0 +DO  from I []+  count I - span MIN  fold-stretches DROP  CARRY-FOLD  span +LOOP  FOLD
;

: fold-segment { from count -- value place }
  LONG IF  from count long-sum 0  ELSE  IDENTITY from count fold-stretches  THEN { own place }
  own fold-team { value }
  value  FINDS IF  SEGMENT place  value own BEATS SELECT  NEGATE TEAM-MAX NEGATE  ELSE  0  THEN
;

BID-X SEGMENT * { start }
ROWS BID-Y TEAMS * +DO
  I TID-Y + { row }
  X row N * start + []+  N start - SEGMENT MIN  0  row ROWS < SELECT  fold-segment  start + { value column }
  row ROWS <  TID-X 0=  AND IF
    row GDIM-X * BID-X + { at }
    value at Y[]!
    FINDS IF  RESUMES IF  row N * column + ORIGINS[]@  ELSE  column  THEN  at FOUND[]!  THEN
  THEN
GDIM-Y TEAMS * +LOOP
