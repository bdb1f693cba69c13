\! kernel copy-strided -- copies SOURCE to TARGET, whatever their strides
\! include "leading-axes.forth"
\! type T u32
\! param TARGET T[D0,D1,D2,D3,D4,D5,M,N] strided
\! param SOURCE T[D0,D1,D2,D3,D4,D5,M,N] strided
\! param D0 i32
\! param D1 i32
\! param D2 i32
\! param D3 i32
\! param D4 i32
\! param D5 i32
\! param M i32
\! param N i32
\! const ITEMS 8
\! private HELD T[ITEMS]

\ A block copies a tile of the last two axes. Its threads lie along N, where TARGET's elements are closest, and each
\ takes a few neighbours along M, where SOURCE's are closest if the copy transposes. So both sides use whole sectors.

: copy-items { matrix top column -- }
  matrix D5 split D4 split D3 split D2 split D1 split { i5 i4 i3 i2 i1 i0 }
  ITEMS 0 UNROLL DO  top I + M < IF  i0 i1 i2 i3 i4 i5  top I + column SOURCE[]@  I HELD[]!  THEN  LOOP
  ITEMS 0 UNROLL DO  top I + M < IF  I HELD[]@  i0 i1 i2 i3 i4 i5  top I + column TARGET[]!  THEN  LOOP
;

GLOBAL-ID N < IF
  D0 D1 * D2 * D3 * D4 * D5 *  BID-Z +DO
    M  BID-Y BDIM-Y * TID-Y + ITEMS *  +DO  J I GLOBAL-ID copy-items  GDIM-Y BDIM-Y * ITEMS * +LOOP
  GDIM-Z +LOOP
THEN
