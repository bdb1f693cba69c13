\! kernel batch-moments -- the moments of parts of each channel of X, less the channel's first element
\! precision f32 fast
\! include "moments.forth"
\! type T f32
\! const TEAM 32 -- the threads for a part
\! const TEAMS 4 -- the parts for a block
\! const WIDTH 1 -- the elements that move at once
\! param X T[] -- SAMPLES by CHANNELS by N
\! param MOMENTS f32[CHANNELS,GROUPS,CUTS,3]
\! param SAMPLES i64
\! param CHANNELS i32
\! param N i64
\! param GROUPS i32 -- among which the samples are dealt
\! param CUTS i32 -- among which a row's stretches are dealt
\! private HELD f32[WIDTH]
\! grid GROUPS CHANNELS * TEAMS CEIL/  CUTS
\! block TEAM TEAMS fixed
\! input SAMPLES 2
\! input CHANNELS 2
\! input N 2
\! input GROUPS 1
\! input CUTS 1
\! input X 1 3  10 10  5 7  10 14
\! expect MOMENTS 4 3 20  4 1 12

\ A row is one channel of one sample. Neighbouring teams have neighbouring rows, so loads are coalesced even
\ where a row is one element. A team takes every GROUPS-th sample, and every CUTS-th stretch of its row.

: pack-moments { pivot -- count mean spread }
  0.0  WIDTH 0 UNROLL DO  I HELD[]@ pivot F- F+  LOOP  1.0 WIDTH S>F F/ F* { mean }
  WIDTH S>F  mean  0.0  WIDTH 0 UNROLL DO  I HELD[]@ pivot F- mean F-  DUP ROT FMA  LOOP
;

: own-moments { channel group -- count mean spread }
  channel N * X[]@ { pivot }
  0.0 0.0 0.0
  N  BID-Y TEAM * TID-X + WIDTH *  +DO
    SAMPLES group UNROLL +DO
      I CHANNELS * channel + N * J + X[]  HELD WIDTH []MOVE
      pivot pack-moments JOIN-MOMENTS
    GROUPS +LOOP
  CUTS TEAM * WIDTH * +LOOP
;

BID-X TEAMS * TID-Y +  CHANNELS /MOD { channel group }
group GROUPS < IF  channel group own-moments  ELSE  0.0 0.0 0.0  THEN
TEAM-MOMENTS { count mean spread }
group GROUPS <  TID-X 0=  AND IF
  count   channel group BID-Y 0 MOMENTS[]!
  mean    channel group BID-Y 1 MOMENTS[]!
  spread  channel group BID-Y 2 MOMENTS[]!
THEN
