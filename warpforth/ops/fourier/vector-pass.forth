\! kernel vector-pass -- one or two passes of Stockham's Fourier transform, on a processor's vectors
\! type S f32
\! type T f32
\! precision T
\! const WIDTH 16 -- the lanes of a vector
\! const VECTOR-BYTES 64
\! const TILE-ROWS 96 1024 * VECTOR-BYTES /
\! const PAIRS VECTOR-BYTES 16 / -- as the registers allow
\! include "vector-tile.forth" T=T LANES=WIDTH ROWS=TILE-ROWS AT-ONCE=PAIRS MEANWHILE=fetch-ahead
\! include "../common/transposition.forth"
\! include "../common/strided-rows.forth"
\! const AXES 1 -- the leading axes that have more than one element
\! const PARTS 2 -- the elements of X in a point
\! hook LOAD []@ 0.0 -- ( addr -- re im ), for one element of X as a real number
\! param X S[R0,R1,R2,R3,X-WIDTH] strided
\! param Y T[R0,R1,R2,R3,Y-WIDTH] strided -- each point's real part, and then its imaginary part
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param X-WIDTH i32
\! param Y-WIDTH i32
\! param RADIX i32
\! param RADICES i64 -- its factors, a byte for each: 2 to 5, 7, 8, or a prime below 128
\! param NEXT-RADICES i64 -- those of COLUMNS, if that is the radix of a last pass that is to follow at once, or else 0
\! param HEIGHT i32 -- the points in a column: RADIX, or a multiple of it if a row of X holds several short signals
\! param DONE i32 -- the product of the earlier passes' radices
\! param COLUMNS i64 -- in a group
\! param GROUPS i32 -- in a signal
\! param TILES i64 -- in all the groups, or with two passes the signals
\! param TILES-EACH i32 -- for a block
\! param X-PITCH i64 -- from one signal to the next, by which to fetch ahead
\! param Y-PITCH i64
\! param PACE i32 -- the rows to fetch ahead for each butterfly
\! param INVERSE bool
\! param SCALE T
\! private SQUARE T[WIDTH]
\! assert HEIGHT 1024 <= -- a column must fit in a tile
\! grid TILES TILES-EACH CEIL/
\! block WIDTH fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input X-WIDTH 12
\! input Y-WIDTH 12
\! input RADIX 3
\! input RADICES 3
\! input NEXT-RADICES 2
\! input HEIGHT 3
\! input DONE 1
\! input COLUMNS 2
\! input GROUPS 1
\! input TILES 1
\! input TILES-EACH 1
\! input X-PITCH 12
\! input Y-PITCH 12
\! input PACE 1
\! input INVERSE false
\! input SCALE 1
\! input X 0 0  2 0
\! expect Y 2 0  1 -1.7320508  -1 -1.7320508  -2 0  -1 1.7320508  1 1.7320508

\ The passes are those of mixed-radix.forth, with a column in each lane. Memory is read and written as plain floats, so
\ the transposition of a run parts the real from the imaginary as it goes. If a whole signal fits in the block's memory,
\ the first pass hands its results straight to the tiles of the last.

WIDTH 2/ CONSTANT HALF
8 CONSTANT BAND  \ the rows whose twiddles share a factor

0 VALUE signal  0 VALUE group  0 VALUE first-column  0 VALUE used  \ of the tile, and its columns that are in use

: is-only-pass ( -- flag )  HEIGHT 2* Y-WIDTH = ;
: known ( rows -- rows )  LONGEST UMIN ;  \ a known range spares checks of bounds, and of the time
: padded ( n -- n' )  WIDTH + 1- WIDTH NEGATE AND ;
: pad-tile { rows -- }  rows NEGATE WIDTH 1- AND 0 +DO  0.0 0.0 TOP rows + I + POINT!  LOOP ;
: x@ { signal n -- x }  signal R1 R2 R3 AXES ROW-INDICES n X[] LOAD DROP ;
: y! { x signal n -- }  x  signal R1 R2 R3 AXES ROW-INDICES n Y[]! ;

\ Across the tile. One exchange parts two vectors of points, and leaves the columns of their halves in alternate lanes.

: column-of { lane -- n }  lane 2/  lane 1 AND HALF *  + ;
: lane-of { n -- lane }    n HALF 1- AND 2*  n HALF >= 1 AND  + ;

\ The float `n` on from `start`, or 0 if the tile is narrow and that is past its end.
: across@ { start n is-narrow -- x }  is-narrow 0= n used PARTS * < OR IF  signal start n + x@  ELSE  0.0  THEN ;
: across! { x start n is-narrow -- }  is-narrow 0= n used 2* < OR IF  x SCALE F* signal start n + y!  THEN ;

: load-rows { is-narrow -- }
  RADIX known 0 +DO  I GROUPS * group + COLUMNS * first-column + PARTS * { start }
    start TID-X is-narrow across@
    PARTS 2 = IF  start TID-X WIDTH + is-narrow across@  1 EXCHANGE  ELSE  0.0  THEN  TOP I + POINT!
  LOOP
;

: store-rows { radix done is-narrow -- }
  radix known 0 +DO  group radix * I + done * first-column + 2* { start }
    I RESULT-ROW POINT@ 1 EXCHANGE { low high }
    low start TID-X is-narrow across!  high start TID-X WIDTH + is-narrow across!
  LOOP
;

: load-across ( -- )  used WIDTH < IF  TRUE load-rows  ELSE  FALSE load-rows  THEN ;
: store-across ( radix done -- )  used WIDTH < IF  TRUE store-rows  ELSE  FALSE store-rows  THEN ;

\ A row's twiddle is the product of two exact ones: for its multiple of BAND, and for the rest.
: twiddle { row length -- re im }
  TID-X column-of used 1- MIN first-column + >I32 row * >I32  DUP NEGATE SWAP INVERSE SELECT  length ROOT
;

: turn-rows { radix length -- }
  BAND 0 DO  I radix MIN length twiddle  I POINT!  LOOP
  radix known 0 +DO
    I length twiddle { re im }
    radix I - BAND UMIN 0 DO  TOP J + I + POINT@  I POINT@ re im Z* Z*  TOP J + I + POINT!  LOOP
  BAND +LOOP
;

\ Runs. Each is moved from end to end, which suits caches, and its vectors lie in squares that are transposed in place.

\ The `n`th vector of a square whose first row is `row`. A real signal's squares have only real parts.
: loaded { row n -- addr }  PARTS 2 = IF  row n 2/ + n 1 AND  ELSE  row n + 0  THEN  PART ;
: result { k n -- addr }    k n 2/ + RESULT-ROW  n 1 AND PART ;

\ Columns past the last repeat it.
: load-runs ( -- )
  WIDTH PARTS /  HEIGHT known PARTS * WIDTH / { rows whole }
  WIDTH 0 DO  I used 1- MIN first-column + { run }
    whole 0 +DO  run I WIDTH * TID-X + x@  TOP I rows * + J loaded []!  LOOP
    whole WIDTH * X-WIDTH < IF
      whole WIDTH * TID-X +  DUP X-WIDTH < IF  run SWAP x@  ELSE  DROP 0.0  THEN  TOP whole rows * + I loaded []!
    THEN
  LOOP
  HEIGHT known 0 +DO  TOP I + rows FIRST-OF { row }
    WIDTH 0 UNROLL DO  row I loaded []@  I SQUARE[]!  LOOP
    SQUARE WIDTH TRANSPOSE
    WIDTH 0 UNROLL DO  I SQUARE[]@  row I loaded []!  PARTS 1 = IF  0.0 row I + 1 PART []!  THEN  LOOP
  rows +LOOP
;

: store-run { n target start -- }
  HEIGHT known HALF / { whole }
  whole 0 +DO  I HALF * n result []@ SCALE F*  target  start I WIDTH * + TID-X +  y!  LOOP
  whole WIDTH * TID-X + { last }
  last HEIGHT 2* < IF  whole HALF * n result []@ SCALE F*  target start last + y!  THEN
;

: store-runs ( -- )
  HEIGHT pad-tile
  HEIGHT known 0 +DO
    HALF 0 UNROLL DO  J I + RESULT-ROW POINT@  I 2* 1+ SQUARE[]!  I 2* SQUARE[]!  LOOP
    SQUARE WIDTH TRANSPOSE
    HALF 0 UNROLL DO  I 2* SQUARE[]@ I 2* 1+ SQUARE[]@  J I + RESULT-ROW POINT!  LOOP
  HALF +LOOP
  used 0 +DO  first-column I + { column }
    is-only-pass IF  I column 0  ELSE  PARTS 2 = IF I lane-of ELSE I THEN  signal  column HEIGHT * 2*  THEN  store-run
  LOOP
;

\ Two passes at once. The tiles of the last follow the one tile of the first.

: later-top ( column -- row )  WIDTH / COLUMNS padded *  SPARE-ROWS + RADIX padded + ;

: hand-over ( -- )
  RADIX pad-tile
  RADIX known 0 +DO  I  I later-top first-column + WIDTH FIRST-OF { first row }
    2 0 DO
      WIDTH 0 UNROLL DO  first I column-of + RESULT-ROW J PART []@  I SQUARE[]!  LOOP
      SQUARE WIDTH TRANSPOSE
      WIDTH 0 UNROLL DO  I SQUARE[]@  row PARTS 2 = IF I column-of ELSE I THEN +  J PART []!  LOOP
    LOOP
  WIDTH +LOOP
;

\ During the butterflies, the caches fetch a row at a time of what will be stored next, and of what will be loaded next.

0 0 0 0 0 X[] VALUE x-origin  0 0 0 0 0 Y[] VALUE y-origin
0 VALUE x-ahead  0 VALUE y-ahead  0 VALUE rows-ahead
WIDTH GROUPS COLUMNS * is-only-pass NEXT-RADICES OR SELECT PARTS * VALUE x-step
DONE WIDTH DONE 1 > SELECT 2* VALUE y-step

: next-rows ( -- x-start y-start rows )
  is-only-pass IF  first-column WIDTH + X-PITCH *  first-column Y-PITCH *  HEIGHT EXIT  THEN
  NEXT-RADICES IF  signal 1+ X-PITCH *  signal Y-PITCH *  RADIX COLUMNS * WIDTH CEIL/ EXIT  THEN
  signal X-PITCH *  group COLUMNS * first-column + WIDTH + PARTS * +
  signal Y-PITCH *  group RADIX * DONE *  first-column 1 RADIX DONE 1 > SELECT * + 2* +  RADIX
;

: look-ahead ( -- )  next-rows TO rows-ahead  TO y-ahead  TO x-ahead ;

: fetch-row { origin start count -- }
  origin start count + 1- []+ PREFETCH
  VECTOR-BYTES 64 = count WIDTH > AND IF  origin start WIDTH + 1- []+ PREFETCH  THEN  \ a second line
;

: fetch-ahead ( -- )
  rows-ahead PACE MIN 127 UMIN 0 +DO
    x-origin x-ahead WIDTH PARTS * fetch-row  x-step +TO x-ahead
    y-origin y-ahead WIDTH 2* fetch-row  y-step +TO y-ahead
    -1 +TO rows-ahead
  LOOP
;

\ Transforms the tile at `first-column`. `is-later` says that it belongs to the last of two passes.
: transform-tile { is-later -- }
  is-later IF  COLUMNS COLUMNS NEXT-RADICES RADIX RADIX  ELSE  HEIGHT RADIX RADICES DONE COLUMNS  THEN
  { points radix radices done columns }
  columns first-column - WIDTH MIN TO used
  is-later IF
    first-column later-top  HEIGHT padded GO-TO-TILE
  ELSE
    SPARE-ROWS 0 GO-TO-TILE  is-only-pass IF  load-runs  ELSE  load-across  THEN
  THEN
  NEXT-RADICES 0=  first-column 0= is-later 0= AND  OR IF  look-ahead  THEN
  done 1 > IF  radix  done radix * turn-rows  THEN
  points radix radices TRANSFORM
  WARP-SYNC
  done 1 > IF  radix done store-across  ELSE  NEXT-RADICES IF  hand-over  ELSE  store-runs  THEN THEN
;

2 1 NEXT-RADICES SELECT 0 DO
  I IF  HEIGHT padded COLUMNS COLUMNS NEXT-RADICES  ELSE  0 HEIGHT RADIX RADICES  THEN  INVERSE PREPARE
LOOP
WARP-SYNC

COLUMNS WIDTH CEIL/ { across }
BID-X 1+ TILES-EACH * TILES MIN  BID-X TILES-EACH * +DO
  NEXT-RADICES IF
    I TO signal  across RADIX WIDTH CEIL/ +  0
  ELSE
    is-only-pass IF  I  ELSE  I across /MOD  GROUPS /MOD TO signal  TO group  THEN  DUP 1+ SWAP
  THEN
  +DO  I across >= { is-later }
    I across is-later AND - WIDTH * TO first-column  is-later transform-tile
  LOOP
LOOP
