\! kernel conv2d-dots -- cross-correlates images with filters on a GPU, where either are too few to fill a tile
\! include warp
\! include "../gemm/block-layout.forth"
\! type T f32
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
\! type RESULT T -- WIDE if there are several splits
\! const SHARERS 1 -- the lanes that share a sum's taps: 1 or 32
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
\! private SUMS WIDE[4]
\! assert TAPS CHANNELS KH * KW * = -- a filter has a tap for each channel at each place in its window
\! grid IMAGES OUT-HEIGHT * OUT-WIDTH * FILTERS 4 CEIL/ * SPLITS *  256 SHARERS / CEIL/
\! block 256 fixed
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

\ A thread, or a warp, computes one pixel for four filters. Neighbours have neighbouring pixels.

\ Moves on in the window by a distance, which is given in columns, rows and channels.
: next-place { dx dy channel columns rows channels -- dx' dy' channel' }
  dx columns + >U32  DUP KW >= { x wraps-x }
  dy rows + wraps-x - >U32  DUP KH >= { y wraps-y }
  x KW wraps-x AND -  y KH wraps-y AND -  channel channels + wraps-y - ;

: add-taps { image top left first-filter start end -- }
  start GLOBAL-ID SHARERS MOD + >U32 { first }
  first KW /MOD KH /MOD  SHARERS KW /MOD KH /MOD { dx dy channel columns rows channels }
  end >I32 first UNROLL +DO
    top dy + >I32  left dx + >I32  { row column }
    row HEIGHT U<  column WIDTH U<  AND IF  image channel row column X[]@  ELSE  0.0  THEN { input }
    4 0 UNROLL DO
      first-filter I + FILTERS < IF  first-filter I + channel dy dx WEIGHT[]@  input  I SUMS[]@ FMA  I SUMS[]!  THEN
    LOOP
    dx dy channel columns rows channels next-place  TO channel  TO dy  TO dx
    SHARERS +LOOP ;

GLOBAL-ID SHARERS /  OUT-WIDTH /MOD OUT-HEIGHT /MOD IMAGES /MOD  FILTERS 4 CEIL/ /MOD  SWAP 4 * >I32
{ column row image split first-filter }
split SPLITS < IF
  image  row STRIDE-Y * PAD-Y -  column STRIDE-X * PAD-X -  first-filter  split SEGMENT TAPS SPLIT-TERMS  add-taps
THEN
4 0 UNROLL DO
  I SUMS[]@  SHARERS 1 > IF WARP-SUM THEN  first-filter I +  { sum filter }
  split SPLITS <  filter FILTERS < AND  GLOBAL-ID SHARERS MOD 0= AND IF
    sum  BIAS? split 0= AND IF  filter BIAS[]@ F+  THEN  split image filter row column Y[]!
  THEN
LOOP
