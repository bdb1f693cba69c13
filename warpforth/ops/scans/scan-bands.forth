\! kernel scan-bands -- the running sums of short rows, with a thread for each
\! type T f32
\! type TY f32
\! type SUM f32 -- the type of the arithmetic
\! precision SUM
\! include "../common/strided-rows.forth"
\! hook ZERO -0.0 -- the sum of nothing. Adding 0.0 would lose the sign of -0.0
\! hook TERM ( x -- x ) -- what an element counts as
\! const AXES 1 -- the leading axes that have more than one element
\! const THREADS 256
\! const ITEMS 16 -- the most elements that a thread copies
\! const X-BY-COLUMNS FALSE -- whether the neighbours in memory are in adjacent rows
\! const Y-BY-COLUMNS FALSE
\! const ROOM ITEMS 1+ THREADS *
\! param X T[R0,R1,R2,R3,N] strided
\! param Y TY[R0,R1,R2,R3,N] strided
\! param FLAT-X T[R0,R1,R2,R3,N] optional -- X again if it is contiguous, and so needs no indices
\! param FLAT-Y TY[R0,R1,R2,R3,N] optional
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param BAND i32 -- the rows for a block
\! shared STAGE SUM[ROOM]
\! private HELD SUM[ITEMS]
\! assert BAND N * ITEMS THREADS * <=  BAND N 1 OR * ROOM <=  AND -- a band must fit
\! grid R0 R1 * R2 * R3 * BAND CEIL/
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input N 3
\! input BAND 8
\! input FLAT-X none
\! input FLAT-Y none
\! input X 1 2 3  10 20 30
\! expect Y 1 3 6  10 30 60

\ A block copies a band of rows to shared memory and back, with its threads in the order of the elements in memory.
\ In between, each thread scans whole rows. Those are an odd distance apart, and so in different banks.

BID-X BAND * VALUE top
R0 R1 * R2 * R3 * top -  BAND MIN  $FFFF AND VALUE height

: indices { row column -- i0 i1 i2 i3 column }  top row + R1 R2 R3 AXES ROW-INDICES  column ;
: staged { row column -- addr }  STAGE  row N 1 OR * column + >U32 []+ ;

\ Numbers below 2^15 can be divided by multiplying, so a thread's items share one true division.
: reciprocal ( divisor -- n )  $7FFFFFFF SWAP / 1+ >U32 ;
: small-/mod { n divisor -- remainder quotient }  n divisor reciprocal *  31 RSHIFT  n OVER divisor * - >U32  SWAP ;

\ An item's place among the band's elements, in their order in memory.
: place ( item -- n )  THREADS * TID-X + ;
: has-item? ( item -- flag )  THREADS *  height N * TID-X - >I32  < ;
: position { item by-columns -- row column }
  item place  by-columns IF  height small-/mod  ELSE  N small-/mod SWAP  THEN
;

: flat ( array -- addr )  top N * []+  TID-X []+ ;

\ Each address is found outside its guard, so that the guards become predicates and the accesses overlap.
: fetch-band ( -- )
  ITEMS 0 UNROLL DO
    FLAT-X? IF
      FLAT-X flat I THREADS * []+ { source }  I has-item? IF  source []@ I HELD[]!  THEN
    ELSE
      I X-BY-COLUMNS position { row column }  I has-item? IF  row column indices X[]@ I HELD[]!  THEN
    THEN
  LOOP
  ITEMS 0 UNROLL DO  I X-BY-COLUMNS position staged { slot }  I has-item? IF  I HELD[]@ TERM slot []!  THEN  LOOP
;

: store-band ( -- )
  ITEMS 0 UNROLL DO
    I Y-BY-COLUMNS position { row column }
    FLAT-Y? IF
      FLAT-Y flat I THREADS * []+ { target }  I has-item? IF  row column staged []@ target []!  THEN
    ELSE
      I has-item? IF  row column staged []@  row column indices Y[]!  THEN
    THEN
  LOOP
;

: scan-row { row -- }  ZERO  N 0 +DO  row I staged []@ ANY+  DUP row I staged []!  LOOP  DROP ;

fetch-band
BARRIER
height TID-X +DO  I scan-row  THREADS +LOOP
BARRIER
store-band
