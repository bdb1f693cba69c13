\! kernel quantized-embedding -- on a GPU, each row of Y is the row of TABLE that its index names, decoded
\! precision f32
\! include "../common/ggml-blocks.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! type TI i64
\! hook DECODE Q8_0 -- the format's word
\! const AXES 1
\! const RUN 8 -- the consecutive weights for each thread, which fill the widest store of halves
\! const GROUPS 32 -- that a block decodes at once
\! param TABLE u8[ENTRIES,ROW-BYTES] strided
\! param INDICES TI[R0,R1,R2,R3,1] strided optional -- without them, the table's rows are decoded in order
\! param Y T[R0,R1,R2,R3,WIDTH] strided
\! param ENTRIES i32
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param WIDTH i32
\! param ROW-BYTES i32
\! param SHIFT i32 -- 2^SHIFT of a block's groups lie along a row, and so short rows share a block
\! param PARTS i32 -- the blocks that share a row
\! private WEIGHTS f32[RUN]
\! assert WIDTH 32 MOD 0= -- a row is a whole number of groups
\! assert SHIFT 0>=  GROUPS SHIFT RSHIFT 0> AND
\! grid R0 R1 * R2 * R3 *  GROUPS SHIFT RSHIFT CEIL/  PARTS
\! block 16 RUN /  2  GROUPS fixed
\! input ENTRIES 1
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input WIDTH 32
\! input ROW-BYTES 34
\! input SHIFT 0
\! input PARTS 1
\ One block of Q8_0: the scale 0.5, and the codes 1, 2, -1 and 8.
\! input TABLE 0 $38  1 2 255 8
\! expect Y 0.5 1 -0.5 4 0

\ A thread's x is its run within half a group, its y is the half, and its z the group and the row.

SHIFT 7 AND { bits }
GROUPS bits RSHIFT BID-X *  TID-Z bits RSHIFT +  1 bits LSHIFT  { row along }
row  R0 R1 * R2 * R3 * >= IF EXIT THEN
row R1 R2 R3 AXES ROW-INDICES { i0 i1 i2 i3 }
INDICES? IF  i0 i1 i2 i3 0 INDICES[]@  ELSE  row  THEN { entry }
entry  entry ENTRIES U< ASSERT" `indices` names a row that `table` lacks"
WIDTH 32 /  BID-Y along *  TID-Z along 1- AND +  UNROLL +DO
  entry 0 TABLE[]  I TID-Y  TID-X RUN *  RUN DECODE { codes zero scale offset }
  RUN 0 UNROLL DO  codes zero scale offset I WEIGHT  I WEIGHTS[]!  LOOP
  WEIGHTS  i0 i1 i2 i3  I 32 * TID-Y 16 * + TID-X RUN * +  Y[]  RUN []MOVE
along GDIM-Y * +LOOP
