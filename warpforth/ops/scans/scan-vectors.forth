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
\! assert TILE-LENGTH RUN-LENGTH MOD 0= -- a tile is made of runs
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

\ Only a row's last run needs masks, so the words below are inlined twice, with `is-whole` as a constant.
: whole? ( start -- flag )  RUN-LENGTH + N <= ;
: run { start is-whole -- end start }  start RUN-LENGTH +  N  is-whole SELECT  start ;
: runs { start -- end start }  TREES? IF  start TILE-LENGTH + N MIN  ELSE  N  THEN  start ;

: term@ { i0 i1 i2 i3 column is-whole -- x }
  column N < is-whole OR IF  i0 i1 i2 i3 column X[]@ TERM  ELSE  ZERO  THEN
;

: sum! { sum i0 i1 i2 i3 column is-whole -- }  column N < is-whole OR IF  sum i0 i1 i2 i3 column Y[]!  THEN ;

: lane-sums { i0 i1 i2 i3 start is-whole -- sum }
  ZERO  start is-whole run +DO  i0 i1 i2 i3 I LANE + is-whole term@ ANY+  32 +LOOP
;

: tile-sum { i0 i1 i2 i3 start -- sum }
  ZERO  start runs +DO  i0 i1 i2 i3 I  I whole? IF  TRUE lane-sums  ELSE  FALSE lane-sums  THEN  ANY+  RUN-LENGTH +LOOP
  WARP-SUM
;

: scan-run { before i0 i1 i2 i3 start is-whole -- sum }
  ZERO  start is-whole run +DO  { so-far }
    i0 i1 i2 i3 I LANE + is-whole term@ WARP-SCAN { sums }
    sums so-far ANY+ before ANY+  i0 i1 i2 i3 I LANE + is-whole sum!
    sums 31 SHFL so-far ANY+
  32 +LOOP
;

: scan-tile { before i0 i1 i2 i3 start -- }
  ZERO  start runs +DO
    DUP before ANY+  i0 i1 i2 i3 I  I whole? IF  TRUE scan-run  ELSE  FALSE scan-run  THEN  ANY+
    RUN-LENGTH +LOOP  DROP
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
