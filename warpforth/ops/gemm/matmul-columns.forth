\! kernel matmul-columns -- C = EPILOGUE(SCALE A B + BIAS), with a few elements of one column in each thread
\! type T f32
\! type TB T
\! type SUM f32 -- f64 if T is
\! type RESULT T
\! type TBIAS f32
\! precision SUM
\! include activations
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! const ROWS 4 -- for each thread
\! param A T[B0,B1,B2,M,TERMS,1] strided -- with an axis of 1 last, the same code serves all strides
\! param B TB[B0,B1,B2,TERMS,N,1] strided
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
\! private SUMS SUM[ROWS]
\! assert M N C-TRANSPOSED IF SWAP THEN  C-COLUMNS =  SWAP C-ROWS =  AND -- C has the product's shape
\! grid M ROWS CEIL/  N * B0 * B1 * B2 * SPLITS *  128 CEIL/
\! block 128 fixed
\! input B0 1
\! input B1 1
\! input B2 1
\! input M 2
\! input N 2
\! input TERMS 3
\! input C-ROWS 2
\! input C-COLUMNS 2
\! input C-TRANSPOSED false
\! input SEGMENT 0
\! input SPLITS 1
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! input BIAS 100 200
\! input SCALE 2
\! expect C 108 210  120 222

\ This is for products that have too short a side to fill a tile. The threads are numbered along the rows of C, then
\ down them, and then through the batch, so no shape leaves any idle. A thread's own rows lie far apart, so that its
\ neighbours have the adjacent ones.

: groups ( -- n )  M ROWS CEIL/ ;
: in-group { group n -- row }  n groups * group + ;

\ Past the end of A the last row is read again, which spares the inner loop a branch.
: multiply { i0 i1 i2 group column start end -- }
  end start +DO
    i0 i1 i2 I column 0 B[]@ { factor }
    ROWS 0 UNROLL DO  i0 i1 i2  group I in-group M 1- MIN  J 0 A[]@  factor I SUMS[]@ FMA  I SUMS[]!  LOOP
  LOOP ;

: store { sum split i0 i1 i2 row column -- }
  SEGMENT IF
    sum  split i0 i1 i2 row column  B0 B1 B2 C-ROWS C-COLUMNS PART-INDEX  PARTS[]!
  ELSE
    sum  SCALE? IF  SCALE F*  THEN  BIAS? IF  column BIAS[]@ F+  THEN  EPILOGUE  i0 i1 i2 row column C[]!
  THEN ;

GLOBAL-ID N /MOD  groups B0 B1 B2 FIND-JOB { column group i0 i1 i2 split }
split SPLITS >= IF  EXIT  THEN
i0 i1 i2 group column  split SEGMENT TERMS SPLIT-TERMS  multiply
ROWS 0 UNROLL DO
  group I in-group { row }
  row M < IF  I SUMS[]@  split i0 i1 i2  row column C-TRANSPOSED AS-STORED  store  THEN
LOOP
