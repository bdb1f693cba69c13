\! kernel reduce-bands -- as reduce-columns, for a core with caches, which is fastest when it reads along the rows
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
\! const THREADS 32
\! const BAND 8 -- the rows that are read side by side
\! const SLOTS 64 -- the columns of a strip that each thread has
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
\! param HEIGHT i32 -- the matrices for a block
\! param BREADTH i32 -- and their columns
\! param FIRST i64 -- the index of X's first row, if X is a part of a longer array
\! private VALUES WIDE[SLOTS]
\! private TOTALS WIDE[SLOTS] -- of compensated sums
\! private PLACES i32[SLOTS]
\! grid R0 R1 * R2 * R3 * HEIGHT CEIL/  INNER BREADTH CEIL/ *  KEPT 1 MAX
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 3
\! input INNER 2
\! input KEPT 1
\! input SEGMENT 3
\! input HEIGHT 1
\! input BREADTH 2
\! input ROUNDED none
\! input FOUND none
\! input ORIGINS none
\! input X 1 10  2 20  3 30
\! expect Y 6 60

\ A block is one vector. It takes its columns a strip at a time, and runs along the strip once for each band of rows, so
\ memory is read in a few long streams, while the strip's results stay in the nearest cache. The grid's y cuts the
\ columns into segments, and a second launch folds the segments' results.

: start ( -- row )  BID-Y SEGMENT * ;
: count ( -- rows )  N start - SEGMENT MIN ;

\ A thread meets its rows in order, so of equal values it keeps the first.
: take { value place x row -- value' place' }
  FOUND? IF  x value BEATS { wins }  x value wins SELECT  row >I32 place wins SELECT  ELSE  value x FOLD 0  THEN
;

\ Folds the band that starts at `top`. A sum adds the band's own rows first, which keeps its rounding small.
: fold-band { value place a b c d top column -- value' place' }
  FOUND? IF  value place  ELSE  IDENTITY 0  THEN
  top BAND + count <= IF
    BAND 0 UNROLL DO  a b c d  start top + I +  column X[]@  top I + take  LOOP
  ELSE
    count top +DO  a b c d  start I +  column X[]@  I take  LOOP
  THEN
  FOUND? 0= IF  SWAP value FOLD SWAP  THEN
;

: store { value place a b c d column -- }
  ROUNDED? IF  FINAL IF  value a b c d 0 column ROUNDED[]!  EXIT  THEN THEN
  value a b c d BID-Y column Y[]!
  FOUND? IF
    ORIGINS? IF  a b c d start place + column ORIGINS[]@  ELSE  start place + FIRST +  THEN
    a b c d BID-Y column FOUND[]!
  THEN
;

: carried { value slot top -- value' }
  top BAND CARRY-INTERVAL * < IF  IDENTITY  ELSE  slot TOTALS[]@  THEN  value CARRY-FOLD  SWAP slot TOTALS[]!
;

: fold-vector { a b c d top column slot -- }
  top IF  slot VALUES[]@  FOUND? IF  slot PLACES[]@  ELSE  0  THEN  ELSE  IDENTITY 0  THEN
  a b c d top column fold-band { value place }
  top BAND + count < IF
    top BAND / CARRY-DUE IF  value slot top carried  ELSE  value  THEN  slot VALUES[]!
    FOUND? IF  place slot PLACES[]!  THEN
  ELSE
    value  top BAND CARRY-INTERVAL * >= IF  slot TOTALS[]@ FOLD  THEN  place a b c d column store
  THEN
;

: fold-strip { a b c d left right -- }
  right left - THREADS / { whole }
  whole THREADS * left + { rest }
  count 1 MAX 0 +DO
    whole 0 +DO  a b c d J  I THREADS * left + TID-X +  I fold-vector  LOOP
    rest right < IF  rest TID-X + right < IF  a b c d I  rest TID-X +  whole fold-vector  THEN THEN
  BAND +LOOP
;

BID-X  INNER BREADTH CEIL/ /MOD  HEIGHT * SWAP BREADTH * { first left }
left BREADTH + INNER MIN { right }
first HEIGHT +  R0 R1 * R2 * R3 * MIN  first +DO
  right left +DO  J R1 R2 R3 AXES ROW-INDICES  I  I SLOTS THREADS * + right MIN  fold-strip  SLOTS THREADS * +LOOP
LOOP
