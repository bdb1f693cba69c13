\! kernel batch-statistics -- what normalises and weights each channel, from the moments of its parts
\! include "../common/thread-groups.forth"
\! include "scaling.forth"
\! type T f32
\! type TB f32
\! const GROUPED TRUE -- whether a channel may have several threads
\! param MOMENTS f32[CHANNELS,PARTS,5] optional -- from batch-moments.forth
\! param WIDE-MOMENTS f64[3,PARTS,CHANNELS] optional -- or from batch-moments-f64.forth
\! param WEIGHT T[CHANNELS] strided
\! param BIAS TB[CHANNELS] strided
\! param GAINS f32[CHANNELS] -- a factor on the values, chosen so that their statistics fit in f32
\! param MEAN f32[CHANNELS]
\! param RESIDUE f32[CHANNELS] -- the mean's rounding error
\! param SCALE f32[CHANNELS] -- WEIGHT over the root of the biased variance plus EPS
\! param SHIFT f32[CHANNELS] -- BIAS, so that the next launch is the same for any type of that
\! param CHANNELS i32
\! param PARTS i32
\! param EPS f32
\! private ROUNDED f32
\! grid CHANNELS BDIM-Y CEIL/
\! block 32 -- which no plan has, so that all their blocks share one variant
\! input CHANNELS 1
\! input PARTS 2
\! input MOMENTS 2 2 0 2 1  2 11 1 8 2
\! input WIDE-MOMENTS none
\! input WEIGHT 10
\! input BIAS 3
\! expect GAINS 1
\! expect MEAN 4
\! expect SCALE 4.472136
\! expect SHIFT 3

\ A thread group handles one channel, and its threads take the parts in turn. No part is empty. The parts are few enough
\ to join in f64, which holds the square of any f32.

: channel ( -- n )  BID-X BDIM-Y * TID-Y + ;

: field { part n -- f }
  MOMENTS? IF  channel part n MOMENTS[]@ EXIT  THEN
  WIDE-MOMENTS? IF  n part channel WIDE-MOMENTS[]@  ELSE  0.0  THEN
;

: part@ { part -- count mean m2 }
  WIDE-MOMENTS? IF  part 0 field  part 1 field  part 2 field  EXIT  THEN
  1.0 part 4 field F/ { unit }
  part 0 field  part 1 field part 2 field F+ unit F*  part 3 field unit F* unit F*
;

: own-sums ( -- pivot total sum squares )
  0 part@ DROP NIP { pivot }
  pivot  0.0 0.0 0.0  PARTS  TID-X 0 GROUPED SELECT  +DO  { total sum squares }
    I part@  SWAP pivot F-  { count m2 gap }
    total count F+  count gap sum FMA  count gap F* gap m2 FMA squares F+
  BDIM-X +LOOP
;

: store { pivot total sum squares -- }
  sum total F/ { offset }
  pivot offset F+  squares total F/ offset offset F* F- 0.0 FMAX EPS F+  { centre scatter }
  centre scatter GAIN-FOR { gain }
  gain  channel GAINS[]!
  centre gain F* ROUNDED []!  ROUNDED []@  channel MEAN[]!
  centre gain F* ROUNDED []@ F-  channel RESIDUE[]!
  scatter gain F* gain F* FRSQRT  channel WEIGHT[]@ F*  channel SCALE[]!
  channel BIAS[]@  channel SHIFT[]!
;

channel CHANNELS < IF  own-sums  ELSE  0.0 0.0 0.0 0.0  THEN
GROUPED IF  3 0 UNROLL DO  GROUP-SUM ROT  LOOP  THEN { pivot total sum squares }
channel CHANNELS <  TID-X 0=  AND IF  pivot total sum squares store  THEN
