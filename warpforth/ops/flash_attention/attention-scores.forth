\ Which keys a query sees, and what their scores are. Every attention kernel takes its options from these words.
\
\ By its place, a query sees one run of keys, from `first` up to but not including `end`. A mask may hide some of those.
\ Scores are in units of log 2, so that their exponentials are `FEXP2`. A key that is not seen has `NO-SCORE`.
\! precision f32

1.4426950408889634 CONSTANT LOG2-E
0.6931471805599453 CONSTANT LN-2
FINF FNEGATE CONSTANT NO-SCORE

\ What a query sees. A window of 0 is none. Neither end of the run falls as the query moves on.

: KEYS-SEEN { query queries keys causal window -- first end }
  causal IF  query queries - keys + 1+ >I32 0 MAX  ELSE  keys  THEN { end }
  window IF  end window - 0 MAX  ELSE  0  THEN  end
;

\ The converse of `KEYS-SEEN`.
: QUERIES-SEEING { key queries keys causal window -- first end }
  key keys - queries + { diagonal }
  causal IF  diagonal 0 MAX queries MIN  ELSE  0  THEN
  window IF  diagonal window + 0 MAX queries MIN  ELSE  queries  THEN
;

: IS-AMONG { key first end -- flag }  key first - >U32  end first - >U32  < ;

\ Sequences end to end. `starts` has an entry for each, and then the end of the last. Whatever it holds, these words
\ stay within the tokens.

: START-OF { sequence starts tokens -- token }  starts sequence []+ []@ 0 MAX tokens MIN ;

\ A sequence's tokens. Sequence -1 and the one after the last have none.
: TOKENS-OF { sequence starts sequences tokens -- first count }
  sequence 0 MAX starts tokens START-OF { first }
  first  sequence 1+ sequences MIN starts tokens START-OF  first - 0 MAX
;

\ The last entry that is not past a token. That is -1 before the first sequence, and `sequences` after the last.
: SEQUENCE-OF { token starts sequences -- sequence }
  -1 sequences { low high }
  BEGIN  low high < WHILE
    low high + 1+ 2/ { middle }
    starts middle []+ []@ token <= IF  middle TO low  ELSE  middle 1- TO high  THEN
  REPEAT
  low
;

\ `KEYS-SEEN` in tokens of the whole batch. A token outside every sequence sees none.
: PACKED-KEYS-SEEN { token q-starts k-starts sequences q-tokens k-tokens causal window -- first end }
  token q-starts sequences SEQUENCE-OF { sequence }
  sequence q-starts sequences q-tokens TOKENS-OF { first-query queries }
  sequence k-starts sequences k-tokens TOKENS-OF { first-key keys }
  token first-query - queries 1- MIN  queries keys causal window KEYS-SEEN { first end }
  first first-key +  end first-key +
;

\ Scores

\ tanh to f32's accuracy, which a GPU's fast `FTANH` lacks. Near 0 the exponential would cancel, so a series serves.
: ACCURATE-TANH { x -- f }
  x x F* { square }
  62e 2835e F/  square -17e 315e F/ FMA  square 2e 15e F/ FMA  square -1e 3e F/ FMA  square F*  x x FMA
  1.0  2.0  x LOG2-E 2.0 F* F* FEXP2 1.0 F+  F/  F-
  square 0.09 F< SELECT
;

\ The score of a query's product with a key.
: SCORE { product scale -- score }  product scale LOG2-E F* F* ;

\ The same with a soft cap. `ratio` is the capped score over the cap, whose derivative is `1 - ratio * ratio`.
: CAPPED-SCORE { product scale cap is-rough -- score ratio }
  product scale cap F/ F*  is-rough IF  FTANH  ELSE  ACCURATE-TANH  THEN { ratio }
  ratio cap LOG2-E F* F*  ratio
;

\ Applies a bool of a mask. It selects, so that not even a NaN is left of a key that is hidden.
: SHOWN { score flag -- score' }  score NO-SCORE flag SELECT ;

\ Applies a float of a mask. Only -inf hides a key, so the least finite float must not overflow in the change of base.
: BIASED { score bias -- score' }  bias -2e38 FMAX LOG2-E score FMA  bias NO-SCORE F= 0= SHOWN ;
