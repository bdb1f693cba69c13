\! kernel reduce-columns -- folds each segment of X's axis N into one value, and for argmax gives its index
\! include "../common/strided-rows.forth"
\! include "ranking.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! type WIDE f32 -- the type of the arithmetic: f32, f64 or i64
\! type TY WIDE
\! precision WIDE
\! hook FOLD ANY+
\! hook IDENTITY 0.0
\! hook CARRY-FOLD CARRY -- the step of a compensated sum, which does nothing for other folds
\! hook BEATS FLOAT-BEATS -- whether the first value replaces the second as the maximum
\! const AXES 1 -- the leading axes that have more than one element
\! const WIDTH 1 -- the neighbouring columns that a thread has
\! const DEPTH 4 -- the rows from which a thread loads at once
\! const THREADS 256 -- the most threads in a block, whose y is a power of two
\! param X T[R0,R1,R2,R3,N,INNER] strided
\! param Y WIDE[R0,R1,R2,R3,KEPT,INNER] strided
\! param ROUNDED TY[R0,R1,R2,R3,FINAL,INNER] strided optional -- takes the values in place of Y, unless it is empty
\! param FOUND i64[R0,R1,R2,R3,KEPT,INNER] strided optional -- for argmax, the index of each segment's first maximum
\! param ORIGINS i64[R0,R1,R2,R3,N,INNER] strided optional -- an earlier launch's FOUND, if X is its Y
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param INNER i32
\! param KEPT i32
\! param FINAL i32
\! param SEGMENT i32
\! param FIRST i64 -- the index of X's first row, if X is a part of a longer array
\! shared ALL-VALUES WIDE[WIDTH,THREADS]
\! shared ALL-PLACES i32[WIDTH,THREADS]
\! private HELD WIDE[DEPTH,WIDTH]
\! private VALUES WIDE[WIDTH]
\! private TOTALS WIDE[WIDTH] -- of compensated sums
\! private PLACES i32[WIDTH]
\! assert INNER WIDTH MOD 0= -- a thread's columns must be neighbours
\! grid R0 R1 * R2 * R3 * INNER * 32 WIDTH * CEIL/  KEPT 1 MAX
\! block 32 8
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 3
\! input INNER 2
\! input KEPT 1
\! input SEGMENT 3
\! input ROUNDED none
\! input FOUND none
\! input ORIGINS none
\! input X 1 10  2 20  3 30
\! expect Y 6 60

\ Threads along x have neighbouring columns, so every load is coalesced. The grid's y cuts the columns into
\ segments, and the threads along a block's y take a segment's rows in turn, and then join their results in a tree.
\ A second launch folds the segments' results.

: rank ( -- n )   TID-Y BDIM-X * TID-X + ;
: start ( -- n )  BID-Y SEGMENT * ;

: accumulate { x place wins n -- }
  FOUND? IF  place  n PLACES[]@  wins SELECT  n PLACES[]!  THEN
  n VALUES[]@ x FOLD  n VALUES[]!
;

\ Loads from `depth` of the thread's rows before it folds any. It meets them in order, so of equals it keeps the first.
: fold-some { a b c d column row depth -- }
  depth 0 UNROLL DO  a b c d  I BDIM-Y * row + start +  column X[]  I 0 HELD[]  WIDTH []MOVE  LOOP
  WIDTH 0 UNROLL DO
    FOUND? IF
      depth 0 UNROLL DO  I J HELD[]@  I BDIM-Y * row +  OVER J VALUES[]@ BEATS  J accumulate  LOOP
    ELSE
      depth 1- I HELD[]@  depth 1- 0 UNROLL +DO  depth 2 - I - J HELD[]@ FOLD  LOOP  0 FALSE I accumulate
    THEN
  LOOP
;

: fold-rows { a b c d column from end -- }
  from TID-Y + { row }
  BEGIN  DEPTH 1- BDIM-Y * row + end < WHILE  a b c d column row DEPTH fold-some  DEPTH BDIM-Y * row + TO row  REPEAT
  end row +DO  a b c d column I 1 fold-some  BDIM-Y +LOOP
;

: fold-segment { a b c d column count -- }
  CARRY-INTERVAL BDIM-Y * { span }
  count 0 +DO
    a b c d column  I  I span + count MIN  fold-rows
    WIDTH 0 UNROLL DO  I TOTALS[]@ I VALUES[]@ CARRY-FOLD  I VALUES[]!  I TOTALS[]!  LOOP
  span +LOOP
  WIDTH 0 UNROLL DO  I TOTALS[]@ I VALUES[]@ FOLD  I VALUES[]!  LOOP
;

: store-shared ( -- )
  WIDTH 0 UNROLL DO
    I VALUES[]@  I rank ALL-VALUES[]!
    FOUND? IF  I PLACES[]@  I rank ALL-PLACES[]!  THEN
  LOOP
;

: join { other -- }
  WIDTH 0 UNROLL DO
    I other ALL-VALUES[]@  FOUND? IF  I other ALL-PLACES[]@  ELSE  0  THEN  I VALUES[]@  { x place own }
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

: store { a b c d column -- }
  ROUNDED? IF  FINAL IF  VALUES  a b c d 0 column ROUNDED[]  WIDTH []MOVE  EXIT  THEN THEN
  VALUES  a b c d BID-Y column Y[]  WIDTH []MOVE
  FOUND? IF
    WIDTH 0 UNROLL DO
      I PLACES[]@ start + { row }
      ORIGINS? IF  a b c d row column I + ORIGINS[]@  ELSE  row FIRST +  THEN
      a b c d BID-Y column I + FOUND[]!
    LOOP
  THEN
;

GLOBAL-ID WIDTH *  INNER /MOD { column slab }
slab R1 R2 R3 AXES ROW-INDICES  slab R0 R1 * R2 * R3 * <  { a b c d is-inside }
WIDTH 0 UNROLL DO  IDENTITY I VALUES[]!  IDENTITY I TOTALS[]!  LOOP
is-inside IF  a b c d column  N start - SEGMENT MIN  fold-segment  THEN
fold-block
is-inside  TID-Y 0=  AND IF  a b c d column store  THEN
