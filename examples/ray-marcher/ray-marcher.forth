\! kernel ray-marcher -- draws a ball in a ring on a tiled floor, with soft shadows
\! precision f32
\! param IMAGE f32[H,W,3]
\! param ANGLE f32 -- of the camera, about the scene
\! param H i32
\! param W i32
\! grid W BDIM-X CEIL/  H BDIM-Y CEIL/
\! block 16 8
\! input H 360
\! input W 640
\! input ANGLE 0.6
\! expect IMAGE 0.75790 0.82820 0.93170 ... 0.56913 0.60209 0.64690

\ Each thread follows the ray of one pixel. A point, a direction or a colour is three floats on the stack, and y is up.

: scaled { x y z s -- x' y' z' }  x s F*  y s F*  z s F* ;
: dot { a b c x y z -- f }        a x F*  b y F* F+  c z F* F+ ;
: unit { x y z -- x' y' z' }      x y z  x y z x y z dot FRSQRT scaled ;
: along { x y z dx dy dz t -- x' y' z' }  dx t x FMA  dy t y FMA  dz t z FMA ;
: mix { r g b r' g' b' share -- r" g" b" }  r g b  r' r F-  g' g F-  b' b F-  share along ;

\ A shape is its distance from a point.
: ball { x y z -- d }  x  y 1.0 F-  FHYPOT z FHYPOT  0.8 F- ;
: ring { x y z -- d }
  y 1.0 F- { height }
  x 0.96 F* height 0.28 F* F+  z FHYPOT 1.5 F-  height 0.96 F* x 0.28 F* F-  FHYPOT  0.18 F-
;
: objects { x y z -- d }  x y z ball  x y z ring FMIN ;
: scene { x y z -- d }    x y z objects  y FMIN ;

40.0 CONSTANT far
: sun ( -- x y z )  0.48 0.8 -0.36 ;

\ How far a ray goes. It can always step by the distance to the nearest shape.
: march { x y z dx dy dz -- t }
  0.0  160 0 DO  { t }
    x y z dx dy dz t along scene { d }
    d t 2e-4 F* F<  t far F>  OR IF  t EXIT  THEN
    t d F+
  LOOP
;

: normal { x y z -- nx ny nz }
  x 0.01 F+ y z scene  x 0.01 F- y z scene F-
  x y 0.01 F+ z scene  x y 0.01 F- z scene F-
  x y z 0.01 F+ scene  x y z 0.01 F- scene F-  unit
;

\ The share of the sun that a point sees. A ray that only just misses a shape is in its half shadow.
: sunlit { x y z -- share }
  1.0  65 1 DO
    I S>F 0.06 F* { t }
    x y z sun t along objects  7.0 F* t F/  FMIN
  LOOP
  0.0 1.0 FCLAMP
;

: paint { x y z -- r g b }
  y  x y z objects F< IF
    x FLOOR z FLOOR F+ 2.0 FMOD F0= IF  0.8 0.78 0.72  ELSE  0.32 0.36 0.42  THEN
  ELSE
    x y z ball  x y z ring F< IF  0.85 0.16 0.08  ELSE  0.95 0.65 0.12  THEN
  THEN
;

: shade { x y z dx dy dz -- r g b }
  x y z normal  x y z sunlit { nx ny nz share }
  nx ny nz sun dot 0.0 FMAX share F* { direct }
  sun dx dy dz -1.0 along unit  nx ny nz dot 0.0 FMAX 60.0 F**  direct F* { gleam }
  x y z paint  ny 0.08 0.14 FMA direct 0.85 F* F+ scaled  1.0 1.0 1.0 gleam mix
;

: sky { dy -- r g b }  0.75 0.82 0.9  0.2 0.4 0.8  dy 4.0 F* 0.0 1.0 FCLAMP mix ;

: turned { x y z -- x' y z' }  ANGLE FSINCOS { s c }  x c F* z s F* F+  y  z c F* x s F* F- ;

\ The camera looks a little downward, along z before it is turned.
: direction { row column -- dx dy dz }
  column 2* 1+ W - S>F H S>F F/  H row 2* 1+ - S>F H S>F F/  { right up }
  right  up 0.96 F* 0.7 F-  up 0.28 F* 2.4 F+  unit turned
;

: colour { row column -- r g b }
  0.0 2.3 -4.8 turned  row column direction { x y z dx dy dz }
  x y z dx dy dz march { t }
  t far F> IF  dy sky EXIT  THEN
  x y z dx dy dz t along  dx dy dz shade  dy sky  1.0 t t F* -0.004 F* FEXP F-  mix
;

\ The root stands for a screen's gamma.
: show { f row column channel -- }  f FSQRT 1.0 FMIN  row column channel IMAGE[]! ;

GLOBAL-ID-Y GLOBAL-ID-X { row column }
row H <  column W <  AND IF
  row column colour { r g b }
  r row column 0 show  g row column 1 show  b row column 2 show
THEN
