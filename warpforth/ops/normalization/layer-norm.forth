\! kernel layer-norm -- brings each row of X to zero mean and unit variance, then weights and shifts its columns
\! precision f32
\! include "../common/thread-groups.forth"
\! include "../common/compensated-sums.forth"
\! include "scaling.forth"
\! type T f32
\! type TW f32
\! type TB f32
\! const GROUP-SIZE 32 -- the threads for a row
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- the elements of a chunk that each thread holds
\! const PACK 1 -- how many of a thread's items are adjacent in memory
\! const WIDTH 1 -- the elements in one load or store
\! const LONG FALSE -- whether the sums are long enough to need compensation
\! const CHUNK GROUP-SIZE ITEMS *
\! param X T[]
\! param WEIGHT TW[N]
\! param BIAS TB[N]
\! param Y T[]
\! param ROWS i64
\! param N i32
\! param EPS f32
\! private HELD f32[ITEMS]
\! private GAPS f32[ITEMS] -- the deviations from the mean
\! private COLUMNS f32[ITEMS] -- the weights and then the biases, to spare registers
\! grid 1  ROWS GROUPS CEIL/ 65535 MIN
\! block GROUP-SIZE GROUPS fixed
\! input ROWS 2
\! input N 2
\! input X 1 5  1000001 1000000
\! input WEIGHT 1 10
\! input BIAS 0 100
\! expect Y -1 110  1 90

\ A thread group handles a row, and the rows lie along the grid's y. A row of one chunk stays in the
\ group's registers, and so is read once. A group past the last row has a count of 0, and only joins in the sums.

: fetch ( chunk count held -- )  0.0 ITEMS PACK WIDTH ITEMS@ ;
: store ( held chunk count -- )  ITEMS PACK WIDTH ITEMS! ;
: fetch-values { from count gain -- }  from count HELD fetch  HELD ITEMS gain APPLY-GAIN ;
: refetch { from count gain -- }  N CHUNK > IF  from count gain fetch-values  THEN ;

: carry-sum ( total part column -- total' part' )  CHUNK / LONG CARRY-IF-DUE ;
: total ( -- f )  0.0  ITEMS 0 UNROLL DO  I HELD[]@ F+  LOOP ;
: average ( total part -- f )  LONG CARRIED-SUM GROUP-SUM N S>F F/ ;

: deviations { count mean -- sum squares }
  ITEMS 0 UNROLL DO  I HELD[]@ mean F-  0.0  I PACK SLOT>COLUMN count < SELECT  I GAPS[]!  LOOP
  0.0  ITEMS 0 UNROLL DO  I GAPS[]@ F+  LOOP
  0.0  ITEMS 0 UNROLL DO  I GAPS[]@ DUP ROT FMA  LOOP
;

\ The FMA keeps the product from fusing with the bias in some specializations and not in others.
: rescale { mean residue scale -- }
  ITEMS 0 UNROLL DO
    I HELD[]@ mean F- residue F- scale F*  I COLUMNS[]@ 0.0 FMA  I HELD[]!
  LOOP
;

: shift ( -- )  ITEMS 0 UNROLL DO  I COLUMNS[]@  I HELD[] +!  LOOP ;

\ The deviations from the mean would average to zero but for its rounding, so their average is its rounding error.
: moments { from count gain -- mean residue variance }
  0.0 0.0  N 0 +DO  from I []+  count I -  gain fetch-values  total F+  I carry-sum  CHUNK +LOOP  average { mean }
  0.0 0.0  0.0 0.0  N 0 +DO  { carried-sum sum carried-squares squares }
    from I []+  count I -  gain refetch  N I - mean deviations { own-sum own-squares }
    carried-sum  own-sum sum F+  I carry-sum
    carried-squares  own-squares squares F+  I carry-sum
  CHUNK +LOOP
  average  -ROT average  { mean-square residue }
  mean residue  residue FNEGATE residue mean-square FMA  0.0 FMAX  EPS gain SCALED-EPS F+
;

: write-row { from to count gain mean residue variance -- }
  variance FRSQRT { scale }
  N 0 +DO
    from I []+  count I -  gain refetch
    WEIGHT I []+  count I -  COLUMNS fetch  mean residue scale rescale
    BIAS I []+  count I -  COLUMNS fetch  shift
    HELD  to I []+  count I -  store
  CHUNK +LOOP
;

: normalize { from to count -- }
  from count 1.0 moments { mean residue variance }
  mean variance GAIN-FOR { gain }
  gain 1.0 F<> ANY-GROUP IF
    from to count gain  from count gain moments  write-row
  ELSE  \ a constant gain costs no multiplication
    from to count 1.0  mean residue variance  write-row
  THEN
;

ROWS BID-Y GROUPS * +DO
  I TID-Y + { row }
  X row N * []+  Y row N * []+  N 0 row ROWS < SELECT  normalize
GDIM-Y GROUPS * +LOOP
