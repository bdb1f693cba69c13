\! kernel chirp-filter -- what Bluestein's algorithm convolves with: the chirp's conjugate, on both sides of point 0
\! type T f32
\! precision T
\! include "roots.forth"
\! param FILTER T[PADDED,2]
\! param PADDED i32
\! param LENGTH i32 -- of the chirp
\! param INVERSE bool
\! param SCALE T
\! grid PADDED 128 CEIL/
\! block 128 fixed
\! input PADDED 4
\! input LENGTH 2
\! input INVERSE false
\! input SCALE 3
\! expect FILTER 3 0  0 3  0 0  0 3

GLOBAL-ID PADDED >= IF  EXIT  THEN
GLOBAL-ID  PADDED GLOBAL-ID -  MIN { distance }
distance LENGTH < IF  distance LENGTH INVERSE CHIRP ZCONJ SCALE ZSCALE  ELSE  0.0 0.0  THEN
GLOBAL-ID 0 FILTER[] Z!
