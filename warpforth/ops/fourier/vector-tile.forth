\ Fourier transforms of a run-time length down the columns of a tile, for a block that is one of a processor's vectors.
\ A row is a vector of real parts and one of imaginary parts, so the lanes never meet, and agree on their twiddles.
\! include "butterflies.forth"
\! include "radices.forth"
\! type T f32
\! const LANES 16
\! const ROWS 1536
\! const AT-ONCE 4 -- the pairs of a large prime's results whose sums are in registers
\! const ENTRIES 1552 -- in the tables, of which the second starts by entry 512
\! hook MEANWHILE ( -- ) -- runs before each butterfly
\! shared POINTS T[ROWS,2,LANES]
\! shared ROOTS T[ENTRIES,2]
\! shared RESULT-ROWS u16[ENTRIES]
\! private HELD T[8,2]

1024 CONSTANT LONGEST  \ column
128 CONSTANT SPARE-ROWS  \ which come before any tile, and are more than the largest prime radix

: PART ( row part -- addr )  TID-X POINTS[] ;
: POINT@ { row -- re im }  row 0 PART []@  row 1 PART []@ ;
: POINT! { re im row -- }  re row 0 PART []!  im row 1 PART []! ;

\ The row that `count` rows start at, with a known range, which spares their checks of bounds.
: FIRST-OF { row count -- row }  row ROWS count - UMIN ;

\ Fills the tables from `entry` on, for columns of `height` points, which are one signal of `length` or several.
: PREPARE { entry height length radices is-inverse -- }
  height 0 +DO  I TID-X + { n }
    I length < IF  n length MIN length ROOT  entry n + 0 ROOTS[] Z!  THEN
    n length radices is-inverse ROW-OF-RESULT  n  n height < SELECT  entry n + RESULT-ROWS[]!
  LANES +LOOP
;

\ The tile's first row, and the first entry of its tables.
0 VALUE TOP  0 VALUE tables

: GO-TO-TILE ( top entry -- )  TO tables  TO TOP ;

\ Up to a multiple of LANES, the rows past the last result stay in place.
: RESULT-ROW ( k -- row )  tables 512 UMIN + RESULT-ROWS[]@ TOP + ;

: root@ ( k -- re im )  tables 512 UMIN + { n }  n 0 ROOTS[]@  n 1 ROOTS[]@ ;

\ The butterfly that the block is at. Its points are `step` rows apart, and its twiddles are the powers of root `turn`.
0 VALUE first  0 VALUE step  0 VALUE turn
: row ( n -- row )  step * first + ;
: in ( n -- re im )  row POINT@ ;
: held@ { n -- re im }  n 0 HELD[]@  n 1 HELD[]@ ;
: out { re im n -- }  re n 0 HELD[]!  im n 1 HELD[]! ;

\ Stores the results that are held. Those of the last round need no twiddles.
: finish { radix -- }
  step 1 > IF  radix 1 UNROLL DO  I held@  turn LONGEST radix / UMIN I * root@ Z*  I out  LOOP  THEN
  radix 0 UNROLL DO  I held@ I row POINT!  LOOP
;

\ A larger prime's butterfly is a sum for each result. Points `j` and `-j` share a cosine and a sine, so their sum and
\ difference are first put in the spare rows. Results `k` and `-k` then come from the same two sums.
: pairs ( radix -- limit )  2/ 63 UMIN 2 MAX 1+ ;

: fold { radix -- }
  0 in  2DUP 0 POINT!
  radix pairs 1 DO  I in radix I - in DFT-2  I 2* POINT!  2DUP I 2* 1- POINT!  Z+  LOOP
  0 row POINT!
;

: add-term { j angle k n radix unit -- angle' }
  n AT-ONCE < IF
    angle  k n + radix 1- MIN unit *  +  DUP radix unit * - UMIN  DUP LONGEST 1- AND root@ { cosine -sine }
    n 2* held@  j 2* 1- POINT@ cosine ADD-SCALED  n 2* out
    n 2* 1+ held@  j 2* POINT@ -sine FNEGATE ADD-SCALED  n 2* 1+ out
  ELSE
    angle
  THEN
;

: turned-out { re im k -- }  re im k turn * root@ Z*  k row POINT! ;

\ The root `unit` is that of the radix.
: prime-butterfly { radix unit -- }
  radix fold
  radix pairs 1 DO  I { k }
    AT-ONCE 0 UNROLL DO  0 POINT@ I 2* out  0.0 0.0 I 2* 1+ out  LOOP
    0 0 0 0  radix pairs 1 DO  { a b c d }
      I a k 0 radix unit add-term  I b k 1 radix unit add-term  I c k 2 radix unit add-term  I d k 3 radix unit add-term
    LOOP 2DROP 2DROP
    AT-ONCE 0 UNROLL DO
      k I + 2* radix < IF  I 2* held@ I 2* 1+ held@ MIRRORED  radix k - I - turned-out  k I + turned-out  THEN
    LOOP
  AT-ONCE +LOOP
;

: butterfly { radix unit -- }
  radix CASE
    8 OF  0 in 1 in 2 in 3 in 4 in 5 in 6 in 7 in  DFT-8  7 out 6 out 5 out 4 out 3 out 2 out 1 out 0 out
      8 finish
    ENDOF
    4 OF  0 in 1 in 2 in 3 in  DFT-4  3 out 2 out 1 out 0 out  4 finish  ENDOF
    5 OF  0 in 1 in 2 in 3 in 4 in  DFT-5  4 out 3 out 2 out 1 out 0 out  5 finish  ENDOF
    3 OF  0 in 1 in 2 in  DFT-3  2 out 1 out 0 out  3 finish  ENDOF
    7 OF  0 in 1 in 2 in 3 in 4 in 5 in 6 in  DFT-7  6 out 5 out 4 out 3 out 2 out 1 out 0 out  7 finish  ENDOF
    2 OF  0 in 1 in  DFT-2  1 out 0 out  2 finish  ENDOF
    radix unit prime-butterfly
  ENDCASE
;

\ Transforms the columns, with the arguments that PREPARE had. A round divides transforms of `radix` times `step`
\ points, `parts` to a signal.
: TRANSFORM { height length radices -- }
  length TO step  1 { parts }
  BEGIN  radices WHILE
    radices NEXT-RADIX TO radices { radix }
    step >U32 radix / TO step  TOP TO first  0 TO turn
    parts step * { unit }
    BEGIN
      MEANWHILE  radix unit butterfly
      turn parts + unit = { is-done }
      0  turn parts +  is-done SELECT TO turn
      radix 1- step * is-done AND  first + 1+ TO first
      first TOP height + >= UNTIL
    parts radix * TO parts
  REPEAT
;
