\! kernel reduce-rows -- folds each segment of each row of X into one value, and for argmax gives its index
\! include "../common/thread-groups.forth"
\! include "../common/strided-rows.forth"
\! include "ranking.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! type TY f32
\! type WIDE f32 -- the type of the arithmetic: f32, f64 or i64
\! precision WIDE
\! hook FOLD ANY+
\! hook IDENTITY 0.0
\! hook CARRY-FOLD CARRY -- the step of a compensated sum, which does nothing for integers
\! hook BEATS FLOAT-BEATS -- whether the first value replaces the second as the maximum
\! const AXES 1 -- the leading axes that have more than one element
\! const LONG FALSE -- whether FOLD is a sum of floats, and long enough to need compensation
\! const GROUP-SIZE 32 -- the threads for a segment
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const CHUNK GROUP-SIZE ITEMS *
\! param X T[R0,R1,R2,R3,N] strided
\! param Y TY[R0,R1,R2,R3,SEGMENTS] strided
\! param FOUND i64[R0,R1,R2,R3,SEGMENTS] strided optional -- for argmax, the index of each segment's first maximum
\! param ORIGINS i64[R0,R1,R2,R3,N] strided optional -- an earlier launch's FOUND, if X is its Y
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param SEGMENTS i32
\! param SEGMENT i32
\! param FIRST i64 -- the index of X's first column, if X is a part of a longer array
\! param RUN i64 -- if the earlier launch's rows are now joined into one, the segments that each had
\! param RUN-LENGTH i64 -- and the elements that each had, or else 0
\! private HELD WIDE[ITEMS]
\! grid SEGMENTS  R0 R1 * R2 * R3 * GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 3
\! input SEGMENTS 2
\! input SEGMENT 2
\! input FOUND none
\! input ORIGINS none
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
    FOUND? IF  I search-items  ELSE  SWAP fold-items SWAP  THEN
  CHUNK +LOOP
;

: long-sum { from count -- sum }
  CARRY-INTERVAL CHUNK * { span }
  IDENTITY IDENTITY  count 0 +DO  from I []+  count I - span MIN  fold-chunks DROP  CARRY-FOLD  span +LOOP  FOLD
;

: fold-segment { from count -- value place }
  LONG IF  from count long-sum 0  ELSE  IDENTITY from count fold-chunks  THEN { own place }
  own fold-group { value }
  value  FOUND? IF  SEGMENT place  value own BEATS SELECT  NEGATE GROUP-MAX NEGATE  ELSE  0  THEN
;

: rows ( -- n )  R0 R1 * R2 * R3 * ;
: start ( -- column )  BID-X SEGMENT * ;
: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: origin { row column -- index }
  ORIGINS? IF  row indices column ORIGINS[]@  column RUN / RUN-LENGTH * +  ELSE  column FIRST +  THEN
;

\ A group past the last row folds nothing, but keeps its place in the warp's shuffles.
: fold-row { row -- value place }
  N 0= IF  IDENTITY 0 EXIT  THEN
  row rows 1- MIN indices start X[]  N start - SEGMENT MIN  0  row rows < SELECT  fold-segment
;

rows BID-Y GROUPS * +DO
  I TID-Y + { row }
  row fold-row { value place }
  row rows <  TID-X 0=  AND IF
    value  row indices BID-X Y[]!
    FOUND? IF  row start place + origin  row indices BID-X FOUND[]!  THEN
  THEN
GDIM-Y GROUPS * +LOOP
