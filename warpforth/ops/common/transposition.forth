\ Transposes a square that has a column in each lane, in a block of one warp with up to 16 lanes. Each step exchanges
\ one bit of the row's number with that bit of the lane's, so the steps may come in any order.

\ One step, for two rows that are `distance` apart.
: EXCHANGE { upper lower distance -- upper' lower' }
  TID-X distance AND { is-right }
  lower distance SHFL-XOR upper is-right SELECT  lower upper distance SHFL-XOR is-right SELECT
;

\ One step, for all the rows of a private array.
: EXCHANGE-ROWS { rows count distance -- }
  distance count < IF
    count 2/ 0 UNROLL DO
      rows  I distance NEGATE AND I +  []+  DUP distance []+ { upper lower }
      upper []@ lower []@ distance EXCHANGE  lower []!  upper []!
    LOOP
  THEN
;

: TRANSPOSE { square lanes -- }
  square lanes 1 EXCHANGE-ROWS  square lanes 2 EXCHANGE-ROWS  square lanes 4 EXCHANGE-ROWS  square lanes 8 EXCHANGE-ROWS
;
