\! kernel matmul-scalar -- C = EPILOGUE(SCALE A B + BIAS), for a batch of matrices, with a square of C in each thread
\! type T f32
\! type TB T
\! type SUM f32 -- f64 if T is, and i32 for integers
\! type REAL f32 -- f64 if T is
\! type RESULT T -- SUM if there are several splits
\! type TBIAS f32
\! precision REAL
\! include activations
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! hook ACCUMULATE FMA -- adds the product of two elements to a sum
\! hook FINISH finished -- `2DROP` for sums of integers, which are stored as they are
\! const A-TRANSPOSED FALSE -- whether the array A holds the transposes of the left operands
\! const B-TRANSPOSED FALSE
\! const BIAS-BY-ROW FALSE -- whether BIAS has an element for each row of C, and not for each column
\! const SIDE 8 -- the side of a thread's square
\! const RUN 4 -- how many of a thread's rows or columns are adjacent, and are loaded together
\! const WIDTH 1 -- the elements in one load or store of global memory
\! const SPAN SIDE 16 * -- the side of a block's square
\! const PADDED SPAN 4 + -- so that storing a slice on its side meets no bank conflict
\! const DEPTH 8 -- the length of a slice along K
\! const FETCHES SPAN DEPTH * WIDTH / 256 / -- a thread's loads from each matrix, for each slice
\! param A T[B0,B1,B2,A-ROWS,A-COLUMNS] strided
\! param B TB[B0,B1,B2,B-ROWS,B-COLUMNS] strided
\! param C RESULT[C0,B1,B2,M,N] strided -- C0 is B0 times the splits
\! param BIAS TBIAS[BIASES] strided optional
\! param SCALE REAL optional
\! param B0 i32
\! param B1 i32
\! param B2 i32
\! param C0 i32
\! param A-ROWS i32
\! param A-COLUMNS i32
\! param B-ROWS i32
\! param B-COLUMNS i32
\! param M i32
\! param N i32
\! param BIASES i32
\! param SEGMENT i32 -- the terms in each split of the sums, or 0 if they are not split
\! shared A-SLICES T[2,DEPTH,PADDED]
\! shared B-SLICES TB[2,DEPTH,PADDED]
\! private NEXT-A T[FETCHES,WIDTH]
\! private NEXT-B TB[FETCHES,WIDTH]
\! private LEFT T[SIDE]
\! private RIGHT TB[SIDE]
\! private SUMS SUM[SIDE,SIDE]
\! assert A-COLUMNS B-COLUMNS OR N OR WIDTH MOD 0= -- rows must be a whole number of accesses long
\! assert SEGMENT DEPTH MOD 0= -- a split is a whole number of slices
\! grid M SPAN CEIL/  N SPAN CEIL/ *  C0 * B1 * B2 *
\! block 16 16 fixed
\! input B0 1
\! input B1 1
\! input B2 1
\! input C0 1
\! input A-ROWS 2
\! input A-COLUMNS 3
\! input B-ROWS 3
\! input B-COLUMNS 2
\! input M 2
\! input N 2
\! input SEGMENT 0
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! input BIAS 100 200
\! input SCALE 2
\! expect C 108 210  120 222

\ A block computes a square of C, walking along K a slice at a time. While it multiplies one slice in
\ shared memory, the next is on its way to registers, and then goes to a second buffer.

\ An operand is "along" if its array's rows run along K. Its slices are then put in shared memory on their sides.
A-TRANSPOSED 0= CONSTANT A-ALONG
B-TRANSPOSED CONSTANT B-ALONG

\ Where the thread's nth fetch lies in a slice: how far along the side of the block's square, and how far along K.
: fetch-position { n is-along -- outer inner }
  n 256 * TID-Y 16 * + TID-X + WIDTH *  is-along IF  DEPTH /MOD SWAP  ELSE  SPAN /MOD  THEN ;

\ The same in the operand's array, for a slice that starts at `first` and `start`.
: array-position { n first start is-along -- row column }
  n is-along fetch-position  start +  SWAP first +  is-along AS-STORED ;

\ Where the nth of a thread's rows or columns lies in the block's square.
: in-square { n thread -- n' }  n RUN / 16 * thread + RUN *  n RUN MOD + ;

: clear { addr -- }  WIDTH 0 UNROLL DO  0 addr I []+ []!  LOOP ;

: fetch { i0 i1 i2 top left start -- }
  FETCHES 0 UNROLL DO
    I top start A-ALONG array-position  I 0 NEXT-A[]  { a-row a-column a-run }
    a-row A-ROWS <  a-column A-COLUMNS <  AND IF  i0 i1 i2 a-row a-column A[]  a-run WIDTH []MOVE  ELSE  a-run clear  THEN
    I left start B-ALONG array-position  I 0 NEXT-B[]  { b-row b-column b-run }
    b-row B-ROWS <  b-column B-COLUMNS <  AND IF  i0 i1 i2 b-row b-column B[]  b-run WIDTH []MOVE  ELSE  b-run clear  THEN
  LOOP ;

: store-run { from to is-along -- }
  is-along IF  WIDTH 0 UNROLL DO  from I []+ []@  to I PADDED * []+ []!  LOOP  ELSE  from to WIDTH []MOVE  THEN ;

: store-shared { buffer -- }
  FETCHES 0 UNROLL DO
    I 0 NEXT-A[]  buffer I A-ALONG fetch-position SWAP A-SLICES[]  A-ALONG store-run
    I 0 NEXT-B[]  buffer I B-ALONG fetch-position SWAP B-SLICES[]  B-ALONG store-run
  LOOP ;

: add-outer-product ( -- )
  SIDE 0 UNROLL DO
    SIDE 0 UNROLL DO  J LEFT[]@ I RIGHT[]@ J I SUMS[]@ ACCUMULATE  J I SUMS[]!  LOOP
  LOOP ;

: multiply-slice { buffer -- }
  DEPTH 0 UNROLL DO
    SIDE 0 UNROLL DO
      buffer J I TID-Y in-square A-SLICES[]  I LEFT[]   RUN []MOVE
      buffer J I TID-X in-square B-SLICES[]  I RIGHT[]  RUN []MOVE
    RUN +LOOP
    add-outer-product
  LOOP ;

: finished { sum row column -- sum' }
  sum  SCALE? IF  SCALE F*  THEN
  BIAS? IF  row column BIAS-BY-ROW SELECT  BIASES 1- MIN BIAS[]@ F+  THEN
  EPILOGUE ;

: store { i0 i1 i2 top left -- }
  SIDE 0 UNROLL DO
    I TID-Y in-square top + { row }
    SIDE 0 UNROLL DO  J I SUMS[]@  row  I TID-X in-square left +  FINISH  J I SUMS[]!  LOOP
    SIDE 0 UNROLL DO
      I TID-X in-square left + { column }
      row M <  column N <  AND IF  J I SUMS[]  i0 i1 i2 row column C[]  WIDTH RUN MIN []MOVE  THEN
    WIDTH RUN MIN +LOOP
  LOOP ;

BID-X  M SPAN CEIL/ N SPAN CEIL/ *  B0 B1 B2 TILE-MATRIX-AND-SPLIT { square i0 i1 i2 split }
square M N SPAN SPAN CORNER { top left }
split SEGMENT  A-COLUMNS A-ROWS A-ALONG SELECT  SPLIT-TERMS { start end }
i0 i1 i2 top left start fetch
end start +DO
  I DEPTH / 1 AND { buffer }
  buffer store-shared  BARRIER
  i0 i1 i2 top left I DEPTH + fetch
  buffer multiply-slice
DEPTH +LOOP
split B0 * i0 +  i1 i2 top left store
