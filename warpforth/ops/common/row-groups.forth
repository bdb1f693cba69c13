\ Reductions for the thread group that handles a row: a power of two up to a warp, or a block of up to 16 warps.
\ Unlike those of thread-groups.forth they are for a size that is a run-time value, and do not branch on it in a warp.
\! const WARPS FALSE -- whether a group is known to be whole warps
\! const LANES 0 -- the size of a group, where a block is one warp and the code knows it
\! include "thread-groups.forth"
\! shared WARP-RESULTS i64[16,2] -- as cells, so that they serve both precisions

: GROUP-THREADS ( -- n )  LANES IF  LANES  ELSE  BDIM-X  THEN ;
: BLOCK-GROUPS ( -- n )   LANES IF  32 LANES 1 MAX /  ELSE  BDIM-Y  THEN ;

\ The threads of a group that share a warp, or more.
: GROUP-LANES ( -- n )  WARPS IF  32  ELSE  GROUP-THREADS  THEN ;

\ A NaN reaches a sum of exponentials by its own term, so their top may ignore it. That is one instruction on the CPU.
: HIGHER { top x -- top' }  LANES IF  x top  x top F>  SELECT  ELSE  top x FMAX  THEN ;

: join { a b is-top -- f }  is-top IF  a b HIGHER  ELSE  a b F+  THEN ;

\ The last shuffle tells the CPU that a warp's lanes agree, and it then keeps their value as a scalar.
: fold-lanes { x is-top -- f }
  x  5 0 UNROLL DO
    16 I RSHIFT { distance }
    LANES 0=  distance LANES <  OR IF  DUP DUP distance SHFL-XOR is-top join  SWAP  distance GROUP-LANES < SELECT  THEN
  LOOP
  LANES 32 = IF  0 SHFL  THEN
;

: publish { x side -- }  TID-X 31 AND 0= IF  x  TID-X 5 RSHIFT side WARP-RESULTS[] S!  THEN ;

: fold-warps { side is-top filler -- f }
  TID-X 15 AND { warp }
  warp 32 * BDIM-X < IF  warp side WARP-RESULTS[] S@ filler LIKE  ELSE  filler  THEN
  4 0 UNROLL DO  DUP 8 I RSHIFT SHFL-XOR is-top join  LOOP
;

\ The first barrier is for earlier results, which may still be being read.
: fold { x is-top filler -- f }
  x is-top fold-lanes  GROUP-THREADS 32 > IF  BARRIER  0 publish  BARRIER  0 is-top filler fold-warps  THEN
;

\ Every thread of the block must reach these.
: ROW-SUM ( x -- sum )  FALSE 0.0 fold ;
: ROW-TOP ( x -- top )  TRUE FINF FNEGATE fold ;

\ Two sums, for the barriers of one.
: ROW-SUMS { a b -- sum-a sum-b }
  a FALSE fold-lanes  b FALSE fold-lanes
  GROUP-THREADS 32 > IF  BARRIER  1 publish  0 publish  BARRIER  0 FALSE 0.0 fold-warps  1 FALSE 0.0 fold-warps  THEN
;
