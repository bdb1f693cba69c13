\! kernel attention -- causal attention in the base language: byte addresses, and no typed arrays
\! param QUERIES f64[65536]
\! param KEYS f64[65536]
\! param VALUES f64[65536]
\! param OUT f64[65536]
\! param POSITIONS i64
\! param FEATURES i64
\! shared WEIGHTS f64[512]
\! shared COMMON f64
\! grid POSITIONS
\! block POSITIONS

\ A block serves one query, and each of its threads one key. The first thread does the reductions.

: at ( array row feature -- address )  SWAP FEATURES * + CELLS + ;
: weight ( key -- address )  CELLS WEIGHTS + ;

: score ( -- f )
  0.0  FEATURES 0 DO  QUERIES BID-X I at F@  KEYS TID-X I at F@  F* F+  LOOP
  FEATURES S>F FSQRT F/ ;

: top ( -- f )    -1.0e30  POSITIONS 0 DO  I weight SF@ FMAX  LOOP ;
: total ( -- f )  0.0      POSITIONS 0 DO  I weight SF@ F+    LOOP ;

: mix { feature -- f }
  0.0  POSITIONS 0 DO  I weight SF@  VALUES I feature at F@  F* F+  LOOP ;

score  TID-X BID-X > IF  DROP -1.0e30  THEN
DUP TID-X weight SF!  BARRIER
TID-X 0= IF  top COMMON SF!  THEN  BARRIER
COMMON SF@ F- FEXP
DUP TID-X weight SF!  BARRIER
TID-X 0= IF  total COMMON SF!  THEN  BARRIER
COMMON SF@ F/  TID-X weight SF!  BARRIER
TID-X BEGIN  DUP FEATURES < WHILE
  DUP mix  OVER OUT BID-X ROT at F!
  BDIM-X +
REPEAT DROP
