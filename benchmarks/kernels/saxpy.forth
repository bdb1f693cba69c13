\! kernel saxpy -- Y = A X + Y
\! precision f32
\! param A f32
\! param X f32[N]
\! param Y f32[N]
\! param N i64
\! grid N 256 CEIL/
\! block 256

GLOBAL-ID N < IF
  A GLOBAL-ID X[]@ F*  GLOBAL-ID Y[]@ F+  GLOBAL-ID Y[]!
THEN
