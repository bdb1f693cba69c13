\! kernel histograms -- counts the digits of every pass in one reading of X, and prepares STATES for radix-pass
\! type T u32
\! hook >KEY ( bits -- key )
\! const WIDTH 32 -- of T, in bits
\! const AXES 1
\! const PASSES 1
\! const LOADS 8 -- that a thread has in flight
\! include "keys.forth"
\! include "tile-ranks.forth" WIDTH=WIDTH
\! include "../common/strided-rows.forth"
\! param X T[R0,R1,R2,R3,N] strided
\! param STATES i32[PASSES,ROWS,TILES 1+,DIGITS] -- the inverse of each digit's start, and then a 0 for each tile
\! param TICKETS i32[PASSES] -- zeroed
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i32
\! param TILES i32
\! param PARTS i32 -- the blocks for a row
\! scratch TOTALS i32[ROWS,PASSES,DIGITS] zeroed
\! scratch FINISHED i32[ROWS] zeroed -- how many of a row's blocks have added to its TOTALS
\! shared BINS i32[PASSES,DIGITS]
\! shared IS-LAST bool
\! private HELD T[LOADS]
\! grid ROWS PARTS
\! block DIGITS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 5
\! input ROWS 1
\! input TILES 1
\! input PARTS 2
\! input X 2 0 2 1 0
\! expect STATES -1 -3 -4 -6 ... 0 0

\ A block's x is its row, whose elements it takes in turn with the others along y. A thread's x is also its digit.

DIGITS LOADS * CONSTANT SPAN

: tally { bits -- }  PASSES 0 UNROLL DO  1  I  bits >KEY I DIGIT-BITS * KEY>DIGIT  BINS[] ATOMIC+ DROP  LOOP ;

: tally-span { source first -- }
  first SPAN + N <= IF
    LOADS 0 UNROLL DO  source  first I DIGITS * + TID-X +  []+ []@  I HELD[]!  LOOP
    LOADS 0 UNROLL DO  I HELD[]@ tally  LOOP
  ELSE
    N first TID-X + +DO  source I []+ []@ tally  DIGITS +LOOP
  THEN
;

: count-digits ( -- )
  PASSES 0 UNROLL DO  0 I TID-X BINS[]!  LOOP  BARRIER
  BID-X R1 R2 R3 AXES ROW-INDICES 0 X[] { source }
  N BID-Y SPAN * +DO  source I tally-span  PARTS SPAN * +LOOP  BARRIER
  PASSES 0 UNROLL DO  I TID-X BINS[]@  BID-X I TID-X TOTALS[] ATOMIC+ DROP  LOOP
;

: clear-states ( -- )
  TILES BID-Y +DO  PASSES 0 UNROLL DO  0  I BID-X J 1+ TID-X STATES[]!  LOOP  PARTS +LOOP
  BID-X BID-Y OR 0=  TID-X PASSES < AND IF  0 TID-X TICKETS[]!  THEN
;

: finishes-last ( -- flag )
  BARRIER
  TID-X 0= IF  FENCE  1 BID-X FINISHED[] ATOMIC+  PARTS 1- =  IS-LAST []!  THEN
  BARRIER
  IS-LAST []@
;

: store-starts ( -- )
  PASSES 0 DO
    BID-X I TID-X TOTALS[]@ { count }
    count BLOCK-SCAN count - INVERT  I BID-X 0 TID-X STATES[]!
  LOOP
;

count-digits  clear-states  finishes-last IF  store-starts  THEN
