\! kernel batch-moments -- the moments of parts of each channel of X
\! precision f32 fast
\! include "moments.forth"
\! include "scaling.forth"
\! include "../common/compensated-sums.forth"
\! include "../common/strided-rows.forth"
\! type T f32
\! const AXES 1 -- the leading axes that have more than one element
\! const WIDTH 1 -- the elements in one load or store
\! const PACKS 4 -- the loads that a thread makes at once
\! param X T[R0,R1,R2,R3,CHANNELS,N] strided -- the leading axes are the samples
\! param MOMENTS f32[CHANNELS,SAMPLE-SPLITS,ROW-SPLITS,5] strided -- count, mean, its rounding error, M2, and gain
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param CHANNELS i32
\! param N i32
\! param SAMPLE-SPLITS i32 -- the parts into which the samples are divided
\! param ROW-SPLITS i32 -- the parts into which each row is divided
\! param ALONG-ROWS bool -- whether those loads are from one row, and not from as many samples
\! param EPS f32
\! private HELD f32[PACKS,WIDTH]
\! grid SAMPLE-SPLITS CHANNELS * BDIM-Y CEIL/  ROW-SPLITS
\! block 32  4 2 WIDTH 1 > SELECT -- a GPU has separate code for this block, which only wide loads repay
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input CHANNELS 2
\! input N 2
\! input SAMPLE-SPLITS 1
\! input ROW-SPLITS 1
\! input X 1 3  10 10  5 7  10 14
\! expect MOMENTS 4 4 0 20 1  4 11 0 12 1

\ A row is one channel of one sample. Neighbouring groups have neighbouring rows, so loads are coalesced even
\ where a row is one element. A group, which is the threads along a block's x, computes one part: it steps
\ through the samples by SAMPLE-SPLITS, and through each row's chunks by ROW-SPLITS.

: pack-moments { pack pivot -- count mean m2 }
  0.0  WIDTH 0 UNROLL DO  pack I HELD[]@ pivot F- F+  LOOP  1.0 WIDTH S>F F/ F* { mean }
  WIDTH S>F  mean  0.0  WIDTH 0 UNROLL DO  pack I HELD[]@ pivot F- mean F-  DUP ROT FMA  LOOP
;

: place { sample channel column -- addr }  sample R1 R2 R3 AXES ROW-INDICES channel column X[] ;

: samples ( -- n )      R0 R1 * R2 * R3 * ;
: column-step ( -- n )  ROW-SPLITS BDIM-X * WIDTH * ;
: sample-span ( -- n )  SAMPLE-SPLITS  1 PACKS ALONG-ROWS SELECT * ;
: column-span ( -- n )  column-step  PACKS 1 ALONG-ROWS SELECT * ;

\ Where a thread's `pack` is, given its first, and whether that is inside X.
: locate { sample column pack -- sample' column' flag }
  0 SAMPLE-SPLITS ALONG-ROWS SELECT pack * sample +  column-step 0 ALONG-ROWS SELECT pack * column +  { down across }
  down across  pack 0=  down samples <  across N <  AND OR
;

\ The first pack stands for any that is outside, and then counts for nothing, so that no branch comes between the loads.
: fetch { sample channel column -- }
  PACKS 0 UNROLL DO
    sample column I locate { down across is-inside }
    down sample is-inside SELECT  channel  across column is-inside SELECT  place  I 0 HELD[]  WIDTH []MOVE
  LOOP
;

\ The mean is kept as a pivot and an offset. The pivot follows it, so neither a large mean nor an outlier costs digits.
\ M2 is a compensated sum, as an outlier's square would swallow the others.
: add-pack { pivot count offset total m2 pack is-inside -- pivot' count' offset' total' m2' }
  pack pivot pack-moments { size mean squares }
  count offset m2  size 0.0 is-inside SELECT  mean  squares 0.0 is-inside SELECT  JOIN-MOMENTS { count' offset' m2' }
  pivot offset' FAST-TWO-SUM  count' SWAP  total m2' FAST-TWO-SUM
;

: own-moments { channel split gain -- pivot count offset m2 }
  BID-Y BDIM-X * TID-X + WIDTH * { start }
  split SAMPLE-SPLITS <  start N <  AND 0= IF  0.0 0.0 0.0 0.0 EXIT  THEN
  split channel start place []@ gain F*  0.0 0.0 0.0 0.0
  samples split +DO
    N start +DO
      J I { sample column }
      sample channel column fetch  HELD PACKS WIDTH * gain APPLY-GAIN
      PACKS 0 UNROLL DO  I  sample column I locate NIP NIP  add-pack  LOOP
    column-span +LOOP
  sample-span +LOOP
  F+
;

\ Measuring from one of the values gives equal values their exact mean.
: part-moments { channel split gain -- mean count residue m2 }
  channel split gain own-moments { pivot count offset m2 }
  0 channel 0 place []@ gain F* { origin }
  pivot origin F- count F* LANES-SUM  count LANES-SUM 1.0 FMAX F/  origin F+ { mean }
  mean  count  pivot mean F- offset F+  m2 GROUP-MOMENTS
;

: store { mean count residue m2 gain channel split -- }
  split SAMPLE-SPLITS <  TID-X 0=  AND IF
    count    channel split BID-Y 0 MOMENTS[]!
    mean     channel split BID-Y 1 MOMENTS[]!
    residue  channel split BID-Y 2 MOMENTS[]!
    m2       channel split BID-Y 3 MOMENTS[]!
    gain     channel split BID-Y 4 MOMENTS[]!
  THEN
;

BID-X BDIM-Y * TID-Y +  CHANNELS /MOD { channel split }
channel split 1.0 part-moments { mean count residue m2 }
mean  m2 count 1.0 FMAX F/ EPS F+  GAIN-FOR { gain }
gain 1.0 F<> ANY-GROUP IF  channel split gain part-moments  ELSE  mean count residue m2  THEN
gain channel split store
