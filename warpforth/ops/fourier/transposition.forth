\ Transposes a square of complex numbers that has a column in each of a warp's 8 or 16 lanes, four rows at a time.
\ Each step exchanges one bit of the row's number with that bit of the lane's, so the steps may come in any order.
\! include complex

: exchange { upper lower distance -- upper' lower' }
  TID-X distance AND { is-right }
  lower distance SHFL-XOR upper is-right SELECT  lower upper distance SHFL-XOR is-right SELECT
;

: exchange-rows { a b c d distance -- a' b' c' d' }  a c distance exchange  b d distance exchange  ROT SWAP ;

\ Takes four rows that are `distance` apart, and exchanges that bit, and the next too if `is-twice`.
: EXCHANGE-FOUR { a b c d e f g h distance is-twice }
  a b c d distance exchange-rows  e f g h distance exchange-rows
  is-twice IF
    { a b c d e f g h }
    a b e f distance 2* exchange-rows  c d g h distance 2* exchange-rows  ZROT ZSWAP
  THEN
;
