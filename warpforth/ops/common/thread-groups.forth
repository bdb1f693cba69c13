\ Reductions, loads and stores for a thread group: the threads along a block's x, which handle one row together.
\ A group is a power of two up to a warp, or else the whole block. It takes the row a chunk at a time, and each
\ thread holds a few items of the chunk in a private array. A thread's items come in packs of adjacent elements,
\ and adjacent threads have adjacent packs, so that accesses are coalesced.
\! include block
\! shared WARP-SUMS f32[32,2] -- for `GROUP-SUMS`

\ Each folds the values of every aligned run of `lanes` lanes, rounded up to a power of two.
: sum-across { x lanes -- sum }  x  5 0 UNROLL DO  1 I LSHIFT lanes < IF  DUP 1 I LSHIFT SHFL-XOR ANY+  THEN  LOOP ;
: max-across { x lanes -- top }  x  5 0 UNROLL DO  1 I LSHIFT lanes < IF  DUP 1 I LSHIFT SHFL-XOR ANYMAX  THEN  LOOP ;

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

1.0 1e-10 F+  1.0 F> CONSTANT is-double  \ the kernel's precision

\ Two sums of the group's floats, in f32 for the barriers of one. Every thread of the block must reach it.
: GROUP-SUMS { a b -- sum-a sum-b }
  is-double IF  a GROUP-SUM  b GROUP-SUM  EXIT  THEN
  a LANES-SUM  b LANES-SUM
  BDIM-X 32 > IF  { warp-a warp-b }
    FULL-BARRIER  \ earlier sums may still be being read
    LANE 0= IF  warp-a warp-b  WARP-ID 0 WARP-SUMS[] []2!  THEN
    BARRIER
    lane>warp BLOCK-WARPS < IF  lane>warp 0 WARP-SUMS[] []2@  ELSE  0.0 0.0  THEN
    SWAP BLOCK-WARPS sum-across  SWAP BLOCK-WARPS sum-across
  THEN
;

\ The greatest of the group's values. Every thread of the block must reach it.
: GROUP-MAX { x -- greatest }
  x BDIM-X max-across
  BDIM-X 32 > IF
    LANE 0= PUBLISH-WARP-RESULT
    x  lane>warp BLOCK-WARPS 1- MIN  WARP-RESULT  BLOCK-WARPS max-across
  THEN
;

\ Whether any group that shares this one's warp has the flag, which must be the same throughout a group. Groups
\ that branch on this can still sum together.
: ANY-GROUP ( flag -- flag' )  BALLOT 0<> ;

\ The column in the chunk of the thread's item number `slot`.
: SLOT>COLUMN { slot pack -- n }  slot pack / BDIM-X * TID-X +  pack *  slot pack MOD + ;

: move-pack { from to width -- }
  width 1 = IF  from to 1 []MOVE  THEN
  width 2 = IF  from to 2 []MOVE  THEN
  width 4 = IF  from to 4 []MOVE  THEN
  width 8 = IF  from to 8 []MOVE  THEN
  width 16 = IF  from to 16 []MOVE  THEN
;

\ Loads the thread's items of a chunk, `width` at once. Items past the chunk's first `count` elements become `filler`.
: ITEMS@ { chunk count held filler items pack width -- }
  items 0 UNROLL DO
    I pack SLOT>COLUMN  held I []+  { place slot }
    place count < IF
      chunk place []+  slot  width move-pack
    ELSE
      width 0 UNROLL DO  filler  slot I []+ []!  LOOP
    THEN
  width +LOOP
;
