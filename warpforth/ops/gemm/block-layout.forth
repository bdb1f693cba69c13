\ How the kernels of matrix products divide their result into tiles, and in which order blocks take those.

8 CONSTANT BAND  \ the rows of tiles in a band

\ Which of the result's `tiles` a job is, and for which split of the sums. Whole sums have a `segment` of 0.
: TILE-AND-SPLIT { job tiles segment -- tile split }  segment IF  job tiles /MOD  ELSE  job 0  THEN ;

\ The same for a batch of b0 by b1 by b2 matrices, which each have so many `tiles`.
: TILE-MATRIX-AND-SPLIT { job tiles b0 b1 b2 -- tile i0 i1 i2 split }
  job  tiles /MOD  b2 /MOD  b1 /MOD  b0 /MOD { tile i2 i1 i0 split }
  tile i0 i1 i2 split
;

\ The same where a job is short, and so should not divide unless there are several matrices or splits.
: FIND-JOB { job tiles b0 b1 b2 -- tile i0 i1 i2 split }
  job tiles < IF  job 0 0 0 0  ELSE  job tiles b0 b1 b2 TILE-MATRIX-AND-SPLIT  THEN
;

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

\ Turns a matrix's row and column into those of the array that holds it, or holds its transpose.
: AS-STORED ( row column is-transposed -- row' column' )  IF SWAP THEN ;

\ Where an element lies among the parts of split sums, which hold the whole batch of results for each split.
: PART-INDEX { split i0 i1 i2 row column b0 b1 b2 rows columns -- n }
  split b0 * i0 +  b1 * i1 +  b2 * i2 +  rows * row +  columns * column +
;
