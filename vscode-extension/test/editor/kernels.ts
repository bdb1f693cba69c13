export const DOUBLE = String.raw`\! kernel double
\! param IN i64[4]
\! param OUT i64[4]
\! block 4
\! input IN 10 20 30 40
\! expect OUT 20 40 60 80

\ Adds a number to itself.
: twice  DUP + ;
: spare  1 ;

GLOBAL-ID CELLS IN + @
twice
GLOBAL-ID CELLS OUT + !
`;

export const ENDLESS = String.raw`\! kernel endless
\! param A i64[1]
BEGIN A @ UNTIL
`;

export const MILLION = String.raw`\! kernel ripples
\! param OUT f64[1048576]
\! grid 64 64
\! block 16 16
: x  BID-X 16 * TID-X + ;
: y  BID-Y 16 * TID-Y + ;
x 512 - DUP *  y 512 - DUP * +  S>F FSQRT F>S 96 MOD S>F
y 1024 * x + CELLS OUT + F!
`;

export const MARKUP = String.raw`\! kernel k
\! param <img/src=x><b>bold</b> i64[2]
9007199254740993 <img/src=x><b>bold</b> !
`;

export const NEARLY_EQUAL = String.raw`\! kernel near
\! param OUT f64[4]
\! block 4
GLOBAL-ID S>F 1.0e-9 F* 1.0 F+  GLOBAL-ID CELLS OUT + F!
`;

export const LIBRARY = String.raw`\ Scales by a constant.
: scale  1111 * ;
`;

export const INCLUDER = String.raw`\! kernel includer
\! include "library.forth"
\! param <b>OUT</b> f32[2,2]
\! param N i64
\! input N 2
N scale .  <b>OUT</b> .
0.1 1 0 <b>OUT</b>[]!
`;

export const RACY = String.raw`\! kernel mirror
\! param OUT i32[64,2]
\! shared <b>S</b> i32[128]
\! block 64
\! expect OUT 63 0 62

: slot  2* <b>S</b>[] ;
: put  slot []! ;
TID-X TID-X put
63 TID-X - slot []@  TID-X 0 OUT[]!
`;

export const BUSY = String.raw`\! kernel busy
\! param COUNTERS i32[32]
\! block 32
${"1 TID-X COUNTERS[] ATOMIC+ DROP\n".repeat(14)}`;

export const STEP = String.raw`: step  1111 + ;
: put  TID-X SWAP ! ;
`;

export const STEPPER = String.raw`\! kernel stepper
\! include "lib/step.forth"
\! param OUT i64[1]
OUT @ step OUT !
`;

export const PUTTER = String.raw`\! kernel putter
\! include "lib/step.forth"
\! param OUT i64[1]
\! block 2
OUT put
`;

export const PAIR = String.raw`\ Two kernels.

\! kernel first
\! param A i64[1]
1111 A !

\! kernel second
\! param B i64[1]
2222 B !
`;
