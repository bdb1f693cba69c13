\ Random numbers from Philox4x32-10, which keeps no state: a result depends only on `seed` and `n`. Give each draw
\ an `n` of its own, such as its element's index. Draws that share both are not independent.

\ Four random 32-bit numbers. `seed` is the key, and `low` and `high` are the halves of the counter, low words first.
: PHILOX128 { seed low high -- u0 u1 u2 u3 }
  seed >U32  seed 32 RSHIFT { key0 key1 }
  low >U32  low 32 RSHIFT  high >U32  high 32 RSHIFT
  10 0 UNROLL DO
    { u0 u1 u2 u3 }
    u0 $D2511F53 *  u2 $CD9E8D57 * { product0 product2 }
    product2 32 RSHIFT u1 XOR  key0 I $9E3779B9 * + XOR >U32  product2 >U32
    product0 32 RSHIFT u3 XOR  key1 I $BB67AE85 * + XOR >U32  product0 >U32
  LOOP
;

\ Four random 32-bit numbers. `seed` is the key, and `n` is the low half of the counter, whose high half is 0.
: PHILOX ( seed n -- u0 u1 u2 u3 )  0 PHILOX128 ;

\ A random float from 0 up to, but not including, 1, with the same bits on every device. Its binary digits are the
\ first 53 of `PHILOX`'s `u0` and `u1`, or the first 24 under `precision f32`.
: RANDOM-UNIFORM ( seed n -- f )
  53 24  1.0 F>BITS 32 RSHIFT SELECT { digits }  \ only an f64 has bits in the high half
  PHILOX 2DROP  SWAP 32 LSHIFT OR  64 digits - RSHIFT S>F
  1.0 1 digits LSHIFT S>F F/ F*
;

\ A random float from the normal distribution with mean 0 and variance 1, by the Box-Muller transform. It is always
\ finite. Devices may differ in its last bits, since it uses `FLOG`.
: RANDOM-NORMAL ( seed n -- f )
  PHILOX { u0 u1 u2 u3 }
  u0 31 LSHIFT u1 2/ OR 1 OR S>F  1.0842021724855044e-19 F* { fraction }  \ in (0, 1]: that is 2^-63
  u2 32 LSHIFT u3 OR S>F  1.0842021724855044e-19 PI F* 0.5 F* F* { angle }  \ within a right angle of 0
  \ The sine is its Taylor series: `FSIN` is ready for any angle, which costs a GPU local memory and f64.
  angle angle F* { square }
  1.9572941063391263e-20  square -8.22063524662433e-18 FMA  square 2.8114572543455206e-15 FMA
  square -7.647163731819816e-13 FMA  square 1.6059043836821613e-10 FMA  square -2.505210838544172e-8 FMA
  square 2.7557319223985893e-6 FMA  square -1.984126984126984e-4 FMA  square 8.333333333333333e-3 FMA
  square -0.16666666666666666 FMA  square 1.0 FMA  angle F*
  fraction FLOG FABS 2.0 F* FSQRT F*
;
