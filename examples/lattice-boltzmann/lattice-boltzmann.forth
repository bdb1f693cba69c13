\ A fluid on a periodic grid, by the lattice Boltzmann method. A cell has nine populations, each of which moves to one
\ neighbour in a step. Each population is a plane of its own, so that a warp reads and writes adjacent cells.
\! type T f32
\! precision T

\ Population `q` moves by (q MOD 3 - 1, q / 3 - 1), and so 8 - q is its opposite.
: across ( q -- dx )  3 MOD 1- ;
: down ( q -- dy )    3 / 1- ;
: opposite ( q -- q' )  8 SWAP - ;
: axis-weight ( d -- f )  IF  1.0 6.0 F/  ELSE  2.0 3.0 F/  THEN ;

\ What population `q` would be in a fluid of this density and velocity that had come to rest with itself.
: equilibrium { q density ux uy -- f }
  q across S>F ux F*  q down S>F uy F* F+ { along }
  along 4.5 3.0 FMA along 1.0 FMA  ux ux F* uy uy F* F+ 1.5 F* F-
  q across axis-weight F*  q down axis-weight F*  density F*
;

\ The density and the velocity of the populations in a private array.
: moments { cell -- density ux uy }
  0.0 0.0 0.0  9 0 UNROLL DO  { density x y }
    cell I []+ []@ { f }
    density f F+  I across S>F f x FMA  I down S>F f y FMA
  LOOP { density x y }
  density  x density F/  y density F/
;


\! kernel step -- streams each population in from its neighbour, and relaxes it toward equilibrium
\! param OLD T[9,H,W]
\! param NEW T[9,H,W]
\! param SOLID bool[H,W]
\! param VISCOSITY T
\! param PUSH T -- the acceleration along x
\! param H i32
\! param W i32
\! private CELL T[9]
\! grid W BDIM-X CEIL/  H BDIM-Y CEIL/
\! block 64 2
\ In a single cell at rest, the fluid meets itself and stays as it is.
\! input H 1
\! input W 1
\! input OLD 1 4 1  4 16 4  1 4 1
\! input VISCOSITY 0.1
\! expect NEW 1 4 1  4 16 4  1 4 1

: wrapped { n extent -- n' }  n 0< IF  extent 1-  ELSE  n extent = IF  0  ELSE  n  THEN THEN ;

\ A population that would come out of a solid is this cell's own, bounced back.
: arriving { q y x -- f }
  y q down - H wrapped  x q across - W wrapped { row column }
  row column SOLID[]@ IF  q opposite y x OLD[]@  ELSE  q row column OLD[]@  THEN
;

GLOBAL-ID-Y GLOBAL-ID-X { y x }
y H <  x W <  AND 0= IF  EXIT  THEN
y x SOLID[]@ IF  EXIT  THEN
9 0 UNROLL DO  I y x arriving  I CELL[]!  LOOP
CELL moments  VISCOSITY 3.0 0.5 FMA { density ux uy relaxation-time }
9 0 UNROLL DO
  I density  PUSH relaxation-time ux FMA  uy equilibrium
  I CELL[]@ F-  relaxation-time 1/F  I CELL[]@ FMA  I y x NEW[]!
LOOP


\! kernel start -- fills every cell with a fluid of density 1, which moves along x
\! param POPULATIONS T[9,H,W]
\! param SPEED T
\! param H i32
\! param W i32
\! grid W BDIM-X CEIL/  H
\! block 64
\! input H 1
\! input W 1
\! input SPEED 0.5
\! expect POPULATIONS 0.00694444 0.0694444 0.0902778 ... 0.0902778

GLOBAL-ID-X W < IF  9 0 UNROLL DO  I 1.0 SPEED 0.0 equilibrium  I BID-Y GLOBAL-ID-X POPULATIONS[]!  LOOP  THEN


\! kernel velocity -- the velocity in each cell, which is zero in a solid
\! param POPULATIONS T[9,H,W]
\! param SOLID bool[H,W]
\! param U T[H,W,2]
\! param H i32
\! param W i32
\! private CELL T[9]
\! grid W BDIM-X CEIL/  H
\! block 64
\! input H 1
\! input W 1
\! input POPULATIONS 0 0 0  0 1 2  0 1 0
\! expect U 0.5 0.25

BID-Y GLOBAL-ID-X { y x }
x W < IF
  9 0 UNROLL DO  I y x POPULATIONS[]@  I CELL[]!  LOOP
  y x SOLID[]@ IF  0.0 0.0  ELSE  CELL moments ROT DROP  THEN  y x 0 U[] []2!
THEN
