\ Orders a block's tile of keys by one digit, stably. Each warp holds a section of the tile, 32 adjacent keys in each
\ of its rounds. Once all have their `RANK-IN-WARP`, and `DIGIT-START` has run, `RANK>SLOT` says where each goes.
\! include block
\! const THREADS 256 -- at least one for each digit
\! const WIDTH 32 -- of a key, in bits
\! const DIGIT-BITS 8
\! const DIGITS 1 DIGIT-BITS LSHIFT
\! const WARPS THREADS 32 /
\! shared COUNTS u16[WARPS,DIGITS] -- how many of a warp's keys have each digit, and later the slot of the first

: KEY>DIGIT ( key shift -- digit )  WIDTH 1- AND RSHIFT  DIGITS 1- AND ;

\ Whether the thread does the block's work for a digit, that of its own number.
: HAS-DIGIT ( -- flag )  TID-X DIGITS < ;

\ Where in the tile the thread's first key is. Each of its others is 32 further on.
: FIRST-INDEX ( rounds -- index )  WARP-ID * 32 * LANE + ;

\ Loads the thread's elements of a tile of `length`, and `filler` in place of those that it lacks.
: ROUNDS@ { tile length rounds held filler items -- }
  tile rounds FIRST-INDEX []+  length rounds FIRST-INDEX -  rounds 32 * MIN >I32 { own span }
  items 0 UNROLL DO  I 32 * span < IF  own I 32 * []+ []@  ELSE  filler  THEN  held I []+ []!  LOOP
;

: CLEAR-COUNTS ( -- )  DIGITS 0 UNROLL DO  0  WARP-ID I LANE + COUNTS[]!  32 +LOOP  WARP-SYNC ;

\ The lanes whose digits agree with this lane's in one bit. From the PTX, ptxas tests all of a digit's bits at once.
: agreeing ( digit:u32 bit:u32 -- lanes:u32 )
  \! ptx .reg .pred is_set;
  \! ptx and.b32 %lanes, %digit, %bit;
  \! ptx setp.ne.u32 is_set, %lanes, 0;
  \! ptx vote.sync.ballot.b32 %lanes, is_set, -1;
  \! ptx @!is_set not.b32 %lanes, %lanes;
  AND 0<> { is-set }  is-set BALLOT  DUP INVERT  is-set SELECT
;

\ The lanes with the same digit. `MATCH-ANY` takes longer the more digits there are, and these votes do not.
: peers { digit -- lanes }  $FFFFFFFF  DIGIT-BITS 0 UNROLL DO  digit 1 I LSHIFT agreeing AND  LOOP ;

\ How many of the warp's keys so far have this digit, packed with the digit to save a register.
: RANK-IN-WARP { digit -- rank }
  digit peers  WARP-ID digit COUNTS[] { lanes counter }
  lanes  1 LANE LSHIFT 1- AND POPCOUNT  counter []@ + { rank }  WARP-SYNC
  lanes LANE RSHIFT 1 = IF  rank 1+ counter []!  THEN  WARP-SYNC
  rank DIGIT-BITS LSHIFT digit OR
;

\ How many of the tile's keys have the thread's digit, once every warp has ranked its own.
: DIGIT-COUNT ( -- count )
  BARRIER
  0  HAS-DIGIT IF  WARPS 0 UNROLL DO  I TID-X COUNTS[]@ +  LOOP  THEN
;

\ The slot of the first key with the thread's digit.
: DIGIT-START { count -- slot }
  count BLOCK-SCAN count - >I32 { start }
  HAS-DIGIT IF  start  WARPS 0 UNROLL DO  I TID-X COUNTS[]@  OVER I TID-X COUNTS[]!  +  LOOP DROP  THEN
  BARRIER
  start
;

: RANK>SLOT { rank -- slot }  WARP-ID rank DIGITS 1- AND COUNTS[]@  rank DIGIT-BITS RSHIFT + ;
