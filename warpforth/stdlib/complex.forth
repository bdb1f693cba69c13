\ Complex numbers, as two floats on the stack with the imaginary part on top. In memory a number is two adjacent
\ floats, so `i 0 X[] Z@` loads from `f32[N,2]`, which a complex array may be passed for. Branch cuts are C's and
\ NumPy's: on a cut, the sign of a zero picks the side.

\ Loads the number whose real part is at `addr`, from an array of any float type. As for `[]2@`, the index must be
\ even, which it is in `[N,2]`. In a record's field any will do.
: Z@ ( addr -- re im )  []2@ ;

\ Stores a number, with its real part at `addr`, whose index is as for `Z@`.
: Z! ( re im addr -- )  []2! ;

\ Copies the top number.
: ZDUP ( re im -- re im re im )  2DUP ;

\ Drops the top number.
: ZDROP ( re im -- )  2DROP ;

\ Exchanges the top two numbers.
: ZSWAP ( a b c d -- c d a b )  2SWAP ;

\ Copies the second number to the top.
: ZOVER ( a b c d -- a b c d a b )  2OVER ;

\ Moves the third number to the top.
: ZROT ( a b c d e f -- c d e f a b )  2ROT ;

\ Drops the second number.
: ZNIP ( a b c d -- c d )  2SWAP 2DROP ;

\ Copies the top number below the second.
: ZTUCK ( a b c d -- c d a b c d )  2SWAP 2OVER ;

\ The real part.
: REAL ( re im -- re )  DROP ;

\ The imaginary part.
: IMAG ( re im -- im )  NIP ;

\ Whether two numbers are equal.
: Z= { a b c d -- flag }  a c F=  b d F=  AND ;

\ Whether a number is zero.
: Z0= ( re im -- flag )  0.0 0.0 Z= ;

\ The sum.
: Z+ { a b c d -- re im }  a c F+  b d F+ ;

\ The difference.
: Z- { a b c d -- re im }  a c F-  b d F- ;

\ The product.
: Z* { a b c d -- re im }  a c  b d F* FNEGATE  FMA  a d  b c F*  FMA ;

\ Adds a number to the one at `addr`. It is not atomic.
: Z+! { re im addr -- }  addr Z@ re im Z+  addr Z! ;

\ Multiplies by a real number.
: ZSCALE { a b factor -- re im }  a factor F*  b factor F* ;

\ The same as `ZSCALE`.
: Z*F ( a b factor -- re im )  ZSCALE ;

\ Divides by a real number.
: Z/F { a b divisor -- re im }  a divisor F/  b divisor F/ ;

\ Negates both parts.
: ZNEGATE { a b -- re im }  a FNEGATE  b FNEGATE ;

\ The conjugate.
: ZCONJ ( re im -- re -im )  FNEGATE ;

\ The same as `ZCONJ`.
: CONJG ( re im -- re -im )  ZCONJ ;

\ Multiplies by i, exactly.
: I* ( re im -- -im re )  FNEGATE SWAP ;

\ Multiplies by -i, exactly.
: -I* ( re im -- im -re )  SWAP FNEGATE ;

\ The square.
: Z^2 { a b -- re im }  a b F-  a b F+  F*  a b F* F2* ;

\ The magnitude. It overflows or underflows only if the result does.
: ZABS ( re im -- f )  FHYPOT ;

\ The square of the magnitude, which is cheaper than `ZABS`.
: |Z|^2 { a b -- f }  a a  b b F*  FMA ;

\ The angle from the positive real axis, from -pi to pi.
: ZARG ( re im -- radians )  SWAP FATAN2 ;

\ The magnitude and the angle.
: >POLAR ( re im -- magnitude radians )  ZDUP ZABS -ROT ZARG ;

\ The number that has this magnitude and this angle.
: POLAR> { magnitude radians -- re im }  radians FSINCOS SWAP  magnitude ZSCALE ;

\ A power of 4 that moves a number away from overflow and from the subnormals. For most numbers it is 1.
: ZRANGE-FACTOR { a b -- factor }
  1.0 F>BITS 32 RSHIFT  a FABS b FABS FMAX  { is-f64 size }  \ only an f64 has bits in the high half
  size  1e307 1e37 is-f64 SELECT  F> { is-huge }
  size  1e-291 1e-30 is-f64 SELECT  F< { is-tiny }
  0.015625  1 54 26 is-f64 SELECT LSHIFT S>F DUP F*  1.0 is-tiny SELECT  is-huge SELECT
;

\ The quotient, by Smith's method on scaled operands. It overflows or underflows only if the result does.
: Z/ ( a b c d -- re im )
  ZDUP FABS SWAP FABS F> IF  -I* ZSWAP -I* ZSWAP  THEN  \ now the divisor's real part is its larger
  ZOVER ZRANGE-FACTOR { above }  ZDUP ZRANGE-FACTOR { below }
  below ZSCALE { c d }  above ZSCALE { a b }
  d  d c F/  d F0= SELECT { ratio }
  ratio FABS 1e-30 F<  d F0<> AND IF  a b c Z/F d  ELSE  a b ratio  THEN  \ so small a ratio may have lost digits
  ZSCALE -I*  a b Z+  d ratio c FMA Z/F  below above F/ ZSCALE
;

\ The reciprocal.
: 1/Z ( a b -- re im )  1.0 0.0 ZSWAP Z/ ;

\ The square root whose real part is not negative. It is finite for every finite number.
: ZSQRT { a b -- re im }
  a b ZRANGE-FACTOR { factor }
  a b factor ZSCALE ZABS  a FABS factor F* F+ F2/ FSQRT  factor FSQRT F/
  b FABS FINF F= { is-infinite }
  FINF SWAP is-infinite SELECT { larger }
  larger  b FABS larger F2* F/  larger F0= is-infinite OR SELECT { smaller }
  larger smaller  a F0< IF  SWAP  THEN
  F>BITS  b F>BITS b FABS F>BITS XOR  OR BITS>F  \ with the sign of `b`
;

\ e to this power.
: ZEXP { a b -- re im }
  a F2/ a  a 80.0 F> SELECT { part }  \ exp(a) alone may overflow
  part FEXP b POLAR>  a 80.0 F> IF  part FEXP ZSCALE  THEN
  b SWAP b F0= SELECT
;

\ The natural logarithm, whose imaginary part is from -pi to pi.
: ZLN { a b -- re im }
  a FABS b FABS FMAX  a FABS b FABS FMIN  { larger smaller }
  larger 0.5 F>  larger 2.0 F<  AND IF
    smaller smaller  larger 1.0 F- larger 1.0 F+ F*  FMA FLNP1 F2/  \ the magnitude would round away what is past 1
  ELSE
    a b ZRANGE-FACTOR { factor }
    a b factor ZSCALE ZABS FLOG  factor FLOG F-
  THEN
  a b ZARG
;

\ The first number to the power of the second, by `ZLN`. Anything to the power of 0 is 1.
: Z** { a b c d -- re im }
  c d Z0= IF  1.0 0.0 EXIT  THEN
  a b Z0=  c F0> AND IF  0.0 0.0 EXIT  THEN
  a b ZLN c d Z* ZEXP
;

\ A number to the power of an integer, by repeated squaring.
: Z^N { a b n -- re im }
  1.0 0.0  a b  n 0< IF  1/Z  THEN  n ABS { bits }
  BEGIN  bits WHILE
    bits 1 AND IF  ZTUCK Z* ZSWAP  THEN
    Z^2  bits 1 RSHIFT TO bits
  REPEAT ZDROP
;

\ The hyperbolic sine.
: ZSINH { a b -- re im }  b FSINCOS { sine cosine }  a FSINH cosine F*  b  a FCOSH sine F*  b F0= SELECT ;

\ The hyperbolic cosine.
: ZCOSH { a b -- re im }  b FSINCOS { sine cosine }  a FCOSH cosine F*  a FTANH a FSINH b F0= SELECT sine F* ;

\ The sine.
: ZSIN ( a b -- re im )  I* ZSINH -I* ;

\ The cosine.
: ZCOS ( a b -- re im )  I* ZCOSH ;
