\ Reductions and scans over a warp, for integers or floats. Every launched thread of the warp
\ must reach them. A block's last warp may have fewer than 32.

\ The number of threads in the block, along all three axes.
: BLOCK-THREADS ( -- n )  BDIM-X BDIM-Y * BDIM-Z * ;

\ The thread's index among all those of its block, x fastest.
: BLOCK-RANK ( -- n )  TID-Z BDIM-Y * TID-Y +  BDIM-X * TID-X + ;

\ Fetches `x` from the thread `distance` lanes up, and says whether it was launched. Lanes near the top of a
\ full warp may be told wrongly, which keeps the flag constant for most blocks: no reduction uses their values.
: FROM-LANE-ABOVE { x distance -- other flag }
  x distance SHFL-DOWN
  BLOCK-THREADS 31 AND 0=  BLOCK-RANK distance + BLOCK-THREADS <  OR
;

\ The sum of the warp's values. Every lane gets the same bits.
: WARP-SUM { x -- sum }
  FULL-WARP
  5 0 UNROLL DO
    x 16 I RSHIFT FROM-LANE-ABOVE { other launched }
    x other ANY+  x  launched SELECT TO x
  LOOP
  x 0 SHFL
;

\ The greatest of the warp's values. A NaN is passed on.
: WARP-MAX { x -- greatest }
  FULL-WARP
  5 0 UNROLL DO
    x 16 I RSHIFT FROM-LANE-ABOVE { other launched }
    x other ANYMAX  x  launched SELECT TO x
  LOOP
  x 0 SHFL
;

\ The least of the warp's values. A NaN is passed on.
: WARP-MIN { x -- least }
  FULL-WARP
  5 0 UNROLL DO
    x 16 I RSHIFT FROM-LANE-ABOVE { other launched }
    x other ANYMIN  x  launched SELECT TO x
  LOOP
  x 0 SHFL
;

\ The sum of the values of this lane and all those below it.
: WARP-SCAN { x -- sum }
  FULL-WARP
  5 0 UNROLL DO
    1 I LSHIFT { distance }
    x distance SHFL-UP x ANY+  x  LANE distance >= SELECT TO x
  LOOP
  x
;

\ The bitwise OR of the low halves of the warp's integers.
: WARP-OR32 ( x:u32 -- bits:u32 )
  \! ptx sm_80 redux.sync.or.b32 %bits, %x, -1;
  FULL-WARP
  5 0 UNROLL DO  DUP 16 I RSHIFT FROM-LANE-ABOVE AND OR  LOOP
  0 SHFL
;

\ The bitwise OR of the warp's integers.
: WARP-OR { n -- bits }  n WARP-OR32  n 32 RSHIFT WARP-OR32 32 LSHIFT  OR ;

\ The bitwise AND of the low halves of the warp's integers.
: WARP-AND32 ( x:u32 -- bits:u32 )
  \! ptx sm_80 redux.sync.and.b32 %bits, %x, -1;
  FULL-WARP
  5 0 UNROLL DO  DUP 16 I RSHIFT FROM-LANE-ABOVE INVERT OR AND  LOOP
  0 SHFL
;

\ The bitwise AND of the warp's integers.
: WARP-AND { n -- bits }  n WARP-AND32  n 32 RSHIFT WARP-AND32 32 LSHIFT  OR ;

\ The bitwise XOR of the low halves of the warp's integers.
: WARP-XOR32 ( x:u32 -- bits:u32 )
  \! ptx sm_80 redux.sync.xor.b32 %bits, %x, -1;
  FULL-WARP
  5 0 UNROLL DO  DUP 16 I RSHIFT FROM-LANE-ABOVE AND XOR  LOOP
  0 SHFL
;

\ The bitwise XOR of the warp's integers.
: WARP-XOR { n -- bits }  n WARP-XOR32  n 32 RSHIFT WARP-XOR32 32 LSHIFT  OR ;

\ Whether an integer or a float is a NaN: nothing else lies on both sides of zero.
: ANY-NAN? { number -- flag }  number 0 ANYMAX 1 LIKE 0<>  number 0 ANYMIN 1 LIKE 0<>  AND ;

\ Whether `x` ties with `greatest`, the `ANYMAX` of some values that include it. NaNs tie, and so do the two zeros.
: TIES-WITH-MAX? { x greatest -- flag }
  x ANY-NAN?
  x greatest ANYMIN 0 ANY+ 1 LIKE  greatest 0 ANY+ 1 LIKE  =  \ adding 0 clears the sign of a zero
  greatest ANY-NAN? SELECT
;

\ The greatest of the warp's values with its index, the least on a tie. A NaN is greater than any number.
: WARP-ARGMAX { x index -- x index }
  x  x WARP-MAX TIES-WITH-MAX? { ties }
  index $7FFFFFFFFFFFFFFF ties SELECT WARP-MIN { least }
  x  63  ties index least = AND BALLOT CLZ -  SHFL  least
;
