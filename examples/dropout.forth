\! kernel dropout -- zeroes each element with probability P, and scales the others so that the mean is kept
\! precision f32
\! include random
\! param X f32[N]
\! param Y f32[N]
\! param N i64
\! param P f32
\! param SEED i64
\! assert P 0.0 F>= P 1.0 F<= AND -- P is a probability
\! grid N BDIM-X CEIL/
\! block 256
\! input N 1000
\! input X arange
\! input P 0.2
\! input SEED 2027
\! expect Y 0 1.25 2.5 0 0 6.25 7.5 8.75 0 11.25 12.5 0 ... 0 1241.25 1242.5 0 1245 1246.25 1247.5 1248.75

\ An element's draw depends only on the seed and its index. So the result has the same bits on every device and
\ for every block, and a backward pass needs only the seed to find the mask again.
GLOBAL-ID N < IF
  SEED GLOBAL-ID RANDOM-UNIFORM P F>= { kept }
  GLOBAL-ID X[]@ 1.0 P F- F/  0.0  kept SELECT  GLOBAL-ID Y[]!
THEN
