\ Reductions for a thread group: the threads along a block's x, which handle one row together.
\ A group is a power of two up to a warp, or else the whole block.
\! include block

\ Sums the values of every aligned run of `lanes` lanes, rounded up to a power of two.
: sum-across { x lanes -- sum }  x  5 0 UNROLL DO  1 I LSHIFT lanes < IF  DUP 1 I LSHIFT SHFL-XOR ANY+  THEN  LOOP ;

\ The warp whose result this lane takes, so that each such run has them all. It may be past the block's last.
: lane>warp ( -- n )  LANE  -1 BLOCK-WARPS 1- CLZ RSHIFT  AND ;

\ The sum of the values of a group that is at most a warp. Every lane of the warp must reach it.
: LANES-SUM ( x -- sum )  BDIM-X sum-across ;

\ The sum of the group's values. Every thread of the block must reach it.
: GROUP-SUM { x -- sum }
  x LANES-SUM
  BDIM-X 32 > IF
    LANE 0= PUBLISH-WARP-RESULT
    lane>warp BLOCK-WARPS < IF  x lane>warp WARP-RESULT  ELSE  0 x LIKE  THEN  BLOCK-WARPS sum-across
  THEN
;

\ Whether any group that shares this one's warp has the flag, which must be the same throughout a group. Groups
\ that branch on this can still sum together.
: ANY-GROUP ( flag -- flag' )  BALLOT 0<> ;
