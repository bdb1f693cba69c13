\! kernel norm-backward -- the gradient of layer_norm's or rmsnorm's input, and parts of its weight's and bias's
\! precision f32
\! type T f32
\! type TW f32
\! const CENTRED TRUE -- whether the mean is taken away, as in layer_norm
\! const STAGES 0 -- the rows that a group fetches ahead. Each must be one chunk, of packs of 16 aligned bytes
\! const KINDS 2 -- of sum for a column: 2 for both the weight's and the bias's, and otherwise 1
\! const IN-REGISTERS 0
\! const IN-SHARED 1
\! const IN-PARTS 2
\! const SUMS-IN IN-PARTS -- where the columns' sums are kept from row to row
\! const GROUP-SIZE 32 -- the threads for a row
\! const GROUPS 4 -- the rows for a block
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const INSIDE 0
\! const LONG FALSE
\! const AXES 1 -- the leading axes that are in use
\! include "standardizing.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS INSIDE=INSIDE LONG=LONG CENTRED=CENTRED
\! param G T[R0,R1,R2,R3,N] strided -- the gradient of the norm's result
\! param X T[R0,R1,R2,R3,N] strided
\! param WEIGHT TW[N] optional
\! param DX T[R0,R1,R2,R3,N] strided
\! param WEIGHT-PARTS f32[PARTS,N] optional -- for each group, the sum over its rows of G times the standard values
\! param BIAS-PARTS f32[PARTS,N] optional -- and that of G
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param PARTS i32 -- the groups in the grid
\! param EPS f32
\! const SLOTS STAGES GROUPS * 1 MAX
\! shared AHEAD T[SLOTS,2,GROUP-SIZE ITEMS * 1 STAGES SELECT] -- rows of X and G
\! shared SHARED-SUMS f32[KINDS,GROUPS,GROUP-SIZE ITEMS * 4 SUMS-IN IN-SHARED = SELECT]
\! private STANDARD f32[ITEMS]
\! private GRADIENTS f32[ITEMS]
\! private WEIGHTS f32[ITEMS]
\! private SUMS f32[ITEMS]
\! private OWN-SUMS f32[KINDS,ITEMS]
\! grid PARTS GROUPS /
\! block GROUP-SIZE GROUPS fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 4
\! input PARTS 4
\! input G 1 0 0 0  1 1 1 1
\! input X 1 1 5 5  0 2 0 2
\! input WEIGHT 2 2 2 2
\! expect DX 0.5 -0.5 0 0  0 0 0 0
\! expect WEIGHT-PARTS -1 0 0 0  -1 1 -1 1  0 0 0 0
\! expect BIAS-PARTS 1 0 0 0  1 1 1 1  0 0 0 0

\ With z for the standard values and h for G times the weights, DX = (h - mean(h) - z mean(h z)) / spread.
\ A thread group takes every PARTS-th row, so each thread keeps to the same columns, and sums them in a fixed order.
\ Those sums take so many registers that few blocks fit. So each thread copies its items of the next rows to shared
\ memory while it works, and no other thread reads them.

0 VALUE step  \ the rows that this group has finished

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;
: own-part ( -- n )               BID-X GROUPS * TID-Y + ;
: slot ( nth -- n )               STAGES 1 MAX MOD GROUPS * TID-Y + ;

: copy-items { from to -- }
  ITEMS 0 UNROLL DO
    I N WITHIN-ROW IF  I PACK SLOT>COLUMN { column }  from column []+  to column []+  COPY-ASYNC  THEN
  PACK +LOOP
;

: fetch-ahead { nth -- }
  nth PARTS * own-part + { row }
  row ROWS < IF
    row indices 0 X[]  nth slot 0 0 AHEAD[]  copy-items
    row indices 0 G[]  nth slot 1 0 AHEAD[]  copy-items
  THEN
  COPY-COMMIT
;

\ Loads a row of one chunk.
: hold { g x count -- }
  STAGES IF
    STAGES 1- COPY-WAIT
    step slot 0 0 AHEAD[]  count STANDARD 0.0 CHUNK@
    step slot 1 0 AHEAD[]  count GRADIENTS 0.0 CHUNK@
    step STAGES + fetch-ahead
  ELSE
    x count STANDARD 0.0 CHUNK@  g count GRADIENTS 0.0 CHUNK@
  THEN
;

: fetch { g x count column -- }
  FITS 0= IF  g count column ONWARD GRADIENTS 0.0 CHUNK@  THEN
  x count column ONWARD STANDARD STANDARD@
;

: weigh { count column -- }
  WEIGHT? IF
    WEIGHT count column ONWARD WEIGHTS 0.0 CHUNK@
    ITEMS 0 UNROLL DO  I GRADIENTS[]@  I WEIGHTS[]@  0.0 FMA  I GRADIENTS[]!  LOOP
  THEN
;

\ A kind of sum is the weight's or the bias's, and `part` is this group's row of its parts.
: weight-sums ( -- part kind )        own-part 0 WEIGHT-PARTS[]  0 ;
: bias-sums ( -- part kind )          own-part 0 BIAS-PARTS[]  KINDS 1- ;
: shared-items { kind slot -- addr }  kind TID-Y  slot 4 SLOT>COLUMN  SHARED-SUMS[] ;

: sums@ { part kind column -- }
  SUMS-IN CASE
    IN-REGISTERS OF  kind 0 OWN-SUMS[]  SUMS ITEMS []MOVE  ENDOF
    IN-SHARED OF  ITEMS 0 UNROLL DO  kind I shared-items  I SUMS[]  4 []MOVE  4 +LOOP  ENDOF
    part N column ONWARD  SUMS 0.0 CHUNK@
  ENDCASE
;

: sums! { part kind column -- }
  SUMS-IN CASE
    IN-REGISTERS OF  SUMS  kind 0 OWN-SUMS[]  ITEMS []MOVE  ENDOF
    IN-SHARED OF  ITEMS 0 UNROLL DO  I SUMS[]  kind I shared-items  4 []MOVE  4 +LOOP  ENDOF
    SUMS  part N column ONWARD  CHUNK!
  ENDCASE
;

: sum-columns { column -- }
  WEIGHT-PARTS? IF
    weight-sums column sums@
    ITEMS 0 UNROLL DO  I GRADIENTS[]@  I STANDARD[]@  I SUMS[]@  FMA  I SUMS[]!  LOOP
    weight-sums column sums!
  THEN
  BIAS-PARTS? IF
    bias-sums column sums@
    ITEMS 0 UNROLL DO  I GRADIENTS[]@  I SUMS[] +!  LOOP
    bias-sums column sums!
  THEN
;

: clear-sums { part kind -- }
  ITEMS 0 UNROLL DO  0.0 I SUMS[]!  LOOP
  N SPAN 0 +DO  part kind I sums!  CHUNK +LOOP
;

: hand-in { part kind -- }  SUMS-IN IN-PARTS <> IF  part kind 0 sums@  SUMS part N CHUNK!  THEN ;

: means { g x count -- of-h of-hz }
  0.0 0.0  0.0 0.0  count SPAN 0 +DO
    g x count I fetch  count IF  I sum-columns  THEN  count I weigh
    2SWAP GRADIENTS ITEMS-SUM I ADD-TERM  2SWAP GRADIENTS STANDARD ITEMS-DOT I ADD-TERM
  CHUNK +LOOP
  SUMMED -ROT SUMMED  CENTRED IF  GROUP-SUMS  ELSE  DROP GROUP-SUM 0.0  THEN
  N AVERAGE  SWAP N AVERAGE
;

: differentiate { g x dx count -- }
  FITS IF  g x count hold  THEN
  x count STANDARD EPS MEASURE
  g x count means  EPS INVERSE-SPREAD  { of-h of-hz factor other-factor }
  count SPAN 0 +DO
    FITS 0= IF  g x count I fetch  count I weigh  THEN
    ITEMS 0 UNROLL DO
      I STANDARD[]@  of-hz FNEGATE  I GRADIENTS[]@ of-h F-  FMA  factor F*  I GRADIENTS[]!
    LOOP
    other-factor 1.0 F<> IF  GRADIENTS ITEMS other-factor APPLY-GAIN  THEN
    GRADIENTS  dx count I ONWARD  CHUNK!
  CHUNK +LOOP
;

STAGES 0 UNROLL +DO  I fetch-ahead  LOOP
WEIGHT-PARTS? IF  weight-sums clear-sums  THEN
BIAS-PARTS? IF  bias-sums clear-sums  THEN
ROWS BID-X GROUPS * +DO
  I ROWS N GROUP-ROW { row count }
  row indices 0 G[]  row indices 0 X[]  row indices 0 DX[]  count differentiate
  1 +TO step
PARTS +LOOP
WEIGHT-PARTS? IF  weight-sums hand-in  THEN
BIAS-PARTS? IF  bias-sums hand-in  THEN
