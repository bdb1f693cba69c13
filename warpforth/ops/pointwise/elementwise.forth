\! kernel elementwise -- Y is a hook's function of one to eight operands, each an array or a number
\! include activations
\! include "formulas.forth"
\! include "../common/transposition.forth"
\! include "../common/strided-rows.forth"
\! const ARITY 2 -- the number of operands, which chooses the hook
\! const AXES 0 -- the leading axes that may have more than one element
\! const BY-TILES FALSE -- whether a block loops over a tile of the rows and columns
\! const BACKWARDS FALSE -- whether the first block takes the last chunk
\! const REPEATED 0 -- a bit for each array that has one value for a whole row
\! const SHARED 0 -- a bit for each array that has the same values in all the rows of a tile
\! const TRANSPOSED 0 -- a bit for each array that is read down the columns of a tile
\! const THREADS 128
\! const ITEMS 8 -- the elements of each array that a thread holds
\! const WIDTH 1 -- the elements in one load or store, which divides N
\! const SIDE THREADS 1 TRANSPOSED SELECT -- of a square that is transposed
\! const STRIP 1 -- the most columns in a tile that is transposed: a multiple of SIDE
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
\! param LENGTH i64 -- all the elements
\! param HEIGHT i32 -- the rows of a tile
\! param BREADTH i32 -- and its columns
\! shared BANDS WIDE[TRANSPOSED POPCOUNT 1 MAX,SIDE,STRIP SIDE +] -- rows of each transposed array, padded for the cache
\! private OPERANDS WIDE[8,ITEMS]
\! private SQUARE WIDE[SIDE]
\! private RESULTS WIDE[2,WIDTH]
\! assert N WIDTH MOD 0= -- an access must not cross the end of a row
\! grid R0 R1 * R2 * R3 * HEIGHT CEIL/  N BREADTH CEIL/ *  LENGTH CHUNK CEIL/  BY-TILES SELECT
\! block THREADS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 3
\! input LENGTH 3
\! input HEIGHT 1
\! input BREADTH 3
\! input X1 1 2 3
\! input X2 none
\! input NUMBER-2 10
\! input Y2 none
\! expect Y 11 12 13

\ A thread's items come in packs of WIDTH, and adjacent threads have adjacent packs. It loads them all before it stores
\ any result, so its loads overlap, and Y may be any of the inputs.

: has ( bits operand -- flag )  RSHIFT 1 AND 0<> ;
: repeats ( operand -- flag )  REPEATED SWAP has ;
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

\ Loads a pack of each array that has its bit in `wanted`.
: fetch { a b c d column slot wanted -- }
  X1? wanted 0 has AND IF  a b c d column 0 column-for X1[]  0 slot take  THEN
  X2? wanted 1 has AND IF  a b c d column 1 column-for X2[]  1 slot take  THEN
  X3? wanted 2 has AND IF  a b c d column 2 column-for X3[]  2 slot take  THEN
  X4? wanted 3 has AND IF  a b c d column 3 column-for X4[]  3 slot take  THEN
  X5? wanted 4 has AND IF  a b c d column 4 column-for X5[]  4 slot take  THEN
  X6? wanted 5 has AND IF  a b c d column 5 column-for X6[]  5 slot take  THEN
  X7? wanted 6 has AND IF  a b c d column 6 column-for X7[]  6 slot take  THEN
  X8? wanted 7 has AND IF  a b c d column 7 column-for X8[]  7 slot take  THEN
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

: store { a b c d column slot -- }
  WIDTH 0 UNROLL DO  slot I + compute  1 I RESULTS[]!  0 I RESULTS[]!  LOOP
  0 0 RESULTS[]  a b c d column Y[]  WIDTH []MOVE
  Y2? IF  1 0 RESULTS[]  a b c d column Y2[]  WIDTH []MOVE  THEN
;

\ On a GPU the elements are numbered in one sequence, and a block has a chunk of it. So short rows leave no thread idle.

: own-chunk ( -- n )      BACKWARDS IF  GDIM-X 1- BID-X - 0 MAX  ELSE  BID-X  THEN ;
: position { slot -- n }  own-chunk CHUNK *  slot THREADS * +  TID-X WIDTH * + ;
: is-inside ( slot -- flag )  position LENGTH < ;

\ A pack past the end stands for the thread's first, so that no branch parts its loads. It is stored twice.
: place { slot -- n }  slot position  slot IF  0 position  slot is-inside SELECT  THEN ;

\ The MIN changes nothing, but shows the compiler that the division needs only 32 bits.
: indices { slot -- i0 i1 i2 i3 column }
  slot place  AXES IF  LENGTH MIN N /MOD  ELSE  0  THEN { column row }
  row R1 R2 R3 AXES ROW-INDICES column
;

: map-chunk ( -- )
  0 is-inside 0= IF  EXIT  THEN
  ITEMS 0 UNROLL DO  I indices I TRUE fetch  WIDTH +LOOP
  ITEMS 0 UNROLL DO  I indices I store  WIDTH +LOOP
;

\ Where a warp is a vector, a block is one vector, which loops over a tile. So it finds addresses and masks seldom, and
\ loads a broadcast value once. It runs along long rows, and down the columns of short ones and of what long ones leave.

: map-vector { a b c d column wanted -- }  a b c d column 0 wanted fetch  a b c d column 0 store ;

: map-along { a b c d left right -- }
  a b c d 0 0 REPEATED fetch
  right left +DO  a b c d  I TID-X +  REPEATED INVERT map-vector  THREADS +LOOP
;

: map-down { a b c top bottom column -- }
  a b c top column 0 SHARED fetch
  bottom top +DO  a b c I column SHARED INVERT map-vector  LOOP
;

\ Where a transposed array's value is kept, by its row in the band and its column in the tile.
: turned { operand row column -- addr }  1 operand LSHIFT 1- TRANSPOSED AND POPCOUNT  row column BANDS[] ;

: turn-square { operand column -- }
  SIDE 0 UNROLL DO  operand I column turned []@  I SQUARE[]!  LOOP
  SQUARE SIDE TRANSPOSE
  SIDE 0 UNROLL DO  I SQUARE[]@  operand I column turned []!  LOOP
;

: keep-turned { row column -- }
  8 0 UNROLL DO  TRANSPOSED I has IF  I 0 OPERANDS[]@  I row column turned []!  THEN  LOOP
;

: take-turned { row column -- }
  8 0 UNROLL DO  TRANSPOSED I has IF  I row column turned []@  I 0 OPERANDS[]!  THEN  LOOP
;

\ Loads a square of each transposed array along its memory, and turns it in registers.
: fetch-squares { a b c top left offset -- }
  top TID-X +  offset TID-X +  N left - SIDE MIN  { row column count }
  top SIDE + R3 <= IF
    count 0 +DO  a b c row  left I +  0 TRANSPOSED fetch  I column keep-turned  LOOP
  ELSE
    count 0 +DO  row R3 < IF  a b c row  left I +  0 TRANSPOSED fetch  THEN  I column keep-turned  LOOP
  THEN
  SIDE count +DO  I column keep-turned  LOOP  \ any values, since they go to threads past the last column
  8 0 DO  TRANSPOSED I has IF  I column turn-square  THEN  LOOP
;

: map-turned { a b c row column top left -- }
  row top -  column left -  take-turned  a b c row column TRANSPOSED INVERT map-vector
;

\ Turns a whole band first, so that the other arrays are then taken along their rows.
: map-band { a b c top bottom left right -- }
  right left +DO  a b c top I  I left -  fetch-squares  SIDE +LOOP
  right left - SIDE NEGATE AND left + { rest }
  rest left > IF  bottom top +DO  rest left +DO  a b c J  I TID-X +  top left map-turned  SIDE +LOOP  LOOP  THEN
  rest TID-X + right < IF  bottom top +DO  a b c I  rest TID-X +  top left map-turned  LOOP  THEN
;

: map-matrix { a b c top bottom left right -- }
  TRANSPOSED IF  bottom top +DO  a b c I  I SIDE + bottom MIN  left right map-band  SIDE +LOOP  EXIT  THEN
  right left - THREADS NEGATE AND  0  THREADS 32 = SELECT  left + { rest }
  rest left > IF  bottom top +DO  a b c I left rest map-along  LOOP  THEN
  right rest +DO  I TID-X + right < IF  a b c top bottom  I TID-X +  map-down  THEN  THREADS +LOOP
;

: map-tile ( -- )
  BID-X  N BREADTH CEIL/ /MOD  HEIGHT * SWAP BREADTH * { first left }
  first HEIGHT +  R0 R1 * R2 * R3 * MIN  left BREADTH + N MIN  { end right }
  first BEGIN  DUP end < WHILE  { row }
    row R1 R2 R3 AXES ROW-INDICES { a b c top }
    end row -  R3 top - MIN { count }
    a b c  top  top count +  left right map-matrix
    row count +
  REPEAT DROP
;

take-numbers
BY-TILES IF  map-tile  ELSE  map-chunk  THEN
