\! kernel attention -- causal attention for one head
\! const POSITIONS 32
\! const FEATURES 16
\! param QUERIES f64[POSITIONS,FEATURES]
\! param KEYS f64[POSITIONS,FEATURES]
\! param VALUES f64[POSITIONS,FEATURES]
\! param OUT f64[POSITIONS,FEATURES]
\! shared SCORES f64[POSITIONS]
\! grid POSITIONS
\! block POSITIONS FEATURES MAX fixed
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights, so row r is the mean of the rows of VALUES from 0 to r.
\! expect OUT  0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15
\! expect OUT  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
\! expect OUT ... 260 261 262 263

\ A block serves one query. First each thread scores one key; then each thread mixes one feature
\ of the values, by the softmax of the scores.

: query ( -- n )    BID-X ;
: visible ( -- n )  query 1+ ;

: similarity { key -- f }
  0.0  FEATURES 0 DO  query I QUERIES[]@  key I KEYS[]@  F* F+  LOOP
  FEATURES S>F FSQRT F/ ;

: top-score ( -- f )  FINF FNEGATE  visible 0 DO  I SCORES[]@ FMAX  LOOP ;

\ Subtracting the top score keeps the exponentials from overflowing.
: mix { feature top | sum total -- f }
  visible 0 DO
    I SCORES[]@ top F- FEXP { weight }
    I feature VALUES[]@ weight F* sum F+ TO sum
    total weight F+ TO total
  LOOP
  sum total F/ ;

TID-X visible < IF  TID-X similarity  TID-X SCORES[]!  THEN
BARRIER
TID-X FEATURES < IF  TID-X top-score mix  query TID-X OUT[]!  THEN
