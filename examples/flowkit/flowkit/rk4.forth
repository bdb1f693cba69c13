\ Follows a point through a field of velocities, by the classical Runge-Kutta method of the fourth order.
\ The includer gives the field:  \! include "flowkit/rk4.forth" VELOCITY=wind

\! include "vec3.forth"
\! hook VELOCITY ( x y z t -- dx dy dz ) DROP VDROP  0.0 0.0 0.0 -- at a point and a time

\ Where a point is at the time t + h.
: RK4-STEP { x y z t h -- x y z }
  h 0.5 F* { half }
  x y z  t VELOCITY { k1x k1y k1z }
  x y z  k1x k1y k1z half VSCALE V+  t half F+ VELOCITY { k2x k2y k2z }
  x y z  k2x k2y k2z half VSCALE V+  t half F+ VELOCITY { k3x k3y k3z }
  x y z  k3x k3y k3z h VSCALE V+  t h F+ VELOCITY
  k1x k1y k1z V+  k2x k2y k2z k3x k3y k3z V+ 2.0 VSCALE V+
  h 6.0 F/ VSCALE  x y z V+
;

\ Where a point is after some steps of length h from the time t.
: RK4 { x y z t h steps -- x y z }
  x y z  steps 0 +DO  I S>F h t FMA  h RK4-STEP  LOOP
;
