\! kernel attention-combine -- merges the results of attention over several splits of the keys
\! precision f32 fast
\! include "attention-common.forth"
\! type T f32
\! param PARTS f32[SPLITS,ROWS,D]
\! param LOG-WEIGHTS f32[SPLITS,ROWS]
\! param OUT T[ROWS,D]
\! param SPLITS i32
\! param ROWS i32
\! param D i32
\! grid ROWS
\! block D 32 CEIL/ 32 * 256 MIN
\! input SPLITS 2
\! input ROWS 1
\! input D 2
\! input PARTS 1 2  6 7
\! input LOG-WEIGHTS 2 0
\! expect OUT 2 3

\ A block handles one row, and each of its threads one feature. Each part is a mean already, so the
\ whole is the mean of the parts, by their weights.

NO-SCORE  SPLITS 0 +DO  I BID-X LOG-WEIGHTS[]@ FMAX  LOOP  BASELINE { top }

D TID-X +DO
  0.0 0.0  SPLITS 0 UNROLL +DO  { sum total }
    I BID-X LOG-WEIGHTS[]@ top F- FEXP2 { weight }
    I BID-X J PARTS[]@ weight sum FMA  total weight F+
  LOOP
  NORMALISER F*  BID-X I OUT[]!
BDIM-X +LOOP
