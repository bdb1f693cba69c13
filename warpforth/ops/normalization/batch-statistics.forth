\! kernel batch-statistics -- each channel's mean, and the scale that normalises and weights it, from the moments of its parts
\! include block
\! include "scaling.forth"
\! type T f32
\! param MOMENTS f32[CHANNELS,PARTS,5]
\! param WEIGHT T[CHANNELS] strided
\! param GAINS f32[CHANNELS] -- a factor on the values, chosen so that their statistics fit in f32
\! param MEAN f32[CHANNELS]
\! param RESIDUE f32[CHANNELS] -- the mean's rounding error
\! param SCALE f32[CHANNELS] -- WEIGHT over the root of the biased variance plus EPS
\! param CHANNELS i32
\! param PARTS i32
\! param EPS f32
\! private ROUNDED f32
\! grid CHANNELS
\! block 128 fixed
\! input CHANNELS 1
\! input PARTS 2
\! input MOMENTS 2 2 0 2 1  2 11 1 8 2
\! input WEIGHT 10
\! expect GAINS 1
\! expect MEAN 4
\! expect SCALE 4.472136

\ A block handles one channel, and its threads take the parts in turn. No part is empty. The parts are few enough
\ to join in f64, which holds the square of any f32.

: field { part n -- f }  BID-X part n MOMENTS[]@ ;

: part@ { part -- count mean m2 }
  1.0 part 4 field F/ { unit }
  part 0 field  part 1 field part 2 field F+ unit F*  part 3 field unit F* unit F*
;

0 part@ DROP NIP  BID-X WEIGHT[]@  { pivot weight }
0.0 0.0 0.0  PARTS TID-X +DO  { total sum squares }
  I part@  SWAP pivot F-  { count m2 gap }
  total count F+  count gap sum FMA  count gap F* gap m2 FMA squares F+
BDIM-X +LOOP
BLOCK-SUM ROT BLOCK-SUM ROT BLOCK-SUM { squares total sum }
TID-X 0= IF
  sum total F/ { offset }
  pivot offset F+  squares total F/ offset offset F* F- 0.0 FMAX EPS F+  { centre scatter }
  centre scatter GAIN-FOR { gain }
  gain  BID-X GAINS[]!
  centre gain F* ROUNDED []!  ROUNDED []@  BID-X MEAN[]!
  centre gain F* ROUNDED []@ F-  BID-X RESIDUE[]!
  scatter gain F* gain F* FRSQRT weight F*  BID-X SCALE[]!
THEN
