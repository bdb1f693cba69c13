\ A thread group's passes over a row, which it takes a chunk at a time. A row is an address and a count, and a
\ group that has no row has a count of 0. A row of one chunk stays in registers from one pass to the next.
\! include "thread-groups.forth"
\! include "compensated-sums.forth"
\! include "strided-rows.forth"
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const FITS FALSE -- whether a row is one chunk
\! const INSIDE 0 -- how many of a thread's items then always lie within a row. If any, every group has a row
\! const LONG FALSE -- whether its sums are long enough to need compensation

: CHUNK ( -- n )  BDIM-X ITEMS * ;

\ This group's row and its count, where the block's groups take the rows from `first` on.
: GROUP-ROW { first rows length -- row count }
  first TID-Y + { row }
  row rows <  BDIM-Y 1 =  OR  INSIDE OR IF  row length  ELSE  first 0  THEN
;

\ The limit of a loop over a row's chunks. If it is constant, no loop is left.
: SPAN ( count -- limit )  FITS IF  DROP CHUNK  THEN ;

\ The rest of a row, from a column on.
: ONWARD { row count column -- rest count' }  row column []+  count column - >I32 ;

\ A warp's stores are slower if they start within a line of the cache, as in rows of an odd length. So a pass that
\ only maps elements starts its chunks this many columns early, in a row that is `offset` elements into its array.
: LAG ( offset -- n )  63 AND  FITS ITEMS 1 = OR IF  DROP 0  THEN ;

\ The columns of a row that lie in the chunk from `start`, which may be negative.
: WINDOW { count start -- end column }  FITS IF  count 0  ELSE  start CHUNK + count MIN  start 0 MAX  THEN ;

\ The window for a loop's index, if the loop runs to `count lag + SPAN`. On a GPU it takes the chunks last first, as
\ the cache is likeliest to have those from the pass before.
: LAST-PASS { count lag index -- end column }
  count  ITEMS 1 = IF  index  ELSE  count lag + 1- CHUNK / CHUNK *  index - lag -  THEN  WINDOW
;

\ Whether the thread's item lies among a chunk's first `count` elements. A pack lies all within a row or all past it.
: WITHIN-ROW { slot count -- flag }  slot INSIDE <  slot slot PACK MOD -  PACK SLOT>COLUMN count <  OR ;

: load-within { from count held filler is-whole -- }
  ITEMS 0 UNROLL DO
    is-whole  I count WITHIN-ROW  OR IF
      from I PACK SLOT>COLUMN []+  held I []+  WIDTH move-pack
    ELSE
      WIDTH 0 UNROLL DO  filler  held J I + []+ []!  LOOP
    THEN
  WIDTH +LOOP
;

: store-within { held to count is-whole -- }
  ITEMS 0 UNROLL DO
    is-whole  I count WITHIN-ROW  OR IF  held I []+  to I PACK SLOT>COLUMN []+  WIDTH move-pack  THEN
  WIDTH +LOOP
;

\ Most chunks of a long row are whole, and need no test for each access.
: whole? ( count -- flag )  FITS IF  DROP FALSE  ELSE  CHUNK >=  THEN ;

\ Loads the thread's items of a chunk. Those past the row's end become `filler`.
: CHUNK@ ( from count held filler -- )  2 PICK whole? IF  TRUE load-within  ELSE  FALSE load-within  THEN ;

\ Stores the thread's items of a chunk, up to the row's end.
: CHUNK! ( held to count -- )  DUP whole? IF  TRUE store-within  ELSE  FALSE store-within  THEN ;

: ITEM@ ( held slot -- f )    []+ []@ ;
: ITEM! ( f held slot -- )    []+ []! ;
: ITEMS-SUM { held -- f }     held []@  ITEMS 1 UNROLL +DO  held I ITEM@ F+  LOOP ;
: ITEMS-DOT { a b -- f }      0.0  ITEMS 0 UNROLL DO  a I ITEM@  b I ITEM@  ROT FMA  LOOP ;

\ Adds the term from the chunk at this column to a thread's running sum, which starts as two zeros.
: ADD-TERM { total part term column -- total' part' }  total  part term F+  column CHUNK / LONG CARRY-IF-DUE ;

\ The value of such a sum.
: SUMMED ( total part -- f )  LONG CARRIED-SUM ;
