\! kernel sort-indices -- one pass of a stable radix sort, which orders positions by the index at each
\! include block
\! type TI i64
\! const IS-FIRST TRUE -- whether SOURCE holds the indices, and not the keys that an earlier pass stored
\! const ONLY-COUNTS FALSE -- with several tiles, such a launch comes first and fills COUNTS
\! const DIGITS 512
\! const WARPS DIGITS 32 /
\! param SOURCE TI[M]
\! param KEYS i64[M] -- an index in the high half of each, and its position in the low half
\! param COUNTS i32[TILES,DIGITS]
\! param M i32
\! param TILES i32
\! param SHIFT i32 -- of this pass's digit, within an index
\! param ENTRIES i32 -- the rows of the table
\! shared PLACES i32[WARPS,DIGITS] -- how many of a warp's keys have each digit, and then where the next one goes
\! grid TILES
\! block DIGITS fixed
\! input M 3
\! input TILES 1
\! input SHIFT 0
\! input ENTRIES 2
\! input SOURCE 1 0 1
\! expect KEYS 1 $100000000 $100000002

\ A block has a tile of the keys, and each of its warps a section of that, which it goes through in order.
\ In between, each thread works out the places for one digit.

: section ( -- end start )
  M  TILES DIGITS * CEIL/ 32 * { length }
  BID-X WARPS * WARP-ID +  length * { start }
  start length + M MIN  start
;

: key { position -- key }
  position SOURCE[]@
  IS-FIRST IF  DUP  DUP ENTRIES U< ASSERT" `indices` names a row that the table lacks"  32 LSHIFT position OR  THEN
;

: digit ( key -- digit )  32 RSHIFT  SHIFT 31 AND RSHIFT  DIGITS 1- AND ;

\ Leaves how many of the tile's keys have the thread's digit.
: count-digits ( -- count )
  WARPS 0 UNROLL DO  0 I TID-X PLACES[]!  LOOP  BARRIER
  section LANE + UNROLL +DO  1  WARP-ID I key digit PLACES[]  ATOMIC+ DROP  32 +LOOP  BARRIER
  0  WARPS 0 UNROLL DO  I TID-X PLACES[]@ +  LOOP
;

\ A key goes after those with a lesser digit, and after those with the same digit in earlier tiles and warps.
: find-places { count -- }
  0 count { earlier total }
  TILES 1 > IF
    0 TO total
    TILES 0 UNROLL DO
      I TID-X COUNTS[]@ { each }
      total each + TO total  I BID-X < IF  earlier each + TO earlier  THEN
    LOOP
  THEN
  total >I32 BLOCK-SCAN  total -  earlier +
  WARPS 0 UNROLL DO  I TID-X PLACES[]@  OVER I TID-X PLACES[]!  +  LOOP DROP  BARRIER
;

: store-keys ( -- )
  section +DO
    I LANE + M <  I LANE + M 1- MIN key  { is-real this }
    this digit -1 is-real SELECT  MATCH-ANY { peers }
    peers  1 LANE LSHIFT 1-  AND POPCOUNT { rank }
    WARP-ID this digit PLACES[] { next }
    next []@ { place }  WARP-SYNC
    is-real IF
      this  place rank + KEYS[]!
      rank 0= IF  place peers POPCOUNT +  next []!  THEN
    THEN  WARP-SYNC
  32 +LOOP
;

count-digits  ONLY-COUNTS IF  BID-X TID-X COUNTS[]!  ELSE  find-places store-keys  THEN
