\! kernel conv2d-scalar -- cross-correlates images with filters, as a matrix product whose patches are never stored
\! include "../gemm/block-layout.forth"
\! type T f32
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
\! type RESULT T -- WIDE if there are several splits
\! const DOWN 8 -- the filters for each thread
\! const ACROSS 4 -- the pixels for each thread: 1 or 4
\! const TILE-FILTERS DOWN 8 *
\! param X T[IMAGES,CHANNELS,HEIGHT,WIDTH] strided
\! param WEIGHT T[FILTERS,CHANNELS,KH,KW] strided
\! param BIAS T[FILTERS] strided optional
\! param Y RESULT[SPLITS,IMAGES,FILTERS,OUT-HEIGHT,OUT-WIDTH] strided
\! param SPLITS i32
\! param IMAGES i32
\! param CHANNELS i32
\! param HEIGHT i32
\! param WIDTH i32
\! param FILTERS i32
\! param KH i32
\! param KW i32
\! param SEGMENT i32 -- the taps in each split of the sums, or 0 if they are not split
\! param TAPS i32 -- a tap is a channel, and a row and a column of the window
\! param OUT-HEIGHT i32
\! param OUT-WIDTH i32
\! param STRIDE-Y i32
\! param STRIDE-X i32
\! param PAD-Y i32
\! param PAD-X i32
\! shared WEIGHT-TILE WIDE[TILE-FILTERS,32]
\! shared PATCH-TILE WIDE[32,32,ACROSS] -- by tap and by lane, so that a lane's pixels are one access
\! private CORNERS i32[ACROSS,3] -- each pixel's image, and the top and left of its window, perhaps outside that
\! private PATCHES WIDE[4,ACROSS]
\! private WEIGHTS WIDE[4]
\! private SUMS WIDE[DOWN,ACROSS]
\! assert TAPS CHANNELS KH * KW * = -- a filter has a tap for each channel at each place in its window
\! grid IMAGES OUT-HEIGHT * OUT-WIDTH * ACROSS 32 * CEIL/  FILTERS TILE-FILTERS CEIL/ *  SPLITS *
\! block 32 8 fixed
\! input SPLITS 1
\! input IMAGES 1
\! input CHANNELS 1
\! input HEIGHT 2
\! input WIDTH 3
\! input FILTERS 1
\! input KH 3
\! input KW 3
\! input SEGMENT 0
\! input TAPS 9
\! input OUT-HEIGHT 2
\! input OUT-WIDTH 3
\! input STRIDE-Y 1
\! input STRIDE-X 1
\! input PAD-Y 1
\! input PAD-X 1
\! input X 1 2 3  4 5 6
\! input WEIGHT ones
\! input BIAS 100
\! expect Y 112 121 116  112 121 116

\ The pixels of all the output images are numbered in one sequence. A block computes 32 ACROSS of them for 8 DOWN
\ filters, and brings 32 taps at a time through shared memory. Each warp has its own filters. A lane's pixels
\ are 32 apart, so that a warp reads and writes neighbours.

: filter-tiles ( -- n )  FILTERS TILE-FILTERS CEIL/ ;
: pixels ( -- n )  IMAGES OUT-HEIGHT * OUT-WIDTH * ;
: tiles ( -- n )  pixels ACROSS 32 * CEIL/  filter-tiles * ;
BID-X tiles SEGMENT TILE-AND-SPLIT  >U32 VALUE split
>U32 filter-tiles /MOD  >U32 VALUE pixel-tile  TILE-FILTERS * >I32 VALUE first-filter
: tile-row ( n -- row )  TID-Y DOWN * + ;
: filter ( n -- filter )  tile-row first-filter + >U32 ;
: pixel ( n -- pixel )  pixel-tile ACROSS * +  32 * TID-X + ;
: locate ( pixel -- column row image )  OUT-WIDTH /MOD OUT-HEIGHT /MOD ;

\ A pixel past the end repeats the last, and is never stored.
: place-window { n -- }
  n pixel pixels 1- MIN locate { column row image }
  image n 0 CORNERS[]!  row STRIDE-Y * PAD-Y - n 1 CORNERS[]!  column STRIDE-X * PAD-X - n 2 CORNERS[]!
;

\ Loads a tap's input for each of the lane's pixels. It is zero in the padding, and past the last tap.
: gather { tap dx dy channel -- }
  ACROSS 0 UNROLL DO
    I 0 CORNERS[]@  I 1 CORNERS[]@  I 2 CORNERS[]@  { image top left }
    top dy + >I32 HEIGHT U<  left dx + >I32 WIDTH U<  AND  tap TAPS < AND
    IF  image channel  top dy +  left dx +  X[]@  ELSE  0.0  THEN  0 I PATCHES[]!
  LOOP
;

\ Each lane knows the place in the window of one tap.
: fetch-patches { first dx dy channel -- }
  32 TID-Y +DO
    first I + >U32  dx I SHFL  dy I SHFL  channel I SHFL  gather
    PATCHES  I TID-X 0 PATCH-TILE[]  ACROSS []MOVE
  8 +LOOP
;

: fetch-weights { first dx dy channel -- }
  first TID-X + >U32 { tap }
  DOWN 0 UNROLL DO
    I filter FILTERS <  tap TAPS <  AND IF  I filter channel dy dx WEIGHT[]@  ELSE  0.0  THEN
    I tile-row TID-X WEIGHT-TILE[]!
  LOOP
;

: multiply-four-taps { tap -- }
  4 0 UNROLL DO  tap I + TID-X 0 PATCH-TILE[]  I 0 PATCHES[]  ACROSS []MOVE  LOOP
  DOWN 0 UNROLL DO
    I tile-row tap WEIGHT-TILE[]  WEIGHTS 4 []MOVE
    0 WEIGHTS[]@  1 WEIGHTS[]@  2 WEIGHTS[]@  3 WEIGHTS[]@  { a b c d }
    ACROSS 0 UNROLL DO
      J I SUMS[]@
      a 0 I PATCHES[]@ ROT FMA  b 1 I PATCHES[]@ ROT FMA  c 2 I PATCHES[]@ ROT FMA  d 3 I PATCHES[]@ ROT FMA
      J I SUMS[]!
    LOOP
  LOOP
;

: bias-of { filter -- f }  BIAS?  split 0=  AND IF  filter BIAS[]@  ELSE  0.0  THEN ;

: store-pixel { n -- }
  n pixel locate { column row image }
  DOWN 0 UNROLL DO
    I filter FILTERS < IF  I n SUMS[]@  I filter bias-of F+  split image I filter row column Y[]!  THEN
  LOOP
;

ACROSS 0 UNROLL DO  I place-window  LOOP
split SEGMENT TAPS SPLIT-TERMS  >I32 SWAP >I32 +DO
  I TID-X + >U32 KW /MOD KH /MOD { dx dy channel }
  I dx dy channel fetch-patches  I dx dy channel fetch-weights  BARRIER
  TAPS I - 32 MIN 0 +DO  I multiply-four-taps  4 +LOOP  BARRIER
32 +LOOP
ACROSS 0 UNROLL DO  I pixel pixels < IF  I store-pixel  THEN  LOOP
