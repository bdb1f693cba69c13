\! kernel conv2d-vectors -- cross-correlates images with filters, on a processor whose warps are vectors
\! include "../gemm/block-layout.forth"
\! type T f32
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
\! type RESULT T -- WIDE if there are several splits
\! const LANES 16 -- at most 16
\! const DOWN 8 -- the filters whose sums for three vectors of pixels fit in the registers: at least 4
\! const TILE-FILTERS 256 -- the most for a block
\! const BY-DOTS FALSE -- whether the lanes lie along the taps, for at most FEW-PIXELS pixels
\! const FEW-PIXELS 6
\! const TILE-PIXELS 96 -- a multiple of three vectors
\! const DEPTH 1024 128 BY-DOTS SELECT -- the taps in a slice
\! param X T[] -- the memory of the images, which lie in it by ORIGIN and the steps
\! param WEIGHT WIDE[FILTERS,TAPS]
\! param BIAS T[FILTERS] strided optional
\! param Y RESULT[SPLITS,IMAGES,FILTERS,Y-ROWS,Y-COLUMNS] strided -- an image's pixels in order, at best in one row
\! param SPLITS i32
\! param IMAGES i32
\! param HEIGHT i32
\! param WIDTH i32
\! param FILTERS i32
\! param KH i32
\! param KW i32
\! param OUT-HEIGHT i32
\! param OUT-WIDTH i32
\! param Y-ROWS i32
\! param Y-COLUMNS i32
\! param TAPS i32 -- a tap is a channel, and a row and a column of the window
\! param SEGMENT i32 -- the taps in each split of the sums, or 0 if they are not split
\! param STRIDE-Y i32
\! param STRIDE-X i32
\! param PAD-Y i32
\! param PAD-X i32
\! param ORIGIN i64
\! param IMAGE-STEP i64
\! param CHANNEL-STEP i64
\! param ROW-STEP i64
\! param COLUMN-STEP i64
\! param RUN-STEP i32 -- 1 to 3 if most pixels' windows are so many elements past the one before, and otherwise 0
\! param READABLE i64 -- the length of X if it has no gaps and the window is at most 16 by 16, or else 0
\! param BLOCK-FILTERS i32
\! const ROOM TILE-PIXELS LANES + -- for the last run to spill over
\! shared TOPS i32[ROOM] -- of each pixel's window, which may lie outside the image
\! shared LEFTS i32[ROOM]
\! shared CORNERS i64[ROOM] -- where in X that corner is, or would be
\! shared PADDING i32[ROOM] -- a bit for each row of the window that is in the padding, and then for each column
\! shared DOWNS i32[DEPTH] -- how far each tap of a slice is from that corner
\! shared RIGHTS i32[DEPTH]
\! shared OFFSETS i64[DEPTH]
\! shared PLACES i32[DEPTH] -- the bits of the tap's row and column
\! shared PATCHES WIDE[FEW-PIXELS DEPTH BY-DOTS SELECT,DEPTH ROOM BY-DOTS SELECT]
\! shared TOTALS WIDE[TILE-FILTERS,TILE-PIXELS]
\! private SUMS WIDE[DOWN,3]
\! assert BLOCK-FILTERS 1- TILE-FILTERS U< -- a block's filters fit in its tile
\! assert BY-DOTS 0=  IMAGES OUT-HEIGHT * OUT-WIDTH * FEW-PIXELS <=  OR -- dot products are for few pixels
\! grid IMAGES OUT-HEIGHT * OUT-WIDTH * TILE-PIXELS CEIL/  FILTERS BLOCK-FILTERS CEIL/ *  SPLITS *
\! block LANES fixed
\! input SPLITS 1
\! input IMAGES 1
\! input HEIGHT 2
\! input WIDTH 3
\! input FILTERS 1
\! input KH 3
\! input KW 3
\! input OUT-HEIGHT 2
\! input OUT-WIDTH 3
\! input Y-ROWS 1
\! input Y-COLUMNS 6
\! input TAPS 9
\! input SEGMENT 0
\! input STRIDE-Y 1
\! input STRIDE-X 1
\! input PAD-Y 1
\! input PAD-X 1
\! input ORIGIN 0
\! input IMAGE-STEP 6
\! input CHANNEL-STEP 6
\! input ROW-STEP 3
\! input COLUMN-STEP 1
\! input RUN-STEP 1
\! input READABLE 6
\! input BLOCK-FILTERS 1
\! input X 1 2 3  4 5 6
\! input WEIGHT ones
\! input BIAS 100
\! expect Y 112 121 116  112 121 116

\ The pixels of all the output images are numbered in one sequence, and a block is one vector, which computes a tile of
\ them for some filters. For each slice of the taps it copies the pixels' inputs into PATCHES, which stays in the cache,
\ and multiplies that by a few filters at a time, with the sums in registers.

IMAGES OUT-HEIGHT * OUT-WIDTH * VALUE all-pixels
BID-X  FILTERS BLOCK-FILTERS CEIL/ /MOD  all-pixels TILE-PIXELS CEIL/ /MOD
VALUE split  TILE-PIXELS * VALUE first-pixel  BLOCK-FILTERS * VALUE first-filter

: pixels ( -- n )  all-pixels first-pixel - TILE-PIXELS MIN ;
: vectors ( -- n )  pixels LANES CEIL/ ;
: own-filters ( -- n )  FILTERS first-filter - BLOCK-FILTERS MIN ;
: lanes-from ( pixel -- pixel' )  TILE-PIXELS UMIN TID-X + ;
: offset-of ( column row channel -- n )  CHANNEL-STEP *  SWAP ROW-STEP * +  SWAP COLUMN-STEP * + ;

\ Where the pixels and the taps are

\ `/MOD` for an `n` below `size` + 128, by a product, since processors cannot divide vectors of integers.
: wrapped { n size -- rest turns }
  size 128 MIN { near }
  n size - near + >I32 0 MAX  65536 near 1 MAX CEIL/ *  >U32 16 RSHIFT { turns }
  n turns size * - >I32  turns ;

\ Moves on by up to 128 from a place in a sequence of planes.
: advanced { column row plane distance columns rows -- column' row' plane' }
  column distance + columns wrapped  row + rows wrapped  plane + ;

: bits-below ( n -- bits )  0 MAX 16 MIN  1 SWAP LSHIFT 1- ;
: bits-outside { first extent -- bits }  first NEGATE bits-below  extent first - bits-below $FFFF XOR  OR ;

: place-windows ( -- )
  first-pixel OUT-WIDTH /MOD OUT-HEIGHT /MOD { column row image }
  pixels 0 +DO
    I lanes-from { own }
    column row image own OUT-WIDTH OUT-HEIGHT advanced { own-column own-row own-image }
    own-row STRIDE-Y * PAD-Y - >I32  own-column STRIDE-X * PAD-X - >I32  { top left }
    top own TOPS[]!  left own LEFTS[]!  ORIGIN  own-image IMAGE-STEP * +  left top 0 offset-of +  own CORNERS[]!
    top HEIGHT bits-outside  left WIDTH bits-outside 16 LSHIFT OR  own PADDING[]!
  LANES +LOOP
  vectors LANES * lanes-from { spare }
  0 spare TOPS[]!  0 spare LEFTS[]!  0 spare CORNERS[]!  0 spare PADDING[]! ;

: place-taps { first count -- }
  count DEPTH MIN 0 +DO
    first I + KW /MOD KH /MOD  TID-X KW KH advanced  I TID-X + { dx dy channel tap }
    dy tap DOWNS[]!  dx tap RIGHTS[]!  dx dy channel offset-of tap OFFSETS[]!
    1 dy 15 AND LSHIFT  $10000 dx 15 AND LSHIFT OR  tap PLACES[]!
    LANES +LOOP  WARP-SYNC ;

\ Copying the inputs

\ A window's input for a tap of the slice, which is zero in the padding.
: input@ { corner top left tap is-wanted -- f }
  top tap DOWNS[]@ + >I32 HEIGHT U<  left tap RIGHTS[]@ + >I32 WIDTH U<  AND  is-wanted AND
  corner tap OFFSETS[]@ +  { is-inside offset }
  is-inside IF  X offset []+ []@  ELSE  0.0  THEN ;

: gather-inputs { count own is-wanted -- }
  own CORNERS[]@  own TOPS[]@  own LEFTS[]@  { corner top left }
  count DEPTH MIN 0 +DO  corner top left I is-wanted input@  I own PATCHES[]!  LOOP ;

\ It is quicker to read whatever lies where the padding would, and then to discard it.
: load-inputs { count own corner -- }
  own PADDING[]@ { padding }
  count DEPTH MIN 0 +DO
    0.0  X corner I OFFSETS[]@ + []+ []@  padding I PLACES[]@ AND >I32 0<> SELECT  I own PATCHES[]!
  LOOP ;

\ A run is the pixels whose windows are evenly spaced in memory, so that a tap of them all is one load. It is copied as
\ a whole vector, and the next run overwrites the excess. `low` and `high` bound the slice's offsets.
: copy-run { count low high pixel -- length }
  pixel lanes-from  pixel CORNERS[]@  { own start }
  own CORNERS[]@  start TID-X RUN-STEP * +  <>  own pixels < AND  RUN-STEP 0<> AND  BALLOT CTZ LANES MIN { length }
  start low + 0>=  start high + LANES RUN-STEP * + READABLE <=  AND  RUN-STEP AND CASE
    1 OF  count own  start TID-X +      load-inputs  ENDOF
    2 OF  count own  start TID-X 2* +   load-inputs  ENDOF
    3 OF  count own  start TID-X 3 * +  load-inputs  ENDOF
    count own  own pixels <  TID-X length < AND  gather-inputs
  ENDCASE
  length ;

: copy-patches { first count -- }
  0 0  first KH KW * /  offset-of   KW 1-  KH 1-  first count + 1- KH KW * /  offset-of  { low high }
  0 BEGIN { pixel }  count low high pixel copy-run pixel +  WARP-SYNC  DUP vectors LANES * >= UNTIL DROP ;

\ Multiplying

\ Filters past the last repeat it, and their sums are never stored.
: weight-row ( filter -- row )  first-filter +  FILTERS 1- UMIN ;
: accumulate { weight input sum -- }  weight input sum []@ FMA  sum []! ;
: add-to { f total is-first -- }  f  is-first 0= IF  total []@ F+  THEN  total []! ;

: add-tap { filter first tap pixel tall broad -- }
  tall 0 UNROLL DO
    filter I + weight-row  first tap + WEIGHT[]@ { weight }
    broad 0 UNROLL DO  weight  tap  I LANES * pixel +  PATCHES[]@  J I SUMS[] accumulate  LOOP
  LOOP ;

\ Adds a slice's products for `tall` filters and `broad` vectors of pixels to their totals.
: multiply { filter vector first count is-first tall broad -- }
  filter TILE-FILTERS tall - UMIN  vector TILE-PIXELS LANES / broad - UMIN LANES * TID-X +  { row pixel }
  tall 0 UNROLL DO  broad 0 UNROLL DO  0.0 J I SUMS[]!  LOOP LOOP
  count 0> IF
    tall 0 UNROLL DO  filter I + weight-row first WEIGHT[] DROP  LOOP  \ checks the rows here, and not at each tap
    count DEPTH MIN 0 +DO  filter first I pixel tall broad add-tap  LOOP
  THEN
  tall 0 UNROLL DO  broad 0 UNROLL DO
    J I SUMS[]@  row J +  I LANES * pixel +  TOTALS[]  is-first add-to
  LOOP LOOP ;

: multiply-tile { filter first count is-first tall -- }
  vectors 3 / 3 * { whole }
  whole 0 +DO  filter I first count is-first tall 3 multiply  3 +LOOP
  vectors whole +DO  filter I first count is-first tall 1 multiply  LOOP ;

\ One or two filters that are left over are taken singly.
: add-slice { first count is-first -- }
  first count copy-patches
  own-filters DOWN + 3 - DOWN / DOWN * { grouped }
  grouped 0 +DO  I first count is-first DOWN multiply-tile  DOWN +LOOP
  own-filters grouped +DO  I first count is-first 1 multiply-tile  LOOP ;

\ Few pixels would leave most lanes idle. So the lanes take the taps, and PATCHES has a row for each pixel.

: gather-taps { count -- }
  count 0 +DO
    I TID-X + { tap }
    pixels 0 +DO  I CORNERS[]@ I TOPS[]@ I LEFTS[]@  tap  tap count <  input@  I tap PATCHES[]!  LOOP
    LANES +LOOP ;

: lanes-sum ( f -- sum )  4 0 UNROLL DO  1 I LSHIFT LANES < IF  DUP 1 I LSHIFT SHFL-XOR F+  THEN  LOOP ;

: add-dots { filter pixel first count is-first -- }
  4 0 UNROLL DO  0.0 I 0 SUMS[]!  LOOP
  count 0 +DO
    I TID-X + { tap }
    tap count < IF
      4 0 UNROLL DO  filter I + weight-row first tap + WEIGHT[]@  pixel tap PATCHES[]@  I 0 SUMS[] accumulate  LOOP
    THEN
  LANES +LOOP
  4 0 UNROLL DO
    I 0 SUMS[]@ lanes-sum { sum }
    TID-X 0= IF  sum  filter I + pixel TOTALS[]  is-first add-to  THEN
  LOOP ;

: add-slice-by-dots { first count is-first -- }
  count gather-taps
  own-filters 0 +DO  pixels 0 +DO  J I first count is-first add-dots  LOOP  4 +LOOP ;

\ Storing

: bias-of { filter -- f }  BIAS?  split 0=  AND IF  filter BIAS[]@  ELSE  0.0  THEN ;

: store-pixels { own column row image -- }
  own pixels < IF
    own-filters 0 +DO
      I own TOTALS[]@  first-filter I + bias-of F+  split image first-filter I + row column Y[]!
    LOOP
  THEN ;

: store-tile ( -- )
  first-pixel Y-COLUMNS /MOD Y-ROWS /MOD { column row image }
  pixels 0 +DO
    I TILE-PIXELS LANES - UMIN TID-X + { own }
    column I + LANES + Y-COLUMNS <= IF
      own  column own +  row image store-pixels
    ELSE
      own  column row image own Y-COLUMNS Y-ROWS advanced store-pixels
    THEN
    LANES +LOOP ;

place-windows
split SEGMENT TAPS SPLIT-TERMS { start end }
end start 1+ MAX  start +DO
  end I - DEPTH MIN { count }
  I count place-taps
  I count  I start =  BY-DOTS IF  add-slice-by-dots  ELSE  add-slice  THEN  WARP-SYNC
DEPTH +LOOP
store-tile
