\! kernel attention -- causal attention for one head: 32 positions of 16 features
\! param QUERIES f64[512]
\! param KEYS f64[512]
\! param VALUES f64[512]
\! param OUT f64[512]
\! shared SCORES f64[32]
\! grid 32
\! block 32 fixed
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights, so row r is the mean of the rows of VALUES from 0 to r.
\! expect OUT  0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15
\! expect OUT  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
\! expect OUT 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31

\ A block serves one query. First each thread scores one key; then each of the first 16 threads
\ mixes one feature of the values, by the softmax of the scores.

: features ( -- n )  16 ;
: query ( -- n )     BID-X ;
: visible ( -- n )   query 1 + ;
: at { position feature matrix -- addr }  position features * feature + CELLS matrix + ;
: score ( key -- addr )  CELLS SCORES + ;

: similarity { key -- f }
  0.0  features 0 DO  query I QUERIES at F@  key I KEYS at F@  F* F+  LOOP
  features S>F FSQRT F/ ;

: top-score ( -- f )  0 score SF@  visible 0 DO  I score SF@ FMAX  LOOP ;

\ Subtracting the top score keeps the exponentials from overflowing.
: mix { feature top -- f }
  0.0 0.0  visible 0 DO
    I score SF@ top F- FEXP { sum total weight }
    I feature VALUES at F@ weight F* sum F+  total weight F+
  LOOP  F/ ;

TID-X visible < IF  TID-X similarity  TID-X score SF!  THEN
BARRIER
TID-X features < IF  TID-X top-score mix  query TID-X OUT at F!  THEN
