\! kernel batch-statistics -- each channel's mean and biased variance, from what batch-moments found
\! precision f32
\! include "moments.forth"
\! type T f32
\! param X T[]
\! param MOMENTS f32[CHANNELS,PARTS,3]
\! param MEAN f32[CHANNELS]
\! param RESIDUE f32[CHANNELS] -- what the mean lost in rounding
\! param VARIANCE f32[CHANNELS]
\! param CHANNELS i32
\! param PARTS i32
\! param N i64 -- the distance in X from one channel to the next
\! grid CHANNELS
\! block 128 fixed
\! input CHANNELS 1
\! input PARTS 2
\! input X 1
\! input MOMENTS 2 1 2  2 5 2
\! expect MEAN 4
\! expect VARIANCE 5

\ A block serves one channel, and its threads deal out the parts, none of which is empty.

: part@ { part -- count mean spread }
  BID-X part 0 MOMENTS[]@  BID-X part 1 MOMENTS[]@  BID-X part 2 MOMENTS[]@
;

0.0 0.0 0.0  PARTS TID-X +DO  I part@ JOIN-MOMENTS  BDIM-X +LOOP
TEAM-MOMENTS { count offset spread }
TID-X 0= IF
  BID-X N * X[]@ { pivot }
  pivot offset F+ { centre }
  centre  BID-X MEAN[]!
  pivot centre F- offset F+  BID-X RESIDUE[]!
  spread count F/  BID-X VARIANCE[]!
THEN
