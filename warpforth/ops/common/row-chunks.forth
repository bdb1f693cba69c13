\ A thread group's passes over a row, which it takes a chunk at a time. A row is an address and a count, and a
\ group that has no row has a count of 0. A row of one chunk stays in registers from one pass to the next.
\ A thread's items come in packs of adjacent elements, and adjacent threads have adjacent packs, so that accesses are
\ coalesced. The group's size is the block's x, which a GPU's code need not know.
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const FITS FALSE -- whether a row, or a segment of one, is one chunk
\! const WARPS FALSE -- whether a group is whole warps that each hold a run of the chunk, at constant offsets
\! const LANES 0 -- the size of a group, where a block is one warp and the code knows it
\! include "row-groups.forth" WARPS=WARPS LANES=LANES
\! include "strided-rows.forth"

: CHUNK ( -- n )  GROUP-THREADS ITEMS * ;

\ The bounds of a loop over the rows of block number `block`, which takes `share` consecutive ones.
: OWN-ROWS { rows share block -- limit first }  block 1+ share * rows MIN  block share * ;

\ This group's row and its count, where the block's groups take the rows from `first` on. Unlike a branch, the
\ product lets the CPU see that a group's lanes have one row.
: GROUP-ROW { first rows length -- row count }
  LANES 32 = IF  first length EXIT  THEN
  first TID-Y + { row }
  row rows - 63 RSHIFT  BLOCK-GROUPS 1 = NEGATE  OR { is-own }
  row is-own *  length is-own *
;

\ The limit of a loop over a row's chunks, and its step. For one chunk they are constant, and no loop is left.
: SPAN ( count -- limit )  FITS IF  DROP 1  THEN ;
: STRIDE ( -- step )       FITS IF  1  ELSE  CHUNK  THEN ;

\ The rest of a row, from a column on.
: ONWARD { row count column -- rest count' }  row column []+  count column - >I32 ;

\ A warp's stores are slower if they start within a line of the cache, as in rows of an odd length. So a pass that
\ only maps elements starts its chunks this many columns early, in a row that is `offset` elements into its array.
: LAG ( offset -- n )  WARPS IF  63 AND  ELSE  DROP 0  THEN ;

\ The columns of a row that lie among the `size` from `start`, which may be negative.
: WINDOW { count start size -- end column }  start size + count MIN  start 0 MAX ;

: warp-start ( -- column )  TID-X -32 AND ITEMS * ;
: own-start ( -- column )   WARPS IF  TID-X 31 AND PACK * warp-start +  ELSE  TID-X PACK *  THEN ;
: distance { slot -- n }    slot PACK / GROUP-LANES * PACK *  slot PACK MOD + ;

\ The column in the chunk of the thread's item number `slot`.
: ITEM>COLUMN ( slot -- n )  distance own-start + ;

\ The address of that item in a chunk.
: ITEM+ { chunk slot -- addr }  chunk own-start []+ slot distance []+ ;

\ Whether the thread's item lies among a chunk's first `count` elements. A pack lies all within a row or all past it.
: WITHIN-ROW { slot count -- flag }
  slot slot PACK MOD - distance  WARPS IF  count own-start - >I32  ELSE  own-start + count  THEN  <
;

\ Whether those fill a chunk. Most chunks of a long row are whole, and need no test for each access.
: WHOLE? { count -- flag }  FITS IF  FALSE  ELSE  count CHUNK >=  THEN ;

\ The same for one item. Only a branch on a constant leaves no test behind.
: PRESENT? { slot count is-whole -- flag }  is-whole IF  TRUE  ELSE  slot count WITHIN-ROW  THEN ;

: move-pack { from to width -- }
  width 1 = IF  from to 1 []MOVE  THEN
  width 2 = IF  from to 2 []MOVE  THEN
  width 4 = IF  from to 4 []MOVE  THEN
  width 8 = IF  from to 8 []MOVE  THEN
  width 16 = IF  from to 16 []MOVE  THEN
;

\ Filling first frees the CPU from keeping what the lanes past the end held before.
: load-within { from count held filler is-whole -- }
  ITEMS 0 UNROLL DO  filler held I []+ []!  LOOP
  ITEMS 0 UNROLL DO  I count is-whole PRESENT? IF  from I ITEM+  held I []+  WIDTH move-pack  THEN  WIDTH +LOOP
;

: store-within { held to count is-whole -- }
  ITEMS 0 UNROLL DO
    I count is-whole PRESENT? IF  held I []+  to I ITEM+  WIDTH move-pack  THEN
  WIDTH +LOOP
;

\ Loads the thread's items of a chunk. Those past the row's end become `filler`.
: CHUNK@ ( from count held filler -- )  2 PICK WHOLE? IF  TRUE load-within  ELSE  FALSE load-within  THEN ;

\ Stores the thread's items of a chunk, up to the row's end.
: CHUNK! ( held to count -- )  DUP WHOLE? IF  TRUE store-within  ELSE  FALSE store-within  THEN ;

: ITEM@ ( held slot -- f )    []+ []@ ;
: ITEM! ( f held slot -- )    []+ []! ;
: ITEMS-SUM { held -- f }     held []@  ITEMS 1 UNROLL +DO  held I ITEM@ F+  LOOP ;

\ Adds the products of a thread's items to a sum.
: ITEMS-DOT { sum a b -- sum' }  sum  ITEMS 0 UNROLL DO  a I ITEM@  b I ITEM@  ROT FMA  LOOP ;

\ A sum's first value. Unlike 0.0, it leaves nothing to do when the first term is added.
-0.0 CONSTANT NOTHING
