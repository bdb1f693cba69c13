\! kernel sum-level -- publishes the parents of one level of each row's tree, where blocks may not wait for each other
\! type SUM f32
\! precision SUM
\! include "sum-tree.forth"
\! hook ZERO -0.0
\! param TREES i64[ROWS,TILES 31 / TILES +,2]
\! param ROWS i32
\! param TILES i32
\! param LEVEL i32
\! grid TILES LEVEL 1+ 5 * RSHIFT  ROWS *
\! block 32 fixed
\! input ROWS 1
\! input TILES 32
\! input LEVEL 0
\! input TREES $13F800000 $100000000  $140000000 $100000000 -- the bits of 1.0 and of 2.0
\! expect TREES $13F800000 ... $140400000 $100000000

\ A warp does for a parent what the last tile under it does in a single pass, so the sums have the same bits.

LEVEL 1+ 5 * { shift }
BID-X  TILES shift RSHIFT  /MOD { parent row }
row 0 0 TREES[]  TILES  parent 1+ shift LSHIFT 1-  LEVEL ZERO TRUE FALSE SIBLINGS-SUM  DROP
