\ The roots of unity that the Fourier transform turns its points by.
\! include complex

\ True under `precision f64`.
1.0 1e-10 F+ 1.0 F<> CONSTANT DOUBLE?

\ Turns clockwise by `n` sixteenths, from 0 to 15. With a constant `n`, nothing is multiplied by 0 or 1.
: SIXTEENTHS { re im n -- re' im' }
  re im
  n 3 AND 1 = IF  0.9238795325112867 -0.3826834323650898 Z*  THEN
  n 3 AND 2 = IF  2DUP -I* Z+  0.7071067811865476 ZSCALE  THEN
  n 3 AND 3 = IF  0.3826834323650898 -0.9238795325112867 Z*  THEN
  n 4 AND IF  -I*  THEN
  n 8 AND IF  ZNEGATE  THEN
;

\ Taylor's series for cos(x) if `odd` is 0, and for sin(x) / x if it is 1, to the last bit for x up to pi / 4.
: series { square odd -- f }
  8 5 DOUBLE? SELECT { terms }
  1.0
  terms 0 UNROLL DO
    terms I - 2* odd + { n }
    square  -1.0 n n 1- * S>F F/  F*  1.0 FMA
  LOOP
;

\ exp(i angle), for an angle within pi / 4 of 0, turned clockwise by some quarters.
: on-circle { angle quarters -- re im }
  angle angle F*  DUP 0 series  SWAP 1 series angle F*
  quarters 1 AND IF  -I*  THEN
  quarters 2 AND IF  ZNEGATE  THEN
;

\ The nearest integer, from -8 to 7. The sum has it in its last bits. Some CPUs run F>S a lane at a time.
: nearest ( f -- n )  4503599627370504e0 8388616.0 DOUBLE? SELECT F+  F>BITS 15 AND 8 - ;

\ exp(-2 pi i k / n), for `k` between -n and n, and `n` up to 2^30.
\ The nearest quarter turn is taken off in integers, so no digits are lost to the angle.
: ROOT { k n -- re im }
  k >I32 S>F  4.0 n S>F F/ F*  nearest { quarters }
  quarters n * k 4 * - >I32 S>F  PI 0.5 F* n S>F F/  F*  quarters on-circle
;

\ The same where `n` is 2^bits, and `k` is not negative.
: BINARY-ROOT { k bits -- re im }
  k 8 * bits RSHIFT 1+ 2/ { quarters }
  quarters bits LSHIFT k 4 * - S>F  PI 0.5 F* 1 bits LSHIFT S>F F/  F*  quarters on-circle
;

\ Point `n` of Bluestein's chirp, exp(-pi i n^2 / length), or of its conjugate.
: CHIRP { n length is-inverse -- re im }  n n * length 2* UMOD  length 2* ROOT  is-inverse IF  ZCONJ  THEN ;
