\! kernel conv2d-tiles -- cross-correlates packed images with packed filters, on the tensor cores
\! precision f32
\! type T f16
\! const HEIGHT 128 -- the pixels of a tile
\! const WIDTH 64 -- its filters
\! const DEPTH 64 -- the channels in a slice
\! const STAGES 4
\! const OVERLAPS TRUE -- whether the target's products run while its threads go on
\! param X T[PHASES,ROWS,INNER] -- from pack-channels
\! param WEIGHT T[PLACES,FILTERS,INNER] -- the same, with a phase for each place in the window
\! param BIAS T[FILTERS] strided optional
\! param Y T[IMAGES,OUT-HEIGHT,OUT-WIDTH,FILTERS] strided -- so a pixel's filters share most of their address
\! param PHASES i32
\! param ROWS i32
\! param INNER i32
\! param PLACES i32
\! param FILTERS i32
\! param IMAGES i32
\! param OUT-HEIGHT i32
\! param OUT-WIDTH i32
\! param PLANE-HEIGHT i32
\! param PLANE-WIDTH i32
\! param KH i32 -- of what is left of the window after packing
\! param KW i32
\! param PHASES-Y i32
\! param PHASES-X i32
\! param BLOCKS i32 -- as many as are resident at once
\! role LOADER 1
\! role WORKER HEIGHT 64 /
\! pipe SLICES STAGES LOADER WORKER
\! panel INPUTS T[HEIGHT,DEPTH]
\! panel WEIGHTS T[WIDTH,DEPTH]
\! assert PLACES KH KW * =  PHASES PHASES-Y PHASES-X * =  AND  PLACES INNER * 0> AND -- the arrays suit the window
\! grid BLOCKS
\! input PHASES 1
\! input ROWS 3
\! input INNER 1
\! input PLACES 2
\! input FILTERS 1
\! input IMAGES 1
\! input OUT-HEIGHT 1
\! input OUT-WIDTH 2
\! input PLANE-HEIGHT 1
\! input PLANE-WIDTH 3
\! input KH 1
\! input KW 2
\! input PHASES-Y 1
\! input PHASES-X 1
\! input BLOCKS 1
\! input X 1 2 3
\! input WEIGHT 10 1
\! input BIAS 100
\! expect Y 112 123

\ X has a row for each pixel of the padded images, so a step in the window moves every pixel's input by the same number
\ of rows. Each place in the window is then a matrix product, whose operands the copy engine can fetch. The sums of
\ the rows that are only padding are never stored.

: fetch-place { phase row place left -- }
  INNER 0 DO
    SLICES RESERVE { stage }
    phase row I   stage INPUTS   X[]LOAD
    place left I  stage WEIGHTS  WEIGHT[]LOAD
    stage SEND
    DEPTH +LOOP ;

: next-phase { phase row phases step -- phase' row' }  phase 1+ phases < IF  phase 1+ row  ELSE  0  row step +  THEN ;

\ One thread runs this, so it counts, and does not divide.
: fetch { top left -- }
  0 top  KH 0 DO { phase-y first }
    0 first  KW 0 DO { phase-x row }
      phase-y PHASES-X * phase-x +  row  J KW * I +  left fetch-place
      phase-x row PHASES-X 1 next-phase
    LOOP 2DROP
    phase-y first PHASES-Y PLANE-WIDTH next-phase
  LOOP 2DROP ;

: operands { stage -- left right }  stage INPUTS  stage WEIGHTS TRANSPOSED ;
: slices-of-a-tile ( -- n )  INNER DEPTH CEIL/ PLACES * ;

\ A stage is released only once the next product has started, so the tensor cores always have work.
: overlapped ( -- sum )
  SLICES RECEIVE { held }
  held operands MULTIPLY
  slices-of-a-tile 1 +DO
    SLICES RECEIVE { next }
    next operands MULTIPLY-ADD
    held RELEASE  next TO held
  LOOP
  held RELEASE  SETTLE ;

: one-by-one ( -- sum )
  0.0 HEIGHT WIDTH SUM-FILL
  slices-of-a-tile 0 DO  SLICES RECEIVE { stage }  stage operands MULTIPLY-ADD  stage RELEASE  LOOP  SETTLE ;

: with-bias { sum left -- sum' }
  sum  BIAS? IF  EACH  THIS-COLUMN left + FILTERS 1- MIN BIAS[]@ F+  ENDEACH  THEN ;

\ Addresses are worked out before the test, so that those of a row share their arithmetic.
: store-columns { sum top left are-all-filters -- }
  sum EACH
    THIS-ROW top + >U32  PLANE-WIDTH /MOD PLANE-HEIGHT /MOD  THIS-COLUMN left + >I32  { column row image filter }
    image IMAGES 1- MIN  row OUT-HEIGHT 1- MIN  column OUT-WIDTH 1- MIN
    filter  are-all-filters 0= IF  FILTERS 1- MIN  THEN  Y[] { result }
    column OUT-WIDTH <  row OUT-HEIGHT < AND  image IMAGES < AND  filter FILTERS < are-all-filters OR AND
    IF  DUP result []!  THEN
  ENDEACH DROP ;

: store { sum top left -- }
  sum left with-bias  top left  left WIDTH + FILTERS <= IF  TRUE store-columns  ELSE  FALSE store-columns  THEN ;

\ Each block stays on its multiprocessor. Blocks that run together share their pixels, and find them in the cache.
FILTERS WIDTH CEIL/ { filter-tiles }
ROWS HEIGHT CEIL/ filter-tiles *  BID-X +DO
  I filter-tiles /MOD  HEIGHT * >I32  SWAP WIDTH * >I32  { top left }
  LOADER IF  top left fetch  ELSE  OVERLAPS IF  overlapped  ELSE  one-by-one  THEN  top left store  THEN
GDIM-X +LOOP
