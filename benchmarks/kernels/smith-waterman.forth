\! kernel smith-waterman -- the score of the best local alignment of each query with its reference
\! include warp
\! const MATCH 2
\! const MISMATCH -1
\! const GAP 1
\! param QUERIES u8[PAIRS,32]
\! param REFERENCES u8[PAIRS,N]
\! param SCORES i32[PAIRS]
\! param PAIRS i32
\! param N i32
\! assert PAIRS 4 MOD 0= -- a block takes four pairs
\! grid PAIRS 4 /
\! block 32 4 fixed

\ A warp takes a pair, and a lane a row of its table. Each lane is one column behind the lane above it.
BID-X 4 * TID-Y + { pair }
pair TID-X QUERIES[]@ { letter }
0 0 0 { score diagonal best }
N 31 + 0 DO
  score 1 SHFL-UP  0  TID-X SELECT { above }
  I TID-X - { column }
  column 0 N WITHIN IF
    MATCH MISMATCH  pair column REFERENCES[]@ letter =  SELECT  diagonal +
    above score MAX GAP -  MAX  0 MAX  TO score
    best score MAX TO best
  THEN
  above TO diagonal
LOOP
best WARP-MAX { highest }
TID-X 0= IF  highest pair SCORES[]!  THEN
