\! kernel attention-decode -- attention for a few rows against a long cache, which it reads once
\! precision f32 fast
\! include "attention-common.forth"
\! type T f32
\! type RESULT T -- f32 if there are several splits
\! type LENGTH i32
\! const D 4
\! const CAUSAL TRUE
\! const RAGGED FALSE
\! const LONG FALSE -- whether the sums are long enough to need carrying
\! const WIDTH 1 -- elements that move at once
\! const HEIGHT 4 -- rows for a block
\! const TEAM 4 -- neighbouring lanes that share a key: a power of two
\! const AHEAD 4 -- keys that a team fetches before it uses any
\! const TEAMS 128 TEAM /
\! const OWN D TEAM WIDTH * CEIL/ WIDTH * -- features for a lane
\! const FEATURES OWN TEAM *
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
\! shared TEAM-SUMS f32[TEAMS,HEIGHT,FEATURES]
\! shared TEAM-TOPS f32[TEAMS,HEIGHT]
\! shared TEAM-TOTALS f32[TEAMS,HEIGHT]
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
\! block TEAM TEAMS fixed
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

\ A block serves a few rows of one KV head. Its teams take the keys in turn, straight from global memory, and each
\ keeps a softmax of its own, with the features divided among its lanes. At the end the block merges them.

\ The feature at which the lane's own run, from its `n`th on, starts.
: feature ( n -- feature )  TEAM * TID-X WIDTH * + ;

: nth-key { start n -- key }  start n TEAMS * + TID-Y + ;

\ Takes the lane's features of a row. Those past the end stay zero.
: fetch { source target -- }
  OWN 0 UNROLL DO
    I feature D < IF  source I feature []+  target I []+  WIDTH []MOVE  THEN
    WIDTH +LOOP ;

: team-total ( f -- f )  TEAM 1- POPCOUNT 0 UNROLL +DO  DUP 1 I LSHIFT SHFL-XOR F+  LOOP ;

: score { row n -- f }
  0.0  OWN 0 UNROLL DO  row I QUERY[]@ n I KEY[]@ ROT FMA  LOOP
  team-total SCALE LOG2-E F* F* ;

: absorb { row start -- }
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

: publish { row -- }
  OWN 0 UNROLL DO  row I SUMS[]  TID-Y row I feature TEAM-SUMS[]  WIDTH []MOVE  WIDTH +LOOP
  TID-X 0= IF  row TOPS[]@ TID-Y row TEAM-TOPS[]!  row TOTALS[]@ TID-Y row TEAM-TOTALS[]!  THEN ;

: merge { row column | sum total -- mean log-weight }
  NO-SCORE  TEAMS 0 DO  I row TEAM-TOPS[]@ FMAX  LOOP { top }
  TEAMS 0 DO
    I row TEAM-TOPS[]@ top BASELINE F- FEXP2 { factor }
    I row column TEAM-SUMS[]@ factor sum FMA TO sum
    I row TEAM-TOTALS[]@ factor total FMA TO total
  LOOP
  sum total NORMALISER F*  top total LOG-WEIGHT ;

ROWS HEIGHT BLOCK-ROWS { head first }
head HEADS LENGTHS BATCH TK RAGGED FILLED-KEYS { filled }
filled TEAMS SPLIT-KEYS { start-key end }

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
  HEIGHT 0 UNROLL DO  I J absorb  LOOP
  LONG IF  I TEAMS AHEAD * / CARRY-DUE IF  FALSE carry-rows  THEN THEN
TEAMS AHEAD * +LOOP
LONG IF  TRUE carry-rows  THEN

HEIGHT 0 UNROLL DO  I publish  LOOP
BARRIER
ROWS first - HEIGHT MIN D *  TID-Y TEAM * TID-X + +DO
  I D /MOD { column row }
  row column merge { mean weight }
  mean  BID-Y head first row + column OUT[]!
  SPLITS 1 >  column 0=  AND IF  weight  BID-Y HEADS * head + ROWS * first + row + LOG-WEIGHTS[]!  THEN
128 +LOOP
head HEADS LENGTHS BATCH TK RAGGED CHECK-KV-LEN
