\! kernel chirp -- multiplies signals by Bluestein's chirp, and cuts them short or pads them with zeros
\! type S f32
\! type T f32
\! precision T
\! include "roots.forth"
\! include "../common/strided-rows.forth"
\! const AXES 1 -- the leading axes that have more than one element
\! const PARTS 2 -- the elements of X in a point
\! hook LOAD Z@ -- ( addr -- re im )
\! param X S[R0,R1,R2,R3,X-WIDTH] strided
\! param Y T[R0,R1,R2,R3,Y-WIDTH] strided -- each point's real part, and then its imaginary part
\! param FILTER T[PADDED,2] -- what the algorithm convolves with: the chirp's conjugate, on both sides of point 0
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param X-WIDTH i32
\! param Y-WIDTH i32
\! param PADDED i32
\! param LENGTH i32 -- of the chirp
\! param SIGNALS i64
\! param SIGNALS-EACH i32 -- for a thread, which works out its point of the chirp once
\! param CONJUGATES bool -- whether to take the conjugate of X
\! param INVERSE bool
\! param MAKES-FILTER bool
\! param SCALE T -- of the filter
\! assert MAKES-FILTER 0=  Y-WIDTH PADDED 2* =  OR -- the filter is as long as a row of Y
\! grid SIGNALS SIGNALS-EACH CEIL/  Y-WIDTH 256 CEIL/ *
\! block 128 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input X-WIDTH 4
\! input Y-WIDTH 6
\! input PADDED 3
\! input LENGTH 2
\! input SIGNALS 1
\! input SIGNALS-EACH 1
\! input CONJUGATES false
\! input INVERSE false
\! input MAKES-FILTER true
\! input SCALE 3
\! input X 1 2  3 4
\! expect Y 1 2  4 -3  0 0
\! expect FILTER 3 0  0 3  0 3

: indices ( signal -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;

: filter-at { point -- re im }
  point  PADDED point -  MIN { distance }
  distance LENGTH < IF  distance LENGTH INVERSE CHIRP ZCONJ SCALE ZSCALE  ELSE  0.0 0.0  THEN
;

BID-X Y-WIDTH 256 CEIL/ /MOD  SIGNALS-EACH * { part first }
part 128 * TID-X + { point }
point 2* Y-WIDTH >= IF  EXIT  THEN
MAKES-FILTER first 0= AND IF  point filter-at  point 0 FILTER[] Z!  THEN
point LENGTH INVERSE CHIRP { re im }
first SIGNALS-EACH + SIGNALS MIN  first +DO
  point LENGTH < IF
    I indices point PARTS * X[] LOAD  CONJUGATES IF  ZCONJ  THEN  re im Z*
  ELSE
    0.0 0.0
  THEN
  I indices point 2* Y[] Z!
LOOP
