\! kernel spmv -- Y = A X for a matrix in compressed sparse rows, which is checked as it is read
\! include block
\! include "../common/compensated-sums.forth"
\! type T f32
\! precision T
\! type SUM f32 -- f64 if T is
\! type OFFSET i32
\! type COLUMN i32
\! const GROUP-SIZE 8 -- the lanes that share a row: a power of two up to 32, or a whole block of 256
\! const SERIAL FALSE -- whether a block is one thread, which takes RUN rows in turn
\! const TINY 0 -- if SERIAL, the entries that are read for any row, or 0
\! const MAKES-PARTS FALSE -- whether this launch only fills PARTS, for the next
\! const ASSERTS FALSE -- whether a malformed matrix is a fault, for a launch whose ERRORS nobody would read
\! param INDPTR OFFSET[] strided -- where each row starts, and then where the last one ends
\! param INDICES COLUMN[ENTRIES] strided
\! param DATA T[ENTRIES] strided
\! param X T[COLUMNS] strided
\! param Y T[ROWS] strided
\! param ERRORS i32[] -- unless ASSERTS, lowered to the first wrong position in INDPTR, and in INDICES
\! param PARTS SUM[SEGMENTS,2] -- each segment's share of the huge rows at its start and at its end
\! param SEGMENTS i32 -- 0 if no row is to be divided
\! param SEGMENT i32 -- its entries. A row with more is huge.
\! param RUN i32
\! param ROWS i32
\! param COLUMNS i32
\! param ENTRIES i32
\! shared LEADERS u32[8] -- for each warp, a bit for each thread that leads a long row's group
\! shared PREFIXES SUM[TINY 1+]
\! assert SEGMENTS 0=  SEGMENTS SEGMENT * ENTRIES >=  OR -- the segments cover the entries
\! grid MAKES-PARTS IF  SEGMENTS  ELSE  ROWS  RUN 256 GROUP-SIZE / SERIAL SELECT  CEIL/  THEN  1 MAX
\! block 1 256 SERIAL SELECT fixed
\! input SEGMENTS 0
\! input SEGMENT 8192
\! input RUN 1
\! input ROWS 3
\! input INDPTR 0 2 2 3
\! input INDICES 0 2 1
\! input DATA 1 2 3
\! input X 10 20 30
\! input ERRORS 99 99
\! expect Y 70 0 60
\! expect ERRORS 99 99

\ A group of neighbouring lanes takes each row, so a warp reads consecutive entries. A row that would hold up
\ its warp is left until the others are done, and then the whole block takes it. One that would hold up the whole GPU
\ has been summed in segments by an earlier launch. A processor has no such gain from a warp, since its gathers are no
\ faster than single loads, so there one thread takes a run of rows.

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

: block-product { end start -- sum }
  CARRY-INTERVAL 256 * { span }
  0.0 0.0  end start +DO  I span + end MIN  I TID-X +  256 partial-sum CARRY  span +LOOP  F+ BLOCK-SUM ;

: huge? { end start -- flag }  end start - SEGMENT >  SEGMENTS 0>  AND ;

: sum-of-parts { end start -- sum }
  0.0  end SEGMENT CEIL/  start SEGMENT / TID-X +  +DO  I  start I SEGMENT * > 1 AND  PARTS[]@ F+  256 +LOOP
  BLOCK-SUM ;

: long-row { row -- }
  row entries-of  2DUP huge? IF  sum-of-parts  ELSE  block-product  THEN { sum }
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

: block-row ( -- )  BID-X ROWS < IF  TID-X 0= IF  BID-X check-row  THEN  BID-X long-row  THEN ;

\ The row that holds an entry. Each step leaves one of 256 parts of the rows.
: row-holding { entry -- row }
  0 ROWS BEGIN  DUP 1 > WHILE { first count }
    count 256 CEIL/ { step }
    TID-X step * count <  first TID-X step * + ROWS MIN offset@ entry <=  AND 1 AND BLOCK-SUM
    1- 0 MAX step * { skipped }
    first skipped +  count skipped - step MIN
  REPEAT DROP ;

\ The part of a row, if it is huge, that lies from `first` up to `limit`.
: part-of { row limit first -- sum }
  row entries-of { end start }
  end start huge? IF  end limit MIN  start first MAX  block-product  ELSE  0.0  THEN ;

: make-parts ( -- )
  BID-X SEGMENT *  DUP SEGMENT + ENTRIES MIN  { first limit }
  first row-holding  limit 1- row-holding  { head tail }
  head limit first part-of  tail head <> IF  tail limit first part-of  ELSE  0.0  THEN { head-part tail-part }
  TID-X 0= IF  head-part BID-X 0 PARTS[]!  tail-part BID-X 1 PARTS[]!  THEN ;

\ An atomic is a call, which would cost these loops their registers. So they only note that something is wrong.
FALSE VALUE is-malformed

: serial-entry { sum entry -- sum' }
  entry INDICES[]@ { column }
  column COLUMNS U< IF  entry DATA[]@  column >U32 X[]@  sum FMA  ELSE  TRUE TO is-malformed  sum  THEN ;

: serial-part { sum end start -- sum' }
  sum  start CARRY-INTERVAL + end MIN  start +DO  I serial-entry  LOOP ;

\ Four sums, so that no addition waits for the one before.
: serial-fours { end start -- sum }
  0.0 0.0 0.0 0.0  CARRY-INTERVAL 0 DO { a b c d }
    start I 4 * + >U32 { entry }
    entry 3 + end < 0= IF  a b c d LEAVE  THEN
    entry INDICES[]@  entry 1+ INDICES[]@  entry 2 + INDICES[]@  entry 3 + INDICES[]@  { p q r s }
    p COLUMNS U<  q COLUMNS U< AND  r COLUMNS U< AND  s COLUMNS U< AND 0= IF
      TRUE TO is-malformed  a b c d LEAVE
    THEN
    entry DATA[]@      p >U32 X[]@  a FMA   entry 1+ DATA[]@   q >U32 X[]@  b FMA
    entry 2 + DATA[]@  r >U32 X[]@  c FMA   entry 3 + DATA[]@  s >U32 X[]@  d FMA
  LOOP  F+ -ROT F+ F+ ;

: serial-sum { end start -- sum }
  end  end start - 3 AND -  { whole }
  0.0 0.0  whole start +DO  whole ENTRIES MIN I serial-fours F+ CARRY  CARRY-INTERVAL 4 * +LOOP
  end whole serial-part F+ ;

: short? { end start -- flag }  end start - CARRY-INTERVAL U<= ;

\ A processor cannot predict where a tiny row ends. So this goes on into the next rows, and then looks up the sum.
: tiny-sum { end start -- sum }
  0.0 0 PREFIXES[]!
  0.0  TINY 0 UNROLL +DO  start I + serial-entry  DUP I 1+ PREFIXES[]!  LOOP DROP
  end start - PREFIXES[]@ ;

: short-sum { end start -- sum }
  TINY 0>  end start - TINY U<= AND  start TINY + ENTRIES <= AND
  IF  end start tiny-sum  ELSE  0.0 end start serial-part  THEN ;

\ The rows before the first that is long or wrong. Their loop has few values to keep.
: serial-short-rows { limit first -- next }
  limit first +DO
    I 1+ offset@  I offset@  { end start }
    start end U<=  end ENTRIES U<= AND  end start short? AND 0= IF  I EXIT  THEN
    end start short-sum  I Y[]!
  LOOP  limit ;

: serial-rows { limit first -- }
  limit first +DO
    I 1+ offset@  I offset@  { end start }
    start end U<=  end ENTRIES U<= AND 0= IF  TRUE TO is-malformed  LEAVE  THEN
    end start short? IF  end start short-sum  ELSE  end start serial-sum  THEN  I Y[]!
  LOOP ;

: report-rows { limit first -- }
  limit first +DO
    I check-row
    I entries-of +DO  I INDICES[]@ COLUMNS U>= IF  I 1 report  LEAVE  THEN  LOOP
  LOOP ;

: run-of-rows ( -- )
  BID-X 1+ RUN * ROWS MIN  BID-X RUN *  { limit first }
  limit  limit first serial-short-rows  serial-rows
  is-malformed IF  limit first report-rows  THEN ;

: all-rows ( -- )
  GLOBAL-ID 0= IF  check-ends  THEN
  SERIAL IF  run-of-rows EXIT  THEN
  GROUP-SIZE 256 = IF  block-row  ELSE  short-rows  BARRIER  8 0 DO  I long-rows  LOOP  THEN ;

MAKES-PARTS IF  make-parts  ELSE  all-rows  THEN
