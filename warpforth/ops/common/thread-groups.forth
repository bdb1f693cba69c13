\ A team is the threads along a block's x, which serve one row together: a power of two up to a warp, or else
\ the whole block. It takes the row a stretch at a time, and each thread holds a share of the stretch in a
\ private array. A share is made of packs of neighbouring elements, and neighbouring threads have neighbouring packs.
\! include block

\ The sum of the values of a team that is at most a warp. Every lane of the warp must reach it.
: LANES-SUM ( x -- sum )
  5 0 UNROLL DO
    1 I LSHIFT BDIM-X < IF  DUP 1 I LSHIFT SHFL-XOR ANY+  THEN
  LOOP
;

\ The sum of the team's values. Every thread of the block must reach it.
: TEAM-SUM ( x -- sum )  BDIM-X 32 > IF  BLOCK-SUM  ELSE  LANES-SUM  THEN ;

\ The greatest of the team's values. Every thread of the block must reach it.
: TEAM-MAX ( x -- greatest )
  BDIM-X 32 > IF  BLOCK-MAX EXIT  THEN
  5 0 UNROLL DO
    1 I LSHIFT BDIM-X < IF  DUP 1 I LSHIFT SHFL-XOR ANYMAX  THEN
  LOOP
;

\ Whether any team that shares this one's warp has the flag, which must be the same throughout a team. Teams that
\ branch on this can still sum together.
: ANY-TEAM ( flag -- flag' )  BALLOT 0<> ;

\ Where in the stretch the element in this slot of the thread's share lies.
: SLOT>COLUMN { slot pack -- n }  slot pack / BDIM-X * TID-X +  pack *  slot pack MOD + ;

: move-pack { from to width -- }
  width 1 = IF  from to 1 []MOVE  THEN
  width 2 = IF  from to 2 []MOVE  THEN
  width 4 = IF  from to 4 []MOVE  THEN
  width 8 = IF  from to 8 []MOVE  THEN
  width 16 = IF  from to 16 []MOVE  THEN
;

\ Loads the thread's share of a stretch, `width` elements at once. Past the first `count` it is `filler`.
: SHARE@ { stretch count held filler share pack width -- }
  share 0 UNROLL DO
    I pack SLOT>COLUMN  held I []+  { place slot }
    place count < IF
      stretch place []+  slot  width move-pack
    ELSE
      width 0 UNROLL DO  filler  slot I []+ []!  LOOP
    THEN
  width +LOOP
;

\ Stores what the thread holds of the first `count` elements of a stretch, `width` at once.
: SHARE! { held stretch count share pack width -- }
  share 0 UNROLL DO
    I pack SLOT>COLUMN { place }
    place count < IF  held I []+  stretch place []+  width move-pack  THEN
  width +LOOP
;
