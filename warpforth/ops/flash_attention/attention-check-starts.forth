\! kernel attention-check-starts -- faults unless the starts of packed sequences are in order, and within their tokens
\! type START i32
\! param Q-STARTS START[N]
\! param K-STARTS START[N]
\! param N i32
\! param Q-TOKENS i32
\! param K-TOKENS i32
\! grid N 128 CEIL/
\! block 128
\! input Q-TOKENS 5
\! input K-TOKENS 9
\! input Q-STARTS 0 2 2 5
\! input K-STARTS 1 4 8 8
\! expect Q-STARTS 0 2 2 5

\ The thread's own start, and whether it is right. One that is past the tokens does not make the next one wrong.
: own { starts tokens -- start flag }
  starts GLOBAL-ID []+ []@ { start }
  GLOBAL-ID IF  starts GLOBAL-ID 1- []+ []@  ELSE  0  THEN { previous }
  previous tokens <= IF  previous 0 MAX  ELSE  0  THEN { least }
  start  start least >=  start tokens <=  AND ;

GLOBAL-ID N < IF
  Q-STARTS Q-TOKENS own ASSERT" `q_starts` has a start that is outside `q` or out of order"
  K-STARTS K-TOKENS own ASSERT" `k_starts` has a start that is outside `k` or out of order"
THEN
