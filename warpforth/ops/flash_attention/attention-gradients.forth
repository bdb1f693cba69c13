\ Words that the kernels of attention's backward pass share.
\! precision f32
\! include "attention-scores.forth"

\ The keys that a query sees, or `by-key` the queries that see a key.
: TOKENS-MET { token queries keys causal window by-key -- first end }
  token queries keys causal window  by-key IF  QUERIES-SEEING  ELSE  KEYS-SEEN  THEN
;

: packed-queries-seeing { token q-starts k-starts sequences q-tokens k-tokens causal window -- first end }
  token k-starts sequences SEQUENCE-OF { sequence }
  sequence q-starts sequences q-tokens TOKENS-OF { first-query queries }
  sequence k-starts sequences k-tokens TOKENS-OF { first-key keys }
  token first-key - queries keys causal window QUERIES-SEEING { first end }
  first first-query +  end first-query +
;

: PACKED-TOKENS-MET ( token q-starts k-starts sequences q-tokens k-tokens causal window by-key -- first end )
  IF  packed-queries-seeing  ELSE  PACKED-KEYS-SEEN  THEN
;

\ A query has two summaries. Its level is its log-sum-exp as a score, so that a key's weight is 2^(score - level).
\ Its mean is that of the weights' gradients, by those weights, less the gradient of the log-sum-exp.
0 CONSTANT LEVEL
1 CONSTANT MEAN

\ How far on the queries' summaries lie, so that those of the last query in use end on 16 bytes, as a tile must.
: SUMMARY-SHIFT ( queries -- places )  NEGATE 3 AND ;

\ The derivative of a soft cap.
: CAP-SLOPE { ratio -- f }  ratio FNEGATE ratio 1.0 FMA ;
