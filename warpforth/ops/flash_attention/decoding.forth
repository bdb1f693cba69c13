\ What the two decoding kernels share. A block handles a few rows of one KV head, for one split of its keys. Its groups
\ of threads take the keys in turn, each with a softmax of its own, and at the end the block merges them.
\! precision f32
\! include "attention-common.forth"
\! const GROUP-COUNT 1
\! const MOST-ROWS 1
\! const FEATURE-COUNT 1
\! shared GROUP-SUMS f32[GROUP-COUNT,MOST-ROWS,FEATURE-COUNT]
\! shared GROUP-TOPS f32[GROUP-COUNT,MOST-ROWS]
\! shared GROUP-TOTALS f32[GROUP-COUNT,MOST-ROWS]

\ A GPU divides 32 bits in line, and 64 by a call.
: divided { n divisor -- remainder quotient }  n >U32 divisor >U32 /MOD ;

\ The block's rows

0 VALUE ENTRY  0 VALUE KV-HEAD  0 VALUE ROW-COUNT
0 VALUE first-head  0 VALUE first-row  0 VALUE query-count

: FIND-ROWS { heads kv-heads queries -- }
  heads kv-heads divided NIP { sharers }
  sharers queries * >U32 { rows }
  BID-X rows MOST-ROWS CEIL/ divided  kv-heads divided  TO ENTRY  TO KV-HEAD  MOST-ROWS * >U32 TO first-row
  rows first-row - MOST-ROWS MIN TO ROW-COUNT
  KV-HEAD sharers * TO first-head  queries TO query-count
;

\ Rows past the block's last repeat that one.
: PLACE { row -- entry head query }
  row ROW-COUNT 1- MIN first-row +  query-count divided { query head }
  ENTRY  first-head head + >U32  query
;

\ A row's number among the splits' results, which lie one after another, as a longer batch.
: PART-ROW { row batch heads -- n }
  row PLACE { entry head query }
  BID-Y batch * entry +  heads * head +  query-count * query +
;

\ The block's keys

0 VALUE FIRST-KEY  0 VALUE END-KEY
0 VALUE key-count  0 VALUE is-causal  0 VALUE window-size

: seen-by ( query -- first end )  query-count key-count is-causal window-size KEYS-SEEN ;

\ Divides the keys that the rows see into multiples of `step`, of at least `fewest`. The later splits may be empty.
: FIND-KEYS { keys causal window step fewest -- }
  keys TO key-count  causal TO is-causal  window TO window-size
  first-row  DUP ROW-COUNT + 1-  query-count QUERY-RANGE  seen-by NIP  SWAP seen-by DROP  { end first }
  end first - step CEIL/  GDIM-Y + 1-  GDIM-Y divided NIP  step * fewest MAX { span }
  BID-Y span * first + end MIN >U32 TO FIRST-KEY
  FIRST-KEY span + end MIN >U32 TO END-KEY
;

\ Hides a key that the row does not see by its place, or that is past the block's last.
: IF-SEEN { score row key -- score' }
  row PLACE NIP NIP seen-by { first end }
  score  key  first END-KEY MIN  end END-KEY MIN  IS-AMONG SHOWN
;

\ Whether the block may end once it has stored its log-weights, since `attention-combine` will read no more.
: IS-SPARE ( -- flag )  BID-Y 0>  FIRST-KEY END-KEY =  AND ;

\ The key to fetch in place of one that may be past the block's last, whose slot may hold anything.
: NEAREST ( key -- key' )  END-KEY 1- MIN >U32 ;

: CHECKED-LENGTH { length most -- length }  length most CHECK-LENGTH  length >U32 ;
: CHECKED-PAGE { page pages -- page }  page pages CHECK-PAGE  page >U32 ;

\ Merging

: GROUP-SUM ( group row feature -- addr )  GROUP-SUMS[] ;
: SHARE-WEIGHT { top total group row -- }  top group row GROUP-TOPS[]!  total group row GROUP-TOTALS[]! ;

: MERGE-GROUPS { row feature | sum total -- mean log-weight }
  NO-SCORE  GROUP-COUNT 0 DO  I row GROUP-TOPS[]@ FMAX  LOOP { top }
  GROUP-COUNT 0 DO
    I row GROUP-TOPS[]@ top BASELINE F- FEXP2 { factor }
    I row feature GROUP-SUMS[]@ factor sum FMA TO sum
    I row GROUP-TOTALS[]@ factor total FMA TO total
  LOOP
  sum total NORMALISER F*  top total STORED-LOG-WEIGHT
;
