\! kernel partition -- deals each row into buckets of adjacent keys, stably, for sort-segments to finish
\! include "keys.forth"
\! include "../common/strided-rows.forth"
\! type T u32
\! hook >KEY ( bits -- key )
\! const AXES 1
\! const KEEPS-BITS TRUE -- whether DEALT gets the elements, and not only their keys
\! const MOST-BUCKETS 2048
\! const SAMPLES 256
\! param X T[R0,R1,R2,R3,N] strided
\! param TALLIES u32[ROWS,BUCKETS,CHUNKS] optional -- a first launch only fills this, and IS-SORTED
\! param IS-SORTED bool[ROWS,CHUNKS] -- whether no key of a chunk is below the one before it
\! param ENDS u32[ROWS,BUCKETS,CHUNKS] optional -- the running sum of each row of TALLIES
\! param DEALT T[ROWS,N] optional -- the elements, bucket by bucket, unless their row is sorted
\! param DEALT-POSITIONS u32[ROWS,N] optional
\! param R0 i32
\! param R1 i32
\! param R2 i32
\! param R3 i32
\! param N i32
\! param ROWS i32
\! param CHUNKS i32
\! param BUCKETS i32 -- a power of two
\! shared PLACES u32[MOST-BUCKETS] -- how many of the chunk's elements each bucket gets, or where its next one goes
\! assert BUCKETS 2 MOST-BUCKETS 1+ WITHIN -- the buckets fit in shared memory
\! grid ROWS CHUNKS *
\! block 1 fixed
\! input R0 1
\! input R1 1
\! input R2 1
\! input R3 1
\! input N 5
\! input ROWS 1
\! input CHUNKS 1
\! input BUCKETS 2
\! input X 17 11 16 10 12
\! input TALLIES none
\! input ENDS 3 5
\! expect DEALT 11 10 12 17 16
\! expect DEALT-POSITIONS 1 3 4 0 2

\ For a processor with caches: a block is one thread, which goes through a chunk of a row in order.

64 CONSTANT RUN

0 VALUE least
0 VALUE greatest
0 VALUE shift

: row ( -- n )  BID-X CHUNKS / ;
: chunk ( -- n )  BID-X CHUNKS MOD ;
: chunk-start ( chunk -- column )  N * CHUNKS / ;
: columns ( -- end start )  chunk 1+ chunk-start  chunk chunk-start ;
: source ( -- addr )  row R1 R2 R3 AXES ROW-INDICES 0 X[] ;
: key@ ( column -- key )  source SWAP []+ []@ >KEY ;

\ The buckets span the keys of a sample, so a few outliers do not crowd the others. Every block takes the same one.
: size-buckets ( -- )
  -1 TO least
  SAMPLES 0 DO
    I $9E3779B9 * >U32 N * 32 RSHIFT key@ { key }
    key least UMIN TO least  key greatest UMAX TO greatest
  LOOP
  BUCKETS 1- CLZ  greatest least - CLZ -  0 MAX TO shift
;

: bucket ( key -- addr )  least UMAX greatest UMIN  least -  shift 63 AND RSHIFT  MOST-BUCKETS 1- AND PLACES[] ;

: is-in-order { end start -- flag }
  start 1- 0 MAX key@ { previous }
  end start UNROLL +DO  I key@  DUP previous U< IF  DROP FALSE EXIT  THEN  TO previous  LOOP
  TRUE
;

: tally ( end start -- )  UNROLL +DO  1 I key@ bucket +!  LOOP ;

\ Where keys are in order, most runs lie within one bucket.
: tally-runs { end start -- }
  end start +DO
    I RUN + end MIN  I key@ bucket { past counter }
    past 1- key@ bucket counter = IF  past I - counter +!  ELSE  past I tally  THEN
  RUN +LOOP
;

: tally-chunk ( -- )
  BUCKETS 0 DO  0 I PLACES[]!  LOOP
  columns is-in-order { is-sorted }
  columns is-sorted IF  tally-runs  ELSE  tally  THEN
  is-sorted row chunk IS-SORTED[]!
  BUCKETS 0 DO  I PLACES[]@ row I chunk TALLIES[]!  LOOP
;

: is-row-sorted ( -- flag )  TRUE  CHUNKS 0 DO  row I IS-SORTED[]@ AND  LOOP ;

: deal-chunk ( -- )
  BUCKETS 0 DO  I chunk OR IF  row I chunk ENDS[] -1 []+ []@  ELSE  0  THEN  I PLACES[]!  LOOP
  source  row 0 DEALT[] { from to }
  columns UNROLL +DO
    from I []+ []@  DUP >KEY { bits key }
    key bucket  DUP []@ { next place }
    place 1+ next []!
    bits key KEEPS-BITS SELECT  to place []+ []!
    DEALT-POSITIONS? IF  I  row 0 DEALT-POSITIONS[] place []+ []!  THEN
  LOOP
;

size-buckets
TALLIES? IF  tally-chunk  THEN
ENDS? DEALT? AND IF  is-row-sorted 0= IF  deal-chunk  THEN  THEN
