\! kernel radix-pass -- moves each row's elements into the order of one digit, stably
\! type T u32
\! type TP i64
\! hook >KEY ( bits -- key )
\! const GREATEST -1 -- the bits of an element whose key none exceeds
\! const WIDTH 32 -- of T, in bits
\! const AXES 1
\! const THREADS 256
\! const ITEMS 4 -- the most elements that a thread holds
\! include "keys.forth"
\! include "tile-ranks.forth" WIDTH=WIDTH THREADS=THREADS
\! include "../common/strided-rows.forth"
\! include "../common/tickets.forth"
\! param X T[R0,R1,R2,R3,N] strided
\! param POSITIONS u32[ROWS,N] optional -- where each element of X was at first, if it has moved
\! param VALUES T[R0,R1,R2,R3,N] strided optional -- the elements, in the digit's order
\! param ORDER TP[R0,R1,R2,R3,N] strided optional -- their positions
\! param STATES i32[ROWS,TILES 1+,DIGITS] optional -- as histograms leaves them, for blocks that may wait for others
\! param TICKETS i32[1] optional -- goes with STATES
\! param TALLIES u32[ROWS,DIGITS,TILES] optional -- without STATES, an earlier launch only fills this
\! param ENDS u32[ROWS,DIGITS,TILES] optional -- and this is the running sum of each row of that
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i32
\! param TILES i32
\! param ROUNDS i32 -- the elements that a thread holds
\! param SHIFT i32 -- of the digit, within a key
\! private HELD T[ITEMS]
\! private HELD-POSITIONS u32[ITEMS]
\! private SLOTS u32[ITEMS] -- at first only their ranks in the warp
\! shared STAGED T[THREADS ITEMS *]
\! shared STAGED-POSITIONS u32[THREADS ITEMS *]
\! shared OFFSETS i32[DIGITS] -- from a digit's slots in the tile to its places in the row
\! assert ROUNDS 1 ITEMS 1+ WITHIN  N ROUNDS THREADS * CEIL/ TILES = AND -- the tiles cover a row
\! grid ROWS TILES *
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 5
\! input ROWS 1
\! input TILES 1
\! input ROUNDS 1
\! input SHIFT 8
\! input X $207 $001 $203 $100 $000
\! input POSITIONS none
\! input STATES none
\! input TICKETS none
\! input TALLIES none
\! input ENDS 2 3 5
\! expect VALUES $001 $000 $100 $207 $203
\! expect ORDER 1 4 3 0 2

\ This is a pass of Onesweep (Adinets and Merrill, 2022). A block orders its tile in shared memory, so that each digit's
\ elements are stored together. Meanwhile a thread for each digit looks back over the earlier tiles, to find where.
\ A tile's state for a digit is 0 at first, then 1 more than its count, and at last the inverse of where it ends.
\ The last tile is padded with elements that stay at its end.

0 VALUE row
0 VALUE tile

: first ( -- column )  tile ROUNDS * THREADS * ;
: length ( -- n )  N first -  ROUNDS THREADS * MIN >I32 ;
: row-start ( -- i0 i1 i2 i3 0 )  row R1 R2 R3 AXES ROW-INDICES 0 ;
: digit ( bits -- digit )  >KEY SHIFT KEY>DIGIT ;

: take-tile ( -- )  TICKETS? IF  TICKETS TAKE-TICKET  ELSE  BID-X  THEN  TILES /MOD  TO row  TO tile ;

: rank-elements ( -- )
  row-start X[] first []+  length ROUNDS  HELD GREATEST ITEMS ROUNDS@
  CLEAR-COUNTS
  ITEMS 0 UNROLL DO  I ROUNDS < IF  I HELD[]@ digit RANK-IN-WARP I SLOTS[]!  THEN  LOOP
;

: stage-elements ( -- )
  ITEMS 0 UNROLL DO
    I ROUNDS < IF  I SLOTS[]@ RANK>SLOT I SLOTS[]!  I HELD[]@  I SLOTS[]@ STAGED[]!  THEN
  LOOP
;

\ With `length` as the bound, ptxas would keep the elements' tests until here, each in a register.
: load-positions ( -- )
  POSITIONS? IF
    row first POSITIONS[]  N first -  ROUNDS  HELD-POSITIONS 0 ITEMS ROUNDS@
  ELSE
    ITEMS 0 UNROLL DO  first ROUNDS FIRST-INDEX + I 32 * +  I HELD-POSITIONS[]!  LOOP
  THEN
;

: stage-positions ( -- )
  ITEMS 0 UNROLL DO  I ROUNDS < IF  I HELD-POSITIONS[]@  I SLOTS[]@ STAGED-POSITIONS[]!  THEN  LOOP
;

\ A state is all that one block tells another, so a GPU can do without the fences of a release and an acquire.
: state@ ( address:global -- state:i32 )
  \! ptx ld.relaxed.gpu.global.b32 %state, [%address];
  ATOMIC@
;
: state! ( state:i32 address:global -- )
  \! ptx st.relaxed.gpu.global.b32 [%address], %state;
  ATOMIC!
;

: publish ( state -- )  row tile 1+ TID-X STATES[] state! ;

\ Where the tile's elements with the thread's digit start. The states of a row begin with one that is final.
: look-back ( -- place )
  0 tile { place earlier }
  BEGIN
    0 BEGIN  DROP  row earlier TID-X STATES[] state@  DUP UNTIL { state }
    state INVERT  state 1-  state 0< SELECT  place + TO place
    earlier 1- TO earlier
    state 0< UNTIL
  place
;

: digit-place { count -- place }
  STATES? IF  look-back  DUP count + INVERT publish  EXIT  THEN
  ENDS? IF  row TID-X tile ENDS[]@ count -  ELSE  0  THEN
;

: store-tile ( -- )
  length TID-X UNROLL +DO
    I STAGED[]@ { bits }
    bits digit OFFSETS[]@ I + >U32 { place }
    VALUES? IF  bits  row-start VALUES[] place []+ []!  THEN
    ORDER? IF  I STAGED-POSITIONS[]@  row-start ORDER[] place []+ []!  THEN
  THREADS +LOOP
;

take-tile  rank-elements  DIGIT-COUNT { count }
TALLIES? IF
  HAS-DIGIT IF  count row TID-X tile TALLIES[]!  THEN
ELSE
  STATES? HAS-DIGIT AND IF  count 1+ publish  THEN
  count DIGIT-START { start }
  stage-elements  ORDER? IF load-positions THEN
  HAS-DIGIT IF  count digit-place start -  TID-X OFFSETS[]!  THEN
  ORDER? IF stage-positions THEN  BARRIER  store-tile
THEN
