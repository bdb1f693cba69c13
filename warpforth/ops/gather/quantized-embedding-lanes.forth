\! kernel quantized-embedding-lanes -- on the CPU, each row of Y is the row of TABLE that its index names, decoded
\! precision f32
\! include "../common/ggml-lanes.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! type TI i64
\! hook DECODE Q8_0 -- the format's word
\! hook UNPACK ( block -- f ) DROP 0.0 -- its `-SCALE` word, if it has one
\! const GROUPS 1 -- of 32 weights, in one of the format's blocks
\! const BLOCK-BYTES 34
\! const AXES 1
\! param TABLE u8[ENTRIES,BLOCKS,BLOCK-BYTES] strided
\! param INDICES TI[R0,R1,R2,R3,1] strided optional -- without them, the table's rows are decoded in order
\! param Y T[R0,R1,R2,R3,BLOCKS,GROUPS 32 *] strided
\! param ENTRIES i32
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param BLOCKS i32 -- in a row
\! param HEIGHT i32 -- the rows for each block of threads
\! shared SCALES f32[16]
\! grid R0 R1 * R2 * R3 * HEIGHT CEIL/
\! block 16 fixed
\! input ENTRIES 1
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input BLOCKS 1
\! input HEIGHT 1
\ One block of Q8_0: the scale 0.5, and the codes 1, 2, -1 and 8.
\! input TABLE 0 $38  1 2 255 8
\! expect Y 0.5 1 -0.5 4 0

: decode-group { block target group -- }
  block SCALES group DECODE  target group 32 * TID-X + []+  { w0 w1 own }
  w0 own []!  w1 own 16 []+ []!
;

\ Four groups are unrolled, so that their shifts and masks are constants.
: decode-block { target block -- }
  GROUPS 1 = IF  block target 0 decode-group EXIT  THEN
  WARP-SYNC  block UNPACK TID-X SCALES[]!  WARP-SYNC
  2 0 DO  4 0 UNROLL DO  block target J 4 * I + decode-group  LOOP LOOP
;

BID-X HEIGHT * { top }
top HEIGHT +  R0 R1 * R2 * R3 * MIN  top +DO
  I R1 R2 R3 AXES ROW-INDICES { i0 i1 i2 i3 }
  INDICES? IF  i0 i1 i2 i3 0 INDICES[]@  ELSE  I  THEN { entry }
  entry  entry ENTRIES U< ASSERT" `indices` names a row that `table` lacks"
  BLOCKS 0 +DO  i0 i1 i2 i3 I 0 Y[]  entry I 0 TABLE[]  decode-block  LOOP
LOOP
