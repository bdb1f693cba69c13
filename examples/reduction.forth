\! kernel reduction -- sums each row of a matrix of integers
\! include block
\! param VALUES i64[ROWS,N]
\! param SUMS i64[ROWS]
\! param ROWS i64
\! param N i64
\! grid ROWS
\! block 256
\! input ROWS 4
\! input N 1024
\! input VALUES arange
\! expect SUMS 523776 1572352 2620928 3669504

\ A block sums one row. Each thread first adds up a share of it, striding so that neighbours read
\ neighbours. Then the block adds up the shares.

: own-share ( -- sum )  0  N TID-X +DO  BID-X I VALUES[]@ +  BDIM-X +LOOP ;

own-share BLOCK-SUM { sum }
TID-X 0= IF  sum BID-X SUMS[]!  THEN
