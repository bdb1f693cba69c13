\! kernel swap-axes -- Y is X with its first two axes exchanged: tokens for heads, or back
\! precision f32
\! param X f32[OUTER,INNER,D]
\! param Y f32[INNER,OUTER,D]
\! param OUTER i32
\! param INNER i32
\! param D i32
\! grid OUTER INNER
\! block 32
\! input OUTER 2
\! input INNER 3
\! input D 2
\! input X arange
\! expect Y 0 1  6 7   2 3  8 9   4 5  10 11

D TID-X +DO  BID-X BID-Y I X[]@  BID-Y BID-X I Y[]!  BDIM-X +LOOP
