\! kernel mixed-radix -- a pass of Stockham's Fourier transform, whose length and radix are run-time values
\! type S f32
\! type T f32
\! precision T
\! const COLUMNS-AT-ONCE 16
\! const SHARERS 16 -- the threads that share a column
\! const LONGEST 1024 -- the largest radix
\! const SPARE 128
\! include "tile.forth" T=T LANES=COLUMNS-AT-ONCE DEPTH=SHARERS ROWS=LONGEST SPARE-ROWS=SPARE
\! include "../common/strided-rows.forth"
\! const BAND 4 -- the points that a thread loads at once
\! const AXES 1 -- the leading axes that have more than one element
\! const PARTS 2 -- the elements of X in a point
\! hook LOAD Z@ -- ( addr -- re im )
\! param X S[R0,R1,R2,R3,X-WIDTH] strided
\! param Y T[R0,R1,R2,R3,Y-WIDTH] strided -- each point's real part, and then its imaginary part
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param X-WIDTH i32
\! param Y-WIDTH i32
\! param RADIX i32
\! param RADICES i32 -- its first four factors, a byte for each: 2 to 5, 7, 8, or a prime below SPARE
\! param MORE-RADICES i32 -- the rest. In one i64, their number would choose the kernel's variant.
\! param HEIGHT i32 -- the points in a column: RADIX, or a multiple of it if a row of X holds several short signals
\! param DONE i32 -- the product of the earlier passes' radices
\! param COLUMNS i64 -- in a group
\! param GROUPS i32 -- in a signal
\! param TILES i64 -- in all the groups
\! param TILES-EACH i32 -- for a block
\! param INVERSE bool
\! param SCALE T
\! private LOADED T[BAND,2]
\! assert HEIGHT LONGEST <= -- a column must fit in a tile
\! grid TILES TILES-EACH CEIL/
\! block COLUMNS-AT-ONCE SHARERS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input X-WIDTH 12
\! input Y-WIDTH 12
\! input RADIX 6
\! input RADICES $0302
\! input MORE-RADICES 0
\! input HEIGHT 6
\! input DONE 1
\! input COLUMNS 1
\! input GROUPS 1
\! input TILES 1
\! input TILES-EACH 1
\! input INVERSE false
\! input SCALE 1
\! input X 0 0  2 0
\! expect Y 2 0  1 -1.7320508  -1 -1.7320508  -2 0  -1 1.7320508  1 1.7320508

\ A pass sees a signal as RADIX rows. It turns each point by a twiddle, transforms each column, and interleaves the
\ results with those of earlier passes, so nothing is left to reorder. A tile is adjacent columns of one group.
\
\ The pass   A group is                                 A column is read    and written
\ only       all the rows of X, each as a column        as a run            as a run
\ first      a signal's columns                         across the tile     as a run
\ later      DONE columns, whose results are adjacent   across the tile     across the tile

: factors ( -- radices )  MORE-RADICES 32 LSHIFT RADICES OR ;
: is-only-pass ( -- flag )  HEIGHT 2* Y-WIDTH = ;
: source { signal point -- addr }  signal R1 R2 R3 AXES ROW-INDICES  point PARTS * X[] ;
: y! { re im signal point -- }  re im SCALE ZSCALE  signal R1 R2 R3 AXES ROW-INDICES  point 2* Y[] Z! ;

0 VALUE signal  0 VALUE group  0 VALUE first-column  0 VALUE width  \ of the tile

: go-to-tile ( n -- )
  COLUMNS LANES CEIL/ /MOD  GROUPS /MOD TO signal  >I32 TO group
  LANES * TO first-column  COLUMNS first-column - LANES MIN >I32 TO width
;

\ Runs. Columns past the tile's width are filled too, so that the butterflies need not test for them.

: run@ ( point column -- re im )  first-column + SWAP source LOAD ;

: run! { re im point column -- }
  first-column column + { run }
  re im  is-only-pass IF  run point  ELSE  signal  run HEIGHT * point +  THEN  y!
;

\ The block takes the points in memory's order, a few at a time so that their loads overlap.
\ A branch would part them again, so what is past the tile goes to the spare rows.
: load-runs ( -- )
  HEIGHT 1/N { reciprocal }
  HEIGHT LANES * THREAD +DO
    BAND 0 UNROLL DO
      J I THREADS * +  HEIGHT width * 1- MIN  HEIGHT reciprocal DIVIDE run@  I 0 LOADED[] Z!
    LOOP
    BAND 0 UNROLL DO
      J I THREADS * +  HEIGHT reciprocal DIVIDE { point column }
      I 0 LOADED[] Z@  point ROWS TID-Y + column LANES < SELECT  column TID-X column LANES < SELECT  CELL!
    LOOP
  THREADS BAND * +LOOP
;

: store-runs ( -- )
  HEIGHT 1/N { reciprocal }
  HEIGHT width * THREAD +DO  I HEIGHT reciprocal DIVIDE  2DUP RESULT@  2SWAP run!  THREADS +LOOP
;

\ Across the tile. A row's twiddle is the product of two exact ones: for its multiple of BAND, and for the rest.

: own-column ( -- column )  first-column TID-X + ;
: twiddle ( row -- re im )  own-column *  DUP NEGATE SWAP INVERSE SELECT  DONE RADIX * ROOT ;
: is-turned ( -- flag )  DONE 1 >  PARTS 2 = AND ;

: load-across ( -- )
  is-turned IF  BAND TID-Y +DO  I twiddle  I SPARE!  DEPTH +LOOP BARRIER  THEN
  TID-X width >= IF  RADIX TID-Y +DO  0.0 0.0 I POINT!  DEPTH +LOOP  EXIT  THEN
  group COLUMNS * own-column +  GROUPS COLUMNS *  { start stride }
  RADIX TID-Y BAND * +DO
    BAND 0 UNROLL DO  signal  J I + RADIX 1- MIN stride * start +  source LOAD  I 0 LOADED[] Z!  LOOP
    is-turned IF
      I twiddle { re im }
      BAND 0 UNROLL DO  I 0 LOADED[]  DUP Z@  I SPARE@ re im Z* Z*  ROT Z!  LOOP
    THEN
    BAND 0 UNROLL DO  I 0 LOADED[] Z@  J I + POINT!  LOOP
  DEPTH BAND * +LOOP
;

: store-across ( -- )
  TID-X width >= IF  EXIT  THEN
  RADIX TID-Y +DO  I TID-X RESULT@  signal  group RADIX * I + DONE * own-column +  y!  DEPTH +LOOP
;

HEIGHT RADIX factors INVERSE PREPARE
BID-X 1+ TILES-EACH * TILES MIN  BID-X TILES-EACH * +DO
  I go-to-tile
  is-only-pass IF  load-runs  ELSE  load-across  THEN
  HEIGHT RADIX factors TRANSFORM
  DONE 1 = IF  store-runs  ELSE  store-across  THEN  BARRIER
LOOP
