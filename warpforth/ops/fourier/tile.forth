\ Fourier transforms of a run-time length, down each column of a tile in shared memory. A thread's TID-X is its column,
\ and the threads along y share a column's butterflies. So a warp's lanes need no shuffles, and agree on their twiddles.
\ The transform is in place, by decimation in frequency, and RESULT@ undoes the order that this leaves.
\! include "butterflies.forth"
\! include "radices.forth"
\! type T f32
\! const LANES 16 -- the columns, which are the block's threads along x
\! const DEPTH 16 -- the block's threads along y
\! const ROWS 1024 -- the most points in a column
\! const SPARE-ROWS 128 -- they follow those, and must be as many as the largest prime radix
\! shared POINTS T[ROWS SPARE-ROWS + LANES * 2*]
\! shared ROOTS T[ROWS,2]
\! shared RESULT-ROWS u16[ROWS]

: THREAD ( -- n )  TID-Y LANES * TID-X + ;
LANES DEPTH * CONSTANT THREADS

\ Each row's columns are permuted, so that a warp that goes down one also reaches all the banks.
: address { row column -- addr }  row LANES *  row ROWS 256 / U/ LANES 1- AND column XOR  + 2* >I32 POINTS[] ;

: CELL@ ( row column -- re im )  address Z@ ;
: CELL! ( re im row column -- )  address Z! ;
: POINT@ ( row -- re im )  TID-X CELL@ ;
: POINT! ( re im row -- )  TID-X CELL! ;
: SPARE@ ( row -- re im )  ROWS + POINT@ ;
: SPARE! ( re im row -- )  ROWS + POINT! ;
: RESULT@ ( k column -- re im )  SWAP ROWS 1- AND RESULT-ROWS[]@ SWAP CELL@ ;
: root@ ( k -- re im )  ROWS 1- AND 0 ROOTS[] Z@ ;

\ Fills the tables for columns of `height` points, which are one signal of `length` or several.
: PREPARE { height length radices is-inverse -- }
  length THREAD +DO  I length ROOT  I 0 ROOTS[] Z!  THREADS +LOOP
  height THREAD +DO  I length radices is-inverse ROW-OF-RESULT  I RESULT-ROWS[]!  THREADS +LOOP
;

\ The butterfly that a thread is at. Its points are `step` rows apart, and its twiddles are the powers of root `turn`.
0 VALUE first  0 VALUE step  0 VALUE turn
: in ( n -- re im )  step * first + POINT@ ;
: out { re im n -- }  re im  n IF  n turn * root@ Z*  THEN  n step * first + POINT! ;

\ Goes to a round's butterfly `n`. The round divides transforms of `radix` times `step` points, `parts` to a signal.
: go-to { n radix parts reciprocal -- }
  n step reciprocal DIVIDE { offset part }
  part radix * step * offset + TO first  offset parts * TO turn
;

: butterfly ( radix -- )
  CASE
    8 OF  0 in 1 in 2 in 3 in 4 in 5 in 6 in 7 in  DFT-8  7 out 6 out 5 out 4 out 3 out 2 out 1 out 0 out  ENDOF
    4 OF  0 in 1 in 2 in 3 in  DFT-4  3 out 2 out 1 out 0 out  ENDOF
    5 OF  0 in 1 in 2 in 3 in 4 in  DFT-5  4 out 3 out 2 out 1 out 0 out  ENDOF
    3 OF  0 in 1 in 2 in  DFT-3  2 out 1 out 0 out  ENDOF
    7 OF  0 in 1 in 2 in 3 in 4 in 5 in 6 in  DFT-7  6 out 5 out 4 out 3 out 2 out 1 out 0 out  ENDOF
    0 in 1 in  DFT-2  1 out 0 out
  ENDCASE
;

\ A larger prime's butterfly is a sum for each result. Points `j` and `-j` share a cosine and a sine, so their sum and
\ difference are first put in the spare rows from `base`.
: fold { j base radix -- }
  j in  j IF  radix j - in DFT-2  base radix + j - SPARE!  THEN  base j + SPARE!
;

\ Then results `k` and `-k` come from the same two sums. The root `unit` is that of the radix.
: sum-terms { k base radix unit -- }
  0 { angle }
  base SPARE@  0.0 0.0
  radix 2/ 1+ 1 DO
    angle k + DUP radix - UMIN TO angle  angle unit * root@ { cosine -sine }
    base radix + I - SPARE@ -sine FNEGATE ADD-SCALED  ZSWAP  base I + SPARE@ cosine ADD-SCALED  ZSWAP
  LOOP
  k IF  MIRRORED  radix k - out  ELSE  ZDROP  THEN  k out
;

: prime-round { butterflies radix parts reciprocal -- }
  radix 2/ 1+  SPARE-ROWS radix /  { pairs batch }
  pairs 1/N { by-pairs }
  butterflies 0 +DO
    butterflies I - batch MIN pairs * { tasks }
    tasks TID-Y +DO
      I pairs by-pairs DIVIDE  DUP J + radix parts reciprocal go-to  radix * radix fold
      DEPTH +LOOP BARRIER
    tasks TID-Y +DO
      I pairs by-pairs DIVIDE  DUP J + radix parts reciprocal go-to  radix * radix parts step * sum-terms
      DEPTH +LOOP BARRIER
  batch +LOOP
;

\ Transforms the columns, with the arguments that PREPARE had. The threads meet before and after.
: TRANSFORM { height length radices -- }
  length TO step  1 { parts }
  BARRIER
  BEGIN  radices WHILE
    radices NEXT-RADIX TO radices { radix }
    step radix / TO step  height radix /  step 1/N { butterflies reciprocal }
    radix 8 > IF
      butterflies radix parts reciprocal prime-round
    ELSE
      butterflies TID-Y +DO  I radix parts reciprocal go-to  radix butterfly  DEPTH +LOOP BARRIER
    THEN
    parts radix * >I32 TO parts
  REPEAT
;
