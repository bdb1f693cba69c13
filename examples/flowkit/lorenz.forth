\! kernel lorenz -- follows each point through the Lorenz system, for the time STEPS * H
\! include "flowkit/vec3.forth"
\! include "flowkit/rk4.forth" VELOCITY=convection
\! const SIGMA 10.0
\! const BETA 8.0 3.0 F/
\! param POINTS f64[N,3] -- moved in place
\! param N i32
\! param RHO f64
\! param H f64 -- the length of a step
\! param STEPS i32
\! grid N 128 CEIL/
\! block 128
\! input N 2
\! input POINTS 1 1 1  -5 0 20
\! input RHO 28
\! input H 0.0005
\! input STEPS 2000
\! expect POINTS -9.3785700109 -8.3570337884 29.362325337  -0.57816629332 -1.0474572784 9.8661863198

: convection { x y z _t -- dx dy dz }
  y x F- SIGMA F*
  RHO z F- x F*  y F-
  x y F*  BETA z F* F-
;

\ Each thread follows one point, which stays in registers from the first step to the last.
GLOBAL-ID N < IF
  GLOBAL-ID 0 POINTS[] { point }
  point V@  0.0 H STEPS RK4  point V!
THEN
