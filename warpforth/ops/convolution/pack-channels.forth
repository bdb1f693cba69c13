\! kernel pack-channels -- lays out images for conv2d-tiles: padded, divided by the stride, and with their channels last
\! precision f32
\! type T f16
\! param X T[IMAGES,CHANNELS,HEIGHT,WIDTH] strided
\! param PACKED T[PHASES,ROWS,INNER]
\! param IMAGES i32
\! param CHANNELS i32
\! param HEIGHT i32
\! param WIDTH i32
\! param PHASES i32
\! param ROWS i32
\! param INNER i32
\! param PHASES-X i32
\! param PLANE-HEIGHT i32
\! param PLANE-WIDTH i32
\! param FOLD-Y i32
\! param FOLD-X i32
\! param STRIDE-Y i32
\! param STRIDE-X i32
\! param PAD-Y i32
\! param PAD-X i32
\! private RUN f32[16]
\! assert INNER 16 MOD 0= -- a row is a whole number of runs
\! assert ROWS IMAGES PLANE-HEIGHT * PLANE-WIDTH * = -- each image has a plane of rows
\! grid ROWS 32 CEIL/  INNER 16 / *  PHASES *  8 CEIL/
\! block 32 8 fixed
\! input IMAGES 1
\! input CHANNELS 2
\! input HEIGHT 1
\! input WIDTH 2
\! input PHASES 1
\! input ROWS 2
\! input INNER 16
\! input PHASES-X 1
\! input PLANE-HEIGHT 1
\! input PLANE-WIDTH 2
\! input FOLD-Y 1
\! input FOLD-X 2
\! input STRIDE-Y 1
\! input STRIDE-X 1
\! input PAD-Y 0
\! input PAD-X 1
\! input X 1 2  3 4
\! expect PACKED 0 0 1 3  0 0 0 0 0 0 0 0 0 0 0 0  1 3 2 4

\ A phase holds the pixels that lie a whole number of strides from one corner. A pixel's row has all the channels of
\ FOLD-Y by FOLD-X neighbours, and then zeros. A thread writes 32 bytes of one row, and a warp reads neighbours.

: next-place { channel dx dy -- channel' dx' dy' }
  channel 1+ CHANNELS < IF  channel 1+ dx dy  ELSE  0  dx 1+ FOLD-X < IF  dx 1+ dy  ELSE  0 dy 1+  THEN THEN ;

: inside? ( row column -- flag )  >I32 WIDTH U<  SWAP >I32 HEIGHT U<  AND ;

: read-one-pixel { image channel row column -- }
  row column inside? IF  16 0 UNROLL DO  image channel I + row >I32 column >I32 X[]@  I RUN[]!  LOOP  THEN ;

: read-neighbours { image top left channel dx dy -- }
  16 0 UNROLL DO
    top dy + >I32  left dx + >I32  { row column }
    row column inside?  dy FOLD-Y < AND IF  image channel row column X[]@  I RUN[]!  THEN
    channel dx dy next-place  >I32 TO dy  >I32 TO dx  >I32 TO channel
  LOOP ;

BID-X 8 * TID-Y +  INNER 16 / /MOD  ROWS 32 CEIL/ /MOD  { chunk group phase }
group 32 * TID-X +  chunk 16 *  { packed-row first }
phase PHASES <  packed-row ROWS <  AND IF
  packed-row PLANE-WIDTH /MOD PLANE-HEIGHT /MOD  phase PHASES-X /MOD  { column row image phase-x phase-y }
  row STRIDE-Y * phase-y + PAD-Y -  column STRIDE-X * phase-x + PAD-X -  { top left }
  first CHANNELS /MOD FOLD-X /MOD { channel dx dy }
  channel 16 + CHANNELS <=  dy FOLD-Y < AND IF
    image channel  top dy +  left dx +  read-one-pixel
  ELSE
    image top left channel dx dy read-neighbours
  THEN
  RUN  phase packed-row first PACKED[]  16 []MOVE
THEN
