\ Finds a row of arrays that are declared as `[R0,R1,R2,R3,N] strided`. Only the last `axes` of the four leading axes
\ have more than one element, so with a constant of 1 there is no division.

: split-axis { row extent is-used -- index row' }  is-used IF  row extent /MOD  ELSE  row 0  THEN ;

: ROW-INDICES { row r1 r2 r3 axes -- i0 i1 i2 i3 }
  row  r3 axes 1 > split-axis  r2 axes 2 > split-axis  r1 axes 3 > split-axis { i3 i2 i1 i0 }
  i0 i1 i2 i3
;
