\! kernel single-pass-scan -- the running totals of one long array, which is read only once
\! include block
\! const WIDTH 128 -- of a tile
\! param X i32[N]
\! param TOTALS i64[N]
\! param N i32
\! scratch TICKETS i32 zeroed
\! scratch STATES i32[N WIDTH CEIL/] zeroed -- how much each tile has published
\! scratch SUMS i64[N WIDTH CEIL/,3] -- for each tile, the sum that goes with each state
\! shared TICKET i32[1]
\! shared CARRIED i64[1]
\! grid N WIDTH CEIL/
\! block WIDTH fixed
\! input N 5000
\! input X arange
\! expect TOTALS 0 1 3 6 10 ... 12492501 12497500

\ Each block scans one tile, and publishes that tile's sum at once. Its first warp then looks back over the earlier
\ tiles, 32 at a time, until it meets one that knows its whole prefix. So no block waits for another's look-back.

1 CONSTANT has-own-sum
2 CONSTANT has-prefix  \ the sum of the tile and of all before it

\ A GPU starts blocks in any order, and may have no room for the one before `BID-X`. An earlier ticket's has started.
: take-tile ( -- tile )
  TID-X 0= IF  1 TICKETS ATOMIC+  TICKET []!  THEN
  BARRIER
  TICKET []@
;

\ `ATOMIC!` releases: a thread that acquires the state sees the sum too.
: publish { sum tile state -- }
  LANE 0= IF  sum tile state SUMS[]!  state tile STATES[] ATOMIC!  THEN
;

\ Waits for what a tile has published. Before the first tile, the prefix is zero.
: published { tile -- sum state }
  tile 0< IF  0 has-prefix  ELSE
    0 BEGIN  DROP  tile STATES[] ATOMIC@  DUP UNTIL { state }
    tile state SUMS[]@  state
  THEN
;

\ The sum of all the tiles before this one. Lane 0 takes the nearest of each 32.
: look-back { tile -- sum }
  0 { total }
  BEGIN
    tile 1- LANE - published  has-prefix = BALLOT { sum prefixes }
    sum 0  LANE prefixes CTZ <=  SELECT WARP-SUM  total + TO total
    tile 32 - TO tile
    prefixes UNTIL
  total
;

take-tile { tile }
tile WIDTH * TID-X + { position }
position N < IF  position X[]@  ELSE  0  THEN { own }
own BLOCK-SCAN  own BLOCK-SUM { within sum }
WARP-ID 0= IF
  sum tile has-own-sum publish
  tile look-back { before }
  before sum +  tile has-prefix publish
  LANE 0= IF  before CARRIED []!  THEN
THEN
BARRIER
position N < IF  CARRIED []@ within +  position TOTALS[]!  THEN
