\! kernel embedding -- row m of Y is the row of TABLE that INDICES names at m
\! precision f32
\! type T f32
\! type TI i64
\! param TABLE T[ENTRIES,WIDTH]
\! param INDICES TI[M]
\! param Y f32[M,WIDTH]
\! param ENTRIES i32
\! param M i32
\! param WIDTH i32
\! grid M
\! block 128
\! input ENTRIES 3
\! input M 2
\! input WIDTH 2
\! input TABLE arange
\! input INDICES 2 0
\! expect Y 4 5  0 1

\ A block copies one row.

BID-X INDICES[]@ { entry }
entry ENTRIES U< ASSERT
WIDTH TID-X +DO  entry I TABLE[]@  BID-X I Y[]!  BDIM-X +LOOP
