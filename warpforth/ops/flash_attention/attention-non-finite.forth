\ Keeps a NaN or an infinity among the values from the rows that do not see its key. A weight of zero would not cancel
\ it, so it is replaced by zero, and the rows that do see it get a NaN in that feature at the end.
\! precision f32
\! const HEIGHT 64 -- the block's rows
\! const COLUMNS 64
\! const WORDS COLUMNS 32 CEIL/
\! hook SEES ( row key -- flag ) 2DROP TRUE
\! const FROM-KEY-0 FALSE -- whether a row that sees a key sees all those before it, which takes less memory
\! shared FIRST-BAD-KEYS i32[COLUMNS] -- if so, the first key whose value is not finite in each feature
\! shared SPOILT u32[HEIGHT,WORDS] -- and if not, a bit for each result that is to be a NaN
\! shared IS-SPOILT i32 -- whether a result of the block is not finite

$7FFFFFFF CONSTANT NO-KEY

: is-finite ( f -- flag )  FABS FINF F< ;

: fill-together { addr count x -- }  count  TID-Y BDIM-X * TID-X +  +DO  x addr I []+ []!  BDIM-X BDIM-Y * +LOOP ;

: spoil-rows { features key column -- }
  HEIGHT LANE +DO  I key SEES IF  features I column 32 / SPOILT[] ATOMIC-OR DROP  THEN  32 +LOOP
;

: is-spoilt-at { row column -- flag }
  FROM-KEY-0 IF  row column FIRST-BAD-KEYS[]@ SEES  ELSE  row column 32 / SPOILT[]@ column 31 AND RSHIFT 1 AND  THEN
;

\ All the block's threads call this, and then need a barrier.
: NONE-SPOILT ( -- )
  FROM-KEY-0 IF  FIRST-BAD-KEYS COLUMNS NO-KEY fill-together  ELSE  SPOILT HEIGHT WORDS * 0 fill-together  THEN
;

\ A warp calls this with 32 neighbouring features of a key's value. `column`, a multiple of 32, is the first.
: MADE-FINITE { x key column -- x' }
  x is-finite 0= { is-bad }
  FROM-KEY-0 IF
    is-bad IF  key column LANE + FIRST-BAD-KEYS[] ATOMIC-MIN DROP  THEN
  ELSE
    is-bad BALLOT ?DUP IF  key column spoil-rows  THEN
  THEN
  0.0 x is-bad SELECT
;

: RESTORE-NAN { x row column -- x' }  FINF FINF F-  x  row column is-spoilt-at SELECT ;

\ A kernel in block tiles looks at no value unless it finds a result that is not finite.

\ The block's first warpgroup calls this, before it sends anything.
: EXPECT-FINITE ( -- )  TID-X 0= IF  FALSE IS-SPOILT []!  THEN ;

: NOTE-NON-FINITE ( sum -- )  ROW-SUM EACH  DUP is-finite 0= IF  TRUE IS-SPOILT ATOMIC-OR DROP  THEN  ENDEACH DROP ;

\ Whether the block must run again. All of its threads call this. The shuffle shows ptxas that a warp's lanes agree.
: NEEDS-RETRY ( -- flag )  BARRIER  IS-SPOILT []@ 0 SHFL  DUP IF  NONE-SPOILT BARRIER  THEN ;
