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
\! const THREADS 512 -- the most in a block, if it uses shared memory
\! const INTERLEAVES FALSE -- whether the blocks take rows in turn, where each would take a run of them
\! const ITEMS 16 -- this and the next five are as in row-chunks.forth
\! const PACK 1
\! const WIDTH 1
\! const FITS FALSE
\! const WARPS FALSE
\! const LANES 0
\! const AXES 1 -- the leading axes that are in use
\! include "standardizing.forth" ITEMS=ITEMS PACK=PACK WIDTH=WIDTH FITS=FITS WARPS=WARPS LANES=LANES CENTRED=CENTRED
\! param G T[R0,R1,R2,R3,N] strided -- the gradient of the norm's result
\! param X T[R0,R1,R2,R3,N] strided
\! param WEIGHT TW[N] optional
\! param DX T[R0,R1,R2,R3,N] strided
\! param WEIGHT-PARTS f32[GROUPS,N] optional -- for each group, the sum over its rows of G times the standard values
\! param BIAS-PARTS f32[GROUPS,N] optional -- and that of G
\! param PARTS f32[] optional -- for long rows: the statistics of each segment, and then the two sums of each
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i64 -- the product of R0 to R3
\! param SHARE i64 -- the rows for a block, unless it interleaves
\! param PASS i32 -- over the segments, or 0 for all
\! param GROUPS i32 -- that take different rows
\! param EPS f32
\! shared AHEAD T[STAGES 1 MAX,2,THREADS ITEMS * 1 STAGES SELECT] -- rows of X and G
\! shared SHARED-SUMS f32[KINDS,THREADS ITEMS * 4 SUMS-IN IN-SHARED = SELECT]
\! private STANDARD f32[ITEMS]
\! private GRADIENTS f32[ITEMS]
\! private WEIGHTS f32[ITEMS]
\! private SUMS f32[ITEMS]
\! private OWN-SUMS f32[KINDS,ITEMS]
\! grid GROUPS BDIM-Y /
\! block 32 16
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 2
\! input ROWS 2
\! input N 4
\! input SHARE 16
\! input PASS 0
\! input GROUPS 16
\! input PARTS none
\! input G 1 0 0 0  1 1 1 1
\! input X 1 1 5 5  0 2 0 2
\! input WEIGHT 2 2 2 2
\! expect DX 0.5 -0.5 0 0  0 0 0 0
\! expect WEIGHT-PARTS -1 0 0 0  -1 1 -1 1  0 0 0 0
\! expect BIAS-PARTS 1 0 0 0  1 1 1 1  0 0 0 0

\ With z for the standard values and h for G times the weights, DX = (h - mean(h) - z mean(h z)) / spread.
\ A thread group takes many rows, in which each thread keeps to the same columns, and sums them in a fixed order.
\ Those sums take so many registers that few blocks fit. So each thread copies its items of the next rows to shared
\ memory while it works, and no other thread reads them. The rows lie along the grid's x, unless their segments do.

0 VALUE step  \ the rows that this group has finished

: indices ( row -- i0 i1 i2 i3 )  R1 R2 R3 AXES ROW-INDICES ;
: row-block ( -- n )              PARTS? IF  BID-Y  ELSE  BID-X  THEN ;
: is-alone ( -- flag )            SUMS-IN IN-SHARED =  PARTS? OR ;  \ whether a block is surely one group
: own-part ( -- n )               is-alone IF  row-block  ELSE  row-block BLOCK-GROUPS * TID-Y +  THEN ;

\ A thread's items in shared memory are packs that lie beside those of its neighbours in the block.
: shared-place { slot pack -- n }  slot pack / THREADS * BLOCK-RANK +  pack * ;
: staged { nth side slot -- addr }  nth STAGES 1 MAX MOD  side  slot PACK shared-place  AHEAD[] ;

: copy-items { from count nth side -- }
  ITEMS 0 UNROLL DO  I count WITHIN-ROW IF  from I ITEM+  nth side I staged  COPY-ASYNC  THEN  PACK +LOOP
;

: staged@ { side count held -- }
  ITEMS 0 UNROLL DO
    I count WITHIN-ROW IF
      step side I staged  held I []+  PACK []MOVE
    ELSE
      PACK 0 UNROLL DO  0.0 held J I + ITEM!  LOOP
    THEN
  PACK +LOOP
;

: fetch-ahead { nth -- }
  nth GROUPS * own-part + { row }
  row ROWS < IF  row N  ELSE  0 0  THEN { own count }
  own indices 0 X[]  count nth 0 copy-items
  own indices 0 G[]  count nth 1 copy-items
  COPY-COMMIT
;

\ Loads a row of one chunk.
: hold { g x count -- }
  STAGES IF
    STAGES 1- COPY-WAIT
    0 count STANDARD staged@  1 count GRADIENTS staged@
    step STAGES + fetch-ahead
  ELSE
    x count STANDARD 0.0 CHUNK@  g count GRADIENTS 0.0 CHUNK@
  THEN
;

: fetch { g x count column -- }
  FITS 0= IF  g count column ONWARD GRADIENTS 0.0 CHUNK@  THEN
  x count column ONWARD STANDARD STANDARD@
;

: weigh-items { first count -- }
  first count + first UNROLL DO  I GRADIENTS[]@  I WEIGHTS[]@  0.0 FMA  I GRADIENTS[]!  LOOP
;

\ With 32 items there are no registers for all the weights at once.
: weigh { end column -- }
  WEIGHT? IF
    WEIGHT end column ONWARD { weights-from count }
    ITEMS 32 < IF
      weights-from count WEIGHTS 0.0 CHUNK@  0 ITEMS weigh-items
    ELSE
      ITEMS 0 UNROLL DO
        I count WITHIN-ROW IF  weights-from I ITEM+  I WEIGHTS[]  WIDTH []MOVE  I WIDTH weigh-items  THEN
      WIDTH +LOOP
    THEN
  THEN
;

\ A kind of sum is the weight's or the bias's, and `part` is this group's row of its parts.
: weight-sums ( -- part kind )        own-part 0 WEIGHT-PARTS[]  0 ;
: bias-sums ( -- part kind )          own-part 0 BIAS-PARTS[]  KINDS 1- ;
: shared-items { kind slot -- addr }  kind  slot 4 shared-place  SHARED-SUMS[] ;

: sums@ { part kind end column -- }
  SUMS-IN CASE
    IN-REGISTERS OF  kind 0 OWN-SUMS[]  SUMS ITEMS []MOVE  ENDOF
    IN-SHARED OF  ITEMS 0 UNROLL DO  kind I shared-items  I SUMS[]  4 []MOVE  4 +LOOP  ENDOF
    step IF  part end column ONWARD  SUMS 0.0 CHUNK@  ELSE  ITEMS 0 UNROLL DO  0.0 I SUMS[]!  LOOP  THEN
  ENDCASE
;

: sums! { part kind end column -- }
  SUMS-IN CASE
    IN-REGISTERS OF  SUMS  kind 0 OWN-SUMS[]  ITEMS []MOVE  ENDOF
    IN-SHARED OF  ITEMS 0 UNROLL DO  I SUMS[]  kind I shared-items  4 []MOVE  4 +LOOP  ENDOF
    SUMS  part end column ONWARD  CHUNK!
  ENDCASE
;

: sum-columns { end column -- }
  WEIGHT-PARTS? IF
    weight-sums end column sums@
    ITEMS 0 UNROLL DO  I GRADIENTS[]@  I STANDARD[]@  I SUMS[]@  FMA  I SUMS[]!  LOOP
    weight-sums end column sums!
  THEN
  BIAS-PARTS? IF
    bias-sums end column sums@
    ITEMS 0 UNROLL DO  I GRADIENTS[]@  I SUMS[] +!  LOOP
    bias-sums end column sums!
  THEN
;

\ Sums in the parts need no clearing, as a group that keeps them there has a row, which overwrites them.
: clear-sums { part kind -- }  SUMS-IN IN-SHARED = IF  part kind N 0 sums!  THEN ;
: hand-in { part kind -- }     SUMS-IN IN-PARTS <> IF  part kind N 0 sums@  SUMS part N CHUNK!  THEN ;

\ This word and the next take the `count` columns from `start` on, of a row that has been measured.
: row-sums { g x start count -- of-h of-hz }
  start count + { end }
  NOTHING NOTHING  count SPAN 0 +DO
    g x end start I + fetch  count IF  end start I + sum-columns  THEN  end start I + weigh
    SWAP GRADIENTS ITEMS-SUM F+  SWAP GRADIENTS STANDARD ITEMS-DOT
  STRIDE +LOOP
  CENTRED IF  ROW-SUMS  ELSE  NIP 0.0 SWAP ROW-SUM  THEN
;

: differentiate { of-h of-hz g x dx start count is-held -- }
  of-h N AVERAGE  of-hz N AVERAGE  EPS INVERSE-SPREAD  start count +  { mean-h mean-hz factor other-factor end }
  count SPAN 0 +DO
    is-held 0= IF  g x end start I + fetch  end start I + weigh  THEN
    ITEMS 0 UNROLL DO
      I STANDARD[]@  mean-hz FNEGATE  I GRADIENTS[]@ mean-h F-  FMA  factor F*  I GRADIENTS[]!
    LOOP
    other-factor 1.0 F<> ANY-GROUP IF  GRADIENTS ITEMS other-factor APPLY-GAIN  THEN
    GRADIENTS  dx end start I + ONWARD  CHUNK!
  STRIDE +LOOP
;

: whole-row { g x dx count -- }
  FITS IF  g x count hold  THEN
  x count STANDARD EPS MEASURE
  g x 0 count row-sums  g x dx 0 count FITS differentiate
;

: hold-segment { g x nth -- start count }
  FITS IF  g N nth SEGMENT-OF GRADIENTS 0.0 CHUNK@  THEN
  x N nth SEGMENT-OF STANDARD RECALL
  nth SEGMENT *  N nth SEGMENT-SIZE
;

: long-row { g x dx statistics -- }
  statistics  N SEGMENTS STATISTICS-FLOATS *  []+ { pairs }
  PASS 1 MAKES-PASS IF  x N STANDARD EPS statistics MEASURE-SEGMENTS  END-PASS  THEN
  PASS 1 <> IF  statistics N STANDARD EPS MERGE-SEGMENTS  THEN
  PASS 2 MAKES-PASS IF
    N OWN-SEGMENTS +DO
      N I LAST-FIRST { nth }
      g x  g x nth hold-segment  row-sums  pairs nth PAIR!
      GDIM-X +LOOP  END-PASS
  THEN
  PASS 3 MAKES-PASS IF
    pairs N MERGED-SUMS { of-h of-hz }
    N OWN-SEGMENTS +DO  of-h of-hz g x dx  g x I hold-segment  FALSE differentiate  GDIM-X +LOOP
  THEN
;

STAGES 0 UNROLL +DO  I fetch-ahead  LOOP
WEIGHT-PARTS? IF  weight-sums clear-sums  THEN
BIAS-PARTS? IF  bias-sums clear-sums  THEN
INTERLEAVES IF  ROWS  row-block BLOCK-GROUPS *  ELSE  ROWS SHARE row-block OWN-ROWS  THEN  +DO
  is-alone IF  I N  ELSE  I ROWS N GROUP-ROW  THEN { row count }
  row indices 0 G[]  row indices 0 X[]  row indices 0 DX[]
  PARTS? IF  PARTS row N STATISTICS-FLOATS 2 + PARTS-OF long-row  ELSE  count whole-row  THEN
  1 +TO step
  INTERLEAVES IF  GROUPS  ELSE  BLOCK-GROUPS  THEN  +LOOP
WEIGHT-PARTS? IF  weight-sums hand-in  THEN
BIAS-PARTS? IF  bias-sums hand-in  THEN
