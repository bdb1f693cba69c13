\ Compensated summation. A running sum loses more of each term as it grows, and in f32 stops growing at 2^24 terms.
\ So a long sum is kept in two floats: terms are added to a small part, which is carried into the total at intervals.

\ The steps of a loop from one carry to the next.
32 CONSTANT CARRY-INTERVAL

\ A sum and its rounding error, which is exact if `a` has the larger magnitude.
: FAST-TWO-SUM { a b -- sum lost }  a b F+  b OVER a F- F- ;

\ Adds the part to the total, and leaves the addition's rounding error as the new part. An infinite total stays so.
: CARRY ( total part -- total' part' )
  FAST-TWO-SUM { sum lost }
  sum  lost 0.0  lost FABS FINF F< SELECT
;

\ Whether a carry is due after this step of a loop, counted from 0.
: CARRY-DUE ( step -- flag )  1+ CARRY-INTERVAL 1- AND 0= ;

\ Carries each of `count` parts into its total. Both are in private arrays.
: CARRY-EACH { totals parts count -- }
  count 0 UNROLL DO  totals I []+ []@  parts I []+ []@  CARRY  parts I []+ []!  totals I []+ []!  LOOP
;
