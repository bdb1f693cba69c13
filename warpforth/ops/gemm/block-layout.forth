\ How the kernels of matrix products divide their result into tiles, and in which order blocks take those.

8 CONSTANT BAND  \ the rows of tiles in a band

\ Which of the result's `tiles` a job is, and for which split of the sums. Whole sums have a `segment` of 0.
: TILE-AND-SPLIT { job tiles segment -- tile split }  segment IF  job tiles /MOD  ELSE  job 0  THEN ;

\ The terms of each sum that belong to a split.
: SPLIT-TERMS { split segment terms -- start end }
  split segment *  segment IF  DUP segment + terms MIN  ELSE  terms  THEN
;

\ The first row and column of a tile. Tiles go down a band before they go along it, so that blocks that
\ run together share what they read, and find it in the cache.
: CORNER { tile rows columns height width -- top left }
  tile  columns width CEIL/ BAND *  /MOD BAND * { place first }
  place  rows height CEIL/ first - BAND MIN 1 MAX  /MOD { down along }
  first down + height *  along width *
;
