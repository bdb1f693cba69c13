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
\! input X 1 2 3  10 20 30
\! expect Y 1 3 6  10 30 60

\ A block copies a band of rows to shared memory and back, with its threads in the order of the elements in memory.
\ In between, each thread scans whole rows. Those are an odd distance apart, and so in different banks.

: top ( -- row )  BID-X BAND * ;
: height ( -- rows )  R0 R1 * R2 * R3 * top -  BAND MIN >I32 ;
: indices { row column -- i0 i1 i2 i3 column }  top row + R1 R2 R3 AXES ROW-INDICES  column ;
: staged { row column -- addr }  row N 1 OR * column + STAGE[] ;

\ A line is a row or a column of the band, whichever lies together in memory. A thread's items are THREADS apart.
: line-length { by-columns -- n }  height N by-columns SELECT ;
: first-item ( by-columns -- place line )  TID-X SWAP line-length /MOD ;

: next-item { place line by-columns -- place' line' }
  by-columns line-length { length }
  THREADS length /MOD { places lines }
  place places + length >= { wraps }
  place places +  length wraps AND - >I32  line lines + wraps - >I32
;

: position { place line by-columns -- row column }  by-columns IF  place line  ELSE  line place  THEN ;
: has-item? ( item -- flag )  THREADS * TID-X +  height N * < ;

: fetch-band ( -- )
  X-BY-COLUMNS first-item  ITEMS 0 UNROLL DO
    I has-item? IF  2DUP X-BY-COLUMNS position indices X[]@ TERM  I HELD[]!  THEN
    X-BY-COLUMNS next-item
  LOOP  2DROP
  X-BY-COLUMNS first-item  ITEMS 0 UNROLL DO
    I has-item? IF  2DUP X-BY-COLUMNS position staged  I HELD[]@ SWAP []!  THEN
    X-BY-COLUMNS next-item
  LOOP  2DROP
;

: store-band ( -- )
  Y-BY-COLUMNS first-item  ITEMS 0 UNROLL DO
    2DUP Y-BY-COLUMNS position { row column }
    I has-item? IF  row column staged []@  row column indices Y[]!  THEN
    Y-BY-COLUMNS next-item
  LOOP  2DROP
;

: scan-row { row -- }  ZERO  N 0 +DO  row I staged []@ ANY+  DUP row I staged []!  LOOP  DROP ;

fetch-band
BARRIER
height TID-X +DO  I scan-row  THREADS +LOOP
BARRIER
store-band
