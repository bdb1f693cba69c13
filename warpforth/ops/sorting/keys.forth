\ A sort moves each element as the unsigned integer with its bits, so it changes none of them. These words give such
\ an integer's key: another of the same width, whose unsigned order is the order of the elements.

: sign-bit ( width -- bit )  1- 1 SWAP LSHIFT ;

: BOOL-KEY ( bits -- key )  1 UMIN ;

: SIGNED-KEY ( bits width -- key )  sign-bit XOR ;

\ `infinity` is the bits of that float. The two zeros get one key, and every NaN gets the greatest.
: FLOAT-KEY { bits infinity width -- key }
  width sign-bit { sign }
  bits sign 1- AND { magnitude }
  sign magnitude -  sign magnitude +  bits sign AND SELECT { key }
  sign 1- sign OR  key  magnitude infinity > SELECT
;
