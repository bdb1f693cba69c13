\ Reductions and scans over a block of any size, for integers or floats. Every launched thread of the block
\ must reach them. Each warp reduces its own values, and every thread then combines the warps' results.
\! include warp
\! shared PARTIALS i64[32] -- one value for each warp, as a cell so that it may be of either kind
\! shared PARTIAL-INDICES i64[32] -- for `BLOCK-ARGMAX`

\ The number of warps in the block, a partial one included.
: BLOCK-WARPS ( -- n )  BLOCK-THREADS 31 + 5 RSHIFT ;

\ Makes the `x` of each warp's chosen lane known to the whole block, for `WARP-RESULT`.
: PUBLISH-WARP-RESULT { x chosen -- }
  FULL-BARRIER  \ an earlier result may still be being read
  chosen IF  x WARP-ID PARTIALS[] S!  THEN
  BARRIER
;

\ What warp `n` published, as the same kind as `x`.
: WARP-RESULT { x n -- result }  n PARTIALS[] S@  x LIKE ;

\ The sum of the block's values. Every thread gets the same bits.
: BLOCK-SUM { x -- sum }
  x WARP-SUM  LANE 0= PUBLISH-WARP-RESULT
  x 0 WARP-RESULT  BLOCK-WARPS 1 +DO  x I WARP-RESULT ANY+  LOOP
;

\ The greatest of the block's values. A NaN is passed on.
: BLOCK-MAX { x -- greatest }
  x WARP-MAX  LANE 0= PUBLISH-WARP-RESULT
  x 0 WARP-RESULT  BLOCK-WARPS 1 +DO  x I WARP-RESULT ANYMAX  LOOP
;

\ The least of the block's values. A NaN is passed on.
: BLOCK-MIN { x -- least }
  x WARP-MIN  LANE 0= PUBLISH-WARP-RESULT
  x 0 WARP-RESULT  BLOCK-WARPS 1 +DO  x I WARP-RESULT ANYMIN  LOOP
;

\ The greatest of the block's values with its index, the least on a tie. A NaN is greater than any number.
: BLOCK-ARGMAX ( x index -- x index )
  WARP-ARGMAX { x index }
  FULL-BARRIER
  LANE 0= IF  x WARP-ID PARTIALS[] S!  index WARP-ID PARTIAL-INDICES[]!  THEN
  BARRIER
  x 0 WARP-RESULT TO x  0 PARTIAL-INDICES[]@ TO index
  BLOCK-WARPS 1 +DO
    x I WARP-RESULT  I PARTIAL-INDICES[]@ { other place }
    x other ANYMAX { greatest }
    other greatest TIES-WITH-MAX?  x greatest TIES-WITH-MAX? 0=  place index <  OR  AND { wins }
    other x wins SELECT TO x  place index wins SELECT TO index
  LOOP
  x index
;

\ The sum of the values of this thread and all those of lower `BLOCK-RANK`.
: BLOCK-SCAN { x -- sum }
  x WARP-SCAN
  DUP  LANE 31 = PUBLISH-WARP-RESULT
  WARP-ID 0 +DO  x I WARP-RESULT ANY+  LOOP
;
