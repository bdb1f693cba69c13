\! kernel batch-norm -- brings each channel of X to zero mean and unit variance, then weights and shifts it
\! precision f32
\! include "../common/thread-groups.forth"
\! type T f32
\! type TW f32
\! type TB f32
\! type TM f32
\! type TV f32
\! const ITEMS 8 -- the elements of a chunk that each thread holds
\! const WIDTH 1 -- the elements in one load or store
\! const REFINED FALSE -- whether GAINS and RESIDUE are read
\! param X T[]
\! param WEIGHT TW[CHANNELS]
\! param BIAS TB[CHANNELS]
\! param GAINS TM[CHANNELS] -- the factor on the values from which the statistics were taken
\! param MEAN TM[CHANNELS]
\! param RESIDUE TM[CHANNELS] -- the mean's rounding error
\! param VARIANCE TV[CHANNELS]
\! param Y T[]
\! param ROWS i64
\! param CHANNELS i32
\! param N i64
\! param EPS f32
\! private HELD f32[ITEMS]
\! grid N 128 ITEMS * CEIL/  ROWS 65535 MIN
\! block 128
\! input ROWS 2
\! input N 2
\! input X 1 5  10 20
\! input WEIGHT 1 3
\! input BIAS 0 100
\! input MEAN 3 10
\! input VARIANCE 4 25
\! expect Y -1 1  100 106

\ A row is one channel of one sample. The grid's x cuts a row into chunks, and the rows lie along its y.

: residue@ { channel -- f }  REFINED IF  channel RESIDUE[]@  ELSE  0.0  THEN ;

\ A value's distance from a huge mean may overflow, unless both are halved.
: statistics { channel -- gain centre scale }
  channel MEAN[]@  channel VARIANCE[]@ EPS F+ FRSQRT  { centre scale }
  REFINED IF  channel GAINS[]@ centre scale EXIT  THEN
  0.5 1.0  centre FABS 1e30 F> SELECT { gain }
  gain  centre gain F*  scale 2.0 F*  scale  gain 1.0 F< SELECT
;

: rescale { channel -- }
  channel statistics  channel WEIGHT[]@ F*  channel residue@  channel BIAS[]@  { gain centre scale lost shift }
  ITEMS 0 UNROLL DO  I HELD[]@ gain centre FNEGATE FMA lost F-  scale shift FMA  I HELD[]!  LOOP
;

BID-X BDIM-X * ITEMS * { start }
ROWS  BID-Y BDIM-Y * TID-Y +  +DO
  I N * start +  N start -  { at count }
  X at []+ count  HELD 0.0  ITEMS WIDTH WIDTH ITEMS@
  I CHANNELS MOD rescale
  HELD  Y at []+ count  ITEMS WIDTH WIDTH ITEMS!
GDIM-Y BDIM-Y * +LOOP
