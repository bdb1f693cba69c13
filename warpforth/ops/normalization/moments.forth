\ The moments of a set of values are its count, its mean, and the sum of its squared deviations from that mean.
\ Joining sets by their moments subtracts no large squares, so the variance keeps its digits.
\! include "../common/thread-groups.forth"

\ The moments of two sets together. The second is not empty.
: JOIN-MOMENTS { count mean spread count2 mean2 spread2 -- count mean spread }
  count count2 F+  mean2 mean F-  { total gap }
  count2 total F/ gap F* { shift }
  total  mean shift F+  gap shift F* count F*  spread2 F+ spread F+
;

\ The moments of all the sets that a team of at most a warp has. Every lane of the warp must reach it.
: TEAM-MOMENTS { count mean spread -- count mean spread }
  count LANES-SUM { total }
  count mean F* LANES-SUM  total 1.0 FMAX F/ { centre }
  total  centre  mean centre F- DUP count F* F* spread F+ LANES-SUM
;
