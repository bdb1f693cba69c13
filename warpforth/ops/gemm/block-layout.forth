\ How the kernels of matrix products lay their blocks over the result. Each block computes one square of it.

8 CONSTANT BAND  \ the rows of squares in a band

\ Which of the result's `tiles` this block handles, and for which split of the sums. Whole sums have a `segment` of 0.
: BLOCK-SPLIT { tiles segment -- tile split }  segment IF  BID-X tiles /MOD  ELSE  BID-X 0  THEN ;

\ The terms of each sum that belong to a split.
: SPLIT-TERMS { split segment terms -- start end }
  split segment *  segment IF  DUP segment + terms MIN  ELSE  terms  THEN
;

\ The first row and column of a square. Squares go down a band before they go along it, so that blocks that
\ run together share what they read, and find it in the cache.
: SQUARE-CORNER { square rows columns side -- top left }
  square  columns side CEIL/ BAND *  /MOD BAND * { place first }
  place  rows side CEIL/ first - BAND MIN  /MOD { down along }
  first down + side *  along side *
;
