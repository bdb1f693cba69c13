\ Accumulators: filling, storing, masking, and working along their rows. A lane has four elements of each of
\ two rows, so a value for each row of a tile is two floats in each lane, written `upper lower` here.
\! precision f32

\ The upper of the lane's two rows. The lower is 8 further down.
: TILE-ROW ( -- n )  LANE 2 RSHIFT ;

\ The lane's first column. It also has those 1, 8 and 9 further on.
: TILE-COLUMN ( -- n )  LANE 3 AND 2* ;

\ An accumulator whose every element is `x`.
: TILE-FILL { x -- acc }  x x x x x x x x FLOATS>TILE ;

\ An accumulator of zeros.
: TILE-ZERO ( -- acc )  0.0 TILE-FILL ;

\ Multiplies each row by its own factor.
: TILE-ROW* { acc upper lower -- acc }
  acc TILE>FLOATS { a b c d e f g h }
  a upper F*  b upper F*  c lower F*  d lower F*  e upper F*  f upper F*  g lower F*  h lower F*  FLOATS>TILE
;

\ Adds to each row its own term.
: TILE-ROW+ { acc upper lower -- acc }
  acc TILE>FLOATS { a b c d e f g h }
  a upper F+  b upper F+  c lower F+  d lower F+  e upper F+  f upper F+  g lower F+  h lower F+  FLOATS>TILE
;

\ Multiplies every element by `factor`.
: TILE-SCALE ( acc factor -- acc )  DUP TILE-ROW* ;

\ Raises 2 to the power of every element.
: TILE-EXP2 ( acc -- acc )
  TILE>FLOATS { a b c d e f g h }
  a FEXP2  b FEXP2  c FEXP2  d FEXP2  e FEXP2  f FEXP2  g FEXP2  h FEXP2  FLOATS>TILE
;

\ The greatest of the lane's own elements in each of its rows. `ROW-GREATEST` finishes one or many of these.
: TILE-LANE-MAX ( acc -- upper lower )
  TILE>FLOATS { a b c d e f g h }
  a b FMAX e f FMAX FMAX  c d FMAX g h FMAX FMAX
;

\ The sum of the lane's own elements in each of its rows. `ROW-TOTAL` finishes one or many of these.
: TILE-LANE-SUM ( acc -- upper lower )
  TILE>FLOATS { a b c d e f g h }
  a b F+ e f F+ F+  c d F+ g h F+ F+
;

\ The greatest of a value among the four lanes that share a row.
: ROW-GREATEST ( f -- f )  DUP 1 SHFL-XOR FMAX  DUP 2 SHFL-XOR FMAX ;

\ The sum of a value over the four lanes that share a row.
: ROW-TOTAL ( f -- f )  DUP 1 SHFL-XOR F+  DUP 2 SHFL-XOR F+ ;

\ The greatest element of each row.
: TILE-ROW-MAX ( acc -- upper lower )  TILE-LANE-MAX  SWAP ROW-GREATEST  SWAP ROW-GREATEST ;

\ The sum of each row.
: TILE-ROW-SUM ( acc -- upper lower )  TILE-LANE-SUM  SWAP ROW-TOTAL  SWAP ROW-TOTAL ;

\ Keeps so many leading columns of each row, which may be none or all, and sets the others to `fill`.
: TILE-MASK { acc upper lower fill -- acc }
  acc TILE>FLOATS  upper TILE-COLUMN -  lower TILE-COLUMN -  { a b c d e f g h above below }
  a fill above 0 > SELECT  b fill above 1 > SELECT  c fill below 0 > SELECT  d fill below 1 > SELECT
  e fill above 8 > SELECT  f fill above 9 > SELECT  g fill below 8 > SELECT  h fill below 9 > SELECT
  FLOATS>TILE
;

\ Loads an accumulator from any array of floats. Its rows are `stride` elements apart, and start at even indices.
: TILE@ { addr stride -- acc }
  addr TILE-ROW stride * TILE-COLUMN + []+  DUP stride 8 * []+  { upper lower }
  upper []2@  lower []2@  upper 8 []+ []2@  lower 8 []+ []2@  FLOATS>TILE
;

\ Stores an accumulator to any array of floats. Its rows are `stride` elements apart, and start at even indices.
: TILE! { acc addr stride -- }
  addr TILE-ROW stride * TILE-COLUMN + []+  DUP stride 8 * []+  { upper lower }
  acc TILE>FLOATS  lower 8 []+ []2!  upper 8 []+ []2!  lower []2!  upper []2!
;

\ Stores the top left corner of an accumulator, `rows` by `columns`, with no demand on alignment.
: TILE-CORNER! { acc addr stride rows columns -- }
  acc TILE>FLOATS
  8 0 UNROLL DO
    TILE-ROW I 2 AND 4 * +  TILE-COLUMN I 1 AND + I 4 AND 2* +  { row column }
    7 ROLL DUP { x }
    row rows <  column columns <  AND IF  x addr row stride * column + []+ []!  THEN
  LOOP
  2DROP 2DROP 2DROP 2DROP
;
