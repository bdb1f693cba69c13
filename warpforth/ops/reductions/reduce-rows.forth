\! kernel reduce-rows -- folds each segment of each row of X into one value, and for argmax gives its index
\! include block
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
\! const LARGE-GROUPS TRUE -- whether a thread group may have several warps
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const LAST-ITEMS ITEMS -- the same, for what is left of a segment after its whole chunks
\! const WIDTH 1 -- how many of a thread's items are adjacent in memory
\! param X T[R0,R1,R2,R3,N] strided
\! param Y WIDE[R0,R1,R2,R3,KEPT] strided
\! param ROUNDED TY[R0,R1,R2,R3,FINAL] strided optional -- takes the values in place of Y, unless it is empty
\! param FOUND i64[R0,R1,R2,R3,KEPT] strided optional -- for argmax, the index of each segment's first maximum
\! param ORIGINS i64[R0,R1,R2,R3,N] strided optional -- an earlier launch's FOUND, if X is its Y
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param KEPT i32
\! param FINAL i32
\! param SEGMENT i32
\! param HEIGHT i32 -- the rows for a block
\! param FIRST i64 -- the index of X's first column, if X is a part of a longer array
\! param RUN i64 -- if the earlier launch's rows are now joined into one, the segments that each had
\! param RUN-LENGTH i64 -- and the elements that each had, or else 0
\! private HELD WIDE[ITEMS]
\! grid R0 R1 * R2 * R3 * HEIGHT CEIL/  KEPT 1 MAX
\! block 32  4 2 WIDTH 1 > SELECT -- a GPU has separate code for this block, which only wide loads repay
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 3
\! input KEPT 2
\! input SEGMENT 2
\! input HEIGHT 4
\! input ROUNDED none
\! input FOUND none
\! input ORIGINS none
\! input X 1 2 3  10 20 30
\! expect Y 3 3  30 30

\ The grid's y cuts the rows into segments, and a second launch folds the segments' results. The threads along a block's
\ x are a group: a power of two up to a warp, or else the whole block. A group folds a segment in a fixed order.

: column { slot -- n }  slot WIDTH / BDIM-X * TID-X +  WIDTH *  slot WIDTH MOD + ;

: fetch { chunk -- }  ITEMS 0 UNROLL DO  chunk I column []+  I HELD[]  WIDTH []MOVE  WIDTH +LOOP ;

: fetch-item { chunk count slot -- }
  slot column count < IF  chunk slot column []+ []@  ELSE  IDENTITY  THEN  slot HELD[]!
;

: fetch-last { chunk count -- }
  WIDTH 1 >  count WIDTH 1- AND 0=  AND IF
    LAST-ITEMS 0 UNROLL DO
      WIDTH 0 UNROLL DO  IDENTITY J I + HELD[]!  LOOP
      I column count < IF  chunk I column []+  I HELD[]  WIDTH []MOVE  THEN
    WIDTH +LOOP
  ELSE
    LAST-ITEMS 0 UNROLL DO  chunk count I fetch-item  LOOP
  THEN
;

\ Folding a thread's items among themselves first keeps a long sum's rounding small.
: fold-items { value items -- value' }  0 HELD[]@  items 1 UNROLL +DO  I HELD[]@ FOLD  LOOP  value SWAP FOLD ;

\ A thread meets its elements in order, so of equal ones it keeps the first.
: search-items { value place start items -- value' place' }
  items 0 UNROLL DO
    I HELD[]@ value BEATS { wins }
    I column start + >I32  place wins SELECT TO place
    I HELD[]@ value wins SELECT TO value
  LOOP
  value place
;

: take-items { value place start items -- value' place' }
  FOUND? IF  value place start items search-items  ELSE  value items fold-items place  THEN
;

\ The thread's own part of `count` elements. A sum is carried at intervals, and only the last chunks have guards.
: own-result { from count -- value place }
  BDIM-X ITEMS * { chunk }
  count chunk NEGATE AND  chunk CARRY-INTERVAL *  { whole span }
  IDENTITY IDENTITY 0 { total value place }
  whole 0 +DO
    value place  I span + whole MIN  I +DO  from I []+ fetch  I ITEMS take-items  chunk +LOOP  TO place
    total SWAP CARRY-FOLD  TO value  TO total
  span +LOOP
  value place  count whole +DO  from I []+ count I - fetch-last  I LAST-ITEMS take-items  BDIM-X LAST-ITEMS * +LOOP
  whole IF  SWAP total FOLD SWAP  THEN
;

: join { value place other other-place -- value' place' }
  FOUND? 0= IF  value other FOLD 0 EXIT  THEN
  other value BEATS  value other BEATS 0=  other-place place <  AND OR { wins }
  other value wins SELECT  other-place place wins SELECT
;

\ Joins the results in each aligned run of `lanes` lanes.
: join-lanes { value place lanes -- value' place' }
  value place  5 0 UNROLL DO
    16 I RSHIFT { distance }
    distance lanes < IF  OVER distance SHFL-XOR  FOUND? IF  OVER distance SHFL-XOR >I32  ELSE  0  THEN  join  THEN
  LOOP
;

\ Gives each warp's `x` to a lane of every warp.
: exchange { x -- x' }  x LANE 0= PUBLISH-WARP-RESULT  x  LANE BLOCK-WARPS 1- AND  WARP-RESULT ;

: join-group ( value place -- value' place' )
  BDIM-X join-lanes
  LARGE-GROUPS IF  BDIM-X 32 > IF
    FOUND? IF  exchange  THEN  SWAP exchange SWAP  BLOCK-WARPS join-lanes
  THEN THEN
;

: start ( -- column )  BID-Y SEGMENT * ;
: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: origin { row at -- index }
  ORIGINS? IF  row indices at ORIGINS[]@  at RUN / RUN-LENGTH * +  ELSE  at FIRST +  THEN
;

: store { value place row -- }
  ROUNDED? IF  FINAL IF  value row indices 0 ROUNDED[]!  EXIT  THEN THEN
  value row indices BID-Y Y[]!
  FOUND? IF  row start place + origin  row indices BID-Y FOUND[]!  THEN
;

\ A group past the last row folds nothing, but keeps its place in the warp's shuffles.
BID-X 1+ HEIGHT *  R0 R1 * R2 * R3 * MIN  N start - SEGMENT MIN  { bottom count }
bottom BID-X HEIGHT * +DO
  I TID-Y + { row }
  row bottom <  count 0>  AND IF  row indices start X[] count own-result  ELSE  IDENTITY 0  THEN
  join-group { value place }
  row bottom <  TID-X 0=  AND IF  value place row store  THEN
BDIM-Y +LOOP
