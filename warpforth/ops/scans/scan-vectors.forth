\! kernel scan-vectors -- the running sums of each row of X, where a warp is one vector on a core with caches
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
\! const TILE-LENGTH 16384
\! const RUN-LENGTH 512 -- the elements that are added up apart, which keeps each running sum short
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
\! assert TREES? TILES 1 = OR -- the tiles of a row need a tree
\! grid R0 R1 * R2 * R3 * TILES *
\! block 32 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 20000
\! input TILES 2
\! input X ones
\! expect Y 1 2 3 ... 19999 20000

\ A warp takes a tile. It adds the tile up and publishes that sum, looks back, and then scans the tile from the cache.

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: term@ { i0 i1 i2 i3 column -- x }  column N < IF  i0 i1 i2 i3 column X[]@ TERM  ELSE  ZERO  THEN ;
: sum! { sum i0 i1 i2 i3 column -- }  column N < IF  sum i0 i1 i2 i3 column Y[]!  THEN ;

\ The bounds of a loop over the part of the row that has at most `count` elements.
: columns { start count -- end start }  start count + N MIN  start ;

: tile-sum { i0 i1 i2 i3 start -- sum }
  ZERO  start TILE-LENGTH columns +DO
    ZERO  I RUN-LENGTH columns +DO  i0 i1 i2 i3 I LANE + term@ ANY+  32 +LOOP  ANY+
  RUN-LENGTH +LOOP
  WARP-SUM
;

: scan-run { before i0 i1 i2 i3 start -- sum }
  ZERO  start RUN-LENGTH columns +DO  { so-far }
    i0 i1 i2 i3 I LANE + term@ WARP-SCAN { sums }
    sums so-far ANY+ before ANY+  i0 i1 i2 i3 I LANE + sum!
    sums 31 SHFL so-far ANY+
  32 +LOOP
;

: scan-tile { before i0 i1 i2 i3 start -- }
  ZERO  start TILE-LENGTH columns +DO  DUP before ANY+  i0 i1 i2 i3 I scan-run  ANY+  RUN-LENGTH +LOOP  DROP
;

: earlier-tiles { tree tile -- sum }
  ZERO  LEVELS 0 DO  tree TILES tile I ZERO  tile I COMPLETES? PUBLISHES AND  PUBLISHES SIBLINGS-SUM  ANY+  LOOP
  0 SHFL  \ joins the lanes that waited apart, so that the scan runs on whole vectors
;

: own-tile ( -- row tile )
  TREES? IF  TICKETS? IF  TICKETS TAKE-TICKET  ELSE  BID-X  THEN  TILES /MOD SWAP  ELSE  BID-X 0  THEN
;

own-tile { row tile }
ZERO
TREES? IF
  row 0 0 TREES[] { tree }
  PUBLISHES IF
    row indices tile TILE-LENGTH * tile-sum { sum }
    LANE 0= IF  sum  tree TILES 0 tile NODE PUBLISH  THEN
  THEN
  STORES IF  tree tile earlier-tiles ANY+  THEN
THEN { before }
STORES IF  before row indices tile TILE-LENGTH * scan-tile  THEN
