\ A norm squares its values, and f32 cannot hold the square of one above 2^64 or below 2^-63. So where a variance
\ is out of range, the norm starts again with the values times a gain. The gain is a power of two, so it is exact.

: power-of-two ( n -- f )  S>F FEXP2 ;

\ The gain for values with this mean and variance, which includes eps. It is 1 if they are in range.
\ Only equal values have a tiny variance about a mean that is not small, and a gain would overflow them.
: GAIN-FOR { mean variance -- gain }
  96 power-of-two  1.0  variance -100 power-of-two F<  mean FABS -10 power-of-two F<  AND SELECT
  -82 power-of-two  variance 126 power-of-two F< SELECT
;

\ Scales eps to match values that have this gain. It does not underflow to zero, so equal values still give no NaN.
: SCALED-EPS { eps gain -- f }
  eps gain F* gain F* { scaled }
  scaled -126 power-of-two FMAX  scaled  gain 1.0 F<  eps 0.0 F>  AND SELECT
;

\ Multiplies `count` values in a private array by the gain.
: APPLY-GAIN { values count gain -- }  count 0 UNROLL DO  values I []+ []@ gain F*  values I []+ []!  LOOP ;
