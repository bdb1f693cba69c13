\ Compensated summation. A running sum loses more of each term as it grows, and in f32 stops growing at 2^24 terms.
\ So a long sum is kept in two floats: terms are added to a small part, which is carried into the total at intervals.

\ The steps of a loop from one carry to the next.
32 CONSTANT CARRY-INTERVAL

\ A sum, and what it lost in rounding. That is exact if `a` is the larger in size.
: FAST-TWO-SUM { a b -- sum lost }  a b F+  b OVER a F- F- ;

\ Adds the part to the total, and leaves as the new part what that lost. A total may become infinite, and stays so.
: CARRY ( total part -- total' part' )
  FAST-TWO-SUM { sum lost }
  sum  lost 0.0  lost FABS FINF F< SELECT
;

\ Whether a carry is due after this step of a loop, counted from 0.
: CARRY-DUE ( step -- flag )  1+ CARRY-INTERVAL 1- AND 0= ;

\ For a loop that is compiled both for long sums and for short ones, which leave the total unused.
: CARRY-IF-DUE { total part step is-long -- total' part' }
  total part  is-long IF  step CARRY-DUE IF  CARRY  THEN THEN
;

\ The whole sum, after such a loop.
: CARRIED-SUM { total part is-long -- sum }  part  is-long IF  total F+  THEN ;

\ Carries each of `count` parts into its total. Both are in private arrays.
: CARRY-EACH { totals parts count -- }
  count 0 UNROLL DO  totals I []+ []@  parts I []+ []@  CARRY  parts I []+ []!  totals I []+ []!  LOOP
;
