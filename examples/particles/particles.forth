\ Finds each particle's neighbours in the unit cube. The cube is cut into cells that are wider than the radius of the
\ search, so a particle need only look in the 27 cells around it. Sorting by cell puts those particles side by side.
\! record PARTICLE id i32 pos f64[3]
\! field neighbours i32 -- how many others are within the radius
\! field nearest i32 -- the id of the nearest of those, or -1
\! const THREADS 128

: coordinate { particle axis -- f }  particle PARTICLE.pos axis []+ []@ ;

\ A particle outside the cube counts as being in the nearest cell, which keeps the search right.
: cell-along { particle side axis -- n }  particle axis coordinate  side S>F F* F>S  0 MAX side 1- MIN ;
: cell-of { p side -- x y z }  p side 0 cell-along  p side 1 cell-along  p side 2 cell-along ;

\ Cells are numbered along x first.
: cell-number { x y z side -- n }  z side * y +  side * x + ;


\! kernel find-cells -- notes each particle's cell, and counts the particles in each
\! param PARTICLES PARTICLE[N]
\! param KEYS i32[N] -- the number of each one's cell
\! param COUNTS i32[SIDE SIDE * SIDE * 1+] -- starts as zeros. Cell c has element c+1, so the running sum gives its start
\! param SIDE i32 -- the cells along an edge of the cube
\! param N i32
\! grid N THREADS CEIL/
\! block THREADS
\! input SIDE 2
\! input PARTICLES  7 0.9 0.1 0.1 0 0   8 0.1 0.1 0.1 0 0   9 0.6 0.2 0.3 0 0
\! expect KEYS 1 0 1
\! expect COUNTS 0 1 2 0

GLOBAL-ID N < IF
  GLOBAL-ID PARTICLES[] SIDE cell-of SIDE cell-number { number }
  number GLOBAL-ID KEYS[]!
  1 number 1+ COUNTS[] ATOMIC+ DROP
THEN


\! kernel reorder -- copies the particles, whole, in the order that argsort gave
\! param PARTICLES PARTICLE[N]
\! param ORDER i64[N]
\! param SORTED PARTICLE[N]
\! param N i32
\! grid N THREADS CEIL/
\! block THREADS
\! input PARTICLES  7 0.9 0.1 0.1 0 0   8 0.1 0.1 0.1 0 0
\! input ORDER 1 0
\! expect SORTED    8 0.1 0.1 0.1 0 0   7 0.9 0.1 0.1 0 0

GLOBAL-ID N < IF  GLOBAL-ID ORDER[]@ PARTICLES[]  GLOBAL-ID SORTED[]  1 []MOVE  THEN


\! kernel search -- fills in `neighbours` and `nearest`, for particles that are sorted by cell
\! param PARTICLES PARTICLE[N]
\! param STARTS i64[SIDE SIDE * SIDE * 1+] -- the first particle of each cell, and then N
\! param SIDE i32
\! param RADIUS f64
\! param N i32
\! assert RADIUS SIDE S>F F* 1.0 F<  SIDE 1 = OR -- a cell is wider than the radius
\! grid N THREADS CEIL/
\! block THREADS
\! input SIDE 2
\! input RADIUS 0.45
\! input STARTS 0 1 3 3 3 3 3 3 3
\! input PARTICLES  8 0.2 0.1 0.1 0 0   7 0.9 0.1 0.1 0 0   9 0.6 0.1 0.1 0 0
\! expect PARTICLES 8 0.2 0.1 0.1 1 9   7 0.9 0.1 0.1 1 9   9 0.6 0.1 0.1 2 7

\ A thread has one particle. It writes two fields of its own while others read the rest, which is no race.

0 VALUE neighbours
-1 VALUE nearest
FINF FVALUE least  \ squared distance so far

: own ( -- particle )  GLOBAL-ID PARTICLES[] ;

: squared-distance { a b -- f }  0.0  3 0 DO  a I coordinate  b I coordinate F-  DUP F* F+  LOOP ;

: meet { other -- }
  own other squared-distance { d }
  d RADIUS RADIUS F* F<= IF
    1 +TO neighbours
    d least F< IF  d TO least  other PARTICLE.id []@ TO nearest  THEN
  THEN
;

\ The limit and the start of a loop over the cells next to `n` along one axis, and `n` itself.
: around { n -- limit start }  n 2 + SIDE MIN  n 1- 0 MAX ;

\ Cells that are adjacent along x hold one run of particles.
: search-row { limit start y z -- }
  limit y z SIDE cell-number STARTS[]@  start y z SIDE cell-number STARTS[]@
  +DO  I GLOBAL-ID <> IF  I PARTICLES[] meet  THEN  LOOP
;

GLOBAL-ID N < IF
  own SIDE cell-of { x y z }
  z around DO  y around DO  x around I J search-row  LOOP LOOP
  neighbours own PARTICLE.neighbours []!
  nearest own PARTICLE.nearest []!
THEN
