\! kernel filter-rows -- copies each filter into a row, in the type of the arithmetic
\! type T f16
\! type WIDE f32
\! precision WIDE
\! param WEIGHT T[FILTERS,CHANNELS,KH,KW] strided
\! param ROWS WIDE[FILTERS,TAPS]
\! param FILTERS i32
\! param CHANNELS i32
\! param KH i32
\! param KW i32
\! param TAPS i32
\! assert TAPS CHANNELS KH * KW * = -- a filter has a tap for each channel at each place in its window
\! grid TAPS 32 CEIL/  FILTERS 16 CEIL/ *
\! block 32 fixed
\! input FILTERS 2
\! input CHANNELS 1
\! input KH 1
\! input KW 2
\! input TAPS 2
\! input WEIGHT 1 2  3 4
\! expect ROWS 1 2  3 4

\ A thread copies one tap of 16 filters, which share its divisions.

BID-X  TAPS 32 CEIL/ /MOD 16 *  SWAP 32 * TID-X +  { first tap }
tap TAPS < IF
  tap KW /MOD KH /MOD { dx dy channel }
  first 16 + FILTERS MIN  first +DO  I channel dy dx WEIGHT[]@  I tap ROWS[]!  LOOP
THEN
