\! kernel sort-segments -- a radix sort by one thread of each row, or of each bucket that partition has filled
\! include "keys.forth"
\! include "../common/strided-rows.forth"
\! type T u32
\! hook >KEY ( bits -- key )
\! const AXES 1
\! const WIDEST-DIGIT 11
\! param X T[R0,R1,R2,R3,N] strided
\! param VALUES T[R0,R1,R2,R3,N] strided optional -- the elements, in order. It may be X
\! param ORDER i64[R0,R1,R2,R3,N] strided optional -- where each of them was
\! param WORK T[2,SLOTS,N] -- the two sides between which passes move the elements. Any buckets are in the first
\! param WORK-POSITIONS u32[2,SLOTS,N] optional -- goes with ORDER
\! param ENDS u32[SLOTS,BUCKETS,CHUNKS] optional -- as partition had them
\! param IS-SORTED bool[SLOTS,CHUNKS] optional -- goes with ENDS
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param SLOTS i32 -- one for each row if there are buckets, and otherwise for each block
\! param BUCKETS i32
\! param CHUNKS i32
\! shared COUNTS u32[1 WIDEST-DIGIT LSHIFT] -- how many elements have each digit
\! shared PLACES u32[1 WIDEST-DIGIT LSHIFT] -- where the next one with each goes
\! grid SLOTS CHUNKS 1 MAX *
\! block 1 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 5
\! input SLOTS 1
\! input X 70000 3 70000 256 3
\! input ENDS none
\! input IS-SORTED none
\! expect VALUES 3 3 256 70000 70000
\! expect ORDER 1 4 3 0 2

\ For a processor with caches, in which a segment stays from one pass to the next. The passes cover only the bits in
\ which its keys differ, and there are none if it is in order already. Wide keys are sorted by their high bits, which
\ usually leaves little for an insertion sort to do.

8 CONSTANT EXTRA-BITS  \ the high bits, beyond those that could tell all of a segment's keys apart
4 CONSTANT MOST-MOVES  \ of the insertion sort, for each element
1 WIDEST-DIGIT LSHIFT CONSTANT DIGITS

0 VALUE row
0 VALUE length  \ of the segment
0 VALUE least  \ of its keys
0 VALUE from  \ where it is in WORK, as an offset
0 VALUE spare  \ and where a pass may move it

: row-start ( -- i0 i1 i2 i3 0 )  row R1 R2 R3 AXES ROW-INDICES 0 ;
: bit-length ( u -- n )  64 SWAP CLZ - ;
: offset { side slot column -- offset }  side SLOTS * slot + N * column + ;

\ An item is an element's bits, or only its key if that is all that the results need.
: >item ( bits -- item )  VALUES? 0= IF >KEY THEN ;
: item>key ( item -- key )  VALUES? IF >KEY THEN ;
: item@ ( n -- item )  from +  WORK SWAP []+ []@ ;
: key@ ( n -- key )  item@ item>key ;
: entry@ { n -- item position }  n item@  WORK-POSITIONS? IF  WORK-POSITIONS from n + []+ []@  ELSE  0  THEN ;

: entry! { item position offset -- }
  item WORK offset []+ []!
  WORK-POSITIONS? IF  position WORK-POSITIONS offset []+ []!  THEN
;

: result! { bits position column -- }
  VALUES? IF  bits  row-start VALUES[] column []+ []!  THEN
  ORDER? IF  position  row-start ORDER[] column []+ []!  THEN
;

: is-in-order ( -- flag )  length 1 +DO  I key@  I 1- key@ U< IF  FALSE EXIT  THEN  LOOP  TRUE ;

\ The bits of a key, less the least, that are not the same for all.
: varying-bits ( -- high low )
  0 key@  DUP DUP 0 { first lowest highest changes }
  length 1 UNROLL +DO
    I key@ { key }
    key lowest UMIN TO lowest  key highest UMAX TO highest  key first XOR changes OR TO changes
  LOOP
  lowest TO least
  highest lowest - bit-length  changes CTZ
;

: digit { key shift mask -- digit }  key least -  shift 63 AND RSHIFT  mask AND  DIGITS 1- AND ;

: clear-counts { mask -- }  mask 1+ 0 UNROLL +DO  0 I COUNTS[]!  LOOP ;

: counts>places { mask -- }  0  mask 1+ 0 UNROLL +DO  DUP I PLACES[]!  I COUNTS[]@ +  0 I COUNTS[]!  LOOP DROP ;

\ Moves the segment into the order of one digit, and counts the next unless this is the last.
: radix-pass { shift width is-last -- }
  1 width LSHIFT 1- { mask }
  mask counts>places
  length 0 UNROLL +DO
    I entry@  OVER item>key { key }
    key shift mask digit PLACES[]  DUP []@ { next place }
    place 1+ next []!  spare place + entry!
    is-last 0= IF  1  key shift width + mask digit COUNTS[] +!  THEN
  LOOP
  from spare  TO from  TO spare
;

\ A digit has at most about as many values as the segment has elements.
: digit-bits ( -- bits )  length bit-length WIDEST-DIGIT MIN ;

: sort-by-bits { high shift -- }
  high shift -  DUP digit-bits CEIL/  CEIL/ { width }
  1 width LSHIFT 1- { mask }
  mask clear-counts
  length 0 UNROLL +DO  1  I key@ shift mask digit COUNTS[] +!  LOOP
  BEGIN  shift width + high <  WHILE  shift width FALSE radix-pass  shift width + TO shift  REPEAT
  shift width TRUE radix-pass
;

: insert { n -- moves }
  n entry@  OVER item>key  n { key hole }
  BEGIN
    hole 1- entry@  from hole + entry!  hole 1- TO hole
    hole WHILE  key hole 1- key@ U>= UNTIL THEN
  from hole + entry!
  n hole -
;

\ Gives up if the segment is far from sorted. Equal keys keep their order either way.
: insertion-sort ( -- is-done )
  length MOST-MOVES *  0 key@ { moves highest }
  length 1 +DO
    I key@ { key }
    key highest U< IF  moves I insert - TO moves  moves 0< IF  FALSE EXIT  THEN  THEN
    key highest UMAX TO highest
  LOOP
  TRUE
;

: sort-segment ( -- )
  is-in-order IF EXIT THEN
  varying-bits { high low }
  high  length bit-length EXTRA-BITS + digit-bits CEIL/ digit-bits *  - { rough }
  rough low  rough low - digit-bits > SELECT { shift }
  BEGIN  high shift sort-by-bits  shift low > WHILE  insertion-sort 0= WHILE  low TO shift  REPEAT THEN
;

: store-segment { column -- }  length 0 UNROLL +DO  I entry@  column I + result!  LOOP ;

: sort-rows ( -- )
  N TO length
  0 BID-X 0 offset TO from  1 BID-X 0 offset TO spare
  R0 R1 * R2 * R3 * BID-X +DO
    I TO row
    row-start X[] { source }
    N 0 UNROLL +DO  source I []+ []@ >item  I  from I + entry!  LOOP
    sort-segment  0 store-segment
  SLOTS +LOOP
;

: copy-columns { end start -- }
  row-start X[] { source }
  end start UNROLL +DO  VALUES? IF  source I []+ []@  ELSE  0  THEN  I I result!  LOOP
;

\ Sorts the buckets that start in some columns. They all use the first one's spare room, which stays in the cache.
: sort-buckets { right left -- }
  0 N { start first }
  BUCKETS 0 DO
    row I CHUNKS 1- ENDS[]@ { end }
    start left right WITHIN  end start > AND IF
      start first MIN TO first  end start - TO length
      0 row start offset TO from  1 row first offset TO spare
      sort-segment  start store-segment
    THEN
    end TO start
  LOOP
;

: is-row-sorted ( -- flag )  TRUE  CHUNKS 0 DO  row I IS-SORTED[]@ AND  LOOP ;

ENDS? IS-SORTED? AND IF
  BID-X CHUNKS /MOD TO row { chunk }
  chunk 1+ N * CHUNKS /  chunk N * CHUNKS /  is-row-sorted IF  copy-columns  ELSE  sort-buckets  THEN
ELSE
  sort-rows
THEN
