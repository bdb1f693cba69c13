\! kernel attention-decode -- attention for a few rows against a long cache, which it reads once
\! precision f32 fast
\! include "attention-common.forth"
\! type T f32
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! const D 4
\! const CAUSAL TRUE
\! const RAGGED FALSE
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const WIDTH 1 -- the elements in one load or store
\! const HEIGHT 4 -- rows for a block
\! const GROUP-SIZE 4 -- neighbouring lanes that share a key: a power of two
\! const AHEAD 4 -- keys that a group fetches before it uses any
\! const GROUPS 128 GROUP-SIZE /
\! const OWN D GROUP-SIZE WIDTH * CEIL/ WIDTH * -- features for a lane
\! const FEATURES OWN GROUP-SIZE *
\! const CARRIES OWN 2 +
\! param QUERIES T[HEADS,ROWS,D]
\! param KEYS T[HEADS,CAPACITY,D]
\! param VALUES T[HEADS,CAPACITY,D]
\! param OUT RESULT[SPLITS,HEADS,ROWS,D]
\! param LOG-WEIGHTS f32[] -- for each row of OUT, if there are several splits
\! param LENGTHS LENGTH[BATCH] -- if RAGGED, the keys of each entry, up to TK
\! param BATCH i32
\! param HEADS i32
\! param ROWS i32
\! param CAPACITY i32
\! param SPLITS i32
\! param TQ i32
\! param TK i32
\! param SCALE f32
\! shared GROUP-SUMS f32[GROUPS,HEIGHT,FEATURES]
\! shared GROUP-TOPS f32[GROUPS,HEIGHT]
\! shared GROUP-TOTALS f32[GROUPS,HEIGHT]
\! private QUERY f32[HEIGHT,OWN]
\! private KEY T[AHEAD,OWN]
\! private VALUE T[AHEAD,OWN]
\! private SCORES f32[AHEAD]
\! private SUMS f32[HEIGHT,OWN]
\! private TOPS f32[HEIGHT]
\! private TOTALS f32[HEIGHT]
\! private CARRIED f32[HEIGHT,CARRIES]
\! private VISIBLE i32[HEIGHT]
\! grid HEADS ROWS HEIGHT CEIL/ *  SPLITS
\! block GROUP-SIZE GROUPS fixed
\! input BATCH 1
\! input HEADS 1
\! input ROWS 3
\! input CAPACITY 3
\! input SPLITS 1
\! input TQ 3
\! input TK 3
\! input SCALE 0.5
\! input QUERIES random
\! input KEYS ones
\! input VALUES arange
\ Equal keys get equal weights, so row r is the mean of the rows of VALUES from 0 to r.
\! expect OUT 0 1 2 3  2 3 4 5  4 5 6 7

\ A block handles a few rows of one KV head. Its groups take the keys in turn, straight from global memory, and each
\ keeps a softmax of its own, with the features divided among its lanes. At the end the block merges them.

\ The feature of the head at which the lane's `n`th feature lies, where `n` is a multiple of WIDTH.
: feature ( n -- feature )  GROUP-SIZE * TID-X WIDTH * + ;

: nth-key { start n -- key }  start n GROUPS * + TID-Y + ;

\ Loads the lane's features of a row. Features past the end stay zero.
: fetch { source target -- }
  OWN 0 UNROLL DO
    I feature D < IF  source I feature []+  target I []+  WIDTH []MOVE  THEN
    WIDTH +LOOP ;

: group-total ( f -- f )  GROUP-SIZE 1- POPCOUNT 0 UNROLL +DO  DUP 1 I LSHIFT SHFL-XOR F+  LOOP ;

: score { row n -- f }
  0.0  OWN 0 UNROLL DO  row I QUERY[]@ n I KEY[]@ ROT FMA  LOOP
  group-total SCALE LOG2-E F* F* ;

: accumulate { row start -- }
  row TOPS[]@ DUP { before }
  AHEAD 0 UNROLL DO
    row I score  NO-SCORE  start I nth-key row VISIBLE[]@ < SELECT  DUP I SCORES[]!  FMAX
  LOOP { top }
  top row TOPS[]!
  before top BASELINE F- FEXP2 { factor }
  row TOTALS[]@ factor F*  row TOTALS[]!
  OWN 0 UNROLL DO  row I SUMS[]@ factor F*  row I SUMS[]!  LOOP
  AHEAD 0 UNROLL DO
    start I nth-key row VISIBLE[]@ < IF
      I SCORES[]@ top BASELINE F- FEXP2 { weight }
      weight row TOTALS[] +!
      OWN 0 UNROLL DO  weight J I VALUE[]@ row I SUMS[]@ FMA  row I SUMS[]!  LOOP
    THEN
  LOOP ;

: carry-rows { is-last -- }
  HEIGHT 0 UNROLL DO  I 0 CARRIED[]  I TOPS[]@  I TOTALS[]  I 0 SUMS[] OWN  is-last CARRY-ROW  LOOP ;

: store-shared { row -- }
  OWN 0 UNROLL DO  row I SUMS[]  TID-Y row I feature GROUP-SUMS[]  WIDTH []MOVE  WIDTH +LOOP
  TID-X 0= IF  row TOPS[]@ TID-Y row GROUP-TOPS[]!  row TOTALS[]@ TID-Y row GROUP-TOTALS[]!  THEN ;

: merge { row column | sum total -- mean log-weight }
  NO-SCORE  GROUPS 0 DO  I row GROUP-TOPS[]@ FMAX  LOOP { top }
  GROUPS 0 DO
    I row GROUP-TOPS[]@ top BASELINE F- FEXP2 { factor }
    I row column GROUP-SUMS[]@ factor sum FMA TO sum
    I row GROUP-TOTALS[]@ factor total FMA TO total
  LOOP
  sum total NORMALISER F*  top total LOG-WEIGHT ;

ROWS HEIGHT BLOCK-ROWS { head first }
head HEADS LENGTHS BATCH TK RAGGED FILLED-KEYS { filled }
filled GROUPS SPLIT-KEYS { start-key end }

HEIGHT 0 UNROLL DO
  first I + ROWS 1- MIN { row }
  head row 0 QUERIES[]  I 0 QUERY[] fetch
  NO-SCORE I TOPS[]!  NO-SCORE I 0 CARRIED[]!
  row TQ filled CAUSAL VISIBLE-KEYS end MIN  I VISIBLE[]!
LOOP

end start-key +DO
  AHEAD 0 UNROLL DO
    J I nth-key end 1- MIN { nearest }
    head nearest 0 KEYS[]    I 0 KEY[] fetch
    head nearest 0 VALUES[]  I 0 VALUE[] fetch
  LOOP
  HEIGHT 0 UNROLL DO  I J accumulate  LOOP
  LONG IF  I GROUPS AHEAD * / CARRY-DUE IF  FALSE carry-rows  THEN THEN
GROUPS AHEAD * +LOOP
LONG IF  TRUE carry-rows  THEN

HEIGHT 0 UNROLL DO  I store-shared  LOOP
BARRIER
ROWS first - HEIGHT MIN D *  TID-Y GROUP-SIZE * TID-X + +DO
  I D /MOD { column row }
  row column merge { mean weight }
  mean  BID-Y head first row + column OUT[]!
  SPLITS 1 >  column 0=  AND IF  weight  BID-Y HEADS * head + ROWS * first + row + LOG-WEIGHTS[]!  THEN
128 +LOOP
head HEADS LENGTHS BATCH TK RAGGED CHECK-KV-LEN
