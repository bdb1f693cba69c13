\ How the matmul kernels lay their blocks over the result.

8 CONSTANT BAND  \ rows of squares

\ The first row and column of this block's square. Blocks go down a band before they go along it, so that
\ those that run together share what they read, and find it in the cache.
: BLOCK-CORNER { rows columns side -- top left }
  BID-X  columns side CEIL/ BAND *  /MOD BAND * { place first }
  place  rows side CEIL/ first - BAND MIN  /MOD { down along }
  first down + side *  along side *
;
