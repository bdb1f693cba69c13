\! kernel fft -- a pass of Stockham's Fourier transform, whose radix is as large as shared memory allows
\! type T f32
\! precision T
\! include "complex.forth"
\! include "../common/strided-rows.forth"
\! const AXES 1 -- the leading axes that have more than one element
\! const TILE-BITS 10
\! const TILE 1 TILE-BITS LSHIFT -- the points for each block
\! const FLOATS TILE 2*
\! param X T[R0,R1,R2,R3,LENGTH,2] strided -- each point's real part, and then its imaginary part
\! param Y T[R0,R1,R2,R3,LENGTH,2] strided
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param LENGTH i32
\! param POINTS i64 -- the points in all the signals together
\! param LENGTH-BITS i32 -- a signal has 2^LENGTH-BITS points
\! param DONE-BITS i32 -- the sum of the earlier passes' RADIX-BITS
\! param RADIX-BITS i32
\! param INVERSE i32
\! shared STAGE T[FLOATS]
\! assert RADIX-BITS 0 >=  RADIX-BITS TILE-BITS <=  AND -- a column must fit in a tile
\! assert DONE-BITS 0 >=  DONE-BITS RADIX-BITS + LENGTH-BITS <=  AND -- the radices must divide the length
\! grid POINTS TILE CEIL/
\! block TILE 4 / fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input LENGTH 4
\! input POINTS 4
\! input LENGTH-BITS 2
\! input RADIX-BITS 2
\! input X 1 0  2 0  3 0  4 0
\! expect Y 10 0  -2 2  -2 0  -2 -2

\ A pass of radix R sees a signal of length N as R rows of N / R columns. It turns each point by a twiddle,
\ transforms each column, and interleaves the results with those of earlier passes, so nothing is left to reorder.
\ A block takes a tile of whole columns, from one signal or many, and each of its threads holds four points. Within
\ the tile the same scheme runs in rounds of radix 4. Sizes are powers of two, and are given as their logarithms.

: 2^ ( bits -- n )  1 SWAP LSHIFT ;
: low-bits ( n bits -- low )  2^ 1- AND ;
: split { n bits -- low high }  n bits low-bits  n bits RSHIFT ;

\ Opens a gap of `count` zeros above the lowest `bits` of `n`.
: insert-zeros { n bits count -- n' }  n bits split  bits count + LSHIFT + ;

\ A tile has 2^width columns.
: width ( -- bits )  TILE-BITS RADIX-BITS - ;
: in-tile { row column -- index }  row width LSHIFT  column width low-bits + ;

\ The index in the tile of the thread's point `n`.
: own ( n -- index )  BDIM-X * TID-X + ;

\ Mixes an index's upper bits into its lowest four, so that the transposition and every round reach all the banks.
: swizzle { index -- slot }
  index  index 6 RSHIFT XOR 63 AND  4 split 5 * XOR  index -16 AND OR
;

\ A point is one access of eight bytes, or in f64 two, which lie in planes of their own.
: point@ ( index -- re im )
  swizzle { slot }
  DOUBLE? IF  slot STAGE[]@  slot TILE + STAGE[]@  ELSE  slot 2* STAGE[] []2@  THEN
;

: point! ( re im index -- )
  swizzle { re im slot }
  DOUBLE? IF  re slot STAGE[]!  im slot TILE + STAGE[]!  ELSE  re im slot 2* STAGE[] []2!  THEN
;

\ The thread's point `n`, when the block takes them in memory's order and a column's are 2^gap apart there.
: nth-point { n gap -- row column index }
  gap width MIN { run }
  n own run split RADIX-BITS split { low row high }
  BID-X width LSHIFT  high run LSHIFT + low + { column }
  row column  column gap RADIX-BITS insert-zeros  row gap LSHIFT +
;

: indices ( index -- i0 i1 i2 i3 point )  LENGTH-BITS split  SWAP >R  R1 R2 R3 AXES ROW-INDICES  R> ;

\ An inverse is the transform of the conjugate, conjugated and scaled.
: load-tile ( -- )
  4 0 UNROLL DO
    I LENGTH-BITS RADIX-BITS - nth-point { row column index }
    index POINTS < IF  index indices 0 X[] []2@  ELSE  0.0 0.0  THEN
    INVERSE IF  CONJUGATE  THEN
    DONE-BITS IF  column DONE-BITS low-bits row *  DONE-BITS RADIX-BITS + ROOT-OF-UNITY Z*  THEN
    row column in-tile point!
  LOOP
;

: store-tile ( -- )
  4 0 UNROLL DO
    I DONE-BITS nth-point { row column index }
    row column in-tile point@
    INVERSE IF  CONJUGATE  1.0 RADIX-BITS 2^ S>F F/ ZSCALE  THEN
    index POINTS < IF  index indices 0 Y[] []2!  ELSE  2DROP  THEN
  LOOP
;

: butterfly { a b c d -- sum-re sum-im difference-re difference-im }  a b c d Z+  a b c d Z- ;
: pair! { a b c d index step -- }  a b index point!  c d index step + point! ;

\ Makes transforms of 2^(done + 2) points out of those of 2^done.
: round-of-4 { done -- }
  width done + { gap }
  TID-X gap low-bits width RSHIFT  done 2 + ROOT-OF-UNITY { re im }
  re im 2DUP Z* { re2 im2 }
  0 own point@           2 own point@ re2 im2 Z*           butterfly { a b c d }
  1 own point@ re im Z*  3 own point@ re2 im2 re im Z* Z*  butterfly QUARTER-TURN  BARRIER
  TID-X gap 2 insert-zeros  gap 2^  { first step }
  c d 2SWAP butterfly  first step +  step 2* pair!
  a b 2SWAP butterfly  first         step 2* pair!  BARRIER
;

\ The last round, where the radix is no power of 4. Each point goes back to where it was.
: round-of-2 ( -- )
  2 0 UNROLL DO
    I own point@  I 2 + own point@  I own width RSHIFT RADIX-BITS ROOT-OF-UNITY Z*  butterfly
    I own TILE 2/ pair!
  LOOP
  BARRIER
;

load-tile  BARRIER
RADIX-BITS 1- 0 +DO  I round-of-4  2 +LOOP
RADIX-BITS 1 AND IF  round-of-2  THEN
store-tile
