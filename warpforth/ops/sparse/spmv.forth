\! kernel spmv -- Y = A X for a matrix in compressed sparse rows, which is checked as it is read
\! include block
\! include "../common/compensated-sums.forth"
\! type T f32
\! precision T
\! type OFFSET i32
\! type COLUMN i32
\! const GROUP-SIZE 8 -- the lanes that share a row: a power of two, up to 32
\! const RUN 0 -- unless 0, a block is one thread, which takes this many rows in turn
\! const ASSERTS FALSE -- whether a malformed matrix is a fault, for a launch whose ERRORS nobody would read
\! param INDPTR OFFSET[] strided -- where each row starts, and then where the last one ends
\! param INDICES COLUMN[ENTRIES] strided
\! param DATA T[ENTRIES] strided
\! param X T[COLUMNS] strided
\! param Y T[ROWS] strided
\! param ERRORS i32[] -- unless ASSERTS, its two elements are lowered to the first wrong position in INDPTR, and in INDICES
\! param ROWS i32
\! param COLUMNS i32
\! param ENTRIES i32
\! shared LEADERS u32[8] -- for each warp, a bit for each thread that leads a long row's group
\! grid RUN IF  ROWS RUN  ELSE  ROWS GROUP-SIZE * 256  THEN CEIL/ 1 MAX
\! block 1 256 RUN SELECT fixed
\! input ROWS 3
\! input INDPTR 0 2 2 3
\! input INDICES 0 2 1
\! input DATA 1 2 3
\! input X 10 20 30
\! input ERRORS 99 99
\! expect Y 70 0 60
\! expect ERRORS 99 99

\ A group of neighbouring lanes takes each row, so a warp reads consecutive entries. A row that would hold up
\ its warp is left until the others are done, and then the whole block takes it. A processor has no such gain from
\ a warp, since its gathers are no faster than single loads, so there one thread takes a run of rows.

GROUP-SIZE 32 * CONSTANT longest-for-a-group

: row-of ( thread -- row )  BID-X 256 * +  GROUP-SIZE / ;
: offset@ ( position -- n )  INDPTR SWAP []+ []@ ;
: report ( position array -- )  ASSERTS IF  2DROP FALSE ASSERT  ELSE  ERRORS[] ATOMIC-MIN DROP  THEN ;

: check-ends ( -- )
  0 offset@ IF  0 0 report  THEN
  ROWS offset@ ENTRIES <> IF  ROWS 0 report  THEN
;

: check-row { row -- }
  row offset@  row 1+ offset@  { start end }
  end start <  end ENTRIES >  OR IF  row 1+ 0 report  THEN
;

\ Whatever INDPTR holds, these are within the arrays.
: entries-of { row -- end start }  row 1+ offset@ 0 MAX ENTRIES MIN  row offset@ 0 MAX ENTRIES MIN ;

: add-entry { sum wrong entry -- sum' wrong' }
  entry INDICES[]@  entry DATA[]@  { column value }
  column COLUMNS U< { is-valid }
  value  is-valid IF  column X[]@  ELSE  0.0  THEN  sum FMA
  wrong  wrong entry MIN  is-valid SELECT
;

\ The first wrong entry is reported after the loop, so that nothing in the loop keeps its loads from overlapping.
: partial-sum { sum end start step -- sum' }
  sum ENTRIES  end start UNROLL +DO  I add-entry  step +LOOP { wrong }
  wrong ENTRIES < IF  wrong 1 report  THEN
;

: group-sum ( f -- sum )
  5 0 UNROLL DO  1 I LSHIFT GROUP-SIZE < IF  DUP 1 I LSHIFT SHFL-XOR F+  THEN  LOOP
;

: short-rows ( -- )
  TID-X row-of  TID-X GROUP-SIZE MOD  { row member }
  row ROWS < IF  row entries-of  ELSE  0 0  THEN { end start }
  end start - longest-for-a-group >  member 0= row ROWS < AND  { long leads }
  0.0  start end long SELECT  start member +  GROUP-SIZE partial-sum group-sum { sum }
  leads IF  row check-row  long 0= IF  sum row Y[]!  THEN  THEN
  long leads AND BALLOT  LANE 0= IF  DUP WARP-ID LEADERS[]!  THEN DROP
;

: long-row { row -- }
  row entries-of  CARRY-INTERVAL 256 *  { end start span }
  0.0 0.0  end start +DO  I span + end MIN  I TID-X +  256 partial-sum CARRY  span +LOOP
  F+ BLOCK-SUM { sum }
  TID-X 0= IF  sum row Y[]!  THEN
;

: long-rows { warp -- }
  warp LEADERS[]@ { left }
  BEGIN left WHILE
    63 left CLZ - { bit }
    warp 32 * bit + row-of long-row
    left 1 bit LSHIFT XOR TO left
  REPEAT
;

\ A branch that is never taken costs a processor nothing, so here a wrong entry is reported at once.
: serial-part { sum end start -- sum' }
  sum  end start +DO
    I INDICES[]@ { column }
    column COLUMNS U>= IF  I 1 report  LEAVE  THEN
    I DATA[]@  column X[]@  ROT FMA
  1 +LOOP
;

: serial-sum { end start -- sum }
  end start - CARRY-INTERVAL <= IF  0.0 end start serial-part EXIT  THEN
  0.0 0.0  end start +DO  0.0  I CARRY-INTERVAL + end MIN  I serial-part F+ CARRY  CARRY-INTERVAL +LOOP  F+
;

: run-of-rows ( -- )
  BID-X 1+ RUN * ROWS MIN  BID-X RUN * +DO
    I offset@  I 1+ offset@  { start end }
    start end U<=  end ENTRIES U<=  AND IF  end start serial-sum  I Y[]!  ELSE  I check-row  THEN
  LOOP
;

GLOBAL-ID 0= IF  check-ends  THEN
RUN IF  run-of-rows  ELSE  short-rows  BARRIER  8 0 DO  I long-rows  LOOP  THEN
