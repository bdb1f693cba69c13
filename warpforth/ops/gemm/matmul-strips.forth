\! kernel matmul-strips -- C = EPILOGUE(SCALE A B + BIAS), for a processor's vectors, in tiles of any shape
\! type T f32
\! type TB T
\! type SUM f32 -- f64 if T is
\! type RESULT T
\! type TBIAS f32
\! precision SUM
\! include "../common/transposition.forth"
\! include activations
\! include "block-layout.forth"
\! hook EPILOGUE ( f -- f )
\! const LANES 32 -- the columns in a strip
\! const ROWS 6 -- that share each vector of B
\! const PANEL-ROOM 64 -- in vectors. It is a power of two, and so is the next.
\! const HELD-ROOM 64
\! const MOST-STRIPS 32
\! const C-HAS-GAPS FALSE -- whether C-ALONG may be other than 1
\! const BIAS-BY-ROW FALSE
\! param A T[] -- each is all the memory of a batch of matrices, so that an access has one bound, and not five
\! param B TB[]
\! param C RESULT[]
\! param PARTS SUM[] -- which take the place of C, unfinished, if the sums are split
\! param BIAS TBIAS[BIAS-LENGTH,1] strided optional -- with an axis of 1 last, the same code serves any stride
\! param SCALE SUM optional
\! param A-FIRST i64 -- where the first element lies
\! param A-STEP0 i64 -- the strides of the batch's three axes
\! param A-STEP1 i64
\! param A-STEP2 i64
\! param A-DOWN i64 -- and those of a matrix
\! param A-ALONG i64
\! param B-FIRST i64
\! param B-STEP0 i64
\! param B-STEP1 i64
\! param B-STEP2 i64
\! param B-DOWN i64
\! param B-ALONG i64
\! param B-READABLE i64 -- the length of B if it has no gaps and no negative stride, and otherwise 0
\! param C-FIRST i64 -- these are for PARTS if the sums are split
\! param C-STEP0 i64
\! param C-STEP1 i64
\! param C-STEP2 i64
\! param C-DOWN i64
\! param C-ALONG i64
\! param B0 i32
\! param B1 i32
\! param B2 i32
\! param M i32
\! param N i32
\! param TERMS i32
\! param BIAS-LENGTH i32
\! param SEGMENT i32 -- the terms in each split of the sums, or 0 if they are not split
\! param SPLITS i32
\! param HEIGHT i32 -- of a tile
\! param STRIPS i32 -- across a tile
\! param DEPTH i32 -- the length of a slice along K
\! param MATRICES i32 -- for each block
\! param IN-PLACE bool -- whether B is read where it lies, for one row at a time, and not packed
\! shared PANEL SUM[PANEL-ROOM,LANES] -- a slice of B, one strip after another
\! shared HELD SUM[HELD-ROOM,LANES] -- the tile's sums, from one slice to the next
\! shared BIASES SUM[MOST-STRIPS,LANES]
\! private SUMS SUM[ROWS]
\! assert HEIGHT STRIPS MIN DEPTH MIN MATRICES MIN 0> -- a block has some work
\! assert STRIPS MOST-STRIPS <=  STRIPS DEPTH * LANES + PANEL-ROOM <=  AND -- a slice fits the panel
\! assert SEGMENT TERMS SEGMENT SELECT DEPTH <=  HEIGHT ROWS CEIL/ ROWS * STRIPS * HELD-ROOM <=  OR -- the sums fit
\! assert IN-PLACE 0=  B-ALONG 1 =  OR -- only adjacent columns are read in place
\! grid M HEIGHT CEIL/  N STRIPS LANES * CEIL/ *  B0 * B1 *  B2 MATRICES CEIL/ *  SPLITS *
\! block LANES fixed
\! input A-DOWN 3
\! input A-ALONG 1
\! input B-DOWN 2
\! input B-ALONG 1
\! input C-DOWN 2
\! input C-ALONG 1
\! input B0 1
\! input B1 1
\! input B2 1
\! input M 2
\! input N 2
\! input TERMS 3
\! input BIAS-LENGTH 2
\! input SPLITS 1
\! input HEIGHT 2
\! input STRIPS 1
\! input DEPTH 2
\! input MATRICES 1
\! input IN-PLACE false
\! input A 1 2 3  4 5 6
\! input B 1 0  0 1  1 1
\! input C 0 0  0 0
\! input BIAS 100 200
\! input SCALE 2
\! expect C 108 210  120 222

\ A block is one vector, with a lane for each column of a strip. It computes a tile of C, in each of several matrices.
\ It packs a slice of B, and then multiplies that by a few rows of A at a time, which it reads where they lie.
\ Up to three rows gain little from a panel, so they may read B in place too.
\ Locals named `in-a`, `in-b` and `in-c` are indices into those arrays.

2 CONSTANT MOST-GATHERED  \ the terms or the columns of a slice that are cheaper to gather than to transpose
4 CONSTANT SIDE-BY-SIDE  \ the strips that share each element of A, if B is read in place

: panel-at { n -- addr }  n PANEL-ROOM 1- AND  TID-X PANEL[] ;
: held-at { n -- addr }  n HELD-ROOM 1- AND  TID-X HELD[] ;
: strips-in ( width -- n )  LANES 1- +  LANES U/ ;
: is-inside ( width -- flag )  TID-X > ;

\ The last strip overlaps the one before, since an access with idle lanes is slow.
: start-of { width strip -- column }  strip LANES *  width LANES - MIN  0 MAX ;

\ Where there is only one, they read on past the row's end if B has elements there. No result uses those.
: may-read-on ( last-start -- flag )  LANES + B-READABLE <= ;
: is-unmasked { in-b width count -- flag }  width LANES >=  count 1- B-DOWN * in-b + may-read-on  OR ;

\ Fills vectors of PANEL from `first` on. Each comes from `down` further on in B, but those past the `last` repeat that.
: copy { in-b down last first count is-read -- }
  count 0 +DO  is-read IF  I last MIN down * in-b + B[]@  ELSE  0.0  THEN  first I + panel-at []!  LOOP ;

: pack-strip { in-b step width strip count is-read -- }
  width strip start-of TID-X + step * in-b +  B-DOWN count  strip count *  count is-read copy ;

\ Exchanges the bit above `bit`, and that too if `is-both`, in the square that starts at `first` in PANEL.
: exchange-bits { first bit is-both -- }
  LANES 4 / 0 DO
    I bit 1- AND  I bit NEGATE AND 4 * +  first + { n }
    n panel-at  n bit + panel-at  n bit 2* + panel-at  n bit 3 * + panel-at { p q r s }
    p []@ r []@ bit 2* EXCHANGE  q []@ s []@ bit 2* EXCHANGE { w y x z }
    w x y z  is-both IF  2DROP bit EXCHANGE  y z bit EXCHANGE  THEN
    s []!  r []!  q []!  p []!
  LOOP ;

\ For a B whose terms are adjacent. Its last square spills into the next strip's place, which is filled later.
: pack-transposing { in-b width strip count -- }
  width 1- { last }
  count 0 +DO
    strip count * I +  width strip start-of B-ALONG * in-b + I + { first corner }
    corner TID-X +  B-ALONG last first LANES
    I LANES + count <=  last LANES 1- MIN B-ALONG * corner + may-read-on  OR IF
      TRUE copy
    ELSE
      count I - is-inside copy
    THEN
    first 1 TRUE exchange-bits
    LANES 16 >= IF  first 4 TRUE exchange-bits  THEN
    LANES 8 =  LANES 32 =  OR IF  first LANES 4 / FALSE exchange-bits  THEN
    LANES +LOOP ;

\ It reads B a row at a time, and needs a `width` of at least one strip.
: pack-by-step { in-b step width count -- }
  count 0 +DO
    width strips-in 0 DO
      J B-DOWN * in-b +  width I start-of TID-X + step * + B[]@  I count * J + panel-at []!
    LOOP
  LOOP ;

: pack-rows { in-b width count -- }
  width LANES > IF
    in-b 1 width count pack-by-step
  ELSE
    in-b 1 width 0 count  in-b width count is-unmasked IF  TRUE pack-strip  ELSE  width is-inside pack-strip  THEN
  THEN ;

: pack { in-b width count -- }
  B-ALONG 1 = IF  in-b width count pack-rows EXIT  THEN
  width LANES >=  B-ALONG AND CASE  \ a small, constant step costs only a shuffle
    2 OF  in-b 2 width count pack-by-step EXIT  ENDOF
    3 OF  in-b 3 width count pack-by-step EXIT  ENDOF
    4 OF  in-b 4 width count pack-by-step EXIT  ENDOF
  ENDCASE
  B-DOWN 1 =  count width MIN MOST-GATHERED >  AND { transposes }
  width strips-in 0 DO
    transposes IF
      in-b width I count pack-transposing
    ELSE
      in-b B-ALONG width I count  width is-inside pack-strip
    THEN
  LOOP ;

: pack-bias { left width -- }
  width strips-in 0 DO  width I start-of left + TID-X + N 1- MIN 0 BIAS[]@  I TID-X BIASES[]!  LOOP ;

\ Past the `last` row that row is read again, which spares the inner loop a branch.
: multiply { in-a last strip count -- }
  count 0 +DO
    strip count * I + panel-at []@ { factor }
    ROWS 0 UNROLL DO  I last MIN A-DOWN *  J A-ALONG * in-a +  + A[]@  factor I SUMS[]@ FMA  I SUMS[]!  LOOP
  LOOP ;

: bias-at { row strip -- f }  BIAS-BY-ROW IF  row 0 BIAS[]@  ELSE  strip MOST-STRIPS 1- AND TID-X BIASES[]@  THEN ;
: finished { sum row strip -- sum' }  sum  SCALE? IF  SCALE F*  THEN  BIAS? IF  row strip bias-at F+  THEN  EPILOGUE ;

: store { sum in-c row width strip -- }
  width strip start-of TID-X +  C-HAS-GAPS IF  C-ALONG *  THEN  in-c + { index }
  SEGMENT IF  sum index PARTS[]!  ELSE  sum row strip finished  index C[]!  THEN ;

: resume { in-held count is-first -- }
  is-first IF
    count 0 UNROLL DO  0.0 I SUMS[]!  LOOP
  ELSE
    count 0 UNROLL DO  in-held I + held-at []@  I SUMS[]!  LOOP
  THEN ;

: hold { in-held count -- }  count 0 UNROLL DO  I SUMS[]@  in-held I + held-at []!  LOOP ;

\ Adds a slice's products to some rows of the tile, from `row` on.
: add-slice { in-a in-c row last width count is-first is-last -- }
  width strips-in 0 DO
    row STRIPS *  I ROWS * + { own }
    own ROWS is-first resume  in-a last I count multiply
    is-last IF
      width is-inside IF
        ROWS 0 UNROLL DO  I last <= IF  I SUMS[]@  I C-DOWN * in-c +  row I +  width J store  THEN  LOOP
      THEN  WARP-SYNC
    ELSE
      own ROWS hold
    THEN
  LOOP ;

: multiply-strips { in-a in-b width strip count at-once -- }
  count 0 +DO
    I A-ALONG * in-a + A[]@ { factor }
    at-once 0 UNROLL DO
      J B-DOWN * in-b +  width strip I + start-of + TID-X + B[]@  factor I SUMS[]@ FMA  I SUMS[]!
    LOOP
  LOOP ;

\ The same for `at-once` strips of one row, from B where it lies.
: add-strips { in-a in-b in-c row width strip count is-first is-last at-once -- }
  row STRIPS * strip + { own }
  own at-once is-first resume
  at-once 1 >  in-b width count is-unmasked  OR IF
    in-a in-b width strip count at-once multiply-strips
  ELSE
    width is-inside IF  in-a in-b width strip count at-once multiply-strips  THEN
  THEN
  is-last IF
    at-once 0 UNROLL DO
      at-once 1 >  width is-inside  OR IF  I SUMS[]@ in-c row width strip I + store  THEN  WARP-SYNC
    LOOP
  ELSE
    own at-once hold
  THEN ;

: add-slice-in-place { in-a in-b in-c row width count is-first is-last -- }
  width strips-in  DUP SIDE-BY-SIDE NEGATE AND { strips grouped }
  grouped 0 +DO  in-a in-b in-c row width I count is-first is-last SIDE-BY-SIDE add-strips  SIDE-BY-SIDE +LOOP
  strips grouped +DO  in-a in-b in-c row width I count is-first is-last 1 add-strips  LOOP ;

: multiply-tile { in-a in-b in-c top height width terms -- }
  terms 1 MAX 0 +DO
    terms I - DEPTH MIN  I 0=  I DEPTH + terms >= { count is-first is-last }
    I A-ALONG * in-a +  I B-DOWN * in-b + { slice-in-a slice-in-b }
    IN-PLACE IF
      height 0 +DO
        I A-DOWN * slice-in-a +  slice-in-b  I C-DOWN * in-c +  top I +  width count is-first is-last
        add-slice-in-place
      LOOP
    ELSE
      slice-in-b width count pack
      height 0 +DO
        I A-DOWN * slice-in-a +  I C-DOWN * in-c +  top I +  height 1- I -  width count is-first is-last add-slice
      ROWS +LOOP
    THEN
    DEPTH +LOOP ;

M HEIGHT CEIL/ { down }
BID-X  down N STRIPS LANES * CEIL/ *  B0 B1 B2 MATRICES CEIL/ TILE-MATRIX-AND-SPLIT { tile i0 i1 share split }
tile down /MOD  STRIPS LANES * *  SWAP HEIGHT * { left top }
M top - HEIGHT MIN  N left - STRIPS LANES * MIN { height width }
split SEGMENT TERMS SPLIT-TERMS { start end }
A-FIRST  i0 A-STEP0 * +               i1 A-STEP1 * +  top A-DOWN * +    start A-ALONG * + { in-a }
B-FIRST  i0 B-STEP0 * +               i1 B-STEP1 * +  start B-DOWN * +  left B-ALONG * + { in-b }
C-FIRST  split B0 * i0 + C-STEP0 * +  i1 C-STEP1 * +  top C-DOWN * +    left C-ALONG * + { in-c }
BIAS?  BIAS-BY-ROW 0=  AND IF  left width pack-bias  THEN
share 1+ MATRICES * B2 MIN  share MATRICES *  DO
  I A-STEP2 * in-a +  I B-STEP2 * in-b +  I C-STEP2 * in-c +  top height width  end start -  multiply-tile
LOOP
