\! kernel matmul-dots -- C = EPILOGUE(SCALE A B^T + BIAS), as dot products, where A has few rows
\! type T f32
\! type TB T
\! type SUM f32 -- f64 if T is
\! type RESULT T
\! type TBIAS f32
\! precision SUM
\! include activations
\! include warp
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! const ROWS 4 -- the rows of B in a group, which share each element of A
\! const LANES 32 -- fewer for a processor's narrow vectors, with one warp
\! const WARPS 4
\! const LONGEST 16384 -- the most terms for one warp
\! param A T[B0,B1,B2,M,TERMS] strided
\! param B TB[B0,B1,B2,N,TERMS] strided
\! param C RESULT[B0,B1,B2,C-ROWS,C-COLUMNS] strided
\! param PARTS SUM[] -- which take the place of C, unfinished, if the sums are split
\! param BIAS TBIAS[C-COLUMNS] strided optional
\! param SCALE SUM optional
\! param B0 i32
\! param B1 i32
\! param B2 i32
\! param M i32
\! param N i32
\! param TERMS i32
\! param C-ROWS i32
\! param C-COLUMNS i32
\! param C-TRANSPOSED bool -- whether C holds the transpose of the product
\! param SEGMENT i32 -- the terms in each split of the sums, or 0 if they are not split
\! param SPLITS i32
\! param GROUPS i32 -- for each warp
\! private SUMS SUM[ROWS]
\! private RESULTS SUM[ROWS]
\! assert TERMS LANES >= -- each lane has a term
\! assert SEGMENT TERMS SEGMENT SELECT  LONGEST <= -- longer sums are split
\! assert GROUPS 1- LANES U< -- a lane keeps each group's results
\! assert M N C-TRANSPOSED IF SWAP THEN  C-COLUMNS =  SWAP C-ROWS =  AND -- C has the product's shape
\! grid N ROWS GROUPS * CEIL/  M * B0 * B1 * B2 * SPLITS *  WARPS CEIL/
\! block LANES WARPS fixed
\! input B0 1
\! input B1 1
\! input B2 1
\! input M 2
\! input N 1
\! input TERMS 33
\! input C-ROWS 2
\! input C-COLUMNS 1
\! input C-TRANSPOSED false
\! input SEGMENT 0
\! input SPLITS 1
\! input GROUPS 1
\! input A arange
\! input B ones
\! input BIAS 1000
\! input SCALE 2
\! expect C 2056 4234

\ A warp multiplies one row of A by groups of rows of B, with its lanes along the sums. The rows of a group lie far
\ apart, so that from one group to the next each continues a long run of memory. Each lane keeps one group's results.

: all-groups ( -- n )  N ROWS CEIL/ ;
: in-group { group n -- column }  n all-groups * group + ;

\ Past the end of B the last row is read again, which spares the inner loop a branch.
: add-terms { i0 i1 i2 row group term is-new -- }
  i0 i1 i2 row term A[]@ { factor }
  ROWS 0 UNROLL DO
    I SUMS[]@ { sum }
    i0 i1 i2  group I in-group N 1- MIN  term B[]@  factor sum FMA  sum is-new SELECT  I SUMS[]!
  LOOP ;

\ The last step overlaps the one before, since a load with idle lanes is slow on a processor.
: multiply { i0 i1 i2 row group start end -- }
  ROWS 0 UNROLL DO  0.0 I SUMS[]!  LOOP
  end start - 0 MAX LONGEST MIN  LANES /MOD { rest steps }
  steps 0 UNROLL +DO  i0 i1 i2 row group  I LANES * start + TID-X +  TRUE add-terms  LOOP
  rest IF  i0 i1 i2 row group  end LANES - TID-X +  TID-X LANES rest - >=  add-terms  THEN ;

: keep { owner -- }
  ROWS 0 UNROLL DO  I SUMS[]@ WARP-SUM  I RESULTS[]@  TID-X owner LANES 1- AND = SELECT  I RESULTS[]!  LOOP ;

: store { sum split i0 i1 i2 row column -- }
  SEGMENT IF
    sum  split i0 i1 i2 row column  B0 B1 B2 C-ROWS C-COLUMNS PART-INDEX  PARTS[]!
  ELSE
    sum  SCALE? IF  SCALE F*  THEN  BIAS? IF  column BIAS[]@ F+  THEN  EPILOGUE  i0 i1 i2 row column C[]!
  THEN ;

BID-X WARPS * TID-Y +  M /MOD  all-groups GROUPS CEIL/  B0 B1 B2 FIND-JOB { row share i0 i1 i2 split }
split SPLITS >= IF  EXIT  THEN
split SEGMENT TERMS SPLIT-TERMS { start end }
share GROUPS *  all-groups OVER - GROUPS MIN { first count }
count 0 DO  i0 i1 i2 row  first I +  start end multiply  I keep  LOOP
ROWS 0 UNROLL DO
  first TID-X +  I in-group { column }
  TID-X count <  column N <  AND IF  I RESULTS[]@ split i0 i1 i2  row column C-TRANSPOSED AS-STORED  store  THEN
LOOP
