\! kernel batch-moments-f64 -- the moments of parts of each channel of X, for a processor on which f64 is cheap
\! include warp
\! include "../common/strided-rows.forth"
\! type T f32
\! const AXES 1 -- the leading axes that have more than one element
\! const BY-COLUMNS FALSE -- whether the channels are X's columns, and not its rows
\! const THREADS 16
\! param X T[R0,R1,R2,R3,M,N] strided -- the leading axes are the samples
\! param MOMENTS f64[3,SAMPLE-SPLITS,ROW-SPLITS,CHANNELS] strided -- count, mean and M2
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param M i32
\! param N i32
\! param SAMPLE-SPLITS i32 -- the parts into which the samples are divided
\! param ROW-SPLITS i32 -- the parts into which each row is divided
\! param CHANNELS i32
\! param SAMPLES i32 -- for a part
\! param BREADTH i32 -- the columns for a part
\! param SHARE i32 -- the channels for a block
\! grid CHANNELS SHARE CEIL/  SAMPLE-SPLITS *  ROW-SPLITS
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input M 2
\! input N 2
\! input SAMPLE-SPLITS 1
\! input ROW-SPLITS 1
\! input CHANNELS 2
\! input SAMPLES 2
\! input BREADTH 2
\! input SHARE 2
\! input X 1 3  10 10  5 7  10 14
\! expect MOMENTS 4 4  4 11  20 12

\ A block is one vector. It adds up each value's distance from the first of its part, and the square of that. f64 holds
\ the square of any f32, and has digits to spare even if that first value is an outlier.

: X@ { sample row column -- f }  sample R1 R2 R3 AXES ROW-INDICES row column X[]@ ;
: deviate { sum squares gap -- sum' squares' }  sum gap F+  gap gap squares FMA ;

: store { count pivot sum squares channel split -- }
  sum count S>F F/ { offset }
  count S>F                          0 split BID-Y channel MOMENTS[]!
  pivot offset F+                    1 split BID-Y channel MOMENTS[]!
  squares sum offset F* F- 0.0 FMAX  2 split BID-Y channel MOMENTS[]!
;

\ Each thread has a channel to itself.
: column-moments { channel first end split -- }
  first 0 channel X@ { pivot }
  end first -  pivot  0.0 0.0  end first +DO  I 0 channel X@ pivot F- deviate  LOOP  channel split store
;

\ The threads share a channel.
: row-moments { channel first end split -- }
  BID-Y BREADTH * { left }
  left BREADTH + N MIN { right }
  right left - THREADS NEGATE AND left +  first channel left X@  { rest pivot }
  0.0 0.0  end first +DO
    rest left +DO  J channel I TID-X + X@ pivot F- deviate  THREADS +LOOP
    rest right < IF  rest TID-X + right < IF  I channel rest TID-X + X@ pivot F-  ELSE  0.0  THEN  deviate  THEN
  LOOP
  WARP-SUM SWAP WARP-SUM { squares sum }
  end first - right left - *  pivot sum squares  TID-X 0= IF  channel split store  ELSE  2DROP 2DROP  THEN
;

BID-X  CHANNELS SHARE CEIL/ /MOD  SWAP SHARE * { split low }
low SHARE + CHANNELS MIN  split SAMPLES *  { high first }
first SAMPLES +  R0 R1 * R2 * R3 * MIN { end }
BY-COLUMNS IF
  high low +DO  I TID-X + high < IF  I TID-X + first end split column-moments  THEN  THREADS +LOOP
ELSE
  high low +DO  I first end split row-moments  LOOP
THEN
