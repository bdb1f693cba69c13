\! kernel embedding-backward -- row v of SUMS is the sum of the rows of GRADIENT whose index is v
\! precision f32
\! include "../common/strided-rows.forth"
\! type T f32
\! type RESULT f32
\! type TI i64
\! const AXES 1
\! const RUN 1 -- the consecutive elements that a thread loads at once
\! const RUNS 1 -- for each thread
\! const TURNS 1 -- the rows of SUMS for each thread
\! const FAN-BITS 5 -- a node of the tree has 2^FAN-BITS children
\! const FILLS-TREE FALSE -- whether SUMS is the next level of the tree, and not the result
\! param GRADIENT T[R0,R1,R2,R3,WIDTH] strided
\! param SORTED TI[M] -- the indices, in order
\! param ORDER i64[M] -- the position of each
\! param STARTS i32[] -- as find-starts leaves them
\! param TREE f32[NODES,WIDTH] -- its levels, from the first up
\! param SUMS RESULT[ROWS,WIDTH]
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param M i32
\! param NODES i32
\! param ROWS i32
\! param WIDTH i32
\! param LEVELS i32 -- of the tree, that are filled
\! private TERMS f32[RUN]
\! private TOTALS f32[RUNS,RUN]
\! assert WIDTH RUN MOD 0= -- a row is a whole number of runs
\! grid ROWS BDIM-Y TURNS * CEIL/  WIDTH  BDIM-X RUNS * RUN * CEIL/ 65535 MIN
\! block 32 4
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 3
\! input M 3
\! input NODES 0
\! input ROWS 3
\! input WIDTH 2
\! input LEVELS 0
\! input GRADIENT 1 2  3 4  5 6
\! input SORTED 0 0 2
\! input ORDER 1 2 0
\! input STARTS 0 2 2
\! expect SUMS 8 10  0 0  1 2

\ The gradient's rows, in the order of their indices, are the leaves of a tree, so an index has a range of leaves. A node
\ whose leaves all have one index holds their sum. A range is then a few leaves at each end, a few nodes between those,
\ and so on up: however often an index repeats, no thread adds many terms, and their order depends on the indices alone.
\ A thread's y is its first row of SUMS, and its x its place along that.

1 FAN-BITS LSHIFT CONSTANT FAN

: column { left n -- column }  n BDIM-X * TID-X +  RUN *  left + ;

\ Past the end of a row its last run is read again, which spares the loops a branch.
: add-row { row left -- }
  RUNS 0 UNROLL DO
    row  left I column WIDTH RUN - MIN  []+  TERMS RUN []MOVE
    RUN 0 UNROLL DO  I TERMS[]@  J I TOTALS[] +!  LOOP
  LOOP
;

: leaf ( n -- addr )  ORDER[]@ $7FFFFFFF AND  R1 R2 R3 AXES ROW-INDICES  0 GRADIENT[] ;

\ The part of a range that whole nodes of the next level cover.
: middle { start end level -- from past }
  start FAN 1- + FAN NEGATE AND  end MIN  end  level LEVELS < SELECT { from }
  from  end FAN NEGATE AND from MAX
;

\ Number `n` of those in a range that are not in its middle.
: skipping { n from past -- n' }  n  n past + from -  n from < SELECT ;

: add-range { start end left -- }
  start end 0 middle { from past }
  end past - from +  start UNROLL +DO  I from past skipping leaf  left add-row  LOOP
  0 1 { first level }
  BEGIN  from past <  WHILE
    from FAN-BITS RSHIFT TO start  past FAN-BITS RSHIFT TO end
    start end level middle  TO past  TO from
    end past - from +  start UNROLL +DO  I from past skipping first +  0 TREE[]  left add-row  LOOP
    first  M level FAN-BITS * RSHIFT +  TO first  level 1+ TO level
  REPEAT
;

\ Leaves the totals at zero.
: store-totals { row left -- }
  RUNS 0 UNROLL DO
    left I column WIDTH < IF  I 0 TOTALS[]  row left I column SUMS[]  RUN []MOVE  THEN
    RUN 0 UNROLL DO  0.0 J I TOTALS[]!  LOOP
  LOOP
;

\ The constant length of these loops lets a GPU start many loads at once.
: add-children { node left -- }
  LEVELS 0= IF
    FAN 0 UNROLL DO  node FAN * I + leaf  left add-row  LOOP
  ELSE
    NODES  M LEVELS FAN-BITS * RSHIFT - { first }
    FAN 0 UNROLL DO  node FAN * I + first +  0 TREE[]  left add-row  LOOP
  THEN
;

: span ( -- columns )  BDIM-X RUNS * RUN * ;

: sum-node { node -- }
  LEVELS 1+ FAN-BITS * { bits }
  node bits LSHIFT SORTED[]@  node 1+ bits LSHIFT 1- SORTED[]@  = IF
    WIDTH  BID-Y span * +DO  node I add-children  node I store-totals  GDIM-Y span * +LOOP
  THEN
;

: sum-index { index -- }
  index STARTS[]@  index 1+ ROWS < IF  index 1+ STARTS[]@  ELSE  M  THEN { start end }
  WIDTH  BID-Y span * +DO  start end < IF  start end I add-range  THEN  index I store-totals  GDIM-Y span * +LOOP
;

BID-X BDIM-Y * TURNS * { top }
top BDIM-Y TURNS * +  ROWS MIN  top TID-Y + +DO  I FILLS-TREE IF  sum-node  ELSE  sum-index  THEN  BDIM-Y +LOOP
