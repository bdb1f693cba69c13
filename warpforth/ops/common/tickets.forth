\ Numbers the blocks in the order in which they start. A block may wait for one with an earlier ticket, which has
\ surely started, where the one with the `BID-X` before its own may have found no room.
\! shared TICKET i64

\ The block's ticket, from a counter that starts as 0. Every thread of a one-dimensional block must reach it, once.
: TAKE-TICKET { counter -- n }
  TID-X 0= IF  1 counter ATOMIC+  TICKET []!  THEN
  BARRIER
  TICKET []@ >U32
;
