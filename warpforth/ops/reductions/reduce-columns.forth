\! kernel reduce-columns -- folds each segment of X's middle axis into one value, and for argmax gives its index
\! precision f32
\! include "ranking.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! type TY f32
\! type WIDE f32 -- the type of the arithmetic: f32 or i64
\! hook FOLD ANY+
\! hook IDENTITY 0.0
\! hook CARRY-FOLD CARRY -- the step of a compensated sum, which does nothing for integers
\! hook BEATS FLOAT-BEATS -- whether the first value replaces the second as the maximum
\! const IS-ARGMAX FALSE -- whether FOLD is the maximum, and FOUND is to have its first index
\! const HAS-ORIGINS FALSE -- whether X is an earlier launch's Y, and ORIGINS its FOUND
\! const LONG FALSE -- whether FOLD is a sum of floats, and long enough to need compensation
\! const WIDTH 1 -- the neighbouring columns that a thread has
\! const THREADS 256 -- the most threads in a block, whose y is a power of two
\! param X T[] -- OUTER by N by INNER
\! param Y TY[]
\! param ORIGINS i64[]
\! param FOUND i64[]
\! param OUTER i64
\! param N i64
\! param INNER i64
\! param SEGMENT i32
\! shared ALL-VALUES WIDE[WIDTH,THREADS]
\! shared ALL-PLACES i32[WIDTH,THREADS]
\! private HELD WIDE[WIDTH]
\! private VALUES WIDE[WIDTH]
\! private TOTALS WIDE[WIDTH] -- the compensated totals, if LONG
\! private PLACES i32[WIDTH]
\! assert INNER WIDTH MOD 0= -- a thread's columns must be neighbours
\! grid OUTER INNER * 32 WIDTH * CEIL/  N SEGMENT CEIL/ 1 MAX
\! block 32 8
\! input OUTER 1
\! input N 3
\! input INNER 2
\! input SEGMENT 3
\! input X 1 10  2 20  3 30
\! expect Y 6 60

\ Threads along x have neighbouring columns, so every load is coalesced. The grid's y cuts the columns into
\ segments, and the threads along a block's y take a segment's rows in turn, and then join their results in a tree.
\ A second launch folds the segments' results.

: rank ( -- n )   TID-Y BDIM-X * TID-X + ;
: start ( -- n )  BID-Y SEGMENT * ;

: accumulate { x place wins n -- }
  IS-ARGMAX IF  place  n PLACES[]@  wins SELECT  n PLACES[]!  THEN
  n VALUES[]@ x FOLD  n VALUES[]!
;

\ A thread meets its rows in order, so of equal values it keeps the first.
: fold-rows { from count -- }
  count TID-Y UNROLL +DO
    from I INNER * []+  HELD WIDTH []MOVE
    WIDTH 0 UNROLL DO  I HELD[]@  J  OVER I VALUES[]@ BEATS  I accumulate  LOOP
  BDIM-Y +LOOP
;

: long-sum { from count -- }
  CARRY-INTERVAL BDIM-Y * { span }
  count 0 +DO
    from I INNER * []+  count I - span MIN  fold-rows
    WIDTH 0 UNROLL DO  I TOTALS[]@ I VALUES[]@ CARRY-FOLD  I VALUES[]!  I TOTALS[]!  LOOP
  span +LOOP
  WIDTH 0 UNROLL DO  I TOTALS[]@  I VALUES[] +!  LOOP
;

: store-shared ( -- )
  WIDTH 0 UNROLL DO
    I VALUES[]@  I rank ALL-VALUES[]!
    IS-ARGMAX IF  I PLACES[]@  I rank ALL-PLACES[]!  THEN
  LOOP
;

: join { other -- }
  WIDTH 0 UNROLL DO
    I other ALL-VALUES[]@  IS-ARGMAX IF  I other ALL-PLACES[]@  ELSE  0  THEN  I VALUES[]@  { x place own }
    x place  x own BEATS  own x BEATS 0=  place I PLACES[]@ <  AND OR  I accumulate
  LOOP
;

: fold-block ( -- )
  BDIM-Y 2/  BEGIN  DUP WHILE  { half }
    TID-Y half half 2* WITHIN IF  store-shared  THEN
    BARRIER
    TID-Y half < IF  half BDIM-X * rank + join  THEN
    half 2/
  REPEAT DROP
;

: store { slab column -- }
  slab GDIM-Y * BID-Y +  INNER * column + { at }
  VALUES  at Y[]  WIDTH []MOVE
  IS-ARGMAX IF
    WIDTH 0 UNROLL DO
      I PLACES[]@ start +
      HAS-ORIGINS IF  slab N * +  INNER * column + I +  ORIGINS[]@  THEN
      at I + FOUND[]!
    LOOP
  THEN
;

GLOBAL-ID WIDTH *  INNER /MOD { column slab }
WIDTH 0 UNROLL DO  IDENTITY I VALUES[]!  LOOP
slab OUTER < IF
  X  slab N * start +  INNER * column +  []+  N start - SEGMENT MIN
  LONG IF  long-sum  ELSE  fold-rows  THEN
THEN
fold-block
slab OUTER <  TID-Y 0=  AND IF  slab column store  THEN
