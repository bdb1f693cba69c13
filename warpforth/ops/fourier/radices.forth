\ The rounds of a transform in place, by decimation in frequency. `radices` has a byte for each round, the first lowest,
\ and their product is the length.

\ Division by multiplication, for a dividend below 4,096, and a divisor and a quotient that are at most 1,024.
: 1/N ( divisor -- reciprocal )  $400000 SWAP CEIL/ ;
: DIVIDE { n divisor reciprocal -- remainder quotient }  n reciprocal * >U32 22 RSHIFT  n OVER divisor * -  SWAP ;

: NEXT-RADIX ( radices -- radix radices' )  DUP $FF AND  SWAP 8 RSHIFT ;

\ Where the rounds leave point `k` of a spectrum: its digits in the radices, reversed.
: reversed { k radices -- row }
  0  BEGIN  radices WHILE
    radices NEXT-RADIX TO radices { radix }
    k radix radix 1/N DIVIDE TO k  SWAP radix * + >I32
  REPEAT
;

\ The row in which they leave result `n` of a column that holds one signal of `length` or several. An inverse differs
\ only in taking its results in the opposite order.
: ROW-OF-RESULT { n length radices is-inverse -- row }
  n length length 1/N DIVIDE DROP { k }
  length k -  k  is-inverse k 0> AND SELECT  radices reversed  n k - +
;
