\! kernel quantized-embedding -- row m of Y is the row of TABLE that INDICES names at m, decoded from ggml's blocks
\! precision f32
\! include "../common/ggml-blocks.forth"
\! type TI i64
\! hook DECODE Q8_0 -- the format: Q4_K, Q6_K, Q5_0 or Q8_0
\! param TABLE u8[ENTRIES,ROW-BYTES]
\! param INDICES TI[M]
\! param Y f32[M,WIDTH]
\! param ENTRIES i32
\! param M i32
\! param WIDTH i32
\! param ROW-BYTES i32
\! assert WIDTH 32 MOD 0= -- a row is a whole number of groups
\! grid M
\! block 16 2 4 fixed
\! input ENTRIES 1
\! input M 1
\! input WIDTH 32
\! input ROW-BYTES 34
\ One block of Q8_0: the scale 0.5, and the codes 1, 2, -1 and 8.
\! input TABLE 0 $38  1 2 255 8
\! expect Y 0.5 1 -0.5 4 0

\ A block decodes one row, and a thread one weight at a time: its y is the half of a group, and its z the group.

BID-X INDICES[]@ { entry }
entry ENTRIES U< ASSERT
WIDTH 32 / TID-Z +DO
  entry 0 TABLE[]  I TID-Y TID-X 1 DECODE  0 WEIGHT
  BID-X  I 32 * TID-Y 16 * + TID-X +  Y[]!
BDIM-Z +LOOP
