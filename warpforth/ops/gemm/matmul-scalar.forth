\! kernel matmul-scalar -- C = EPILOGUE(A B), with a square of C in each thread's registers
\! type T f32
\! type SUM f32 -- f64 if T is
\! type RESULT T -- SUM if there are several splits
\! precision SUM
\! include activations
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! const SEGMENT 0 -- the terms along K in each split of the sums, or 0 if they are not split
\! const SIDE 8 -- the side of a thread's square
\! const RUN 4 -- how many of a thread's rows or columns are adjacent, and are loaded together
\! const WIDTH 1 -- the elements in one load or store of global memory
\! const SPAN SIDE 16 * -- the side of a block's square
\! const PADDED SPAN 4 + -- so that storing a tile of A on its side meets no bank conflict
\! const DEPTH 8 -- the length of a slice along K
\! const FETCHES SPAN DEPTH * WIDTH / 256 / -- a thread's loads from each matrix, for each slice
\! param A T[M,K]
\! param B T[K,N]
\! param C RESULT[SPLITS,M,N]
\! param SPLITS i32
\! param M i32
\! param N i32
\! param K i32
\! shared A-SLICES T[2,DEPTH,PADDED]
\! shared B-SLICES T[2,DEPTH,SPAN]
\! private NEXT-A T[FETCHES,WIDTH]
\! private NEXT-B T[FETCHES,WIDTH]
\! private LEFT T[SIDE]
\! private RIGHT T[SIDE]
\! private SUMS SUM[SIDE,SIDE]
\! assert K WIDTH MOD N WIDTH MOD OR 0= -- rows must be a whole number of accesses long
\! grid M SPAN CEIL/  N SPAN CEIL/ *  SPLITS *
\! block 16 16 fixed
\! input SPLITS 1
\! input M 2
\! input N 2
\! input K 3
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! expect C 4 5  10 11

\ A block computes a square of C, walking along K a slice at a time. While it multiplies one slice in
\ shared memory, the next is on its way to registers, and then goes to a second buffer.

\ Where the thread's nth fetch lies in a slice that is `columns` wide.
: fetch-position { n columns -- row column }  n 256 * TID-Y 16 * + TID-X + WIDTH *  columns /MOD SWAP ;

\ Where the nth of a thread's rows or columns lies in the block's square.
: in-square { n thread -- n' }  n RUN / 16 * thread + RUN *  n RUN MOD + ;

: clear { addr -- }  WIDTH 0 UNROLL DO  0.0 addr I []+ []!  LOOP ;

: fetch { top left start -- }
  FETCHES 0 UNROLL DO
    I DEPTH fetch-position  start +  SWAP top +  { inner row }
    row M <  inner K <  AND IF  row inner A[]  I 0 NEXT-A[]  WIDTH []MOVE  ELSE  I 0 NEXT-A[] clear  THEN
    I SPAN fetch-position  left +  SWAP start +  { column level }
    level K <  column N <  AND IF  level column B[]  I 0 NEXT-B[]  WIDTH []MOVE  ELSE  I 0 NEXT-B[] clear  THEN
  LOOP ;

: store-shared { buffer -- }
  FETCHES 0 UNROLL DO
    I DEPTH fetch-position { row inner }
    WIDTH 0 UNROLL DO  J I NEXT-A[]@  buffer inner I + row A-SLICES[]!  LOOP
    I 0 NEXT-B[]  buffer I SPAN fetch-position B-SLICES[]  WIDTH []MOVE
  LOOP ;

: add-outer-product ( -- )
  SIDE 0 UNROLL DO
    SIDE 0 UNROLL DO  J LEFT[]@ I RIGHT[]@ J I SUMS[]@ FMA  J I SUMS[]!  LOOP
  LOOP ;

: multiply { buffer -- }
  DEPTH 0 UNROLL DO
    SIDE 0 UNROLL DO
      buffer J I TID-Y in-square A-SLICES[]  I LEFT[]   RUN []MOVE
      buffer J I TID-X in-square B-SLICES[]  I RIGHT[]  RUN []MOVE
    RUN +LOOP
    add-outer-product
  LOOP ;

: store { split top left -- }
  SIDE 0 UNROLL DO
    SIDE 0 UNROLL DO  J I SUMS[]@ EPILOGUE  J I SUMS[]!  LOOP
    SIDE 0 UNROLL DO
      J TID-Y in-square top +  I TID-X in-square left +  { row column }
      row M <  column N <  AND IF  J I SUMS[]  split row column C[]  WIDTH RUN MIN []MOVE  THEN
    WIDTH RUN MIN +LOOP
  LOOP ;

BID-X  M SPAN CEIL/ N SPAN CEIL/ *  SEGMENT TILE-AND-SPLIT { square split }
square M N SPAN SPAN CORNER  split SEGMENT K SPLIT-TERMS  { top left start end }
top left start fetch
end start +DO
  I DEPTH / 1 AND { buffer }
  buffer store-shared  BARRIER
  top left I DEPTH + fetch
  buffer multiply
DEPTH +LOOP
split top left store
