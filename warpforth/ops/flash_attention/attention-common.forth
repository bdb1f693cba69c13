\ Words that the attention kernels share. A KV head has `rows` rows: the queries of all its heads, one after another.
\ A row's top is its greatest score so far.
\! precision f32
\! include "../common/compensated-sums.forth"
\! include "attention-scores.forth"

-3.4028234e38 CONSTANT LOWEST-SCORE

\ The head that this block handles and its first row. The last rows see the most keys, so they start first.
: BLOCK-ROWS { rows height -- head first }
  rows height CEIL/ { blocks }
  BID-X blocks /MOD  blocks ROT - 1- height * >U32
;

\ Where a head of the whole batch belongs, and the KV head that it reads.
: SPLIT-HEAD { n heads kv-heads -- entry head kv-head }
  n >U32 heads >U32 /MOD SWAP  DUP heads >U32 kv-heads >U32 / /
;

\ Keeps a wrong length within the cache until `CHECK-LENGTH`.
: WITHIN-CACHE { length capacity -- n }  length 0 MAX capacity MIN ;

: CHECK-LENGTH { length capacity -- }  length  length capacity 1+ U< ASSERT" `kv_len` is outside the cache" ;

: CHECK-PAGE { page pool -- }  page  page pool U< ASSERT" `block_table` has a page that `k` lacks" ;

\ The keys of this block's split, which starts at a multiple of `step`.
: SPLIT-KEYS { keys step -- first end }
  keys GDIM-Y step * CEIL/ step * { span }
  BID-Y span * keys MIN  DUP span + keys MIN
;

\ This block's split of the tiles that cover some keys. They end at `end`, and so may start below `first`.
\ An empty split gets the tile before key 0.
: SPLIT-TILES { first end tile -- first-key count }
  end first - 0 MAX tile CEIL/ { tiles }
  tiles GDIM-Y CEIL/ { share }
  tiles BID-Y share * - { left }
  left share MIN 1 MAX { count }
  end BID-Y share * tile * -  0  left 0> SELECT  count tile * - >I32  count
;

\ A row's place among the queries of its head. A GPU divides 32 bits in line, and 64 by a call.
: QUERY-OF { row queries -- query }  row >U32 queries >U32 MOD ;

\ The earliest and the latest query among the rows from `first` to `last`.
: QUERY-RANGE { first last queries -- earliest latest }
  first queries QUERY-OF  DUP last first - +  { earliest latest }
  earliest 0  latest queries < SELECT  latest queries 1- MIN
;

\ The value to subtract from scores whose greatest is `top`, so that none overflows and a row with no key gives no NaN.
: BASELINE { top -- f }  0.0 top  top NO-SCORE F= SELECT ;

\ The factor that turns a row's weighted sum into its mean. A row with no key gives zeros.
: NORMALISER { total -- f }  0.0  1.0 total F/  total F0= SELECT ;

\ The logarithm of a row's total weight, by which the splits are combined.
: LOG-WEIGHT { top total -- f }  top BASELINE total FLOG2 F+ ;

\ What a block stores of it. If the keys are not split, that is the row's log-sum-exp, a natural logarithm.
: STORED-LOG-WEIGHT { top total -- f }  top total LOG-WEIGHT  1.0 LN-2 GDIM-Y 1 > SELECT F* ;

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
