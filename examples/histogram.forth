\! kernel histogram -- adds to each bin how often its byte occurs
\! param BYTES u8[N]
\! param BINS i32[256]
\! param N i64
\! shared COUNTS i32[256]
\! grid N 4096 CEIL/ 1024 MIN
\! block 256 fixed
\! input N 100000
\! input BYTES 7 1 7 2 7 3 7 1
\ The rest of the bytes are zero.
\! expect BINS 99992 2 1 1 0 0 0 4

\ Atomics on shared memory are far cheaper than those on global memory. So each block counts its share of
\ the bytes by itself, and then each of its threads adds one of those counts to the result.

0 TID-X COUNTS[]!
BARRIER
N GLOBAL-ID +DO
  1  I BYTES[]@ COUNTS[]  ATOMIC+ DROP
BDIM-X GDIM-X * +LOOP
BARRIER
TID-X COUNTS[]@  TID-X BINS[]  ATOMIC+ DROP
