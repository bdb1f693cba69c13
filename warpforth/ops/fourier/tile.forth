\ Fourier transforms of a run-time length, down each column of a tile in shared memory. A thread's TID-X is its column,
\ and the threads along y share a column's butterflies. So a warp's lanes need no shuffles, and agree on their twiddles.
\ The transform is in place, by decimation in frequency, and RESULT@ undoes the order that this leaves.
\! include "butterflies.forth"
\! type T f32
\! const LANES 16 -- the columns, which are the block's threads along x
\! const DEPTH 1 -- the block's threads along y. With 1, the block is one vector, on a processor without banks
\! const ROWS 1024 -- the most points in a column
\! const SPARE-ROWS 128 -- they follow those, and must be as many as the largest prime radix
\! shared POINTS T[ROWS SPARE-ROWS + LANES * 2*]
\! shared ROOTS T[ROWS,2]
\! shared RESULT-ROWS u16[ROWS]

: SYNC ( -- )  DEPTH 1 = IF  WARP-SYNC  ELSE  BARRIER  THEN ;
: THREAD ( -- n )  TID-Y LANES * TID-X + ;
LANES DEPTH * CONSTANT THREADS

\ Division by multiplication, for a dividend below 4,096, and a divisor and a quotient that are at most 1,024.
: 1/N ( divisor -- reciprocal )  $400000 SWAP CEIL/ ;
: DIVIDE { n divisor reciprocal -- remainder quotient }  n reciprocal * >U32 22 RSHIFT  n OVER divisor * -  SWAP ;

\ With banks, each row's columns are permuted so that a warp may also go down one. A vector wants each part by itself.
: address { row column -- addr }
  DEPTH 1 = IF
    row ROWS SPARE-ROWS + 1- UMIN LANES * 2* column +  \ a known range spares the checks of bounds
  ELSE
    row LANES *  row ROWS 256 / U/ LANES 1- AND column XOR  + 2* >I32
  THEN POINTS[]
;

: CELL@ ( row column -- re im )  address  DEPTH 1 = IF  DUP []@  SWAP LANES []+ []@  ELSE  Z@  THEN ;
: CELL! ( re im row column -- )  address  DEPTH 1 = IF  TUCK LANES []+ []!  []!  ELSE  Z!  THEN ;
: POINT@ ( row -- re im )  TID-X CELL@ ;
: POINT! ( re im row -- )  TID-X CELL! ;
: SPARE@ ( row -- re im )  ROWS + POINT@ ;
: SPARE! ( re im row -- )  ROWS + POINT! ;
: RESULT-ROW ( k -- row )  ROWS 1- AND RESULT-ROWS[]@ ;
: RESULT@ ( k column -- re im )  SWAP RESULT-ROW SWAP CELL@ ;
: root@ ( k -- re im )  ROWS 1- AND 0 ROOTS[] Z@ ;

\ `radices` has a byte for each round, the first lowest. Their product is the length.
: next-radix ( radices -- radix radices' )  DUP $FF AND  SWAP 8 RSHIFT ;

\ Where the rounds leave point `k` of a spectrum: its digits in the radices, reversed.
: reversed { k radices -- row }
  0  BEGIN  radices WHILE
    radices next-radix TO radices { radix }
    k radix radix 1/N DIVIDE TO k  SWAP radix * + >I32
  REPEAT
;

\ Fills the tables for columns of `height` points, which are one signal of `length` or several.
\ An inverse differs only in taking its results in the opposite order.
: PREPARE { height length radices is-inverse -- }
  length 1/N { reciprocal }
  length THREAD +DO  I length ROOT  I 0 ROOTS[] Z!  THREADS +LOOP
  height LANES CEIL/ LANES * THREAD +DO
    I length reciprocal DIVIDE DROP { k }
    length k -  k  is-inverse k 0> AND SELECT  radices reversed  I k - +
    I  I height < SELECT  I RESULT-ROWS[]!  \ rows that only complete a square stay in place
  THREADS +LOOP
;

\ The butterfly that a thread is at. Its points are `step` rows apart, and its twiddles are the powers of root `turn`.
0 VALUE first  0 VALUE step  0 VALUE turn
: in ( n -- re im )  step * first + POINT@ ;
: has-twiddles ( -- flag )  turn 0<>  DEPTH 1 > OR ;  \ where lanes differ, a branch costs more than a product by 1
: out { re im n -- }  re im  n 0<> has-twiddles AND IF  n turn * root@ Z*  THEN  n step * first + POINT! ;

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
      DEPTH +LOOP SYNC
    tasks TID-Y +DO
      I pairs by-pairs DIVIDE  DUP J + radix parts reciprocal go-to  radix * radix parts step * sum-terms
      DEPTH +LOOP SYNC
  batch +LOOP
;

\ Transforms the columns, with the arguments that PREPARE had. The threads meet before and after.
: TRANSFORM { height length radices -- }
  length TO step  1 { parts }
  SYNC
  BEGIN  radices WHILE
    radices next-radix TO radices { radix }
    step radix / TO step  height radix /  step 1/N { butterflies reciprocal }
    radix 8 > IF
      butterflies radix parts reciprocal prime-round
    ELSE
      butterflies TID-Y +DO  I radix parts reciprocal go-to  radix butterfly  DEPTH +LOOP SYNC
    THEN
    parts radix * >I32 TO parts
  REPEAT
;
