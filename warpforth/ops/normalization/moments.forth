\ The moments of a set of values are its count, its mean, and M2: the sum of its squared deviations from the mean.
\ Joining sets by their moments subtracts no large squares, so the variance keeps its digits.
\! include "../common/thread-groups.forth"

\ The moments of two sets together. The second is not empty.
: JOIN-MOMENTS { count mean m2 other-count other-mean other-m2 -- count mean m2 }
  count other-count F+  other-mean mean F-  { total gap }
  other-count total F/ gap F* { shift }
  total  mean shift F+  gap shift F* count F*  other-m2 F+ m2 F+
;

\ Joins the moments of every thread in a group of at most a warp. Every lane of the warp must reach it.
: GROUP-MOMENTS { count mean m2 -- count mean m2 }
  count LANES-SUM { total }
  count mean F* LANES-SUM  total 1.0 FMAX F/ { centre }
  total  centre  mean centre F- DUP count F* F* m2 F+ LANES-SUM
;
