\! kernel elementwise -- Y is a hook's function of one to eight operands, each an array or a number
\! include activations
\! include "formulas.forth"
\! include "../common/strided-rows.forth"
\! const ARITY 2 -- the number of operands, which chooses the hook
\! const AXES 0 -- the leading axes that have more than one element
\! const BY-ROWS FALSE -- whether each block keeps to one row
\! const BACKWARDS FALSE -- whether the first block takes the last chunk
\! const REPEATED 0 -- a bit for each array that has one value for a whole row
\! const THREADS 128
\! const ITEMS 8 -- the elements of each array that a thread holds
\! const WIDTH 1 -- the elements in one load or store, which divides N
\! const CHUNK THREADS ITEMS *
\! hook OF-1 ( f -- f )
\! hook OF-2 F+
\! hook OF-3 F+ F+
\! hook OF-4 F+ F+ F+
\! hook OF-5 F+ F+ F+ F+
\! hook OF-6 F+ F+ F+ F+ F+
\! hook OF-7 F+ F+ F+ F+ F+ F+
\! hook OF-8 F+ F+ F+ F+ F+ F+ F+
\! hook BOTH-OF-3 SWIGLU-GRADIENTS -- gives Y and Y2, if there is a Y2
\! type WIDE f32 -- the type of the arithmetic
\! precision WIDE
\! type NUMBER WIDE
\! type T f32
\! type T1 f32
\! type T2 f32
\! type T3 f32
\! type T4 f32
\! type T5 f32
\! type T6 f32
\! type T7 f32
\! type T8 f32
\! param X1 T1[R0,R1,R2,R3,N] strided optional
\! param X2 T2[R0,R1,R2,R3,N] strided optional
\! param X3 T3[R0,R1,R2,R3,N] strided optional
\! param X4 T4[R0,R1,R2,R3,N] strided optional
\! param X5 T5[R0,R1,R2,R3,N] strided optional
\! param X6 T6[R0,R1,R2,R3,N] strided optional
\! param X7 T7[R0,R1,R2,R3,N] strided optional
\! param X8 T8[R0,R1,R2,R3,N] strided optional
\! param NUMBER-1 NUMBER optional
\! param NUMBER-2 NUMBER optional
\! param NUMBER-3 NUMBER optional
\! param NUMBER-4 NUMBER optional
\! param NUMBER-5 NUMBER optional
\! param NUMBER-6 NUMBER optional
\! param NUMBER-7 NUMBER optional
\! param NUMBER-8 NUMBER optional
\! param Y T[R0,R1,R2,R3,N] strided
\! param Y2 T[R0,R1,R2,R3,N] strided optional
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param LENGTH i64 -- N if BY-ROWS, and otherwise all the elements
\! private OPERANDS WIDE[8,ITEMS]
\! private RESULTS WIDE[2,WIDTH]
\! assert N WIDTH MOD 0= -- an access must not cross the end of a row
\! grid LENGTH CHUNK CEIL/  R0 R1 * R2 * R3 * 1 BY-ROWS SELECT *
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 3
\! input LENGTH 3
\! input X1 1 2 3
\! input X2 none
\! input NUMBER-2 10
\! input Y2 none
\! expect Y 11 12 13

\ The elements are numbered in one sequence, or BY-ROWS in one for each row, and a block handles a chunk of it.
\ So short rows leave no thread idle. A thread's items come in packs of WIDTH, and adjacent threads have adjacent packs.
\ It loads them all before it stores any result, so its loads overlap, and Y may be any of the inputs.

: turn ( -- n )  BACKWARDS IF  GDIM-X 1- BID-X - 0 MAX  ELSE  BID-X  THEN ;
: own-chunk ( -- chunk row )  turn  BY-ROWS IF  N CHUNK CEIL/ /MOD  ELSE  0  THEN ;
: position { slot -- n }  own-chunk DROP CHUNK *  slot THREADS * +  TID-X WIDTH * + ;

: is-inside ( slot -- flag )  position LENGTH < ;

\ A pack past the end stands for the thread's first, so that no branch comes between its loads.
: place { slot -- n }  slot position  slot IF  0 position  slot is-inside SELECT  THEN ;

\ The MIN changes nothing, but shows the compiler that the division needs only 32 bits.
: indices { slot -- i0 i1 i2 i3 column }
  slot place  AXES 0= BY-ROWS OR IF  own-chunk NIP  ELSE  LENGTH MIN N /MOD  THEN { column row }
  row R1 R2 R3 AXES ROW-INDICES column
;

: repeats ( operand -- flag )  REPEATED SWAP RSHIFT 1 AND ;
: column-for { column operand -- column' }  operand repeats IF  0  ELSE  column  THEN ;
: spread { x operand slot count -- }  count 0 UNROLL DO  x  operand slot I + OPERANDS[]!  LOOP ;

: take { from operand slot -- }
  operand repeats IF  from []@ operand slot WIDTH spread  ELSE  from  operand slot OPERANDS[]  WIDTH []MOVE  THEN
;

: take-numbers ( -- )
  NUMBER-1? IF  NUMBER-1 0 0 ITEMS spread  THEN
  NUMBER-2? IF  NUMBER-2 1 0 ITEMS spread  THEN
  NUMBER-3? IF  NUMBER-3 2 0 ITEMS spread  THEN
  NUMBER-4? IF  NUMBER-4 3 0 ITEMS spread  THEN
  NUMBER-5? IF  NUMBER-5 4 0 ITEMS spread  THEN
  NUMBER-6? IF  NUMBER-6 5 0 ITEMS spread  THEN
  NUMBER-7? IF  NUMBER-7 6 0 ITEMS spread  THEN
  NUMBER-8? IF  NUMBER-8 7 0 ITEMS spread  THEN
;

: fetch { slot -- }
  slot indices { a b c d column }
  X1? IF  a b c d column 0 column-for X1[]  0 slot take  THEN
  X2? IF  a b c d column 1 column-for X2[]  1 slot take  THEN
  X3? IF  a b c d column 2 column-for X3[]  2 slot take  THEN
  X4? IF  a b c d column 3 column-for X4[]  3 slot take  THEN
  X5? IF  a b c d column 4 column-for X5[]  4 slot take  THEN
  X6? IF  a b c d column 5 column-for X6[]  5 slot take  THEN
  X7? IF  a b c d column 6 column-for X7[]  6 slot take  THEN
  X8? IF  a b c d column 7 column-for X8[]  7 slot take  THEN
;

: compute { slot -- f f' }
  0 slot OPERANDS[]@  1 slot OPERANDS[]@  2 slot OPERANDS[]@  3 slot OPERANDS[]@  { a b c d }
  4 slot OPERANDS[]@  5 slot OPERANDS[]@  6 slot OPERANDS[]@  7 slot OPERANDS[]@  { e f g h }
  Y2? IF  a b c BOTH-OF-3 EXIT  THEN
  ARITY 1 = IF  a OF-1 0.0 EXIT  THEN
  ARITY 2 = IF  a b OF-2 0.0 EXIT  THEN
  ARITY 3 = IF  a b c OF-3 0.0 EXIT  THEN
  ARITY 4 = IF  a b c d OF-4 0.0 EXIT  THEN
  ARITY 5 = IF  a b c d e OF-5 0.0 EXIT  THEN
  ARITY 6 = IF  a b c d e f OF-6 0.0 EXIT  THEN
  ARITY 7 = IF  a b c d e f g OF-7 0.0 EXIT  THEN
  a b c d e f g h OF-8 0.0
;

: store { slot -- }
  slot indices { a b c d column }
  WIDTH 0 UNROLL DO  slot I + compute  1 I RESULTS[]!  0 I RESULTS[]!  LOOP
  0 0 RESULTS[]  a b c d column Y[]  WIDTH []MOVE
  Y2? IF  1 0 RESULTS[]  a b c d column Y2[]  WIDTH []MOVE  THEN
;

0 is-inside 0= IF  EXIT  THEN
take-numbers
ITEMS 0 UNROLL DO  I fetch  WIDTH +LOOP
ITEMS 0 UNROLL DO  I is-inside IF  I store  THEN  WIDTH +LOOP
