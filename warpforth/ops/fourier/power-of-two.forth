\! kernel power-of-two -- a pass of Stockham's Fourier transform, whose radix is as large as shared memory allows
\! type S f32
\! type T f32
\! precision T
\! include "butterflies.forth"
\! include "../common/strided-rows.forth"
\! const AXES 1 -- the leading axes that have more than one element
\! const LENGTH-BITS 2
\! const DONE-BITS 0 -- the sum of the earlier passes' RADIX-BITS
\! const RADIX-BITS 2
\! const TILE-BITS 10
\! const INVERSE FALSE
\! const PARTS 2 -- the elements of X in a point
\! hook LOAD Z@ -- ( addr -- re im )
\! const LENGTH 1 LENGTH-BITS LSHIFT -- the points of a signal
\! const TILE 1 TILE-BITS LSHIFT -- the points for each block
\! const THREADS TILE 16 /
\! const COLUMN-BITS TILE-BITS RADIX-BITS - -- for the columns of a tile
\! const FULL-ROUNDS RADIX-BITS 1- 4 / -- the rounds of radix 16 before the last round
\! const LAST-BITS RADIX-BITS FULL-ROUNDS 4 * - -- for the radix of the last round
\! param X S[R0,R1,R2,R3,LENGTH,PARTS] strided
\! param Y T[R0,R1,R2,R3,LENGTH,2] strided -- each point's real part, and then its imaginary part
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param POINTS i64 -- the points in all the signals together
\! shared STAGE T[TILE 2*]
\! private HELD T[32]
\! private TWIDDLES T[32]
\! assert RADIX-BITS 0 >=  RADIX-BITS TILE-BITS <=  AND -- a column must fit in a tile
\! assert DONE-BITS 0 >=  DONE-BITS RADIX-BITS + LENGTH-BITS <=  AND -- the radices must divide the length
\! grid POINTS TILE CEIL/
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input POINTS 4
\! input X 1 0  2 0  3 0  4 0
\! expect Y 10 0  -2 2  -2 0  -2 -2

\ A pass of radix R sees a signal of length N as R rows of N / R columns. It turns each point by a twiddle,
\ transforms each column, and interleaves the results with those of earlier passes, so nothing is left to reorder.
\ A block takes a tile of whole columns, from one signal or many. Within the tile the same scheme runs in rounds of
\ radix 16, on the 16 points that each thread holds, and the threads exchange points between rounds.
\ Sizes are powers of two, and are given as their logarithms.

: 2^ ( bits -- n )  1 SWAP LSHIFT ;
: low-bits ( n bits -- low )  2^ 1- AND ;
: split { n bits -- low high }  n bits low-bits  n bits RSHIFT ;

\ Opens a gap of `count` zeros above the lowest `bits` of `n`.
: insert-zeros { n bits count -- n' }  n bits split  bits count + LSHIFT + ;

: held@ ( n -- re im )     2* HELD[] Z@ ;
: held! ( re im n -- )     2* HELD[] Z! ;
: twiddle@ ( n -- re im )  2* TWIDDLES[] Z@ ;
: twiddle! ( re im n -- )  2* TWIDDLES[] Z! ;

\ The index in the tile of the thread's point `n`.
: own ( n -- index )  THREADS * TID-X + ;

\ Mixes an index's upper bits into its lowest four, so that a transposition and every round reach all the banks.
: swizzle { index -- slot }  index  index 4 RSHIFT  index 8 RSHIFT XOR 15 AND XOR ;

\ An index comes as the thread's part and a constant part, which have no bit in common. So each is swizzled only once.
: stage-slot ( varying constant -- slot )  swizzle SWAP swizzle XOR ;

\ A point is one access of eight bytes, or in f64 two, which lie in planes of their own.
: stage@ ( varying constant -- re im )
  stage-slot { slot }
  DOUBLE? IF  slot STAGE[]@  slot TILE + STAGE[]@  ELSE  slot 2* STAGE[] Z@  THEN
;

: stage! ( re im varying constant -- )
  stage-slot { re im slot }
  DOUBLE? IF  re slot STAGE[]!  im slot TILE + STAGE[]!  ELSE  re im slot 2* STAGE[] Z!  THEN
;

: take-own ( -- )  BARRIER  16 0 UNROLL DO  TID-X I THREADS * stage@  I held!  LOOP ;

\ The tile's point number `n` in memory's order, if a column's points are 2^gap apart there.
: locate { n gap -- row column }
  gap COLUMN-BITS MIN { run }
  n run split RADIX-BITS split { low row high }
  row  high run LSHIFT low +
;

: in-tile ( n gap -- index )  locate SWAP COLUMN-BITS LSHIFT + ;
: is-transposed ( gap -- flag )  COLUMN-BITS < ;
: first-column ( -- column )  BID-X COLUMN-BITS LSHIFT ;

\ Where the thread's point `n` in memory's order is, among the points of all the signals.
: in-memory { n gap -- index }
  n own gap locate { row column }
  column first-column + gap RADIX-BITS insert-zeros  row gap LSHIFT +
;

: is-inside ( index -- flag )  POINTS <  TILE LENGTH <= OR ;

: indices { index -- i0 i1 i2 i3 point }
  TILE LENGTH <= IF  BID-X LENGTH TILE / /  ELSE  index LENGTH-BITS RSHIFT  THEN
  R1 R2 R3 AXES ROW-INDICES  index LENGTH-BITS low-bits
;

\ An inverse is the transform of the conjugate, conjugated and scaled.
: load-tile { gap -- }
  16 0 UNROLL DO
    I gap in-memory { index }
    index is-inside IF  index indices 0 X[] LOAD  ELSE  0.0 0.0  THEN  INVERSE IF  ZCONJ  THEN  I held!
  LOOP
  gap is-transposed IF
    16 0 UNROLL DO  I held@  TID-X gap in-tile  I THREADS * gap in-tile  stage!  LOOP  take-own
  THEN
;

\ Turns the `count` points from slot `first`, `step` apart, by the successive powers of exp(-2 pi i k / 2^bits).
\ Two of the powers are worked out afresh, so no other is more than three products from an exact one.
: turn-points { first step count k bits -- }
  count 1 UNROLL +DO
    I 1 =  I 4 =  OR IF
      k I * bits BINARY-ROOT
    ELSE
      I 4 < IF  1  ELSE  I 3 AND  4  I 3 AND SELECT  THEN { part }
      part twiddle@  I part - twiddle@  Z*
    THEN
    2DUP I twiddle!  I step * first + { slot }  slot held@ Z*  slot held!
  LOOP
;

\ The twiddles between passes. A thread's points are in one column, and their rows are 2^RADIX-BITS / 16 apart.
: turn-columns ( -- )
  TID-X COLUMN-BITS split  SWAP first-column + DONE-BITS low-bits  DONE-BITS RADIX-BITS +  { row column bits }
  column row * bits BINARY-ROOT { re im }
  0 1 16  column RADIX-BITS 4 - LSHIFT bits turn-points
  16 0 UNROLL DO  I held@ re im Z*  I held!  LOOP
;

: transform-2 { first step -- }  first held@  first step + held@  DFT-2  first step + held!  first held! ;

: transform-4 { first step -- }
  first step +  first step 2* +  first step 3 * +  { second third fourth }
  first held@ second held@ third held@ fourth held@  DFT-4  fourth held! third held! second held! first held!
;

\ Transforms each set of 2^bits points that are evenly spaced among the thread's 16. Past 4, that takes two steps.
: transform { bits -- }
  bits 1 = IF  8 0 UNROLL DO  I 8 transform-2  LOOP  THEN
  bits 2 >= IF  4 0 UNROLL DO  I 4 transform-4  LOOP  THEN
  bits 3 >= IF
    16 4 UNROLL DO  I held@  I 4 /  I 3 AND 16 bits RSHIFT NEGATE AND  * SIXTEENTHS  I held!  LOOP
    16 0 UNROLL DO  bits 4 = IF  I 1 transform-4  ELSE  I 2 transform-2  I 1+ 2 transform-2  THEN  4 +LOOP
  THEN
;

\ The result that belongs at the thread's point `n`. Two steps leave them transposed.
: result@ { n bits -- re im }
  n 4 bits - split { set k }
  bits 3 < IF  n  ELSE  k 3 AND 4 *  k 2 RSHIFT 4 bits - LSHIFT +  set +  THEN  held@
;

\ Makes transforms of 2^(done + bits) points out of those of 2^done.
: round { done bits -- }
  16 bits RSHIFT { sets }
  done IF
    sets 0 UNROLL DO  I sets bits 2^  I own COLUMN-BITS RSHIFT done low-bits  done bits +  turn-points  LOOP
  THEN
  bits transform
;

: exchange { done -- }
  COLUMN-BITS done + { gap }
  BARRIER  16 0 UNROLL DO  I 4 result@  TID-X gap 4 insert-zeros  I gap LSHIFT  stage!  LOOP  take-own
;

: store-tile { gap -- }
  gap is-transposed IF
    BARRIER  16 0 UNROLL DO  I LAST-BITS result@  TID-X I THREADS * stage!  LOOP  BARRIER
  THEN
  16 0 UNROLL DO
    gap is-transposed IF  TID-X gap in-tile  I THREADS * gap in-tile  stage@  ELSE  I LAST-BITS result@  THEN
    INVERSE IF  ZCONJ  1.0 RADIX-BITS 2^ S>F F/ ZSCALE  THEN
    I gap in-memory { index }
    index is-inside IF  index indices 0 Y[] Z!  ELSE  2DROP  THEN
  LOOP
;

LENGTH-BITS RADIX-BITS - load-tile
DONE-BITS IF  turn-columns  THEN
FULL-ROUNDS 0 UNROLL +DO  I 4 * 4 round  I 4 * exchange  LOOP
FULL-ROUNDS 4 * LAST-BITS round
DONE-BITS store-tile
