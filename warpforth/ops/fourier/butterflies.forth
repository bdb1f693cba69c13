\ Fourier transforms of a few points on the stack. Each takes its points in order, and leaves their spectrum in order.
\! include "roots.forth"

: DFT-2 { a b c d -- sum-re sum-im difference-re difference-im }  a b c d Z+  a b c d Z- ;

\ Adds a real multiple of the top number to the one below it.
: ADD-SCALED { a b c d factor -- re im }  c factor a FMA  d factor b FMA ;

\ Points k and -k of a spectrum, from the sums of their terms with cosines and with sines.
: MIRRORED ( cosines-re cosines-im sines-re sines-im -- re im re' im' )  -I* DFT-2 ;

: DFT-3 { x0 y0 x1 y1 x2 y2 }
  x1 y1 x2 y2 DFT-2 { a b c d }
  x0 y0 a b Z+
  x0 y0 a b -0.5 ADD-SCALED  c d 0.8660254037844386 ZSCALE  MIRRORED
;

: DFT-4 { x0 y0 x1 y1 x2 y2 x3 y3 }
  x0 y0 x2 y2 DFT-2 { a b c d }
  x1 y1 x3 y3 DFT-2 -I* { e f g h }
  a b e f Z+  c d g h Z+  a b e f Z-  c d g h Z-
;

\ The cosines and sines of fifths of a turn, and of sevenths.
0.30901699437494745 CONSTANT COS-1/5  0.9510565162951535 CONSTANT SIN-1/5
-0.8090169943749475 CONSTANT COS-2/5  0.5877852522924731 CONSTANT SIN-2/5
0.6234898018587335 CONSTANT COS-1/7   0.7818314824680298 CONSTANT SIN-1/7
-0.2225209339563144 CONSTANT COS-2/7  0.9749279121818236 CONSTANT SIN-2/7
-0.9009688679024191 CONSTANT COS-3/7  0.4338837391175581 CONSTANT SIN-3/7

: DFT-5 { x0 y0 x1 y1 x2 y2 x3 y3 x4 y4 }
  x1 y1 x4 y4 DFT-2 { a1 b1 c1 d1 }
  x2 y2 x3 y3 DFT-2 { a2 b2 c2 d2 }
  x0 y0 a1 b1 Z+ a2 b2 Z+
  x0 y0  a1 b1 COS-1/5 ADD-SCALED  a2 b2 COS-2/5 ADD-SCALED
  c1 d1 SIN-1/5 ZSCALE  c2 d2 SIN-2/5 ADD-SCALED  MIRRORED { x4' y4' }
  x0 y0  a1 b1 COS-2/5 ADD-SCALED  a2 b2 COS-1/5 ADD-SCALED
  c1 d1 SIN-2/5 ZSCALE  c2 d2 SIN-1/5 FNEGATE ADD-SCALED  MIRRORED
  x4' y4'
;

: DFT-7 { x0 y0 x1 y1 x2 y2 x3 y3 x4 y4 x5 y5 x6 y6 }
  x1 y1 x6 y6 DFT-2 { a1 b1 c1 d1 }
  x2 y2 x5 y5 DFT-2 { a2 b2 c2 d2 }
  x3 y3 x4 y4 DFT-2 { a3 b3 c3 d3 }
  x0 y0 a1 b1 Z+  a2 b2 a3 b3 Z+  Z+
  x0 y0  a1 b1 COS-1/7 ADD-SCALED  a2 b2 COS-2/7 ADD-SCALED  a3 b3 COS-3/7 ADD-SCALED
  c1 d1 SIN-1/7 ZSCALE  c2 d2 SIN-2/7 ADD-SCALED  c3 d3 SIN-3/7 ADD-SCALED  MIRRORED { x6' y6' }
  x0 y0  a1 b1 COS-2/7 ADD-SCALED  a2 b2 COS-3/7 ADD-SCALED  a3 b3 COS-1/7 ADD-SCALED
  c1 d1 SIN-2/7 ZSCALE  c2 d2 SIN-3/7 FNEGATE ADD-SCALED  c3 d3 SIN-1/7 FNEGATE ADD-SCALED  MIRRORED { x5' y5' }
  x0 y0  a1 b1 COS-3/7 ADD-SCALED  a2 b2 COS-1/7 ADD-SCALED  a3 b3 COS-2/7 ADD-SCALED
  c1 d1 SIN-3/7 ZSCALE  c2 d2 SIN-1/7 FNEGATE ADD-SCALED  c3 d3 SIN-2/7 ADD-SCALED  MIRRORED
  x5' y5'  x6' y6'
;

: DFT-8 { x0 y0 x1 y1 x2 y2 x3 y3 x4 y4 x5 y5 x6 y6 x7 y7 }
  x0 y0 x2 y2 x4 y4 x6 y6 DFT-4 { a0 b0 a1 b1 a2 b2 a3 b3 }
  x1 y1 x3 y3 x5 y5 x7 y7 DFT-4 6 SIXTEENTHS { c3 d3 } -I* { c2 d2 } 2 SIXTEENTHS { c0 d0 c1 d1 }
  a0 b0 c0 d0 Z+  a1 b1 c1 d1 Z+  a2 b2 c2 d2 Z+  a3 b3 c3 d3 Z+
  a0 b0 c0 d0 Z-  a1 b1 c1 d1 Z-  a2 b2 c2 d2 Z-  a3 b3 c3 d3 Z-
;
