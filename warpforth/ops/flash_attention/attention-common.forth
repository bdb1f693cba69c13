\ Words that the attention kernels share. A KV head has `rows` rows: the queries of all its heads, one after another.
\ Scores are kept in units of log 2, so that their exponentials are `FEXP2`. A row's top is its greatest score so far.
\! precision f32
\! include "../common/compensated-sums.forth"

1.4426950408889634 CONSTANT LOG2-E
FINF FNEGATE CONSTANT NO-SCORE
-3.4028234e38 CONSTANT LOWEST-SCORE
FINF FINF F- CONSTANT NAN
$7FFFFFFF CONSTANT NO-KEY

\ The head that this block handles and its first row. The last rows see the most keys, so they start first.
: BLOCK-ROWS { rows height -- head first }
  rows height CEIL/ { blocks }
  BID-X blocks /MOD  blocks ROT - 1- height * >U32
;

: entry-length { head heads lengths batch -- n }  lengths  head heads batch / /  []+ []@ ;

\ How many keys of a head's cache are filled: `most`, or in a ragged batch the length of the head's entry.
\ A wrong length is kept within the cache until `CHECK-KV-LEN`.
: FILLED-KEYS { head heads lengths batch most is-ragged -- n }
  is-ragged IF  head heads lengths batch entry-length 0 MAX most MIN  ELSE  most  THEN
;

\ Faults if the length is outside the cache. Kernels call it last: an assertion before their loop would cost registers.
: CHECK-KV-LEN { head heads lengths batch most is-ragged -- }
  is-ragged IF  head heads lengths batch entry-length  most 1+ U< ASSERT  THEN
;

\ The keys of this block's split, which starts at a multiple of `step`.
: SPLIT-KEYS { keys step -- first end }
  keys GDIM-Y step * CEIL/ step * { span }
  BID-Y span * keys MIN  DUP span + keys MIN
;

\ The same in whole tiles, which end at `keys` and so may start below 0. An empty split gets one tile there.
: SPLIT-TILES { keys tile -- first count }
  keys 0 MAX tile CEIL/ { tiles }
  tiles GDIM-Y CEIL/ { share }
  keys  BID-Y share * tiles MIN tile * -  0 MAX { end }
  end tile CEIL/ share MIN 1 MAX { count }
  end count tile * - >I32  count
;

\ A row's place among the queries of its head. A GPU divides 32 bits in line, and 64 by a call.
: query-of { row queries -- query }  row >U32 queries >U32 MOD ;

: keys-seen-by { query queries keys causal -- n }  causal IF  query queries - keys + 1+ >I32  ELSE  keys  THEN ;

\ How many of the leading keys a row sees. It may be negative.
: VISIBLE-KEYS { row queries keys causal -- n }  row queries query-of  queries keys causal keys-seen-by ;

\ The fewest and the most keys that any row from `first` to `last` sees.
: VISIBLE-RANGE { first last queries keys causal -- fewest most }
  first queries query-of  DUP last first - +  { earliest latest }
  earliest 0  latest queries < SELECT  queries keys causal keys-seen-by
  latest queries 1- MIN  queries keys causal keys-seen-by
;

\ The value to subtract from scores whose greatest is `top`, so that none overflows and a row with no key gives no NaN.
: BASELINE { top -- f }  0.0 top  top NO-SCORE F= SELECT ;

\ The factor that turns a row's weighted sum into its mean. A row with no key gives zeros.
: NORMALISER { total -- f }  0.0  1.0 total F/  total F0= SELECT ;

\ The logarithm of a row's total weight, by which the splits are combined.
: LOG-WEIGHT { top total -- f }  top BASELINE total FLOG2 F+ ;

\ The factor that rescales compensated totals from the top score at the last carry, which `addr` keeps, to `top`.
: RESCALING { addr top -- factor }  addr []@ top BASELINE F- FEXP2  top addr []! ;

\ Carries a part into the total at `addr`, scaled by `factor` first. The last carry gives back the whole sum.
: CARRY-RESCALED { part addr factor is-last -- part' }
  addr []@ factor 0.0 FMA  part CARRY { total rest }
  total addr []!  total rest is-last SELECT
;

\ Carries a row's total weight and its `count` sums, all in private arrays. `carried` holds a top and the totals.
: CARRY-ROW { carried top total sums count is-last -- }
  carried top RESCALING { factor }
  total []@  carried 1 []+  factor is-last CARRY-RESCALED  total []!
  count 0 UNROLL DO  sums I []+ []@  carried I 2 + []+  factor is-last CARRY-RESCALED  sums I []+ []!  LOOP
;

: IS-FINITE ( f -- flag )  FABS FINF F< ;

\ A weight of zero does not cancel a NaN or an infinity. So where some rows must not see a key, a value that
\ is not finite becomes zero, and `first-bad` keeps the first key that had such a value in this column.
: ZERO-IF-NON-FINITE { addr key first-bad -- }
  addr []@ IS-FINITE 0= IF  0.0 addr []!  key first-bad ATOMIC-MIN DROP  THEN
;

\ Gives NaN in place of `x` if the row sees a key whose value `ZERO-IF-NON-FINITE` replaced.
: RESTORE-NAN { x visible first-bad -- x' }  NAN x  first-bad []@ visible < SELECT ;
