\ A long row is cut into segments. One pass leaves a few floats for each, its part, and the next merges the parts
\ before it goes over the segments again. Each pass may be a launch whose blocks, along the grid's x, share a row's
\ segments. Or one block may make all the passes, while the cache has the row. The bits are the same.
\! const ITEMS 16
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! include "row-chunks.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES
\! include "compensated-sums.forth"

\ A segment that is several chunks is short enough for its sums to need no compensation.
: SEGMENT ( -- n )             FITS IF  CHUNK  ELSE  8192  THEN ;
: SEGMENTS ( count -- n )      SEGMENT 1- + SEGMENT / ;
: SEGMENT-SIZE { count n -- size }  count n SEGMENT * - SEGMENT MIN >I32 ;

\ Segment `n` of a row, as a row of its own.
: SEGMENT-OF { row count n -- from size }  row n SEGMENT * []+  count n SEGMENT-SIZE ;

\ The bounds of a loop over this block's segments, whose step is `GDIM-X`.
: OWN-SEGMENTS ( count -- limit first )  SEGMENTS BID-X ;

\ The segment for such a loop's index in a later pass. The cache is likeliest to have the last ones.
: LAST-FIRST { count index -- n }  count SEGMENTS 1- index - ;

\ Whether a launch makes pass `n`. Its own number is 0 if it makes them all.
: MAKES-PASS { own n -- flag }  own 0=  own n =  OR ;

\ Lets the whole block read the parts that it has left.
: END-PASS ( -- )  GROUP-THREADS 32 > IF  BARRIER  ELSE  WARP-SYNC  THEN ;

\ The parts of a row, of `floats` each, in an array of those of all the rows.
: PARTS-OF { parts row count floats -- addr }  parts  row count SEGMENTS * floats *  []+ ;

: PAIR@ { pairs n -- a b }  pairs n 2* []+ []2@ ;
: PAIR! { a b pairs n -- }  TID-X 0= IF  a b  pairs n 2* []+ []2!  THEN ;

\ Adds a term to a thread's compensated sum, which starts as two zeros and ends with `F+`.
: ADD-TERM ( total part term -- total' part' )  F+ CARRY ;

\ The two sums of a row whose parts are pairs of sums. Every thread of the block must reach it.
: MERGED-SUMS { pairs count -- a b }
  0.0 0.0  0.0 0.0  count SEGMENTS TID-X +DO
    pairs I PAIR@ { a b }
    2SWAP a ADD-TERM  2SWAP b ADD-TERM
  GROUP-THREADS +LOOP
  F+ -ROT F+ SWAP  ROW-SUMS
;
