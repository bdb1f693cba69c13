\ The order in which argmax ranks floats.

\ Whether `x` is above `y`. As in NumPy, a NaN is above every number, and level with another NaN.
: FLOAT-BEATS { x y -- flag }  x y F<= 0=  y y F=  AND ;
