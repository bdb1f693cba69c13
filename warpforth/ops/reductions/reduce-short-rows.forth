\! kernel reduce-short-rows -- folds each row of X into one value, where a block is a vector and a row is only a few
\! include "ranking.forth"
\! type T f32
\! type WIDE f32 -- the type of the arithmetic: f32, f64 or i64
\! precision WIDE
\! type TY WIDE
\! hook FOLD ANY+
\! hook IDENTITY 0.0
\! hook BEATS FLOAT-BEATS -- whether the first value replaces the second as the maximum
\! const THREADS 8 -- a power of two, up to 16
\! param X T[R0,R1,R2,R3,N] strided
\! param Y TY[R0,R1,R2,R3] strided
\! param FOUND i64[R0,R1,R2,R3] strided optional -- for argmax, the index of each row's first maximum
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param HEIGHT i32 -- the rows for a block: a multiple of THREADS
\! private VALUES WIDE[THREADS]
\! private PLACES i32[THREADS]
\! grid R0 R1 * R2 *  R3 HEIGHT CEIL/ *
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 3
\! input HEIGHT 8
\! input FOUND none
\! input X 1 2 3  10 20 30
\! expect Y 6 60

\ A block takes as many rows at once as it has threads, and each thread folds its own columns of them all. Then pairs of
\ rows are merged, each into half the lanes, until one vector has a row in each lane. So a row costs about one shuffle.

: result@ { n -- value place }  n VALUES[]@  FOUND? IF  n PLACES[]@  ELSE  0  THEN ;
: result! { value place n -- }  value n VALUES[]!  FOUND? IF  place n PLACES[]!  THEN ;

: join { value place other other-place -- value' place' }
  FOUND? 0= IF  value other FOLD 0 EXIT  THEN
  other value BEATS  value other BEATS 0=  other-place place <  AND OR { wins }
  other value wins SELECT  other-place place wins SELECT
;

\ A thread meets its columns in order, so of equal values it keeps the first.
: take { x column n -- }
  n result@ { value place }
  FOUND? IF  x value BEATS { wins }  x value wins SELECT  column place wins SELECT  ELSE  value x FOLD 0  THEN
  n result!
;

: fold-columns { a b c top -- }
  THREADS 0 UNROLL DO  IDENTITY 0 I result!  LOOP
  N 0 +DO
    I TID-X + { column }
    column N < IF
      THREADS 0 UNROLL DO  top I + R3 < IF  a b c  top I +  column X[]@  column I take  THEN  LOOP
    THEN
  THREADS +LOOP
;

: choose { value place other other-place is-first -- value' place' }
  value other is-first SELECT  place other-place is-first SELECT
;

\ Leaves row `n` to the lanes whose number lacks the bit `distance`, and the row that much further on to the others.
: merge { n distance -- }
  TID-X distance AND 0= { is-low }
  n result@  n distance + result@  is-low choose
  n distance + result@  n result@  is-low choose { value place }
  value distance SHFL-XOR  FOUND? IF  place distance SHFL-XOR >I32  ELSE  0  THEN  join  n result!
;

: merge-rows { distance -- }  distance THREADS < IF  distance 0 UNROLL DO  I distance merge  LOOP  THEN ;

BID-X  R3 HEIGHT CEIL/ /MOD  R2 /MOD  R1 /MOD { share c b a }
share 1+ HEIGHT * R3 MIN  share HEIGHT * +DO
  a b c I fold-columns
  8 merge-rows  4 merge-rows  2 merge-rows  1 merge-rows
  I TID-X + { row }
  row R3 < IF
    0 VALUES[]@  a b c row Y[]!
    FOUND? IF  0 PLACES[]@  a b c row FOUND[]!  THEN
  THEN
THREADS +LOOP
