\! kernel scan-tiles -- the running sums of each row of X, in one pass over it
\! type T f32
\! type TY f32
\! type SUM f32 -- the type of the arithmetic
\! precision SUM
\! include "../common/strided-rows.forth"
\! include "../common/tickets.forth"
\! include "sum-tree.forth"
\! hook ZERO -0.0 -- the sum of nothing. Adding 0.0 would lose the sign of -0.0
\! hook TERM ( x -- x ) -- what an element counts as
\! const AXES 1 -- the leading axes that have more than one element
\! const PUBLISHES TRUE -- whether this launch puts the tiles' sums in TREES
\! const STORES TRUE -- whether it stores Y. One that does both has blocks that wait for each other
\! const WARPS 8
\! const ITEMS 20 -- for each thread. An odd multiple of 16 bytes keeps the threads in different banks
\! const WIDTH 1 -- the elements in one access to X or Y
\! const CHUNK-LENGTH ITEMS 32 *
\! param X T[R0,R1,R2,R3,N] strided
\! param Y TY[R0,R1,R2,R3,N] strided
\! param TREES i64[R0 R1 * R2 * R3 *,TILES 31 / TILES +,2] optional -- for rows of several tiles
\! param TICKETS i64[1] optional -- for blocks that wait
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param TILES i32 -- in a row
\! param LOG-WARPS i32 -- a tile has 2^LOG-WARPS chunks. With fewer than WARPS, a block takes several rows
\! shared STAGE SUM[WARPS,CHUNK-LENGTH]
\! shared CHUNK-SUMS SUM[WARPS]
\! shared LEVEL-SUMS SUM[LEVELS]
\! private HELD SUM[ITEMS]
\! assert TREES? TILES 1 = OR -- the tiles of a row need a tree
\! grid R0 R1 * R2 * R3 * TILES *  WARPS LOG-WARPS RSHIFT CEIL/
\! block WARPS 32 * fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 6000
\! input TILES 2
\! input LOG-WARPS 3
\! input X ones
\! expect Y 1 2 3 ... 5999 6000

\ A block takes a tile, and each of its warps a chunk. The chunk passes through shared memory, so that the warp's
\ accesses to X and Y are coalesced, and yet each thread adds up a run of adjacent elements.

: rows ( -- n )  R0 R1 * R2 * R3 * ;
: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;
: staged ( place -- addr )  WARP-ID SWAP STAGE[] ;
: item>place ( item -- place )  32 *  LANE WIDTH * + ;
: has-item? { item count -- flag }  item 32 *  count LANE 1+ WIDTH * -  <= ;

\ The end of a row may be too short for a wide access. A lane then takes each of its elements.
: leftover { count -- place flag }  count WIDTH NEGATE AND  LANE +  DUP count <  WIDTH 1 > AND ;

\ Whatever is staged past the row's end adds only to sums that are never stored.
: fetch { row start count -- }
  ITEMS 0 UNROLL DO
    I count has-item? IF  row indices start I item>place + X[]  I HELD[]  WIDTH []MOVE  THEN
  WIDTH +LOOP
  ITEMS 0 UNROLL DO  I HELD[]  I item>place staged  WIDTH []MOVE  WIDTH +LOOP
  WARP-SYNC
  count leftover IF  { place }  row indices start place + X[]@  place staged []!  ELSE  DROP  THEN
;

: store { row start count -- }
  ITEMS 0 UNROLL DO  I item>place staged  I HELD[]  WIDTH []MOVE  WIDTH +LOOP
  ITEMS 0 UNROLL DO
    I count has-item? IF  I HELD[]  row indices start I item>place + Y[]  WIDTH []MOVE  THEN
  WIDTH +LOOP
  count leftover IF  { place }  place staged []@  row indices start place + Y[]!  ELSE  DROP  THEN
;

: own-run ( -- addr )  LANE ITEMS * staged ;
: hold-run ( -- )  own-run HELD ITEMS []MOVE ;
: run-sum ( -- sum )  hold-run  ZERO  ITEMS 0 UNROLL DO  I HELD[]@ TERM ANY+  LOOP ;

\ The run is read again, so that it takes no registers while the block waits.
: scan-run { before -- }
  hold-run
  ZERO  ITEMS 0 UNROLL DO  I HELD[]@ TERM ANY+  DUP before ANY+ I HELD[]!  LOOP  DROP
  HELD own-run ITEMS []MOVE
;

\ The sum of the runs of the lower lanes. It leaves the whole chunk's in CHUNK-SUMS.
: earlier-runs ( -- sum )
  run-sum WARP-SCAN
  LANE 31 = IF  DUP WARP-ID CHUNK-SUMS[]!  THEN
  1 SHFL-UP  ZERO  LANE SELECT
;

: chunks-sum { from to -- sum }  ZERO  WARPS 0 UNROLL DO  I CHUNK-SUMS[]@ ZERO  I from to WITHIN SELECT  ANY+  LOOP ;

\ The sum of the row's earlier tiles. Each of the first warps takes a level of the tree.
: earlier-tiles { tree tile -- sum }
  WARP-ID LEVELS < IF
    tree TILES tile WARP-ID ZERO  tile WARP-ID COMPLETES? PUBLISHES AND  PUBLISHES SIBLINGS-SUM
    LANE 0= IF  WARP-ID LEVEL-SUMS[]!  ELSE  DROP  THEN
  THEN
  BARRIER
  ZERO  LEVELS 0 UNROLL DO  I LEVEL-SUMS[]@ ANY+  LOOP
;

\ Past the last row a warp moves nothing, but keeps its place at the barriers.
: own-chunk ( -- row tile chunk )
  TREES? IF
    TICKETS? IF  TICKETS TAKE-TICKET  ELSE  BID-X  THEN  TILES /MOD SWAP  WARP-ID
  ELSE
    BID-X WARPS * WARP-ID + LOG-WARPS RSHIFT  0  WARP-ID 1 LOG-WARPS LSHIFT 1- AND
  THEN
;

own-chunk { row tile chunk }
tile WARPS * chunk + CHUNK-LENGTH * { start }
N start -  row rows < AND  0 MAX CHUNK-LENGTH MIN { count }
row start count fetch
WARP-SYNC
earlier-runs
BARRIER
WARP-ID chunk -  WARP-ID chunks-sum ANY+
TREES? IF
  row 0 0 TREES[] { tree }
  PUBLISHES  TID-X 0=  AND IF  0 WARPS chunks-sum  tree TILES 0 tile NODE PUBLISH  THEN
  STORES IF  tree tile earlier-tiles ANY+  THEN
THEN { before }
STORES IF
  before scan-run
  WARP-SYNC
  row start count store
THEN
