\! kernel elementwise -- Y is a hook's function of the elements of one to eight arrays
\! precision f32
\! include activations
\! include "../common/thread-groups.forth"
\! const ARITY 2 -- the number of arrays that are read, which chooses the hook
\! const ITEMS 8 -- the elements of each array that a thread holds
\! const WIDTH 1 -- the elements in one load or store
\! hook OF-1 ( f -- f )
\! hook OF-2 F+
\! hook OF-3 F+ F+
\! hook OF-4 F+ F+ F+
\! hook OF-5 F+ F+ F+ F+
\! hook OF-6 F+ F+ F+ F+ F+
\! hook OF-7 F+ F+ F+ F+ F+ F+
\! hook OF-8 F+ F+ F+ F+ F+ F+ F+
\! type T f32
\! type T1 f32
\! type T2 f32
\! type T3 f32
\! type T4 f32
\! type T5 f32
\! type T6 f32
\! type T7 f32
\! type T8 f32
\! param X1 T1[]
\! param X2 T2[]
\! param X3 T3[]
\! param X4 T4[]
\! param X5 T5[]
\! param X6 T6[]
\! param X7 T7[]
\! param X8 T8[]
\! param Y T[]
\! param LENGTH i64
\! private OPERANDS f32[8,ITEMS]
\! private RESULTS f32[ITEMS]
\! grid LENGTH 128 ITEMS * CEIL/
\! block 128 fixed
\! input LENGTH 3
\! input X1 1 2 3
\! input X2 10 20 30
\! expect Y 11 22 33

\ A block handles one chunk. A thread loads its items of every array before it stores any result, so its loads
\ overlap, and Y may be any of the inputs.

: start ( -- n )      BID-X BDIM-X * ITEMS * ;
: remaining ( -- n )  LENGTH start - ;

: fetch { array n -- }
  n ARITY < IF  array start []+  remaining  n 0 OPERANDS[]  0.0 ITEMS WIDTH WIDTH ITEMS@  THEN
;

: result { slot -- f }
  0 slot OPERANDS[]@  1 slot OPERANDS[]@  2 slot OPERANDS[]@  3 slot OPERANDS[]@  { a b c d }
  4 slot OPERANDS[]@  5 slot OPERANDS[]@  6 slot OPERANDS[]@  7 slot OPERANDS[]@  { e f g h }
  ARITY 1 = IF  a OF-1 EXIT  THEN
  ARITY 2 = IF  a b OF-2 EXIT  THEN
  ARITY 3 = IF  a b c OF-3 EXIT  THEN
  ARITY 4 = IF  a b c d OF-4 EXIT  THEN
  ARITY 5 = IF  a b c d e OF-5 EXIT  THEN
  ARITY 6 = IF  a b c d e f OF-6 EXIT  THEN
  ARITY 7 = IF  a b c d e f g OF-7 EXIT  THEN
  a b c d e f g h OF-8
;

X1 0 fetch  X2 1 fetch  X3 2 fetch  X4 3 fetch  X5 4 fetch  X6 5 fetch  X7 6 fetch  X8 7 fetch
ITEMS 0 UNROLL DO
  I WIDTH SLOT>COLUMN remaining < IF
    I WIDTH + I UNROLL DO  I result  I RESULTS[]!  LOOP
  THEN
WIDTH +LOOP
RESULTS  Y start []+  remaining  ITEMS WIDTH WIDTH ITEMS!
