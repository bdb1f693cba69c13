\! kernel reduce-rows -- folds each segment of each row of X into one value, and for argmax gives its index
\! precision f32
\! include "../common/thread-groups.forth"
\! include "ranking.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! type TY f32
\! type WIDE f32 -- the type of the arithmetic: f32 or i64
\! hook FOLD ANY+
\! hook IDENTITY 0.0
\! hook CARRY-FOLD CARRY -- the step of a compensated sum, which does nothing for integers
\! hook BEATS FLOAT-BEATS -- whether the first value replaces the second as the maximum
\! const IS-ARGMAX FALSE -- whether FOLD is the maximum, and FOUND is to have its first column
\! const HAS-ORIGINS FALSE -- whether X is an earlier launch's Y, and ORIGINS its FOUND
\! const LONG FALSE -- whether FOLD is a sum of floats, and long enough to need compensation
\! const GROUP-SIZE 32 -- the threads for a segment
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const CHUNK GROUP-SIZE ITEMS *
\! param X T[]
\! param Y TY[]
\! param ORIGINS i64[]
\! param FOUND i64[]
\! param ROWS i64
\! param N i64
\! param SEGMENT i32
\! private HELD WIDE[ITEMS]
\! grid N SEGMENT CEIL/ 1 MAX  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input ROWS 2
\! input N 3
\! input SEGMENT 2
\! input X 1 2 3  10 20 30
\! expect Y 3 3  30 30

\ The grid's x cuts a row into segments, and the rows lie along its y. A thread group folds a segment, always
\ in the same order. A second launch folds the segments' results.

: fetch ( chunk count -- )  HELD IDENTITY ITEMS PACK WIDTH ITEMS@ ;

\ Folding a thread's items among themselves first keeps a long sum's rounding small.
: fold-items ( value -- value' )  0 HELD[]@  ITEMS 1 UNROLL +DO  I HELD[]@ FOLD  LOOP  FOLD ;

\ A thread meets its elements in order, so of equal ones it keeps the first.
: search-items { value place start -- value' place' }
  ITEMS 0 UNROLL DO
    I PACK SLOT>COLUMN start +  place  I HELD[]@ value BEATS SELECT TO place
    value I HELD[]@ FOLD TO value
  LOOP
  value place
;

: fold-group ( value -- value' )
  5 0 UNROLL DO
    1 I LSHIFT GROUP-SIZE < IF  DUP 1 I LSHIFT SHFL-XOR FOLD  THEN
  LOOP
  GROUP-SIZE 32 > IF
    DUP LANE 0= PUBLISH-WARP-RESULT
    DUP 0 WARP-RESULT  BLOCK-WARPS 1 UNROLL +DO  OVER I WARP-RESULT FOLD  LOOP  NIP
  THEN
;

: fold-chunks { value from count -- value' place }
  value 0  count 0 +DO
    from I []+  count I -  fetch
    IS-ARGMAX IF  I search-items  ELSE  SWAP fold-items SWAP  THEN
  CHUNK +LOOP
;

: long-sum { from count -- sum }
  CARRY-INTERVAL CHUNK * { span }
  IDENTITY IDENTITY  count 0 +DO  from I []+  count I - span MIN  fold-chunks DROP  CARRY-FOLD  span +LOOP  FOLD
;

: fold-segment { from count -- value place }
  LONG IF  from count long-sum 0  ELSE  IDENTITY from count fold-chunks  THEN { own place }
  own fold-group { value }
  value  IS-ARGMAX IF  SEGMENT place  value own BEATS SELECT  NEGATE GROUP-MAX NEGATE  ELSE  0  THEN
;

BID-X SEGMENT * { start }
ROWS BID-Y GROUPS * +DO
  I TID-Y + { row }
  X row N * start + []+  N start - SEGMENT MIN  0  row ROWS < SELECT  fold-segment  start + { value column }
  row ROWS <  TID-X 0=  AND IF
    row GDIM-X * BID-X + { at }
    value at Y[]!
    IS-ARGMAX IF  HAS-ORIGINS IF  row N * column + ORIGINS[]@  ELSE  column  THEN  at FOUND[]!  THEN
  THEN
GDIM-Y GROUPS * +LOOP
