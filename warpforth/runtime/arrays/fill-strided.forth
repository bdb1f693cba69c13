\! kernel fill-strided -- fills TARGET, whatever its strides, with eight words that repeat along each row
\! include "leading-axes.forth"
\! type T u32
\! param TARGET T[D0,D1,D2,D3,D4,D5,M,N] strided
\! param D0 i32
\! param D1 i32
\! param D2 i32
\! param D3 i32
\! param D4 i32
\! param D5 i32
\! param M i32
\! param N i32
\! param W0 i64
\! param W1 i64
\! param W2 i64
\! param W3 i64
\! param W4 i64
\! param W5 i64
\! param W6 i64
\! param W7 i64
\! const ITEMS 8
\! block 8
\! input D0 1
\! input D1 1
\! input D2 1
\! input D3 1
\! input D4 1
\! input D5 1
\! input M 1
\! input N 10
\! input W0 7
\! input W1 8
\! input W2 0
\! input W3 0
\! input W4 0
\! input W5 0
\! input W6 0
\! input W7 9
\! expect TARGET 7 8 0 0 0 0 0 9 7 8

\ A block's threads lie along N, and then along M. Each stores a few words of its row, a block's width apart. That
\ width is a multiple of 8 or the whole row, so they are all the same word.

: by-bit { clear set bit -- word }  TID-X bit AND IF  set  ELSE  clear  THEN ;

: own-word ( -- word )
  W0 W1 1 by-bit  W2 W3 1 by-bit  2 by-bit
  W4 W5 1 by-bit  W6 W7 1 by-bit  2 by-bit  4 by-bit
;

: fill-items { word matrix row -- }
  matrix D5 split D4 split D3 split D2 split D1 split { i5 i4 i3 i2 i1 i0 }
  ITEMS 0 UNROLL DO
    BID-X ITEMS * I + BDIM-X * TID-X + { column }
    column N < IF  word  i0 i1 i2 i3 i4 i5  row column TARGET[]!  THEN
  LOOP
;

own-word { word }
D0 D1 * D2 * D3 * D4 * D5 *  BID-Z +DO
  M  BID-Y BDIM-Y * TID-Y +  +DO  word J I fill-items  GDIM-Y BDIM-Y * +LOOP
GDIM-Z +LOOP
