\! kernel reduction -- sums each run of 1024 integers
\! param VALUES i64[4096]
\! param SUMS i64[4]
\! shared PARTIALS i64[256]
\! grid 4
\! block 256 fixed
\! input VALUES arange
\! expect SUMS 523776 1572352 2620928 3669504

\ A block sums one run. Each thread first adds up every 256th value, so that neighbours read
\ neighbours. Then the lower half of the threads takes over the upper half's sums, until one is left.

: partial ( thread -- addr )  CELLS PARTIALS + ;

: own-share ( -- sum )
  0  1024 TID-X +DO  BID-X 1024 * I + CELLS VALUES + @ +  256 +LOOP ;

: fold { half -- }
  TID-X half < IF
    TID-X partial S@  TID-X half + partial S@  +  TID-X partial S!
  THEN ;

own-share TID-X partial S!
128 BEGIN  BARRIER  DUP fold  2 /  DUP 0= UNTIL  DROP
TID-X 0= IF  0 partial S@  BID-X CELLS SUMS + !  THEN
