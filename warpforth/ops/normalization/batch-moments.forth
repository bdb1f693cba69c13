\! kernel batch-moments -- the moments of parts of each channel of X
\! precision f32 fast
\! include "moments.forth"
\! include "scaling.forth"
\! include "../common/compensated-sums.forth"
\! type T f32
\! const TEAM 32 -- the threads for a part
\! const TEAMS 4 -- the parts for a block
\! const WIDTH 1 -- the elements that move at once
\! param X T[] -- SAMPLES by CHANNELS by N
\! param MOMENTS f32[CHANNELS,GROUPS,CUTS,5] -- count, mean, what the mean lost in rounding, spread, and the values' gain
\! param SAMPLES i64
\! param CHANNELS i32
\! param N i64
\! param GROUPS i32 -- among which the samples are dealt
\! param CUTS i32 -- among which a row's stretches are dealt
\! param EPS f32
\! private HELD f32[WIDTH]
\! grid GROUPS CHANNELS * TEAMS CEIL/  CUTS
\! block TEAM TEAMS fixed
\! input SAMPLES 2
\! input CHANNELS 2
\! input N 2
\! input GROUPS 1
\! input CUTS 1
\! input X 1 3  10 10  5 7  10 14
\! expect MOMENTS 4 4 0 20 1  4 11 0 12 1

\ A row is one channel of one sample. Neighbouring teams have neighbouring rows, so loads are coalesced even
\ where a row is one element. A team takes every GROUPS-th sample, and every CUTS-th stretch of its row.

: pack-moments { pivot -- count mean spread }
  0.0  WIDTH 0 UNROLL DO  I HELD[]@ pivot F- F+  LOOP  1.0 WIDTH S>F F/ F* { mean }
  WIDTH S>F  mean  0.0  WIDTH 0 UNROLL DO  I HELD[]@ pivot F- mean F-  DUP ROT FMA  LOOP
;

: place { sample channel column -- addr }  sample CHANNELS * channel + N * column + X[] ;

\ The mean is kept as a pivot and an offset. The pivot follows it, so neither a large mean nor an outlier costs digits.
\ The spread is a compensated sum, as an outlier's square would swallow the others.
: own-moments { channel group gain -- pivot count offset spread }
  BID-Y TEAM * TID-X + WIDTH * { start }
  group GROUPS <  start N <  AND 0= IF  0.0 0.0 0.0 0.0 EXIT  THEN
  group channel start place []@ gain F*  0.0 0.0 0.0 0.0
  N start +DO
    SAMPLES group UNROLL +DO  { pivot count offset total spread }
      I channel J place  HELD WIDTH []MOVE  HELD WIDTH gain AMPLIFY
      count offset spread  pivot pack-moments JOIN-MOMENTS { count' offset' spread' }
      pivot offset' FAST-TWO-SUM  count' SWAP  total spread' FAST-TWO-SUM
    GROUPS +LOOP
  CUTS TEAM * WIDTH * +LOOP
  F+
;

\ Measuring from one of the values gives equal values their exact mean.
: part-moments { channel group gain -- mean count residue spread }
  channel group gain own-moments { pivot count offset spread }
  0 channel 0 place []@ gain F* { origin }
  pivot origin F- count F* LANES-SUM  count LANES-SUM 1.0 FMAX F/  origin F+ { mean }
  mean  count  pivot mean F- offset F+  spread TEAM-MOMENTS
;

: store { mean count residue spread gain channel group -- }
  group GROUPS <  TID-X 0=  AND IF
    count    channel group BID-Y 0 MOMENTS[]!
    mean     channel group BID-Y 1 MOMENTS[]!
    residue  channel group BID-Y 2 MOMENTS[]!
    spread   channel group BID-Y 3 MOMENTS[]!
    gain     channel group BID-Y 4 MOMENTS[]!
  THEN
;

BID-X TEAMS * TID-Y +  CHANNELS /MOD { channel group }
channel group 1.0 part-moments { mean count residue spread }
mean  spread count 1.0 FMAX F/ EPS F+  GAIN-FOR { gain }
gain 1.0 F<> ANY-TEAM IF  channel group gain part-moments  ELSE  mean count residue spread  THEN
gain channel group store
